"""From the command line's sources to one corpus."""

import sys
import warnings
from dataclasses import dataclass, replace
from typing import Annotated

import typer

from ..base.arguments import whole_number
from ..corpus.sources import WeightedSources
from .options import DaskOption, ProgressOption, ReadingOptions, ThreadsOption

WeightOption = Annotated[
    list[str] | None, typer.Option(metavar="FILE=N", help="Count one of the sources N times. Repeatable.")
]


@dataclass(frozen=True)
class CountingOptions:
    weight: WeightOption = None
    dask: DaskOption = None
    threads: ThreadsOption = None
    progress: ProgressOption = None

    @property
    def shows_progress(self) -> bool:
        return sys.stderr.isatty() if self.progress is None else self.progress

    def sources(self, names: list[str], reading: ReadingOptions) -> WeightedSources:
        weights = dict(_weight(each, names) for each in self.weight or ())
        if self.dask and self.threads:
            warnings.warn("--threads has no effect on the counting, which Dask's workers do.", stacklevel=1)
        return replace(WeightedSources.find(names, weights, reading.checked()), dask_address=self.dask)


def _weight(option: str, names: list[str]) -> tuple[str, int]:
    name, _, number = option.rpartition("=")
    if name not in names or not number.isdecimal():
        raise ValueError(f"--weight needs one of the sources as it was given, = and a whole number, not {option!r}.")
    return name, whole_number("A weight", int(number), 1)
