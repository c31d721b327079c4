"""What is wrong in a file: an error that names the place, or a count of what was skipped."""

import warnings
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from .. import _native
from .blocks import LongDocumentError, chunks_of
from .compression import DamagedFileError
from .opening import File
from .options import Options

EVERY_OPTION = ("field", "documents", "encoding", "on_error", "format")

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
    offered: Collection[str] = EVERY_OPTION  # The options that the user can set, and so may be told to.
    unit: str = "line"
    done: int = 0  # Units before that block.
    uncounted_bytes: int = 0  # Before the reading began. Their lines are counted only for an error.

    def report(self, index: int, problem: str, remedy: str, **remedy_by_option: str) -> None:
        """Raise an error for bad content, or count it as skipped."""
        if self.uncounted_bytes and len(self.skipped.first) < _MOST_NAMED:
            with self.file.open() as (content, _):
                self.done += sum(map(_native.count_lines, chunks_of(content, self.uncounted_bytes)))
            self.uncounted_bytes = 0
        reason = f"{self.file.name}, {self.unit} {self.done + index + 1}: {problem}"
        if not self.options.skips:
            raise self.refusal(reason, remedy, **remedy_by_option, on_error="pass --on-error skip") from None
        self.skipped.add(1, [reason])

    def report_file(self, problem: str, remedy: str, **remedy_by_option: str) -> None:
        """Skipping is not suggested, as it would lose all of a file that is sound."""
        reason = f"{self.file.name} {problem}"
        if not self.options.skips:
            raise self.refusal(reason, remedy, **remedy_by_option)
        self.skipped.add(1, [reason])

    def refusal(self, message: str, remedy: str, **remedy_by_option: str) -> ValueError:
        """Return the error for a fault that skipping would not mend."""
        remedies = [remedy]
        remedies += [each for option, each in remedy_by_option.items() if option in self.offered]
        return ValueError(f"{message}. {', or '.join(remedies)}.")

    def report_bytes(self, index: int) -> None:
        problem = f"the bytes are not valid {self.options.encoding}"
        naming = "name its real encoding with --encoding (such as cp1252 or utf-16)"
        self.report(index, problem, f"Save the file as {self.options.encoding}", encoding=naming)

    def report_damage(self, error: object) -> None:
        detail = " ".join(str(error).split()).rstrip(".")
        if self.options.format and not self.file.decompressor:
            problem = f"the file is cut off, damaged, or not {self.options.format} ({detail})"
            self.report(0, problem, "Fetch it again", format="name its real format with --format")
        else:
            problem = f"the file is cut off, damaged, or not what its extension says ({detail})"
            self.report(0, problem, "Fetch it again, or give it the right extension")

    @contextmanager
    def reporting_bad_ends(self) -> Iterator[None]:
        """Report the faults past which a file cannot be read."""
        try:
            yield
        except DamagedFileError as error:
            self.report_damage(error)
        except LongDocumentError:
            problem = f"a document may have at most {_native.MAX_DOCUMENT_BYTES:,} bytes, so reading ends here"
            self.report(0, problem, "Split it")
        except UnicodeError:  # An encoding may refuse a whole file.
            self.report_bytes(0)
