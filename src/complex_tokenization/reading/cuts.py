"""Where a large file is cut, so that its sections can be read apart."""

from collections.abc import Callable
from typing import NamedTuple

from .blocks import head_of
from .opening import File
from .options import Options
from .remote import is_on_the_web
from .signatures import looks_like_text


class Span(NamedTuple):
    size: int  # About how many of the stored bytes.
    start: int
    end: int


# Gives spans of about so many bytes, or none if the file must stay whole.
Cut = Callable[[File, Options, int], list[Span]]


def uncut(file: File, options: Options, size: int) -> list[Span]:
    return []


def cut_at_lines(
    file: File, options: Options, size: int, holds_lines: Callable[[bytes], bool] = looks_like_text
) -> list[Span]:
    if options.is_one_document(file) or options.encoding != "utf-8" or is_on_the_web(file.location):
        return []
    with file.open() as (content, _):
        if not holds_lines(head_of(content)):
            return []
    total = file.size or 0
    return [Span(min(size, total - start), start, start + size) for start in range(0, total, size)]
