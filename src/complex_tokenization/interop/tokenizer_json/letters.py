"""Byte-level names, in which GPT-2 writes each byte of a token as a letter."""

_SHOWN = [*range(0x21, 0x7F), *range(0xA1, 0xAD), *range(0xAE, 0x100)]
_HIDDEN = [byte for byte in range(256) if byte not in _SHOWN]

# A byte is its own letter where that can be seen, and otherwise has the next from U+0100 on.
LETTERS = {byte: chr(byte) for byte in _SHOWN}
LETTERS |= {byte: chr(0x100 + index) for index, byte in enumerate(_HIDDEN)}
UNUSED = "<unused id {}>"  # No text reaches it, as a space has another letter.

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
