"""Documents from a file of lines."""

import codecs
import io
import warnings
from collections.abc import Iterator
from functools import partial
from typing import Any

from .. import _native
from .blocks import DamagedFileError, chunks_of, in_utf8, whole_lines
from .faults import Faults
from .records import record_parser

# Documents, or valid UTF-8 with a document on each line, which the native counter takes as it is.
Batch = list[str] | bytes


def documents_in(batch: Batch) -> list[str]:
    if isinstance(batch, list):
        return batch
    lines = (batch.replace(b"\r\n", b"\n") if b"\r" in batch else batch).decode().split("\n")
    return lines if lines[-1] else lines[:-1]


def line_batches(content: Any, start: int, end: int | None, faults: Faults) -> Iterator[Batch]:
    """Read the lines that begin between two bytes, or without an `end`, all."""
    options, size = faults.options, None
    is_one_document = options.is_one_document(faults.file)
    parse: Any = partial(_whole_file if is_one_document else _valid_lines, faults)
    if options.format_of(faults.file) == "jsonl":
        parse = record_parser(faults)
    if end is not None:
        last, first = _next_line_from(end, content), _next_line_from(start, content)
        faults.uncounted_bytes, size = first, last - first
        content.seek(first)
    try:
        blocks = whole_lines(in_utf8(chunks_of(content, size), options.codec), not is_one_document)
        for number, block in enumerate(blocks):
            yield parse(_without_mark(block, faults) if number == start == 0 else block)
            faults.done += _native.count_lines(block)
    except (DamagedFileError, UnicodeError) as error:  # A codec may refuse a whole file.
        faults.report_damage(error)


def _next_line_from(position: int, content: Any) -> int:
    content.seek(max(position - 1, 0))
    while position and (rest := content.read(1 << 16)):
        if (found := rest.find(b"\n")) >= 0:
            return int(content.tell() - len(rest) + found + 1)
    return int(content.tell())


def _without_mark(block: bytes, faults: Faults) -> bytes:
    name, options = faults.file.name, faults.options
    if options.codec == "utf-8" and block.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise ValueError(
            f"{name}, line 1: the bytes are not valid utf-8, but begin as UTF-16 does. Try --encoding utf-16."
        )
    if not options.is_one_document(faults.file) and not block.endswith(b"\n") and b"\r" in block.rstrip():
        warnings.warn(f"{name} is one single line: only LF or CRLF ends a line, and it has CR alone.", stacklevel=2)
    return block if options.codec in ("utf-16", "utf-32") else block.removeprefix(codecs.BOM_UTF8)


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
