"""A file as blocks of whole lines in UTF-8, or as decoded text."""

import codecs
import io
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from .. import _native

BLOCK_BYTES = 1 << 18

_BAD_BYTE = "complex_tokenization.bad_byte"
# What another encoding cannot decode stays invalid in UTF-8, so one check finds the line for all of them.
codecs.register_error(_BAD_BYTE, lambda error: ("\udcff", getattr(error, "end", 0)))


class LongDocumentError(Exception):
    pass


def codec_name(encoding: str) -> str:
    try:
        io.TextIOWrapper(io.BytesIO(), encoding)  # Unlike codecs.lookup, this refuses codecs such as base64.
    except LookupError:
        raise ValueError(f"{encoding!r} is not a text encoding. Try utf-8, utf-16 or cp1252.") from None
    return codecs.lookup(encoding).name.removesuffix("-sig")


def head_of(file: Any) -> bytes:
    """Return the first bytes and leave them unread. Of a pipe, they are only what has come so far."""
    return file.peek(1)[:4096] if hasattr(file, "peek") else b""


def chunks_of(file: Any, limit: int | None = None) -> Iterator[bytes]:
    """Yield what has come so far, so that a pipe is answered line by line, and a damaged archive gives all it can."""
    read = getattr(file, "read1", file.read)
    while limit != 0:
        chunk = read(min(BLOCK_BYTES, limit or BLOCK_BYTES))
        if not chunk:
            return
        limit = limit and limit - len(chunk)
        yield chunk


def decoded(chunks: Iterable[bytes], codec: str) -> Iterator[str]:
    """Bad bytes give text that is not `is_valid`."""
    return codecs.iterdecode(chunks, codec, _BAD_BYTE)


@contextmanager
def decoded_lines(file: Any, codec: str) -> Iterator[Iterator[str]]:
    """Like `decoded`, by lines with their ends, which may be CR too."""
    lines = io.TextIOWrapper(file, codec, _BAD_BYTE, newline="")
    try:
        yield lines
    finally:
        lines.detach()  # Or it would close the file.


def is_valid(text: str) -> bool:
    try:
        text.encode()
    except UnicodeEncodeError:
        return False
    return True


def in_utf8(chunks: Iterable[bytes], codec: str) -> Iterable[bytes]:
    if codec == "utf-8":
        return chunks
    return (text.encode(errors="surrogatepass") for text in decoded(chunks, codec))


def whole_lines(chunks: Iterable[bytes], at_line_ends: bool = True) -> Iterator[bytes]:
    """Regroup chunks so that each block but the last ends in LF, or else into one block."""
    held: list[bytes | memoryview] = []
    size = 0
    for chunk in chunks:
        if at_line_ends and (end := chunk.rfind(b"\n") + 1):
            yield b"".join([*held, memoryview(chunk)[:end]])
            held, size, chunk = [], 0, chunk[end:]
        held.append(chunk)
        size += len(chunk)
        if size > _native.MAX_DOCUMENT_BYTES:
            raise LongDocumentError
    if size or not at_line_ends:
        yield b"".join(held)


def in_batches(texts: Iterable[str]) -> Iterator[list[str]]:
    batch = []
    length = 0
    for text in texts:
        batch.append(text)
        length += len(text) + 1
        if length >= BLOCK_BYTES:
            yield batch
            batch = []
            length = 0
    if batch:
        yield batch
