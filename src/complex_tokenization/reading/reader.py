"""The public reader."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from itertools import chain

from ..arguments import items_of
from ..progress import progress_bar
from .faults import Skipped
from .files import Location
from .lines import Batch, documents_in
from .options import Options
from .pieces import Piece, pieces_of


class Reader:
    """The documents of some files, streamed. Training and the encoders take it as `texts`.

    Args:
        sources: a file, folder, glob or fsspec URL, or "-" for standard input, or a list of those.
        field: the field of JSON, or the column of a table, that holds the text. "a.b" is b inside a.
        documents: in a text file, each "line" without its end is a document, or the whole "file".
        encoding: of text, JSON, CSV and TSV. It is never guessed.
        on_error: "raise", or "skip" to leave out what is bad, count it in `skipped`, and warn at the end.
        format: "text", "jsonl", "json", "csv", "tsv", "parquet" or "arrow", where the extension does not tell.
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
        self._pieces = [piece for source in listed for piece in pieces_of(source, options)]
        options.warn_of_unused([piece.file for piece in self._pieces])
        self._skipped = Skipped()

    @property
    def skipped(self) -> int:
        """How many lines, rows or damaged ends of files the last pass left out."""
        return self._skipped.count

    def __iter__(self) -> Iterator[str]:
        return chain.from_iterable(map(documents_in, self._batches()))

    @property
    def _size(self) -> int | None:
        return None if any(piece.file.size is None for piece in self._pieces) else sum(p.size for p in self._pieces)

    @classmethod
    def _of(cls, pieces: list[Piece]) -> Reader:
        reader = cls([])
        reader._pieces = pieces
        return reader

    def _by_file(self) -> dict[str, Reader]:
        return {piece.file.name: self._of([piece]) for piece in self._pieces}

    def _batches(self, progress: bool = False) -> Iterator[Batch]:
        self._skipped = Skipped()
        with progress_bar(progress, "Reading", "B", self._size) as advance:
            for piece in self._pieces:
                yield from piece.batches(self._skipped, advance)
        self._skipped.warn()

    def _tasks(self, size: int) -> list[list[Piece]]:
        """Cut large files and gather small ones, in order, into tasks of about `size` stored bytes."""
        tasks: list[list[Piece]] = []
        room = 0
        for piece in (part for whole in self._pieces for part in whole.cut(size)):
            if piece.size > room or not tasks:
                tasks.append([])
                room = size
            tasks[-1].append(piece)
            room -= piece.size
        return tasks
