"""What is wrong in a file: an error that names the place, or a count of what was skipped."""

import warnings
from collections.abc import Iterable
from dataclasses import dataclass, field

from .. import _native
from .blocks import chunks_of
from .files import File
from .options import Options

_MOST_NAMED = 3


@dataclass
class Skipped:
    count: int = 0
    first: list[str] = field(default_factory=list)

    def add(self, count: int, reasons: Iterable[str]) -> None:
        self.count += count
        self.first = [*self.first, *reasons][:_MOST_NAMED]

    def warn(self) -> None:
        if self.count:
            message = (
                f"Skipped {self.count:,} bad line(s), row(s) or damaged end(s) of a file: {'; '.join(self.first)}."
            )
            warnings.warn(message, stacklevel=3)


@dataclass
class Faults:
    """Knows how far one reading of a file has come. An `index` counts from the start of the block at hand."""

    file: File
    options: Options
    skipped: Skipped
    done: int = 0  # Lines or rows before that block.
    uncounted_bytes: int = 0  # Before the reading began. Their lines are counted only for an error.

    def report(self, index: int, problem: str, way_out: str) -> None:
        if self.uncounted_bytes and len(self.skipped.first) < _MOST_NAMED:
            with self.file.open() as (content, _):
                self.done += sum(map(_native.count_lines, chunks_of(content, self.uncounted_bytes)))
            self.uncounted_bytes = 0
        unit = "row" if self.options.format_of(self.file) == "parquet" else "line"
        reason = f"{self.file.name}, {unit} {self.done + index + 1}: {problem}"
        if not self.options.skips:
            raise ValueError(f"{reason}. {way_out}, or pass --on-error skip.") from None
        self.skipped.add(1, [reason])

    def report_bytes(self, index: int) -> None:
        way_out = "Name the file's real encoding with --encoding (such as utf-16 or cp1252), mend the line"
        self.report(index, f"the bytes are not valid {self.options.codec}", way_out)

    def report_damage(self, error: Exception) -> None:
        problem = f"the file is cut off, damaged, or not what its extension says ({str(error).rstrip('.')})"
        self.report(0, problem, "Fetch it again, rename it")
