"""Several sources as one corpus: text and saved counts, each with a weight."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import groupby
from typing import NamedTuple

from ..base.urls import redacted
from ..model.count_settings import CountSettings
from ..reading.files import File
from ..reading.listing import find_files
from ..reading.reader import Inputs
from ..reading.sections import Options
from ..storage.counts_file import is_counts_file
from ..text.splitters import Pretokenizer
from .counting import Counts, needs_of

# For those who sample or hold out text for a model that is yet to be chosen. Passages end where usual words do.
IN_PASSAGES = needs_of(CountSettings({Pretokenizer.of("gpt4o"): False}, (), None))


class _SourceFile(NamedTuple):
    source: str
    file: File
    weight: int

    @property
    def holds_counts(self) -> bool:
        return is_counts_file(self.file.name)


@dataclass(frozen=True, eq=False)
class WeightedSources:
    """It is counted when needed. As in a mixture, a weight is nothing to the thresholds."""

    files: list[_SourceFile]
    options: Options
    dask_address: str | None = None

    @classmethod
    def at(cls, path: str | os.PathLike[str]) -> WeightedSources:
        return cls.find([os.fspath(path)], {}, Options())

    @classmethod
    def find(cls, sources: Iterable[str], weights: Mapping[str, int], options: Options) -> WeightedSources:
        """Find all files at once, so that a wrong name costs no counting."""
        names = list(sources)
        found = zip(names, find_files(names, options), strict=True)
        files = [_SourceFile(name, file, weights.get(name, 1)) for name, of_source in found for file in of_source]
        options.warn_of_unused([each.file for each in files if not each.holds_counts])
        return cls(files, options)

    @property
    def locations(self) -> list[str]:
        return [file.file.location for file in self.files]

    @property
    def name(self) -> str:
        return ", ".join(dict.fromkeys(redacted(file.source) for file in self.files))

    @property
    def heaviest(self) -> int:
        return max((file.weight for file in self.files), default=1)

    def only(self, source: str) -> WeightedSources:
        return replace(self, files=[file for file in self.files if file.source == source])

    @property
    def has_a_stream(self) -> bool:
        return any(file.file.size is None for file in self.files)

    def documents(self) -> Iterator[tuple[str, int]]:
        """Yield each with its weight."""
        for (weight, holds_counts), inputs in self._runs():
            if holds_counts:
                raise ValueError(f"{inputs.files[0].name} holds counts, and this needs the text itself. Pass that.")
            yield from ((text, weight) for text in inputs.texts(IN_PASSAGES))

    def _runs(self) -> Iterator[tuple[tuple[int, bool], Inputs]]:
        """Neighbours of one weight and kind are read as one, with one progress bar."""
        for weight_and_kind, run in groupby(self.files, lambda file: (file.weight, file.holds_counts)):
            yield weight_and_kind, Inputs([each.file for each in run], self.options)

    def count(self, settings: CountSettings, threads: int, progress: bool) -> Counts:
        from .dask_jobs import count_with_dask, dask_client

        counts = Counts(settings)
        with dask_client(self.dask_address) as client:
            for (weight, holds_counts), inputs in self._runs():
                factor = None if weight == 1 else weight
                if holds_counts:
                    for file in inputs.files:
                        counts.add(Counts.read(file), name=file.name, weight=factor)
                elif client:
                    counts.add(count_with_dask(client, inputs, settings, progress), weight=factor)
                elif factor or counts.unweighted:
                    run = Counts(settings)
                    run.add_files(inputs, threads, progress)
                    counts.add(run, weight=factor)
                else:
                    counts.add_files(inputs, threads, progress)
        return counts
