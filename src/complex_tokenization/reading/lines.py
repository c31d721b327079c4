"""Documents from a file of lines."""

import codecs
import io
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from .. import _native
from .batches import Batch
from .blocks import chunks_of, head_of, in_utf8, whole_lines
from .faults import Faults
from .signatures import check_is_text


def text_batches(content: Any, start: int, end: int | None, faults: Faults) -> Iterator[Batch]:
    parse = _whole_file if faults.options.whole_files else _valid_lines
    return line_batches(content, start, end, faults, partial(parse, faults))


def line_batches(
    content: Any, start: int, end: int | None, faults: Faults, parse: Callable[[bytes], Batch]
) -> Iterator[Batch]:
    """Parse the lines that begin between two bytes, or without an `end`, all."""
    options = faults.options
    size = None
    if end is not None:
        last = _next_line_from(end, content)
        first = _next_line_from(start, content)
        faults.uncounted_bytes = first
        size = last - first
        content.seek(first)
    elif not check_is_text(head_of(content), faults):
        return
    chunks = in_utf8(chunks_of(content, size), options.encoding)
    blocks = whole_lines(chunks, not options.is_one_document(faults.file))
    for number, block in enumerate(blocks):
        begins_file = start == 0 and number == 0
        yield parse(_without_mark(block, faults) if begins_file else block)
        faults.done += _native.count_lines(block)


def _next_line_from(position: int, content: Any) -> int:
    """Return where the first line begins that does not begin before this byte."""
    if position == 0:
        return 0
    content.seek(position - 1)
    while chunk := content.read(1 << 16):
        line_end = chunk.find(b"\n")
        if line_end >= 0:
            chunk_start = content.tell() - len(chunk)
            return int(chunk_start + line_end + 1)
    return int(content.tell())


def _without_mark(block: bytes, faults: Faults) -> bytes:
    name = faults.file.name
    options = faults.options
    is_one_line = not options.is_one_document(faults.file) and not block.endswith(b"\n")
    if is_one_line and b"\r" in block.rstrip():
        warnings.warn(f"{name} is one single line: only LF or CRLF ends a line, and it has CR alone.", stacklevel=2)
    return block if options.encoding in ("utf-16", "utf-32") else block.removeprefix(codecs.BOM_UTF8)


def _valid_lines(faults: Faults, block: bytes) -> bytes:
    if _native.is_utf8(block):
        return block
    lines = io.BytesIO(block).readlines()
    for index, line in enumerate(lines):
        if not _native.is_utf8(line):
            faults.report_bytes(index)
            lines[index] = b""
    return b"".join(lines)


def _whole_file(faults: Faults, block: bytes) -> list[str]:
    try:
        return [block.decode()]
    except UnicodeDecodeError as error:
        faults.report_bytes(block.count(b"\n", 0, error.start))
        return []
