"""The model file: one JSON object, which is checked whole. docs/formats.md describes it."""

import codecs
import errno
import os
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

import msgspec

from ..base import _native
from ..base.atomic import replacing
from ..base.token_strings import token_string
from ..model.model import Model
from ..model.vocabulary import BYTES, Kind
from ..scripts.records import WrongHandlerError
from .lookalikes import FileKind, kind_of_data, kind_of_file
from .model_record import FORMAT, NEWEST_VERSION, ModelRecord, from_record, to_record


def checked(model: Model) -> Model:
    """Raise ValueError with the reason alone."""
    _check_vocabulary(model)
    _check_alphabet(model)
    _check_merges(model)
    _check_settings(model)
    model.rule.check(model)
    template = model.roles.post_processor
    if template and not template.is_sound(model.vocabulary.specials.ids.values()):
        raise ValueError("its post-processor names a text or a special token that there is not")
    return model


def _check_vocabulary(model: Model) -> None:
    vocabulary = model.vocabulary
    needs_every_byte = model.rule.needs_every_byte
    has_repeats = len(vocabulary.ids) + len(vocabulary.kinds) != len(vocabulary)
    if has_repeats or (needs_every_byte and vocabulary.ids_of_kind(Kind.UNUSED)):
        raise ValueError("the vocabulary has an empty or a repeated token")
    needed = [*(BYTES if needs_every_byte else ()), *model.settings.scripts.parts]
    for token in needed:
        if token not in vocabulary.ids:
            raise ValueError(f"the vocabulary lacks the {'part' if token[1:] else 'byte'} {token_string(token)!r}")
    if any(each >= len(vocabulary) or not vocabulary.tokens[each] for each in model.required_ids):
        raise ValueError("a required id has no token")
    if vocabulary.scores and len(vocabulary.scores) != len(vocabulary):
        raise ValueError("it has not one score for each token")


def _check_alphabet(model: Model) -> None:
    tokens = model.vocabulary.ordinary_tokens
    for token_id in model.alphabet:
        is_character = token_id < len(tokens) and len(tokens[token_id].decode(errors="backslashreplace")) == 1
        if model.settings.units != "characters" or not is_character:
            raise ValueError(f"id {token_id} cannot be in the alphabet")


def _check_merges(model: Model) -> None:
    sound = _native.count_sound_merges(model.vocabulary.ordinary_tokens, model.merges)
    if sound < len(model.merges):
        merge = list(model.merges[sound])
        raise ValueError(f"merge {sound + 1}, {merge}, does not join ordinary tokens into one of the vocabulary")


def _check_settings(model: Model) -> None:
    second_phase = model.settings.second_phase
    if second_phase and second_phase.start is None and model.trained:
        raise ValueError("a trained SuperBPE model needs disconnected_merges")
    for splitter in model.settings.pretokenizer.splitters:
        splitter.split("")  # Compiles it, so that a bad one is found now.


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
