"""A file as blocks of whole lines in UTF-8."""

import codecs
import io
from collections.abc import Iterable, Iterator
from importlib import import_module
from typing import Any

from .. import _native
from .files import ZSTD

BLOCK_BYTES = 1 << 18

_BAD_BYTE = "complex_tokenization.bad_byte"
# What another encoding cannot decode stays invalid in UTF-8, so one check finds the line for all of them.
codecs.register_error(_BAD_BYTE, lambda error: ("\udcff", getattr(error, "end", 0)))


class DamagedFileError(Exception):
    pass


def codec_name(encoding: str) -> str:
    try:
        io.TextIOWrapper(io.BytesIO(), encoding)  # Unlike codecs.lookup, this refuses codecs such as base64.
    except LookupError:
        raise ValueError(f"{encoding!r} is not a text encoding. Try utf-8, utf-16 or cp1252.") from None
    return codecs.lookup(encoding).name.removesuffix("-sig")


def chunks_of(file: Any, limit: int | None = None) -> Iterator[bytes]:
    """Yield what has come so far, so that a pipe is answered line by line, and a damaged archive gives all it can."""
    read = getattr(file, "read1", file.read)
    while limit != 0:
        try:
            chunk = read(min(BLOCK_BYTES, limit or BLOCK_BYTES))
        except ConnectionError:  # The file may be sound, so this is never skipped.
            raise
        except _archive_errors() as error:
            raise DamagedFileError(error) from None
        if not chunk:
            return
        limit = limit and limit - len(chunk)
        yield chunk


def in_utf8(chunks: Iterable[bytes], codec: str) -> Iterable[bytes]:
    if codec == "utf-8":
        return chunks
    return (text.encode(errors="surrogateescape") for text in codecs.iterdecode(chunks, codec, _BAD_BYTE))


def whole_lines(chunks: Iterable[bytes], at_line_ends: bool = True) -> Iterator[bytes]:
    """Regroup chunks so that each block but the last ends in LF, or else into one block."""
    held: list[bytes | memoryview] = []
    size = 0
    for chunk in chunks:
        if at_line_ends and (end := chunk.rfind(b"\n") + 1):
            yield b"".join([*held, memoryview(chunk)[:end]])
            held, size, chunk = [], 0, chunk[end:]
        held.append(chunk)
        if (size := size + len(chunk)) > _native.MAX_DOCUMENT_BYTES:
            raise DamagedFileError(f"a document may have at most {_native.MAX_DOCUMENT_BYTES:,} bytes")
    if size or not at_line_ends:
        yield b"".join(held)


def _archive_errors() -> tuple[type[Exception], ...]:
    import lzma
    import zlib

    return EOFError, OSError, lzma.LZMAError, zlib.error, import_module(ZSTD).ZstdError
