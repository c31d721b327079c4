"""The model file: one JSON object. docs/formats.md describes it."""

import codecs
import errno
import os
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

import msgspec

from ..base.atomic import replacing
from ..model.model import Model
from ..scripts.records import WrongHandlerError
from .lookalikes import FileKind, kind_of_data, kind_of_file
from .model_checks import checked
from .model_record import FORMAT, NEWEST_VERSION, ModelRecord, from_record, to_record

LARGEST_FILE = 1_000_000_000


class _Header(msgspec.Struct):
    format: object = None
    version: object = None


def model_to_json(model: Model) -> bytes:
    """Write a field on each line."""
    fields = msgspec.json.decode(msgspec.json.encode(to_record(model)), type=dict[str, msgspec.Raw])
    lines = [b'"%s": %s' % (name.encode(), bytes(value)) for name, value in fields.items()]
    data = b"{\n%s\n}\n" % b",\n".join(lines)
    if len(data) > LARGEST_FILE:  # It could never be loaded.
        raise ValueError(
            f"A model file may have at most {LARGEST_FILE:,} bytes. Train a smaller one, or save it truncated."
        )
    return data


def write_model(model: Model, path: str | os.PathLike[str]) -> None:
    with replacing(path) as file:
        file.write(model_to_json(model))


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
        if kind := kind_of_file(path):
            return kind is FileKind.MODEL
        return msgspec.json.decode(json_in(path), type=_Header).format == FORMAT
    except (OSError, msgspec.DecodeError, UnicodeError, RecursionError):
        return False


def read_model(path: str | os.PathLike[str], handlers: Mapping[str, Any]) -> Model:
    if Path(path).is_dir():
        advice = "Is a folder. Pass a model file, or open the folder with Tokenizer.from_pretrained"
        raise IsADirectoryError(errno.EISDIR, advice, str(path))
    return model_from_json(json_in(Path(path)), path, handlers, handlers)


def model_from_json(
    data: bytes, path: object, units_handlers: Mapping[str, Any], script_handlers: Mapping[str, Any]
) -> Model:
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
    if isinstance(header.version, int) and header.version > NEWEST_VERSION:
        raise ValueError(
            f"{path} has format version {header.version}, and this release reads up to version {NEWEST_VERSION}. "
            "Upgrade complex_tokenization."
        )
    try:
        record = msgspec.json.decode(data, type=ModelRecord)
        return checked(from_record(record, partial(_handler, units_handlers), partial(_handler, script_handlers)))
    except WrongHandlerError:
        raise
    except (ValueError, msgspec.DecodeError, RecursionError) as error:
        raise ValueError(f"{path} is damaged: {str(error).rstrip('.')}. Restore it, or train it again.") from None


def _refuse_other_kinds(path: object, data: bytes) -> None:
    kind = kind_of_data(data)
    if kind not in (None, FileKind.MODEL):
        raise ValueError(f"{path} is not a model file. It is {kind.value}") from None


def _handler(handlers: Mapping[str, Any], name: str) -> Any:
    if name not in handlers:
        raise WrongHandlerError(
            f"This model needs your own code, {name!r}, which a model file does not hold. "
            f"In Python, pass it: Tokenizer.load(path, handlers={{{name!r}: ...}})."
        )
    return handlers[name]
