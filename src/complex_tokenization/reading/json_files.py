"""Documents from a .json file, which holds one array, or else JSON Lines."""

import json
import re
from collections.abc import Iterator
from typing import Any

from .. import _native
from .batches import Batch
from .blocks import LongDocumentError, chunks_of, decoded, head_of, in_batches, is_valid
from .cuts import Span, cut_at_lines
from .faults import Faults
from .opening import File
from .options import Options
from .records import record_batches, text_of_record
from .signatures import check_is_text, looks_like_text

_NOT_SPACE = re.compile(r"[^ \t\r\n]")
_LONGEST_WORD = 16  # More than -Infinity, or a pair of \u escapes.


def cut_json(file: File, options: Options, size: int) -> list[Span]:
    def holds_lines(head: bytes) -> bool:
        return looks_like_text(head) and not _is_array(head, options.encoding)

    return cut_at_lines(file, options, size, holds_lines)


def json_batches(content: Any, start: int, end: int | None, faults: Faults) -> Iterator[Batch]:
    if end is not None or not _is_array(head_of(content), faults.options.encoding):
        return record_batches(content, start, end, faults)
    return in_batches(_texts_of_array(content, faults))


def _is_array(head: bytes, encoding: str) -> bool:
    return head.decode(encoding, "ignore").lstrip("\ufeff \t\r\n").startswith("[")


def _texts_of_array(content: Any, faults: Faults) -> Iterator[str]:
    if not check_is_text(head_of(content), faults):
        return
    faults.unit = "item"
    array = _Array(decoded(chunks_of(content), faults.options.encoding))
    with faults.reporting_bad_ends():
        try:
            for item, written in array.items():
                text = _text_of_item(item, written, faults)
                if text is not None:
                    yield text
                faults.done += 1
        except _NotJsonError as error:
            problem = f"the array is cut off or is not JSON from line {array.line} on ({error})"
            faults.report(0, problem, "Mend it", format="read raw lines with --format text")


def _text_of_item(item: object, written: str, faults: Faults) -> str | None:
    if not is_valid(written):
        faults.report_bytes(0)
        return None
    if isinstance(item, str):  # So an array of strings needs no field, and refuses any that was named.
        item = {"text": item}
    if not isinstance(item, dict):
        faults.report(0, "the item is neither an object nor a string", "Mend it")
        return None
    return text_of_record(item, 0, faults)


class _NotJsonError(Exception):
    pass


class _Array:
    """Holds little more than one item at a time. Python's own parser reads each."""

    def __init__(self, chunks: Iterator[str]) -> None:
        self._chunks = chunks
        self._decode = json.JSONDecoder().raw_decode
        self._text = ""
        self._at = 0
        self._lines_dropped = 0

    @property
    def line(self) -> int:
        return self._lines_dropped + self._text.count("\n", 0, self._at) + 1

    def items(self) -> Iterator[tuple[object, str]]:
        """Yield each item, and its text in the file."""
        self._take("\ufeff")
        self._take("[")
        if not self._take("]"):
            yield self._item()
            while self._take(","):
                yield self._item()
            if not self._take("]"):
                raise _NotJsonError("Expecting ',' or ']'")
        if self._next_symbol():
            raise _NotJsonError("More follows the array")

    def _take(self, symbol: str) -> bool:
        if self._next_symbol() != symbol:
            return False
        self._at += 1
        return True

    def _next_symbol(self) -> str:
        while not (found := _NOT_SPACE.search(self._text, self._at)):
            self._at = len(self._text)
            if not self._read_more():
                return ""
        self._at = found.start()
        return found[0]

    def _item(self) -> tuple[object, str]:
        self._next_symbol()
        while True:
            try:
                item, end = self._decode(self._text, self._at)
            except json.JSONDecodeError as error:
                may_go_on = error.msg.startswith("Unterminated string") or self._is_near_end(error.pos)
                if may_go_on and self._read_more():
                    continue
                self._at = error.pos
                raise _NotJsonError(error.msg.removesuffix(" at")) from None
            except (ValueError, RecursionError) as error:
                raise _NotJsonError(error) from None
            if isinstance(item, int | float) and self._is_near_end(end) and self._read_more():
                continue  # A number may have more digits.
            written = self._text[self._at : end]
            self._at = end
            return item, written

    def _is_near_end(self, position: int) -> bool:
        return len(self._text) - position < _LONGEST_WORD

    def _read_more(self) -> bool:
        """Double what is held, so that a long item is not parsed again for each chunk."""
        held = len(self._text) - self._at
        if held > _native.MAX_DOCUMENT_BYTES:
            raise LongDocumentError
        more = []
        length = 0
        for chunk in self._chunks:
            more.append(chunk)
            length += len(chunk)
            if length > held:
                break
        if more:
            self._lines_dropped = self.line - 1
            self._text = "".join([self._text[self._at :], *more])
            self._at = 0
        return bool(more)
