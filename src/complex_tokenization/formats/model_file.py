"""The model file: one JSON object. docs/formats.md describes it."""

import codecs
import errno
import os
from collections.abc import Mapping
from dataclasses import astuple
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec

from ..model import Model, Rule
from ..scripts.collection import Scripts
from ..settings import SecondPhase, Settings
from ..tokens import token_bytes
from .model_checks import checked
from .model_lookalikes import FileKind, kind_of_data, kind_of_file
from .script_records import ScriptRecord, WrongHandlerError, record_of, script_of
from .splitter_records import SplitterRecord, Strict, pretokenizer_of, records_of

FORMAT = "complex_tokenization"
VERSION: Literal[1] = 1
LARGEST_FILE = 1_000_000_000

_Id = Annotated[int, msgspec.Meta(ge=0)]


class _Function(Strict):
    function: str


class _SuperBPE(Strict):
    disconnected_merges: int | None
    whole_words: bool
    max_words: int


class _Settings(Strict):
    units: str | _Function
    merge_size: int
    connected: bool
    pretokenizer: list[SplitterRecord]
    tie_break: str
    superbpe: _SuperBPE | None
    normalizer: str | None
    scripts: list[ScriptRecord]


class _Header(msgspec.Struct):
    format: object = None
    version: object = None


class _File(Strict):
    format: str
    version: Literal[1]
    settings: _Settings
    rule: Rule
    ignore_merges: bool
    trained: bool
    transformers: dict[str, Any]
    added_tokens: tuple[str, ...]
    special_tokens: dict[str, _Id]
    alphabet: tuple[_Id, ...]
    parent_ids: tuple[_Id, ...]
    vocabulary: list[str]
    merges: tuple[Annotated[tuple[_Id, ...], msgspec.Meta(min_length=2)], ...]


def model_to_json(model: Model) -> bytes:
    settings, second = model.settings, model.settings.second_phase
    file = _File(
        format=FORMAT,
        version=VERSION,
        settings=_Settings(
            units=settings.units if isinstance(settings.units, str) else _Function(settings.units_name),
            merge_size=settings.merge_size,
            connected=settings.connected,
            pretokenizer=records_of(settings.pretokenizer),
            tie_break=settings.tie_break,
            superbpe=_SuperBPE(*astuple(second)) if second else None,
            normalizer=settings.normalizer,
            scripts=list(map(record_of, settings.scripts)),
        ),
        rule=model.rule,
        ignore_merges=model.ignore_merges,
        trained=model.trained,
        transformers=dict(model.transformers),
        added_tokens=model.added_tokens,
        special_tokens=dict(model.special_tokens),
        alphabet=model.alphabet,
        parent_ids=model.parent_ids,
        vocabulary=model.strings,
        merges=model.merges,
    )
    fields = msgspec.structs.asdict(file).items()
    data = b"{\n%s\n}\n" % b",\n".join(
        b'"%s": %s' % (key.encode(), msgspec.json.encode(value)) for key, value in fields
    )
    if len(data) > LARGEST_FILE:  # It could never be loaded.
        raise ValueError(
            f"A model file may have at most {LARGEST_FILE:,} bytes. Train a smaller one, or save it truncated."
        )
    return data


def json_in(path: Path) -> bytes:
    with path.open("rb") as file:
        size = os.fstat(file.fileno()).st_size  # A pipe has none.
        data = b"" if size > LARGEST_FILE else file.read(size or LARGEST_FILE + 1)
    if max(size, len(data)) > LARGEST_FILE:
        if kind_of_file(path) is FileKind.GGUF:  # It holds the weights too.
            raise FileKind.GGUF.refusal(path)
        raise ValueError(f"{path} is too large: a tokenizer's file may have at most {LARGEST_FILE:,} bytes.")
    return data.removeprefix(codecs.BOM_UTF8)


def is_model_file(path: Path) -> bool:
    """A damaged one is too, so that loading it can say what is wrong."""
    try:
        if kind_of_file(path) is FileKind.MODEL:
            return True
        return msgspec.json.decode(json_in(path), type=_Header).format == FORMAT
    except (OSError, msgspec.DecodeError, UnicodeError, RecursionError):
        return False


def read_model(path: str | os.PathLike[str], handlers: Mapping[str, Any]) -> Model:
    if Path(path).is_dir():
        advice = "Is a folder. Pass a model file, which `ctok import FOLDER -o MODEL` makes of a tokenizer.json"
        raise IsADirectoryError(errno.EISDIR, advice, str(path))
    data = json_in(Path(path))
    try:
        header = msgspec.json.decode(data, type=_Header)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        _refuse_other_kinds(path, data)
        raise ValueError(
            f"{path} is not a model file, or is cut off or not saved as UTF-8 ({error}). "
            "Pass a file that `ctok train` or `Tokenizer.save` wrote."
        ) from None
    if header.format != FORMAT:
        _refuse_other_kinds(path, data)
        raise ValueError(f"{path} is not a model file. Pass one that `ctok train` or `ctok import` wrote.")
    if isinstance(header.version, int) and header.version > VERSION:
        raise ValueError(
            f"{path} has format version {header.version}, and this release reads version {VERSION}. "
            "Upgrade complex_tokenization."
        )
    try:
        return checked(_model_of(msgspec.json.decode(data, type=_File), handlers))
    except WrongHandlerError:
        raise
    except (ValueError, msgspec.DecodeError, RecursionError) as error:
        raise ValueError(f"{path} is damaged: {str(error).rstrip('.')}. Restore it, or train it again.") from None


def _refuse_other_kinds(path: str | os.PathLike[str], data: bytes) -> None:
    kind = kind_of_data(data)
    if kind not in (None, FileKind.MODEL):
        raise ValueError(f"{path} is not a model file. It is {kind.value}") from None


def _handler(name: str, handlers: Mapping[str, Any]) -> Any:
    if name not in handlers:
        raise WrongHandlerError(
            f"This model needs your own code, {name!r}, which a model file does not hold. "
            f"In Python, pass it: Tokenizer.load(path, handlers={{{name!r}: ...}})."
        )
    return handlers[name]


def _model_of(file: _File, handlers: Mapping[str, Any]) -> Model:
    stored, second = file.settings, file.settings.superbpe
    settings = Settings(
        units=stored.units if isinstance(stored.units, str) else _handler(stored.units.function, handlers),
        merge_size=stored.merge_size,
        connected=stored.connected,
        pretokenizer=pretokenizer_of(stored.pretokenizer),
        tie_break=stored.tie_break,
        normalizer=stored.normalizer,
        second_phase=SecondPhase(*msgspec.structs.astuple(second)) if second else None,
        scripts=Scripts(script_of(record, lambda name: _handler(name, handlers)) for record in stored.scripts),
    )
    tokens = tuple([token_bytes(string) if "\\" in string else string.encode() for string in file.vocabulary])
    return Model(
        settings,
        tokens,
        file.special_tokens,
        file.merges,
        file.alphabet,
        file.trained,
        file.rule,
        file.ignore_merges,
        file.added_tokens,
        file.transformers,
        file.parent_ids,
    )
