"""Cutting documents at line ends. A document may be a whole file, which is too much to hold out or to sample."""

import re
from collections.abc import Iterable, Iterator, Set
from itertools import groupby, islice

_PASSAGES_IN_A_TEXT = 400  # Or more, if it has the lines.
_LONGEST_LINES_IN_A_TEXT = 20
_SHORT_LINE = 200  # Characters, like the next three. Such a line is never cut.
_SHORTEST_PART_OF_A_LINE = 50
_PASSAGE = 1_000  # In a large text.
_EXCERPT = 200_000
_LARGE_TEXT = _PASSAGE * _PASSAGES_IN_A_TEXT

_LINE = re.compile(r".*\n|.+")
_LONE_LINE_END = re.compile(r"\S\n(?=\w)")  # Patterns cut here in any case.


def passages_of(document: str, total: int = _LARGE_TEXT) -> Iterator[str]:
    """Yield runs of lines that join to the document. A text of `total` characters has enough to hold a share out.

    Only a line that is a large part of such a text is itself cut, before a space if it has one.
    """
    total = min(total, _LARGE_TEXT)
    size = max(total // _PASSAGES_IN_A_TEXT, 1)
    longest_line = max(total // _LONGEST_LINES_IN_A_TEXT, _SHORT_LINE)
    start = 0
    while start < len(document):
        end = _end_of_passage(document, start, size, longest_line)
        yield document[start:end]
        start = end


def _end_of_passage(document: str, start: int, size: int, longest_line: int) -> int:
    part_size = max(size, _SHORTEST_PART_OF_A_LINE)
    last_line = max(document.rfind("\n", start, start + size - 1) + 1, start)
    is_within_a_line = last_line > 0 and document[last_line - 1] != "\n"
    limit = last_line + (part_size if is_within_a_line else longest_line)
    if line_end := document.find("\n", last_line, limit) + 1:
        return line_end
    if limit >= len(document):
        return len(document)
    if last_line > start:
        return last_line
    space = document.rfind(" ", start + 1, start + part_size)
    return start + part_size if space < 0 else space


def excerpts_of(document: str) -> Iterator[str]:
    """Yield the document, or if it is very long, pieces that join to it and that mostly encode as it does."""
    start = 0
    while len(document) - start > 2 * _EXCERPT:
        lone_line_end = _LONE_LINE_END.search(document, start + _EXCERPT, start + 2 * _EXCERPT)
        end = lone_line_end.end() if lone_line_end else _end_of_passage(document, start, _EXCERPT, _EXCERPT)
        yield document[start:end]
        start = end
    yield document[start:]


def spread_sample(documents: Iterable[str], total: int, every: int) -> Iterator[str]:
    """Yield one passage in `every`, from all over a text of `total` characters."""
    if every == 1:
        return filter(None, documents)
    passages = (passage for document in documents for passage in passages_of(document, total))
    return islice(passages, 0, None, every)


def parted(document: str, total: int, sides: Iterator[bool]) -> Iterator[tuple[bool, str]]:
    """Give each passage the next of `sides`, and yield the runs of passages on one side."""
    for side, run in groupby(passages_of(document, total), lambda passage: next(sides)):
        yield side, "".join(run)


def without_lines_holding(document: str, unwanted_bytes: Set[int]) -> Iterator[str]:
    """Yield the runs of lines that have none of these bytes."""
    if not unwanted_bytes or unwanted_bytes.isdisjoint(document.encode()):
        yield document
        return
    for is_wanted, run in groupby(_LINE.findall(document), lambda line: unwanted_bytes.isdisjoint(line.encode())):
        if is_wanted:
            yield "".join(run)
