"""From the command line's sources to one corpus."""

import sys
from dataclasses import dataclass
from itertools import groupby
from typing import Annotated

import typer

from ..arguments import thread_count, whole_number
from ..corpus.cluster import connected, count_on_cluster
from ..corpus.counts import Corpus
from ..formats.counts_file import is_counts_file
from ..reading.pieces import pieces_of
from ..reading.reader import Reader
from ..recipe import Recipe
from .options import DaskOption, ProgressOption, ReadingOptions, ThreadsOption


@dataclass(frozen=True)
class CountingOptions:
    weight: Annotated[
        list[str] | None, typer.Option(metavar="FILE=N", help="Count one of the sources N times. Repeatable.")
    ] = None
    dask: DaskOption = None
    threads: ThreadsOption = None
    progress: ProgressOption = None

    @property
    def shows_progress(self) -> bool:
        return sys.stderr.isatty() if self.progress is None else self.progress


class Sources:
    """Finds all files at once, so that a wrong name costs no counting."""

    def __init__(self, names: list[str], reading: ReadingOptions, options: CountingOptions) -> None:
        self._options, self._weights = options, dict(_weight(each, names) for each in options.weight or ())
        reading_options = reading.checked()
        self._pieces = [(name, piece) for name in names for piece in pieces_of(name, reading_options)]
        files = [piece.file for _, piece in self._pieces]
        self.paths = [file.location for file in files]
        reading_options.warn_of_unused([file for file in files if not is_counts_file(file.name)])

    def count(self, recipe: Recipe, only: str | None = None) -> Corpus:
        options, corpus = self._options, Corpus(recipe)
        chosen = (each for each in self._pieces if only in (None, each[0]))
        # Neighbours of one weight are read as one, with one progress bar and full batches.
        runs = groupby(chosen, lambda each: (self._weights.get(each[0], 1), is_counts_file(each[1].file.name)))
        with connected(options.dask) as client:
            for (weight, are_counts), run in runs:
                pieces = [piece for _, piece in run]
                if are_counts:
                    for piece in pieces:
                        corpus._add(Corpus._read(piece.file), weight, name=piece.file.name)
                elif client:
                    corpus._add(count_on_cluster(client, Reader._of(pieces), recipe, options.shows_progress), weight)
                else:
                    corpus._count(Reader._of(pieces), thread_count(options.threads), options.shows_progress, weight)
        return corpus


def _weight(option: str, names: list[str]) -> tuple[str, int]:
    name, _, number = option.rpartition("=")
    if name not in names or not number.isdecimal():
        raise ValueError(f"--weight needs one of the sources as it was given, = and a whole number, not {option!r}.")
    return name, whole_number("A weight", int(number), 1)
