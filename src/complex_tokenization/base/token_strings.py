r"""A token's string: its UTF-8 text, with `\` doubled and each byte that is not valid UTF-8 written `\xNN`."""

import re
from collections.abc import Sequence

_APART = b"\x1e\x00\x1f"
_FALLBACK_NAME = re.compile("<0x[0-9A-F]{2}>")
_ESCAPE = re.compile(rb"\\(?:\\|x([0-9a-f]{2}))")


def token_string(token: bytes) -> str:
    return token.replace(b"\\", b"\\\\").decode("utf-8", "backslashreplace")


def token_strings(tokens: Sequence[bytes]) -> list[str]:
    """Do a whole vocabulary in one call, with a mark between the tokens, unless a token has that mark too."""
    strings = token_string(_APART.join(tokens)).split(_APART.decode())
    return strings if len(strings) == len(tokens) else list(map(token_string, tokens))


def token_bytes(string: str) -> bytes:
    """Invert `token_string`, refusing any string that it cannot give."""
    token = string.encode()
    if "\\" in string:
        token = _ESCAPE.sub(lambda escape: bytes([int(escape[1], 16)]) if escape[1] else b"\\", token)
        if token_string(token) != string:
            raise ValueError(f"{string!r} is not a token's string. These bytes are written {token_string(token)!r}.")
    return token


def fallback_name(byte: bytes) -> str:
    """Name a fallback token as SentencePiece does."""
    return f"<0x{byte[0]:02X}>"


def fallback_byte(name: str) -> bytes | None:
    return bytes.fromhex(name[3:5]) if _FALLBACK_NAME.fullmatch(name) else None
