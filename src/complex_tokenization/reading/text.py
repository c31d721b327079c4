"""Blocks of UTF-8 from any file that is not binary, and documents from a text file."""

import codecs
import io
import re
from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain
from typing import Any

from ..base import Block, Passage, warn
from ..base._native import MAX_DOCUMENT_BYTES, count_lines, is_utf8
from . import files
from .files import BadFileError
from .sections import LastCut, Needs, Place, Section

HEAD_BYTES = 8000  # As in git, a NUL among them means that the file is not text.

_OVERLAP = 1 << 15  # What is looked at again when no cut was found, as a cut needs the text around it.
_RECORDS = re.compile(rb'\s*(\{ *"[^"\n]*" *:[^\n]*(\}[ \r]*\n|\Z)|\[\s*\{\s*"[^"\n]*" *:)')
_UP_TO_A_BLANK_LINE = re.compile(rb"(?s:.*)\n[ \t\r]*\n")
_PARAGRAPH = re.compile(r"^[ \t\r]*+[^\n]++(?:\n[ \t\r]*+[^\n]++)*+", re.MULTILINE)

# What another encoding cannot decode stays invalid in UTF-8, so one check finds the line for all of them.
codecs.register_error("complex_tokenization.bad_byte", lambda error: ("\udcff", getattr(error, "end", 0)))


def utf8_chunks(place: Place) -> tuple[bytes, Iterator[bytes]]:
    """Return the file's head, if the section has it, and all of its chunks. A byte order mark is dropped."""
    section = place.section
    encoding = section.options.encoding
    chunks = section.file.chunks(section.start, section.end, place.advance)
    if section.start:
        return b"", chunks
    if encoding != "utf-8":
        texts = codecs.iterdecode(chunks, encoding, "complex_tokenization.bad_byte")
        chunks = (text.encode(errors="surrogatepass") for text in texts)
    first = b""
    for chunk in chunks:
        first += chunk
        if len(first) >= HEAD_BYTES or b"\n" in first.removeprefix(codecs.BOM_UTF8).lstrip():
            break
    if encoding not in ("utf-16", "utf-32"):  # Those have dropped theirs.
        first = first.removeprefix(codecs.BOM_UTF8)
    head = first[:HEAD_BYTES]
    if objection := objection_to(head, section):
        raise objection
    return head, chain([first], chunks)


def objection_to(head: bytes, section: Section) -> BadFileError | None:
    """Say why a file that begins so would be misread. A format that is named says that it is no mistake."""
    options = section.options
    if b"\0" in head and not (options.format and is_utf8(head[: last_line_end(head)])):
        kind = "a counts file, not text" if section.file.extension == ".counts" else "not text"
        return BadFileError(
            f"the file is {kind}, as it has a NUL near its start",
            "Unpack it if it is an archive, give it the extension of what it is, or leave it out",
            encoding="if it is UTF-16, pass `encoding='utf-16'` (utf-16-le without a byte order mark)",
            format="name its `format`, such as text, if it truly holds NULs",
        )
    if _RECORDS.match(head) and not options.format and options.format_of(section.file) == "text":
        by_format = "pass `format='json'` to read its records, or `format='text'` to take the JSON as it is"
        return BadFileError("the file holds JSON, but is not named so", "Rename it to end in .json", format=by_format)
    return None


def last_line_end(data: bytes) -> int:
    return data.rfind(b"\n") + 1


def last_cut_for(documents: str, needs: Needs) -> LastCut | None:
    if documents == "paragraph":
        return lambda data: found.end() if (found := _UP_TO_A_BLANK_LINE.match(data)) else 0
    return last_line_end if documents == "line" else needs.safe_cut


def too_long() -> BadFileError:
    problem = f"a document that cannot be cut may have at most {MAX_DOCUMENT_BYTES:,} bytes"
    return BadFileError(problem, "Split it", documents="for text, pass `documents='line'` or `documents='paragraph'`")


def cut_anew(chunks: Iterator[bytes], last_cut: LastCut | None, fewest: int = 0) -> Iterator[tuple[bytes, bool]]:
    """Yield the same bytes so that each block ends at a cut, and whether it is the last. That one may be empty."""
    held: list[bytes] = []
    tail = b""
    for chunk in chunks:
        tail += chunk
        if last_cut and len(tail) >= fewest and (cut := last_cut(tail)):
            yield b"".join([*held, memoryview(tail)[:cut]]), False
            held, tail = [], tail[cut:]
        elif len(tail) > fewest + _OVERLAP:
            held.append(tail[:-_OVERLAP])
            tail = tail[-_OVERLAP:]
            if sum(map(len, held)) + len(tail) > MAX_DOCUMENT_BYTES:
                raise too_long()
    yield b"".join([*held, tail]), True


def line_blocks(chunks: Iterator[bytes], cut: LastCut | None, place: Place, parse: Callable[..., Any]) -> Iterator[Any]:
    """Each block holds whole documents, and is parsed as `parse(data, place)`."""
    try:
        for data, _ in cut_anew(chunks, cut):
            yield Block(len(data), partial(parse, data, place))
            place = place.after(count_lines(data))
    except BadFileError as error:
        place.report_end(error)


def text_blocks(place: Place) -> Iterator[Block]:
    documents = place.section.options.documents
    last_cut = last_cut_for(documents, place.needs)
    if not last_cut and place.section.size > MAX_DOCUMENT_BYTES:
        raise too_long()
    head, chunks = utf8_chunks(place)
    if documents == "file":
        return _passage_blocks(chunks, place)
    if b"\n" not in head and b"\r" in head.rstrip():
        warn(f"{place.section.file.name} has CR alone, and only LF or CRLF ends a line.")
    return line_blocks(chunks, last_cut, place, _valid_lines if documents == "line" else _paragraphs)


def _passage_blocks(chunks: Iterator[bytes], place: Place) -> Iterator[Block]:
    section = place.section
    if section.options.on_error == "skip":  # Bad lines go first, as a safe cut depends on the text around it.
        chunks = (block.parse() for block in line_blocks(chunks, last_line_end, place, _valid_lines))
    is_first = section.start == 0
    try:
        for data, is_last in cut_anew(chunks, place.needs.safe_cut, files.BLOCK_BYTES):
            passage = Passage(data, is_first, is_last and section.end in (None, section.file.size))
            yield Block(len(data), partial(_checked, passage, place))
            is_first = False
            place = place if is_last else place.after(count_lines(data))
    except BadFileError as error:
        place.report_end(error)
        if not is_first:
            yield Block.parsed(0, Passage(b"", is_first=False))


def _checked(passage: Passage, place: Place) -> Passage:
    return passage._replace(text=_valid_lines(passage.text, place))


def _paragraphs(data: bytes, place: Place) -> list[str]:
    return [paragraph.removesuffix("\r") for paragraph in _PARAGRAPH.findall(_valid_lines(data, place).decode())]


def _valid_lines(data: bytes, place: Place) -> bytes:
    if is_utf8(data, place.needs.suspect_bytes):
        return data
    line_end = "\r\n" if place.section.options.documents == "line" else ""  # It is then no part of the text.
    kept = []
    for index, line in enumerate(io.BytesIO(data)):
        if not is_utf8(line):
            place.report_bytes(index)
        elif place.accepts(line.decode().rstrip(line_end), index):
            kept.append(line)
    return b"".join(kept)
