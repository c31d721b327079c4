"""A file as blocks of whole lines in UTF-8, or as decoded text."""

import codecs
import io
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from .. import _native
from ..base.batches import batched

BLOCK_BYTES = 1 << 18
HEAD_BYTES = 4096

_BAD_BYTE = "complex_tokenization.bad_byte"
# What another encoding cannot decode stays invalid in UTF-8, so one check finds the line for all of them.
codecs.register_error(_BAD_BYTE, lambda error: ("\udcff", getattr(error, "end", 0)))


class LongDocumentError(Exception):
    pass


def encoding_name(encoding: str) -> str:
    try:
        io.TextIOWrapper(io.BytesIO(), encoding)  # Unlike codecs.lookup, this refuses the likes of base64.
    except LookupError:
        raise ValueError(f"{encoding!r} is not a text encoding. Try utf-8, utf-16 or cp1252.") from None
    return codecs.lookup(encoding).name.removesuffix("-sig")


def head_of(file: Any) -> bytes:
    """Return the first bytes and leave them unread. Of a pipe, they are only what has come so far."""
    return file.peek(1)[:HEAD_BYTES] if hasattr(file, "peek") else b""


def chunks_of(file: Any, limit: int | None = None) -> Iterator[bytes]:
    """Yield what has come so far, so that a pipe is answered line by line, and a damaged archive gives all it can."""
    read = getattr(file, "read1", file.read)
    while limit != 0:
        size = BLOCK_BYTES if limit is None else min(BLOCK_BYTES, limit)
        chunk = read(size)
        if not chunk:
            return
        if limit is not None:
            limit -= len(chunk)
        yield chunk


def decoded(chunks: Iterable[bytes], encoding: str) -> Iterator[str]:
    """Bad bytes give text that is not `is_valid`."""
    return codecs.iterdecode(chunks, encoding, _BAD_BYTE)


@contextmanager
def decoded_lines(file: Any, encoding: str) -> Iterator[Iterator[str]]:
    """Like `decoded`, by lines with their ends, which may be CR too."""
    lines = io.TextIOWrapper(file, encoding, _BAD_BYTE, newline="")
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


def in_utf8(chunks: Iterable[bytes], encoding: str) -> Iterable[bytes]:
    if encoding == "utf-8":
        return chunks
    return (text.encode(errors="surrogatepass") for text in decoded(chunks, encoding))


def whole_lines(chunks: Iterable[bytes], at_line_ends: bool = True) -> Iterator[bytes]:
    """Regroup chunks so that each block but the last ends in LF, or else into one block."""
    held: list[bytes | memoryview] = []
    size = 0
    for chunk in chunks:
        end = chunk.rfind(b"\n") + 1 if at_line_ends else 0
        if end:
            yield b"".join([*held, memoryview(chunk)[:end]])
            held = []
            size = 0
            chunk = chunk[end:]
        held.append(chunk)
        size += len(chunk)
        if size > _native.MAX_DOCUMENT_BYTES:
            raise LongDocumentError
    if size or not at_line_ends:
        yield b"".join(held)


def in_batches(texts: Iterable[str]) -> Iterator[list[str]]:
    return batched(texts, BLOCK_BYTES, lambda text: len(text) + 1)
