"""The one door: from any source to a model, with every id as it is."""

from importlib import import_module

from ..model.model import Model
from ..storage.lookalikes import FileKind
from ..storage.model_file import model_from_json
from .protocol import ReadOptions, Source, UnsupportedError
from .sources import Located, located
from .table import READERS

_RUN_BY_THEIR_LIBRARY = (FileKind.TOKENIZER_JSON, FileKind.SENTENCEPIECE)


def read_source(source: Source, options: ReadOptions) -> Model:
    return read_located(located(source, options), options)


def read_located(file: Located, options: ReadOptions) -> Model:
    try:
        model = _model_in(file, options)  # First, as no change of options mends a wrong file.
        if file.kind is not FileKind.RANKS and (options.describe_ranks or options.special_tokens):
            given = "A family is" if options.family is not None else "--pretokenizer and --special are"
            raise ValueError(f"{given} for rank files. {file.name} has its own pattern and tokens, so leave them out.")
        if file.folder is None:
            return model
        from .side_files import with_side_files

        return with_side_files(model, file, file.folder)
    except UnsupportedError as error:
        if file.kind in _RUN_BY_THEIR_LIBRARY:
            advice = "`ctok evaluate` and `ctok score` need no import, and take it as it is"
        else:
            advice = "Pass the model's tokenizer.json instead, or its name on the hub"
        raise ValueError(f"{file.name} cannot be imported, because of {error}. {advice}.") from None


def _model_in(file: Located, options: ReadOptions) -> Model:
    if file.kind is FileKind.MODEL and not options.is_import:
        return model_from_json(file.data, file.name, {}, {})
    if file.kind not in READERS:
        raise file.kind.refusal(file.name)
    reader = import_module(f".{READERS[file.kind]}", __package__)
    model: Model = reader.read(file, options)
    return model
