"""A model's tokens under the names that tokenizer.json and GGUF give them."""

import re

from ..._native import is_utf8
from ...base.inexact import InexactError
from ...base.token_strings import fallback_name
from ...model.model import Model
from ...text.normalizers import SPACE_MARKER
from ..token_names import byte_level_name, character_name, is_byte_level, marked_name

_ANOTHER_SPECIAL = "Give the special token another text, such as '<|end|>'."
_NO_BYTE_FALLBACK = "Train it with utf8_characters units."


def names_of(model: Model) -> list[str]:
    return character_names(model) if model.settings.units == "characters" else _byte_level_names(model)


def check_distinct(names: list[str], model: Model) -> None:
    last_ids = {name: token_id for token_id, name in enumerate(names)}
    if len(last_ids) < len(names):
        twice = next(name for token_id, name in enumerate(names) if last_ids[name] != token_id)
        raise InexactError(
            f"two of its tokens would both be named {twice!r} there, and share an id", _remedy_for(twice, model)
        )


def _remedy_for(name: str, model: Model) -> str:
    return _ANOTHER_SPECIAL if name in model.vocabulary.specials.ids else _NO_BYTE_FALLBACK


def _byte_level_names(model: Model) -> list[str]:
    vocabulary = model.vocabulary
    if vocabulary.fallback_ids:
        raise InexactError("it has fallback tokens for bytes, which would be taken for ordinary ones there")
    for text, token_id in vocabulary.specials.ids.items():
        if not text.isascii() and is_byte_level(text) and token_id in vocabulary.kinds:
            raise InexactError(
                f"its special token {text!r} would be decoded there as if its letters stood for bytes", _ANOTHER_SPECIAL
            )
    names = vocabulary.names(byte_level_name)
    if vocabulary.tokens.count(b"") == 1:  # Whisper's empty token.
        names[vocabulary.tokens.index(b"")] = ""
    return names


def character_names(model: Model) -> list[str]:
    for merge in model.merges:
        if not all(map(is_utf8, model.vocabulary.tokens_of(merge))):
            raise InexactError(
                "it merges the bytes of a character outside its alphabet, which byte fallback cannot", _NO_BYTE_FALLBACK
            )
    for token in model.vocabulary.tokens:
        if re.fullmatch(rb"<0x[0-9A-Fa-f+][0-9A-Fa-f]>", token):
            name = token.decode()
            raise InexactError(f"its token {name} would be decoded there as a byte", _remedy_for(name, model))
    vocabulary = model.vocabulary
    names = vocabulary.names(marked_name if model.settings.has_space_marker else character_name)
    for byte, token_id in vocabulary.fallback_ids.items():
        names[token_id] = fallback_name(byte)
    for text, matching in vocabulary.matching.items():
        if matching.user_defined:
            names[vocabulary.specials.ids[text]] = text.replace(" ", SPACE_MARKER)
    return names
