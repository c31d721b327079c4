"""The table of formats: importing, exporting, and why a model does not export.

Every command loads this table, so a format's own module is imported only when it is used.
"""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, NamedTuple

from ..base import InexactError, _native, flag, import_extra, one_of, replacing, whole_number
from ..models import TOKEN_ROLES, Model, Roles
from ..storage.lookalikes import FileKind, kind_of_data
from ..storage.model_file import model_from_json
from .protocol import ReadOptions, Source, UnsupportedError, WriteOptions, with_tokens_around
from .sources import CONFIGURATION_FILE, ROLES_FILE, TOKENIZER_FILE, Located, located

# Each of these functions takes a Located, and returns a Model. Only that of rank files takes ReadOptions too.
READERS = {FileKind.TOKENIZER_JSON: "tokenizer_json.reading:read", FileKind.WORDPIECE: "side_files:read_wordpiece"}
READERS |= {FileKind.RANKS: "rank_file:read", FileKind.TEKKEN: "rank_file:read_tekken"}
READERS |= {FileKind.SENTENCEPIECE: "sentencepiece:read", FileKind.GGUF: "gguf:read"}


class Format(NamedTuple):
    """A format to export. Its module's functions raise InexactError for a model that does not fit.

    `convert(model)` makes a file's content. If the format has no `note`, there is more to do than to store that, and
    `write(model, path, options)` does it, and returns the export's note and arguments.
    Where the content is slow to make, `check(model)` only raises what `convert` would.
    """

    name: str
    title: str  # As messages call it.
    module: str
    extension: str | None = None  # Of the output names that ask for it.
    options: tuple[str, ...] = ()  # The fields of WriteOptions that it honours.
    note: str = ""  # On loading the file.

    def obstacle(self, model: Model) -> InexactError | None:
        """Return why the model does not fit, or None if it does."""
        try:
            if self is not FOLDER:  # There, our own class runs whatever tokenizer.json cannot express.
                module = import_module(self.module, __package__)
                getattr(module, "check", module.convert)(model)
        except InexactError as error:
            return error
        return None


_MAIN_ROLES = ("bos_token", "eos_token", "pad_token", "unk_token")
_ROLES = (*_MAIN_ROLES, "mask_token", "model_max_length", "chat_template")
_GGUF_OPTIONS = (*_MAIN_ROLES, "chat_template", "add_bos_token", "add_eos_token")
_LOAD_JSON = "Load it with tokenizers.Tokenizer.from_file."
_LOAD_PIECES = "Load it with sentencepiece.SentencePieceProcessor."

TOKENIZER_JSON = Format("huggingface", "tokenizer.json", ".tokenizer_json.writing", ".json", note=_LOAD_JSON)
RANK_FILE = Format("tiktoken", "tiktoken", ".rank_file", ".tiktoken")
FOLDER = Format("transformers", "A folder", ".transformers_folder", None, (*_ROLES, *_GGUF_OPTIONS, "add_prefix_space"))
GGUF = Format("gguf", "llama.cpp", ".gguf", ".gguf", (*_GGUF_OPTIONS, "weights", "llama_cpp"))
SENTENCEPIECE = Format("sentencepiece", "SentencePiece", ".sentencepiece", ".model", _MAIN_ROLES, _LOAD_PIECES)
EXPORT_FORMATS = {format.name: format for format in (TOKENIZER_JSON, RANK_FILE, FOLDER, GGUF, SENTENCEPIECE)}
BY_EXTENSION = {format.extension: format for format in EXPORT_FORMATS.values() if format.extension}
# Other programs would take what we wrote under these names for another format.
_MISLEADING_NAMES = ("vocab.txt", "tekken.json", "vocab.json", "encoder.json", CONFIGURATION_FILE, ROLES_FILE)


def read_source(source: Source, **given: Any) -> Model:
    options = ReadOptions(**given)
    return read_located(located(source, options), options)


def read_located(file: Located, options: ReadOptions) -> Model:
    try:
        if file.kind is FileKind.MODEL:
            model = model_from_json(file.data, file.name, {}, {})
        elif file.kind in READERS:
            read = resolve_name(f"{__package__}.{READERS[file.kind]}")
            model = read(file, options) if file.kind is FileKind.RANKS else read(file)
        else:
            raise file.kind.refusal(file.name)
        # After reading, as no change of options mends a wrong file.
        if file.kind is not FileKind.RANKS and (options.describe_ranks or options.special_tokens):
            given = "A family is" if options.family is not None else "`pretokenizer` and `special_tokens` are"
            raise ValueError(f"{given} for rank files. {file.name} has its own pattern and tokens, so leave them out.")
        if file.folder is None:
            return model
        from .side_files import with_side_files

        return with_side_files(model, file, file.folder)
    except UnsupportedError as error:
        if file.kind is FileKind.TOKENIZER_JSON:
            advice = "`ctok evaluate` and `ctok score` need no import, and take it as it is"
        else:
            advice = "Pass the model's tokenizer.json instead, or its name on the hub"
        raise ValueError(f"{file.name} cannot be imported, because of {error}. {advice}.") from None


def export(model: Model, path: Path, name: str | None, options: WriteOptions) -> dict[str, Any]:
    from .transformers_folder import check_fits_weights

    format = _format_named_by(path) if name is None else EXPORT_FORMATS[one_of("format", name, EXPORT_FORMATS)]
    _check_options(options, format)
    model = _with_chosen_roles(model, options)
    target = path / TOKENIZER_FILE if format is FOLDER else path
    if target.name == TOKENIZER_FILE:
        check_fits_weights(model, target.parent)
    if not options.get("force") and not _may_replace(target, format, options):
        advice = "Choose another name, or pass `force=True` to replace it"
        raise FileExistsError(f"{target} holds something else than this export writes. {advice}.")
    module = import_module(format.module, __package__)
    with _explaining_refusal(format, model):
        if format.note:
            with replacing(path) as file:
                file.write(module.convert(model))
            return {"format": format.name, "note": format.note, "arguments": {}}
        note, arguments = module.write(model, path, options)
    return {"format": format.name, "note": note, "arguments": arguments}


def in_library(model: Model, name: str) -> Any:
    """Return the object with which "huggingface" or "tiktoken" runs the model."""
    format = EXPORT_FORMATS[name]
    with _explaining_refusal(format, model):
        content = import_module(format.module, __package__).convert(model)
    if format is RANK_FILE:
        return import_extra("tiktoken", "tiktoken").Encoding("complex_tokenization", **content)
    return import_extra("tokenizers", "huggingface").Tokenizer.from_buffer(content)


def obstacles_of(model: Model) -> dict[str, str | None]:
    """Return, for each format, why it cannot express the model and what to do, or None if it can."""
    obstacles = {format.name: format.obstacle(model) for format in (TOKENIZER_JSON, GGUF, RANK_FILE, SENTENCEPIECE)}
    return {name: f"{error}. {error.remedy}".rstrip() if error else None for name, error in obstacles.items()}


def _format_named_by(path: Path) -> Format:
    name = Path(path.name.lower())
    if any(map(name.match, _MISLEADING_NAMES)) and not path.is_dir():
        names = ", ".join(f"NAME{format.extension} for {format.title}" for format in BY_EXTENSION.values())
        raise ValueError(
            f"{path} names a file of a format that this package does not write. Use {names}, or a folder's name. "
            "To keep this name, say what to write, such as `format='transformers'` for a folder."
        )
    is_folder = name.suffix in (GGUF.extension, SENTENCEPIECE.extension) and path.is_dir()
    return FOLDER if is_folder else BY_EXTENSION.get(name.suffix, FOLDER)


def _may_replace(path: Path, format: Format, options: WriteOptions) -> bool:
    """Whether there is nothing to lose, or a file of the very kind that the export writes."""
    if not path.is_file() or not path.stat().st_size:
        return True
    with path.open("rb") as file:
        start = file.read(4096)
    if format is GGUF:
        tensor_count = int.from_bytes(start[8:16], "little")
        return start.startswith(b"GGUF") and (options.get("weights") is not None or tensor_count == 0)
    if format in (RANK_FILE, SENTENCEPIECE):
        return kind_of_data(start) is (FileKind.RANKS if format is RANK_FILE else FileKind.SENTENCEPIECE)
    try:
        return start.lstrip().startswith(b"{") and "vocab" in json.loads(path.read_bytes())["model"]
    except (ValueError, LookupError, TypeError, RecursionError):
        return False


def _check_options(options: WriteOptions, format: Format) -> None:
    for name, value in options.items():
        if name not in WriteOptions.__annotations__:
            raise TypeError(f"An export has no option {name!r}. It has {', '.join(WriteOptions.__annotations__)}.")
        if name == "force" or (value is not None and name.startswith("add_")):
            flag(name, value)
        if value is not None and name == "model_max_length":
            whole_number(name, value, 1)
        if value is not None and name in (*TOKEN_ROLES, "chat_template"):
            _native.to_utf8(value, f"`{name}`")
        if value is None or name in (*format.options, "force"):
            continue
        if name in _GGUF_OPTIONS:
            files = ", a GGUF file or a SentencePiece model" if name in SENTENCEPIECE.options else " or a GGUF file"
            raise ValueError(f"Only a folder{files} holds `{name}`. Leave it out, or write one of those.")
        taker = next(each for each in EXPORT_FORMATS.values() if name in each.options)
        raise ValueError(f"`{name}` is only for the format {taker.name}. Leave it out, or write that.")


def _with_chosen_roles(model: Model, options: WriteOptions) -> Model:
    specials = model.vocabulary.specials.ids
    chosen: dict[str, Any] = {role: options.get(role) for role in _ROLES}
    for role, text in chosen.items():
        if role in TOKEN_ROLES and text is not None and text not in specials:
            raise ValueError(
                f"{text!r} cannot be the {role}, as it is not among the special tokens, {list(specials)[:20]}. "
                "Add it with add_special_tokens in Python, or pass it as `special_tokens` when you train."
            )
    roles = model.roles.overlaid(Roles(**chosen))
    adds_bos, adds_eos = options.get("add_bos_token"), options.get("add_eos_token")
    if adds_bos is not None or adds_eos is not None:
        before, after = model.roles.ids_around()
        adds_bos = bool(before) if adds_bos is None else adds_bos
        adds_eos = bool(after) if adds_eos is None else adds_eos
        for role, is_added in (("bos_token", adds_bos), ("eos_token", adds_eos)):
            if is_added and getattr(roles, role) is None:
                raise ValueError(f"There is no {role} to add. Name one with `{role}`.")
        roles = with_tokens_around(roles, specials, adds_bos, adds_eos)
    return replace(model, roles=roles)


@contextmanager
def _explaining_refusal(format: Format, model: Model) -> Iterator[None]:
    """Turn an InexactError into a whole message: the reason, its remedy, and a format that takes the model."""
    try:
        yield
    except InexactError as error:
        reason = f"{format.title} cannot express this model exactly: {error}. {error.remedy}".rstrip()
        if format is TOKENIZER_JSON or TOKENIZER_JSON.obstacle(model):
            advice = "`save_pretrained` (`ctok export MODEL -o FOLDER`) serves it to transformers"
        else:
            advice = "`to_huggingface` (`ctok export MODEL -o NAME.json`) gives a tokenizer.json of it"
        raise ValueError(f"{reason} As it is, {advice}.") from None
