"""From the names that other libraries give tokens to a model."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

from ..base._native import is_utf8
from ..base.token_strings import fallback_byte, fallback_name
from ..model.model import Model
from ..model.settings import Settings
from ..model.vocabulary import Vocabulary
from ..rules.rank import Rank
from ..storage.model_file import checked
from ..text.normalizers import SPACE_MARKER
from ..text.specials import PLAINLY, Alias, Matching
from .protocol import UnsupportedError

_SHOWN = [*range(0x21, 0x7F), *range(0xA1, 0xAD), *range(0xAE, 0x100)]
_HIDDEN = [byte for byte in range(256) if byte not in _SHOWN]

# As in GPT-2: a byte is its own letter where that can be seen, and otherwise has the next from U+0100 on.
LETTERS = {byte: chr(byte) for byte in _SHOWN}
LETTERS |= {byte: chr(0x100 + index) for index, byte in enumerate(_HIDDEN)}
UNUSED = "<unused id {}>"  # No text reaches it, as a space has another name.

_ALL_LETTERS = frozenset(LETTERS.values())
_BYTES_OF_LETTERS = {ord(letter): byte for byte, letter in LETTERS.items()}


def byte_level_name(token_id: int, token: bytes) -> str:
    if not token:
        return UNUSED.format(token_id)
    return token.decode("latin-1").translate(LETTERS)


def is_byte_level(name: str) -> bool:
    return _ALL_LETTERS.issuperset(name)


def bytes_of(name: str) -> bytes:
    return name.translate(_BYTES_OF_LETTERS).encode("latin-1")


def character_name(token_id: int, token: bytes) -> str:
    if not token:
        return UNUSED.format(token_id)
    return token.decode() if is_utf8(token) else fallback_name(token)


def marked_name(token_id: int, token: bytes) -> str:
    return character_name(token_id, token.replace(b" ", SPACE_MARKER.encode()))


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


def named_bpe(
    names: Mapping[str, int],
    merges: Sequence[tuple[str, str]],
    added: Mapping[str, Added],
    settings: Settings,
    ignore_merges: bool = False,
    size: int = 0,
) -> Model:
    """Raise KeyError for a merge of unknown names. Ids under `size` that have no name are unused."""
    merged = _merged_among(added, merges)
    aliased = {text for text in added if text in merged or _is_ordinary_too(text, names, settings)}
    apart = {text: token for text, token in added.items() if text not in aliased}
    ordinary = {name: token_id for name, token_id in names.items() if name not in apart}
    ordinary |= {text: added[text].id for text in aliased}
    by_id = {token_id: _token(name, token_id, settings) for name, token_id in ordinary.items()}
    by_id |= {token.id: text.encode() for text, token in apart.items()}
    if len(by_id) < len(ordinary) + len(apart):
        raise UnsupportedError("two tokens that share an id")
    tokens = [by_id.get(token_id, b"") for token_id in range(max(size, max(by_id, default=-1) + 1))]
    by_character = settings.units == "characters"
    vocabulary = Vocabulary.of(
        tokens,
        special_ids=[token.id for token in apart.values()],
        added_ids=[token.id for token in apart.values() if not token.special],
        fallback_ids=[token_id for name, token_id in ordinary.items() if by_character and fallback_byte(name)],
    )
    aliases = {text: Alias(token.id, token.special) for text, token in added.items() if text in aliased}
    vocabulary = replace(vocabulary, aliases=aliases).with_matching(
        {text: each.matching for text, each in added.items()}
    )
    id_merges = tuple((names[left], names[right]) for left, right in merges)
    alphabet = _alphabet_of(vocabulary) if by_character else ()
    return Model(settings, vocabulary, Rank(id_merges, ignore_merges), alphabet, trained=True)


def sound(model: Model) -> Model:
    try:
        return checked(model)
    except ValueError as error:
        raise cannot_hold(error) from None


def cannot_hold(error: Exception) -> UnsupportedError:
    reason = str(error).rstrip(".")
    return UnsupportedError(f"what a model of ours cannot hold ({reason})")


def _merged_among(texts: Iterable[str], merges: Sequence[tuple[str, str]]) -> set[str]:
    """Return those that merges make or use."""
    return set(texts).intersection(chain(chain.from_iterable(merges), map("".join, merges)))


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


def _alphabet_of(vocabulary: Vocabulary) -> tuple[int, ...]:
    return tuple(token_id for token, token_id in vocabulary.ids.items() if 1 < len(token) <= 4 and _is_character(token))


def _is_character(token: bytes) -> bool:
    return len(token.decode()) == 1
