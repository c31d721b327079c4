"""The two ways in which other libraries name tokens: a letter for each byte, or text with a marker for a space."""

from .._native import is_utf8
from ..base.token_strings import fallback_byte, fallback_name
from ..model.settings import Settings
from ..text.normalizers import SPACE_MARKER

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
