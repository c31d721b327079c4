"""A section of a file, which any process can read on its own."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator
from typing import Any, NamedTuple

from .batches import Batch, length_of
from .cuts import Cut, cut_at_lines, uncut
from .faults import EVERY_OPTION, Faults, Skipped
from .files import Location, find_files
from .formats import BINARY_FORMATS
from .lines import text_batches
from .opening import File
from .options import Options


class _Method(NamedTuple):
    batches: Callable[[Any, int, int | None, Faults], Iterator[Batch]]  # Of a file's content, from a start to an end.
    cut: Cut


def _method_of(format: str) -> _Method:
    """The readers are imported here, as most programs need one of them, or none."""
    if format == "text":
        return _Method(text_batches, cut_at_lines)
    from . import arrow, json_files, parquet, records, tables

    methods = {
        "jsonl": _Method(records.record_batches, cut_at_lines),
        "json": _Method(json_files.json_batches, json_files.cut_json),
        "csv": _Method(tables.csv_batches, uncut),
        "tsv": _Method(tables.tsv_batches, uncut),
        "parquet": _Method(parquet.parquet_batches, parquet.cut_at_row_groups),
        "arrow": _Method(arrow.arrow_batches, uncut),
    }
    return methods[format]


class Section(NamedTuple):
    """A whole file, or the lines that begin in a range of its bytes, or a range of its row groups."""

    file: File
    options: Options
    size: int  # About how many of the stored bytes.
    start: int = 0
    end: int | None = None

    def cut(self, size: int) -> list[Section]:
        if self.size <= size or self.file.decompressor:
            return [self]
        format = self.options.format_of(self.file)
        spans = _method_of(format).cut(self.file, self.options, size)
        return [Section(self.file, self.options, *span) for span in spans] or [self]

    def batches(
        self,
        skipped: Skipped,
        advance: Callable[[int], object] = lambda size: None,
        offered: Collection[str] = EVERY_OPTION,
    ) -> Iterator[Batch]:
        """An error suggests only the options that are `offered` to the user."""
        format = self.options.format_of(self.file)
        is_binary = format in BINARY_FORMATS
        faults = Faults(self.file, self.options, skipped, offered)
        done = 0
        with self.file.open(seeks=is_binary) as (content, stored), faults.reporting_bad_ends():
            for batch in _method_of(format).batches(content, self.start, self.end, faults):
                yield batch
                if self.file.size is None:
                    advance(length_of(batch))
                elif not is_binary:
                    position = min(stored.tell() - self.start, self.size)
                    advance(position - done)
                    done = position
        advance(self.size - done)


def sections_of(source: Location, options: Options) -> list[Section]:
    """Return a section for each whole file."""
    return [Section(file, options, file.size or 0) for file in find_files(source, options)]
