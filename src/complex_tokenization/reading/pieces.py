"""A piece of a file, which any process can read on its own."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from .faults import Faults, Skipped
from .files import File
from .lines import Batch, line_batches
from .options import Options
from .parquet import count_row_groups, row_batches
from .remote import is_on_the_web


@dataclass(frozen=True)
class Piece:
    """A whole file, or the lines that begin in a range of its bytes, or a range of its row groups."""

    file: File
    options: Options
    size: int  # About how many of the stored bytes.
    start: int = 0
    end: int | None = None

    def cut(self, size: int) -> list[Piece]:
        file, options, total = self.file, self.options, self.size
        if total <= size or file.decompressor:
            return [self]
        if options.format_of(file) == "parquet":
            groups = count_row_groups(file)
            return [Piece(file, options, total // groups, group, group + 1) for group in range(groups)] or [self]
        if options.is_one_document(file) or options.codec != "utf-8" or is_on_the_web(file.location):
            return [self]
        return [Piece(file, options, min(size, total - at), at, at + size) for at in range(0, total, size)]

    def batches(self, skipped: Skipped, advance: Callable[[int], object] = lambda size: None) -> Iterator[Batch]:
        read = row_batches if self.options.format_of(self.file) == "parquet" else line_batches
        with self.file.open(seeks=read is row_batches) as (content, stored):
            done = 0
            for batch in read(content, self.start, self.end, Faults(self.file, self.options, skipped)):
                yield batch
                if self.file.size is None:
                    advance(len(batch) if isinstance(batch, bytes) else sum(map(len, batch)))
                elif read is line_batches:
                    advance((now := min(stored.tell() - self.start, self.size)) - done)
                    done = now
            advance(self.size - done)
