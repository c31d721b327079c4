"""What the formats share: a section of a file, the blocks that are read from it, and the faults in those."""

import threading
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

from .. import _native
from .compression import BadFileError
from .files import File
from .options import Options

LastCut = Callable[[bytes], int]  # Gives the last place at which these bytes may be cut, or 0.

_COUNTING = threading.Lock()


class Section(NamedTuple):
    """A whole file, or a range of its bytes or of its row groups. Any thread or process can read it on its own."""

    file: File
    options: Options
    number: int  # Of the file among the reader's.
    size: int  # About how many of the stored bytes.
    start: int = 0
    end: int | None = None
    footer: Any = None  # Parquet's, so that it is parsed only once.


class Passage(NamedTuple):
    """A document in UTF-8, or what lies between two safe cuts of a long one."""

    text: bytes
    is_first: bool = True
    is_last: bool = True


# Bytes are valid UTF-8 with a document on each line. Only a list ever was Python strings.
Batch = list[str] | bytes | _native.Documents | Passage


def texts_in(batch: Batch) -> list[str]:
    if isinstance(batch, bytes):
        lines = batch.replace(b"\r\n", b"\n").decode().split("\n")
        return lines if lines[-1] else lines[:-1]
    if isinstance(batch, Passage):
        return [batch.text.decode()]
    return batch if isinstance(batch, list) else batch.texts()


class Block(NamedTuple):
    """Some of a file as it was read. Any worker may parse it, in any order."""

    size: int
    parse: Callable[[], Batch]


class Needs(NamedTuple):
    """What the one who takes the documents asks of the reader."""

    safe_cut: LastCut | None = None  # With it, a long text file comes in passages.
    suspect_bytes: bytes = b""  # A text that has one of them is checked.
    check: Callable[[str], object] = str  # It raises ValueError for a text that cannot be taken.
    offered: Collection[str] = ("field", "documents", "encoding", "on_error", "format")  # What an error may suggest.


class Fault(NamedTuple):
    """Faults sort in the order of the corpus."""

    file_number: int
    uncounted_bytes: int  # Before its section. Their lines are counted only for a message.
    position: int
    unit: str
    problem: str

    def described(self, file: File) -> str:
        uncounted = file.chunks(0, self.uncounted_bytes) if self.uncounted_bytes else ()
        return f"{file.name}, {self.unit} {sum(map(_native.count_lines, uncounted)) + self.position}: {self.problem}"


@dataclass
class Skipped:
    count: int = 0
    first: list[Fault] = field(default_factory=list)

    def add(self, count: int, faults: Iterable[Fault]) -> None:
        with _COUNTING:
            self.count += count
            self.first = sorted([*self.first, *faults])[:3]


class Place(NamedTuple):
    """Where a block begins. An `index` counts lines, rows or items from there."""

    section: Section
    needs: Needs
    skipped: Skipped
    advance: Callable[[int], object]  # The progress bar, by stored bytes.
    unit: str = "line"
    done: int = 0

    def after(self, count: int) -> Self:
        return self._replace(done=self.done + count)

    def report(self, index: int, problem: str, remedy: str, **remedy_by_option: str) -> None:
        """Raise an error for bad content, or count it as skipped."""
        if self.section.options.on_error == "raise":
            raise self.refusal(index, problem, remedy, **remedy_by_option, on_error="pass --on-error skip") from None
        self.skipped.add(1, [self._fault(index, problem)])

    def report_end(self, error: BadFileError) -> None:
        self.report(0, str(error), error.remedy, **error.remedy_by_option)

    def report_bytes(self, index: int) -> None:
        encoding = self.section.options.encoding
        naming = "name its real encoding with --encoding (such as cp1252, utf-16 or utf-16-le)"
        self.report(index, f"the bytes are not valid {encoding}", f"Save the file as {encoding}", encoding=naming)

    def refusal(self, index: int, problem: str, remedy: str, **remedy_by_option: str) -> ValueError:
        """Return the error for a fault that skipping would not mend."""
        self.section.file.check_unchanged()  # What looks like bad content may be a file that is being written.
        remedies = [remedy, *(each for option, each in remedy_by_option.items() if option in self.needs.offered)]
        return ValueError(f"{self._fault(index, problem).described(self.section.file)}. {', or '.join(remedies)}.")

    def accepts(self, text: str, index: int) -> bool:
        """Whether the text can be taken. If not, that is reported."""
        try:
            if not _native.is_utf8(text.encode(), without=self.needs.suspect_bytes):
                self.needs.check(text)
            return True
        except UnicodeEncodeError:
            self.report(index, "the text is not valid UTF-8, or has half of a surrogate pair", f"Mend the {self.unit}")
        except ValueError as error:
            problem, _, remedy = str(error).rstrip(".").partition(". ")
            self.report(index, problem, remedy)
        return False

    def _fault(self, index: int, problem: str) -> Fault:
        uncounted_bytes = self.section.start if self.unit == "line" else 0
        return Fault(self.section.number, uncounted_bytes, self.done + index + 1, self.unit, problem)
