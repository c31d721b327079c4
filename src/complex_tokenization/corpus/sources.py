"""Several sources as one corpus: text and saved counts, each so many times."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import groupby
from typing import NamedTuple

from ..model.count_settings import CountSettings
from ..reading.inputs import Inputs
from ..reading.options import Options
from ..reading.sections import Section, sections_of
from ..storage.counts_file import is_counts_file
from .counting import Counts


class _SourceFile(NamedTuple):
    source: str
    section: Section
    weight: int

    @property
    def holds_counts(self) -> bool:
        return is_counts_file(self.section.file.name)


@dataclass(frozen=True, eq=False)
class WeightedSources:
    """What adding up a `Corpus` for each source gives, without holding one for each. It is counted when needed."""

    files: list[_SourceFile]
    dask_address: str | None = None

    @classmethod
    def at(cls, path: str | os.PathLike[str]) -> WeightedSources:
        return cls.find([os.fspath(path)], {}, Options())

    @classmethod
    def find(cls, sources: Iterable[str], weights: Mapping[str, int], options: Options) -> WeightedSources:
        """Find all files at once, so that a wrong name costs no counting."""
        files = []
        for source in sources:
            files += [_SourceFile(source, section, weights.get(source, 1)) for section in sections_of(source, options)]
        options.warn_of_unused([file.section.file for file in files if not file.holds_counts])
        return cls(files)

    @property
    def locations(self) -> list[str]:
        return [file.section.file.location for file in self.files]

    @property
    def name(self) -> str:
        return ", ".join(dict.fromkeys(file.source for file in self.files))

    @property
    def heaviest(self) -> int:
        return max((file.weight for file in self.files), default=1)

    def only(self, source: str) -> WeightedSources:
        return replace(self, files=[file for file in self.files if file.source == source])

    @property
    def has_a_stream(self) -> bool:
        return any(file.section.file.size is None for file in self.files)

    def documents(self) -> Iterator[tuple[str, int]]:
        """Yield each with its weight."""
        for file in self.files:
            if file.holds_counts:
                raise ValueError(f"{file.section.file.name} holds counts, and this needs the text itself. Pass that.")
            for text in Inputs([file.section]):
                yield text, file.weight

    def count(self, settings: CountSettings, threads: int, progress: bool) -> Counts:
        from .dask_jobs import count_with_dask, dask_client

        counts = Counts(settings)
        # Neighbours of one weight are read as one, with one progress bar.
        runs = groupby(self.files, lambda file: (file.weight, file.holds_counts))
        with dask_client(self.dask_address) as client:
            for (weight, holds_counts), run in runs:
                inputs = Inputs([file.section for file in run])
                if holds_counts:
                    for section in inputs.sections:
                        counts.add(Counts.read(section.file), weight, section.file.name)
                elif client:
                    counts.add(count_with_dask(client, inputs, settings, progress), weight)
                else:
                    counts.add_batches(inputs.batches(progress), threads, weight)
        return counts
