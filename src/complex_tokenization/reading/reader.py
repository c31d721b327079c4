"""The public reader."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator

from ..base.arguments import items_of
from .files import Location
from .inputs import Inputs
from .options import Options
from .sections import sections_of


class Reader:
    """The documents of some files, streamed. Training and the encoders take it as `texts`.

    Args:
        sources: a file, folder, glob or fsspec URL, or "-" for standard input, or a list of those.
        field: the field of JSON, or the column of a table, that holds the text. "a.b" is b inside a.
        documents: in a text file, each "line" without its end is a document, or the whole "file".
        encoding: of text, JSON, CSV and TSV. It is never guessed.
        on_error: "raise", or "skip" to leave out what is bad, count it in `skipped`, and warn at the end.
        format: "text", "jsonl", "json", "csv", "tsv", "parquet" or "arrow", where the extension does not tell.

    Examples:
        >>> size = Path("posts.jsonl").write_text('{"post": {"body": "Hello"}}')
        >>> list(Reader("posts.jsonl", field="post.body"))
        ['Hello']
    """

    def __init__(
        self,
        sources: Location | Iterable[Location],
        *,
        field: str = "text",
        documents: str = "line",
        encoding: str = "utf-8",
        on_error: str = "raise",
        format: str | None = None,
    ) -> None:
        options = Options.checked(field, documents, encoding, on_error, format)
        listed = [sources] if isinstance(sources, str | os.PathLike) else items_of("sources", sources)
        sections = [section for source in listed for section in sections_of(source, options)]
        options.warn_of_unused([section.file for section in sections])
        self._inputs = Inputs(sections)

    @property
    def skipped(self) -> int:
        """How many lines, rows or damaged ends of files the last pass left out."""
        return self._inputs.skipped.count

    def __iter__(self) -> Iterator[str]:
        return iter(self._inputs)


def inputs_in(texts: object) -> Inputs | None:
    """Return the files behind some texts, if they come from files."""
    if isinstance(texts, Reader):
        return texts._inputs
    return texts if isinstance(texts, Inputs) else None


def inputs_of(texts: object) -> Inputs:
    inputs = inputs_in(texts)
    if inputs is None:
        raise TypeError(f"This needs files that can be read again, so pass a Reader, not {type(texts).__name__}.")
    return inputs
