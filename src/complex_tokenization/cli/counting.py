"""From the command line's sources to one corpus."""

import re
import warnings
from dataclasses import dataclass, replace
from typing import Annotated

import typer

from ..api.tokenizer import Tokenizer
from ..base.arguments import whole_number
from ..corpus.mixture import Mixture
from ..corpus.sources import WeightedSources
from ..display.readable import printable
from ..text.bans import NAMED_BANS
from .options import DaskOption, ProgressOption, ReadingOptions, ThreadsOption, shows_progress
from .tables import print_table

WeightOption = Annotated[
    list[str] | None, typer.Option(metavar="FILE=N", help="Let one of the sources weigh N times as much. Repeatable.")
]
BanOption = Annotated[
    list[str] | None,
    typer.Option(
        metavar="REGEX", help=f"Learn nothing from its matches. Ready-made: {', '.join(NAMED_BANS)}. Repeatable."
    ),
]


@dataclass(frozen=True)
class MixingOptions:
    temperature: Annotated[
        float | None, typer.Option(metavar="T", help="Give each source a share by its size to the power of 1/T.")
    ] = None
    share: Annotated[
        list[str] | None,
        typer.Option(metavar="FILE=S", help="Give a source this share, such as 0.3 or 30%. Repeatable."),
    ] = None

    @property
    def is_given(self) -> bool:
        return self.temperature is not None or bool(self.share)

    def mixed(self, names: list[str], sources: WeightedSources) -> WeightedSources | Mixture:
        if not self.is_given:
            return sources
        if sources.heaviest > 1:
            raise ValueError("--weight cannot go with --temperature or --share. Give that source a --share instead.")
        by_name = {name: sources.only(name) for name in names}
        shares = dict(_share(each, names) for each in self.share or ())
        if len(by_name) < len(names) or len(shares) < len(self.share or ()):
            raise ValueError("In a mixture, name each source only once, and give it at most one share.")
        targets = {by_name[name]: share for name, share in shares.items()}
        return Mixture(by_name.values(), temperature=self.temperature, shares=targets)


@dataclass(frozen=True)
class CountingOptions:
    weight: WeightOption = None
    dask: DaskOption = None
    threads: ThreadsOption = None
    progress: ProgressOption = None

    @property
    def shows_progress(self) -> bool:
        return shows_progress(self.progress)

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


def _share(option: str, names: list[str]) -> tuple[str, float]:
    name, _, number = option.rpartition("=")
    if name not in names or not re.fullmatch(r"(\d+\.?\d*|\.\d+)%?", number):
        raise ValueError(
            f"--share needs one of the sources as it was given, = and a share such as 0.3, not {option!r}."
        )
    return name, float(number[:-1]) / 100 if number.endswith("%") else float(number)


def report_sources(tokenizer: Tokenizer) -> None:
    rows = [
        [printable(each["source"]), f"{each['bytes']:,}", f"{each['share']:.1%}", f"{each['bytes_per_token']:.2f}"]
        for each in tokenizer.source_stats
    ]
    if rows:
        print_table([["source", "bytes", "share", "bytes / token"], *rows], left=1, stderr=True)
