"""What the formats share: the options, a section of a file, and the faults in it, which are raised or skipped."""

import codecs
import re
import threading
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

from ..base import Advance, _native, flag, one_of, warn
from .files import BadFileError, File

FORMATS = ("text", "jsonl", "json", "csv", "tsv", "parquet", "arrow")
FORMAT_OF_EXTENSION = {f".{name}": name for name in FORMATS[1:]} | {".txt": "text", ".pq": "parquet"}
FORMAT_OF_EXTENSION |= dict.fromkeys((".ndjson", ".jsonlines", ".jl"), "jsonl")
FORMAT_OF_EXTENSION |= dict.fromkeys((".arrows", ".feather"), "arrow")
_SOURCE_CODE = re.compile(r"(.*/)?(package|package-lock|composer|[jt]sconfig[\w.-]*)\.json")
_COUNTING = threading.Lock()

LastCut = Callable[[bytes], int]  # Gives the last place at which these bytes may be cut, or 0.


@dataclass(frozen=True)
class Options:
    """`Reader` explains them."""

    fields: tuple[str, ...] = ("text",)
    documents: str = "file"
    encoding: str = "utf-8"
    on_error: str = "raise"
    format: str | None = None
    header: bool = True
    quoting: bool | None = None

    def __post_init__(self) -> None:
        if not self.fields or not all(isinstance(name, str) for name in self.fields):
            raise TypeError(f"field must be the name of a field or a column, or a list of those, not {self.fields!r}.")
        one_of("documents", self.documents, ("file", "paragraph", "line"))
        one_of("on_error", self.on_error, ("raise", "skip"))
        one_of("format", self.format or "text", FORMATS)
        flag("header", self.header)
        flag("quoting", self.quoting is None or self.quoting)
        try:
            "".encode(self.encoding)  # Unlike codecs.lookup, this refuses the likes of base64.
        except LookupError:
            raise ValueError(f"{self.encoding!r} is not a text encoding. Try utf-8, utf-16 or cp1252.") from None
        object.__setattr__(self, "encoding", codecs.lookup(self.encoding).name.removesuffix("-sig"))

    def format_of(self, file: File) -> str:
        is_source_code = file.extension == ".json" and _SOURCE_CODE.fullmatch(file.name)
        return self.format or ("text" if is_source_code else FORMAT_OF_EXTENSION.get(file.extension, "text"))

    def is_one_document(self, file: File) -> bool:
        return self.documents == "file" and self.format_of(file) == "text"

    def warn_of_unused(self, files: Sequence[File]) -> None:
        """Warn of each option that was set, and that applies to none of the files."""
        formats = set(map(self.format_of, files))
        scopes = {
            "`field`": (self.fields != Options.fields, FORMATS[1:]),
            "`documents`": (self.documents != Options.documents, ["text"]),
            "`encoding`": (self.encoding != Options.encoding, ["text", "jsonl", "json", "csv", "tsv"]),
            "`header=False`": (not self.header, ["csv", "tsv"]),
            "`quoting=True`" if self.quoting else "`quoting=False`": (self.quoting is not None, ["csv", "tsv"]),
            "`on_error`": (self.on_error != Options.on_error, FORMATS),
            "`format`": (self.format, FORMATS),
        }
        for option, (is_set, scope) in scopes.items():
            if is_set and formats.isdisjoint(scope):
                reason = f"{files[0].name} is read as {self.format_of(files[0])}" if files else "none is read"
                warn(f"{option} has no effect: it is for {', '.join(scope)}, and {reason}.")


class Section(NamedTuple):
    """A whole file, or a range of its bytes or of its row groups. Any thread or process can read it on its own."""

    file: File
    options: Options
    number: int  # Of the file among the reader's.
    size: int  # About how many of the stored bytes.
    start: int = 0
    end: int | None = None
    footer: Any = None  # Parquet's, so that it is parsed only once.


class Records(NamedTuple):
    """For one who takes whole records, and not a field's text."""

    columns: tuple[str, ...]  # Those that it reads, where a table has them.
    # From a record to what stands for it in a batch, and its text. A ValueError gives a problem and then a remedy.
    convert: Callable[[dict[str, Any]], tuple[Any, str]]


class Needs(NamedTuple):
    """What the one who takes the documents asks of the reader."""

    safe_cut: LastCut | None = None  # With it, a long text file comes in passages.
    suspect_bytes: bytes = b""  # A text that has one of them is checked.
    check: Callable[[str], object] = str  # It raises ValueError for a text that cannot be taken.
    offered: Collection[str] = ("field", "documents", "encoding", "on_error", "format")  # What an error may suggest.
    records: Records | None = None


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
    advance: Advance  # The progress bar, by stored bytes.
    unit: str = "line"
    done: int = 0

    def after(self, count: int) -> Self:
        return self._replace(done=self.done + count)

    def report(self, index: int, problem: str, remedy: str, **remedy_by_option: str) -> None:
        """Raise an error for bad content, or count it as skipped."""
        if self.section.options.on_error == "raise":
            raise self.refusal(index, problem, remedy, **remedy_by_option, on_error="pass `on_error='skip'`") from None
        self.skipped.add(1, [self._fault(index, problem)])

    def report_end(self, error: BadFileError) -> None:
        self.report(0, str(error), error.remedy, **error.remedy_by_option)

    def report_bytes(self, index: int) -> None:
        encoding = self.section.options.encoding
        naming = "name its real encoding with `encoding` (such as cp1252, utf-16 or utf-16-le)"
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
            self._report_error(index, error)
        return False

    def converted(self, record: dict[str, Any], index: int) -> Any:
        """Return what `needs.records` makes of a record, or None if that is skipped."""
        assert self.needs.records
        try:
            item, text = self.needs.records.convert(record)
        except RecursionError:
            self.report(index, "the record is nested too deeply", "Mend it")
        except ValueError as error:
            self._report_error(index, error)
        else:
            return item if self.accepts(text, index) else None
        return None

    def _report_error(self, index: int, error: ValueError) -> None:
        problem, _, remedy = str(error).rstrip(".").partition(". ")
        self.report(index, problem, remedy)

    def _fault(self, index: int, problem: str) -> Fault:
        uncounted_bytes = self.section.start if self.unit == "line" else 0
        return Fault(self.section.number, uncounted_bytes, self.done + index + 1, self.unit, problem)
