"""The public reader, and a pass over its files."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import chain

from ..base import Jobs, StrPath, each_job, items_of, one_or_several, progress_bar, texts_in, warn
from .files import File, forget_listings
from .jobs import jobs_of
from .listing import find_files
from .sections import Needs, Options, Section, Skipped


class Inputs:
    """Files that were found, and how to read them."""

    def __init__(self, files: list[File], options: Options) -> None:
        self.files = files
        self.options = options
        self.sections = [Section(file, options, number, file.size or 0) for number, file in enumerate(files)]
        self.size = None if any(file.size is None for file in files) else sum(file.size or 0 for file in files)
        self.skipped = 0

    def __iter__(self) -> Iterator[str]:
        return self.texts(Needs())

    def texts(self, needs: Needs) -> Iterator[str]:
        """Make a pass on this thread. It yields documents, or the passages of those that `needs` lets be cut."""
        with self.jobs(needs) as jobs:
            yield from (text for job in each_job(jobs) for block in job for text in texts_in(block.parse()))

    def by_line(self) -> "Inputs":
        """Return the same files, but read by lines where one would be one document."""
        return Inputs(self.files, replace(self.options, documents="line")) if self.options.documents == "file" else self

    @contextmanager
    def jobs(self, needs: Needs, progress: bool = False, job_bytes: int = 0) -> Iterator[Jobs]:
        """Give a pass for the core's workers to make."""
        self.check_serves(needs)
        skipped = Skipped()
        with progress_bar(progress, "Reading", "B", self.size) as advance:
            yield jobs_of(self.sections, needs, skipped, advance, job_bytes)
        self.end_pass(skipped)

    def check_serves(self, needs: Needs) -> None:
        """Refuse plain text where records are needed."""
        for file in self.files if needs.records else ():
            if self.options.format_of(file) == "text":
                raise ValueError(f"{file.name} is read as plain text, which has no records. Pass `format='jsonl'`.")

    def end_pass(self, skipped: Skipped) -> None:
        """Check that no remote file has changed, and warn of what was skipped."""
        forget_listings(file.location for file in self.files)
        for file in (file for file in self.files if not file.is_on_disk):
            file.check_unchanged()
        self.skipped = skipped.count
        if skipped.count:
            reasons = "; ".join(fault.described(self.files[fault.file_number]) for fault in skipped.first)
            warn(f"Skipped {skipped.count:,} bad line(s), row(s) or file(s): {reasons}.")


class Reader(Inputs):
    """The documents of some files, streamed. Training and the encoders take it as `texts`.

    After a pass, `skipped` says how many lines, rows or files it left out.

    Args:
        sources: a file, folder, glob or fsspec URL, or "-" for standard input, or a list of those.
        field: the field of JSON, or the column of a table, that holds the text. "a.b" is b inside a, or inside each
            item of a. The texts of several fields or items are joined by line ends.
        documents: a text file is one "file" with its line ends, or gives each "paragraph" or each "line".
        encoding: of text, JSON, CSV and TSV. It is never guessed.
        on_error: "raise", or "skip" to leave out what is bad, count it in `skipped`, and warn at the end.
        format: "text", "jsonl", "json", "csv", "tsv", "parquet" or "arrow", where the extension does not tell.
        header: whether the first row of CSV or TSV names the columns. If not, `field` is a number, as in "2".
        quoting: whether their cells may be quoted. By default they may, but TSV that reads both ways is refused.

    Examples:
        >>> size = Path("posts.jsonl").write_text('{"post": {"body": "Hello"}}')
        >>> list(Reader("posts.jsonl", field="post.body"))
        ['Hello']
    """

    def __init__(
        self,
        sources: StrPath | Iterable[StrPath],
        *,
        field: str | Iterable[str] = "text",
        documents: str = "file",
        encoding: str = "utf-8",
        on_error: str = "raise",
        format: str | None = None,
        header: bool = True,
        quoting: bool | None = None,
    ) -> None:
        options = Options(tuple(one_or_several("field", field)), documents, encoding, on_error, format, header, quoting)
        listed = [sources] if isinstance(sources, str | os.PathLike) else items_of("sources", sources)
        super().__init__(list(chain.from_iterable(find_files([os.fspath(each) for each in listed], options))), options)
        options.warn_of_unused(self.files)
