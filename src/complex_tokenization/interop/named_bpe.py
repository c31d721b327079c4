"""The names that other libraries give tokens: from those to a model, and back."""

import re
from codecs import charmap_decode
from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

from ..base import InexactError, Prefix, fallback_byte, fallback_name, is_utf8
from ..models import Model, Settings, Vocabulary
from ..rules import Rank
from ..text import PLAINLY, SPACE_MARKER, Alias, Matching
from .protocol import UnsupportedError

_SHOWN = [*range(0x21, 0x7F), *range(0xA1, 0xAD), *range(0xAE, 0x100)]
_HIDDEN = [byte for byte in range(256) if byte not in _SHOWN]

# As in GPT-2: a byte is its own letter where that can be seen, and otherwise has the next from U+0100 on.
LETTERS = {byte: chr(byte) for byte in _SHOWN}
LETTERS |= {byte: chr(0x100 + index) for index, byte in enumerate(_HIDDEN)}
UNUSED = "<unused id {}>"  # No text reaches it, as a space has another name.

_LETTERS_IN_ORDER = "".join(map(LETTERS.__getitem__, range(256)))
_ALL_LETTERS = frozenset(LETTERS.values())
_BYTES_OF_LETTERS = {ord(letter): byte for byte, letter in LETTERS.items()}
_ANOTHER_SPECIAL = "Give the special token another text, such as '<|end|>'."
_NO_BYTE_FALLBACK = "Train it with utf8_characters units."


def byte_level_name(token_id: int, token: bytes) -> str:
    if not token:
        return UNUSED.format(token_id)
    return charmap_decode(token, "strict", _LETTERS_IN_ORDER)[0]


def is_byte_level(name: str) -> bool:
    return _ALL_LETTERS.issuperset(name)


def bytes_of(name: str) -> bytes:
    return name.translate(_BYTES_OF_LETTERS).encode("latin-1")


def token_named(name: str, settings: Settings) -> bytes | None:
    """Return the bytes of the ordinary or fallback token with this name, or None if none can have it."""
    if settings.units != "characters":
        return bytes_of(name) if is_byte_level(name) else None
    if byte := fallback_byte(name):
        return byte
    if not settings.has_space_marker:
        return name.encode()
    return None if " " in name else name.replace(SPACE_MARKER, " ").encode()


class Added(NamedTuple):
    """A token that is found in the text before it is cut into words."""

    id: int
    special: bool
    matching: Matching = PLAINLY


def is_found_alike(text: str, matching: Matching, settings: Settings) -> bool:
    """We find a late token where the marker reads as a space, and tokenizers where the two differ."""
    if not (matching.is_late and settings.has_space_marker) or (settings.normalizer and settings.normalizer.spacing):
        return True
    is_metaspace = settings.prefix in (Prefix.unless_space, Prefix.at_start)
    has_space = " " in text or SPACE_MARKER in text
    return not (matching.lstrip or matching.rstrip or (is_metaspace and has_space))


def vocabulary_of(
    by_id: Mapping[int, bytes],
    added: Mapping[str, Added],
    aliased: Container[str] = (),
    fallback_ids: Iterable[int] = (),
    size: int = 0,
) -> Vocabulary:
    """An added token takes its id over, unless it is aliased. Ids under `size` that have no token are unused."""
    apart = {text: token for text, token in added.items() if text not in aliased}
    every = {**by_id, **{token.id: text.encode() for text, token in apart.items()}}
    tokens = [every.get(token_id, b"") for token_id in range(max(size, max(every, default=-1) + 1))]
    added_ids = [token.id for token in apart.values() if not token.special]
    vocabulary = Vocabulary.of(tokens, [token.id for token in apart.values()], added_ids, fallback_ids)
    aliases = {text: Alias(token.id, token.special) for text, token in added.items() if text in aliased}
    return replace(vocabulary, aliases=aliases).with_matching({text: token.matching for text, token in added.items()})


def named_bpe(
    names: Mapping[str, int],
    merges: Sequence[tuple[str, str]],
    added: Mapping[str, Added],
    settings: Settings,
    ignore_merges: bool = False,
    size: int = 0,
) -> Model:
    """Raise KeyError for a merge of unknown names. Ids under `size` that have no name are unused."""
    merged = set(added).intersection(chain(chain.from_iterable(merges), map("".join, merges)))
    aliased = {text for text in added if text in merged or _is_ordinary_too(text, names, settings)}
    apart = added.keys() - aliased
    ordinary = {name: token_id for name, token_id in names.items() if name not in apart}
    ordinary |= {text: added[text].id for text in aliased}
    by_id = {token_id: _token(name, token_id, settings) for name, token_id in ordinary.items()}
    if len(by_id.keys() | {added[text].id for text in apart}) < len(ordinary) + len(apart):
        raise UnsupportedError("two tokens that share an id")
    by_character = settings.units == "characters"
    fallback_ids = [token_id for name, token_id in ordinary.items() if by_character and fallback_byte(name)]
    vocabulary = vocabulary_of(by_id, added, aliased, fallback_ids, size)
    id_merges = tuple((names[left], names[right]) for left, right in merges)
    short = {token: token_id for token, token_id in vocabulary.ids.items() if by_character and 1 < len(token) <= 4}
    alphabet = tuple(token_id for token, token_id in short.items() if len(token.decode()) == 1)
    return Model(settings, vocabulary, Rank(id_merges, ignore_merges), alphabet, trained=True)


def _is_ordinary_too(text: str, names: Mapping[str, int], settings: Settings) -> bool:
    """A single letter is looked up in the vocabulary, and a marker decodes as a space."""
    if token_named(text, settings) is None:
        return False
    return (len(text) == 1 and text in names) or (settings.has_space_marker and SPACE_MARKER in text)


def _token(name: str, token_id: int, settings: Settings) -> bytes:
    if name.startswith("<unused id") and name == UNUSED.format(token_id):
        return b""
    token = token_named(name, settings)
    if token is None:
        reason = "has a space beside the marker for one" if settings.has_space_marker else "is not byte-level"
        raise UnsupportedError(f"its token {name!r}, which {reason}")
    return token


def names_of(model: Model) -> list[str]:
    """Return a name for each id, or raise InexactError."""
    names = _character_names(model) if model.settings.units == "characters" else _byte_level_names(model)
    last_ids = {name: token_id for token_id, name in enumerate(names)}
    if len(last_ids) < len(names):
        twice = next(name for token_id, name in enumerate(names) if last_ids[name] != token_id)
        raise InexactError(f"two of its tokens would both be named {twice!r} there", _remedy_for(twice, model))
    return names


def _remedy_for(name: str, model: Model) -> str:
    return _ANOTHER_SPECIAL if name in model.vocabulary.specials.ids else _NO_BYTE_FALLBACK


def _byte_level_names(model: Model) -> list[str]:
    vocabulary = model.vocabulary
    if vocabulary.fallback_ids:
        raise InexactError("it has fallback tokens for bytes, which would be taken for ordinary ones there")
    for text, token_id in vocabulary.specials.ids.items():
        if not text.isascii() and is_byte_level(text) and token_id in vocabulary.kinds:
            raise InexactError(f"its special token {text!r} would decode as if it stood for bytes", _ANOTHER_SPECIAL)
    names = vocabulary.names(byte_level_name)
    if vocabulary.tokens.count(b"") == 1:  # Whisper's empty token.
        names[vocabulary.tokens.index(b"")] = ""
    return names


def _character_names(model: Model) -> list[str]:
    vocabulary = model.vocabulary
    for merge in model.merges:
        if not all(map(is_utf8, vocabulary.tokens_of(merge))):
            raise InexactError("it merges the bytes of a character, which byte fallback cannot", _NO_BYTE_FALLBACK)
    for token in vocabulary.tokens:
        if re.fullmatch(rb"<0x[0-9A-Fa-f+][0-9A-Fa-f]>", token):
            name = token.decode()
            raise InexactError(f"its token {name} would be decoded there as a byte", _remedy_for(name, model))
    space = SPACE_MARKER.encode() if model.settings.has_space_marker else b" "

    def name_of(token_id: int, token: bytes) -> str:
        if not token:
            return UNUSED.format(token_id)
        token = token.replace(b" ", space)
        return token.decode() if is_utf8(token) else fallback_name(token)

    names = vocabulary.names(name_of)
    for byte, token_id in vocabulary.fallback_ids.items():
        names[token_id] = fallback_name(byte)
    for text, matching in vocabulary.matching.items():
        if matching.user_defined:
            names[vocabulary.specials.ids[text]] = text.replace(" ", SPACE_MARKER)
    return names
