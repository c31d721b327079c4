"""The public reader, and a pass over its files."""

from __future__ import annotations

import os
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import chain

from ..base.arguments import items_of, one_or_several
from ..base.progress import progress_bar
from .files import File, forget_listings
from .jobs import Jobs, blocks_of, jobs_of
from .listing import find_files
from .options import Options
from .sections import Batch, Needs, Section, Skipped, texts_in

WHOLE_DOCUMENTS = Needs()


class Inputs:
    """Files that were found, and how to read them."""

    def __init__(self, files: list[File], options: Options) -> None:
        self.files = files
        self.options = options
        self.size = None if any(file.size is None for file in files) else sum(file.size or 0 for file in files)
        self.skipped = 0

    def __iter__(self) -> Iterator[str]:
        return self.texts(WHOLE_DOCUMENTS)

    def texts(self, needs: Needs) -> Iterator[str]:
        """Yield the documents, or the passages of those that `needs` lets be cut."""
        return chain.from_iterable(map(texts_in, self.batches(needs)))

    def by_file(self) -> dict[str, Inputs]:
        """Return each file by its name. URLs that differ only in their secrets have one name, and get a number."""
        named: dict[str, Inputs] = {}
        for number, file in enumerate(dict.fromkeys(self.files), start=1):
            named[f"{file.name} ({number})" if file.name in named else file.name] = Inputs([file], self.options)
        return named

    def by_line(self) -> Inputs:
        """Return the same files, but read by lines where one would be one document."""
        return Inputs(self.files, replace(self.options, documents="line")) if self.options.documents == "file" else self

    def sections(self) -> Iterator[Section]:
        """Yield one for each whole file."""
        return (Section(file, self.options, number, file.size or 0) for number, file in enumerate(self.files))

    def batches(self, needs: Needs = WHOLE_DOCUMENTS, progress: bool = False) -> Iterator[Batch]:
        """Make a pass on this thread, and yield documents as soon as they have come."""
        skipped = Skipped()
        with progress_bar(progress, "Reading", "B", self.size) as advance:
            yield from (block.parse() for block in blocks_of(self.sections(), needs, skipped, advance))
        self.end_pass(skipped)

    @contextmanager
    def jobs(self, needs: Needs, progress: bool = False, job_bytes: int = 0) -> Iterator[Jobs]:
        """Give a pass for the core's workers to make."""
        skipped = Skipped()
        with progress_bar(progress, "Reading", "B", self.size) as advance:
            yield jobs_of(self.sections(), needs, skipped, advance, job_bytes)
        self.end_pass(skipped)

    def end_pass(self, skipped: Skipped) -> None:
        """Check that no remote file has changed, and warn of what was skipped."""
        forget_listings(file.location for file in self.files)
        for file in (file for file in self.files if not file.is_on_disk):
            file.check_unchanged()
        self.skipped = skipped.count
        if skipped.count:
            reasons = "; ".join(fault.described(self.files[fault.file_number]) for fault in skipped.first)
            warnings.warn(f"Skipped {skipped.count:,} bad line(s), row(s) or file(s): {reasons}.", stacklevel=3)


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
        sources: str | os.PathLike[str] | Iterable[str | os.PathLike[str]],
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


def inputs_of(texts: object) -> Inputs:
    if not isinstance(texts, Inputs):
        raise TypeError(f"This needs files that can be read again, so pass a Reader, not {type(texts).__name__}.")
    return texts
