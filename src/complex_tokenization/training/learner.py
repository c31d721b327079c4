"""A model, and the record of how it grew."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import NamedTuple, TypedDict

from ..models import IdMerge, Model, Settings


class MergeStats(TypedDict):
    step: int
    pair: tuple[str, ...]
    frequency: int
    total_tokens: int
    compression: float
    bytes_per_token: float


class SourceStats(TypedDict):
    source: str
    bytes: int
    share: float
    bytes_per_token: float


class Run(NamedTuple):
    """Some merges that were learned in a row, on one text."""

    merges_before: int
    first_tokens: int  # How many the text had before any merge.
    total_bytes: int
    frequencies: Sequence[int]
    total_tokens: Sequence[int]


def _up_to(history: Iterable[Run], merge_count: int) -> Iterator[Run]:
    for run in history:
        kept = merge_count - run.merges_before
        if kept > 0:
            yield run._replace(frequencies=run.frequencies[:kept], total_tokens=run.total_tokens[:kept])


class Learned(NamedTuple):
    merges: list[IdMerge]
    new_tokens: list[bytes]
    settings: Settings
    run: Run


class Learner:
    """Training only ever appends to one list, and the model catches up when it is read.

    So a callback always sees the model as it stands, and an interruption at any point leaves a whole one.
    """

    def __init__(self, model: Model, history: Iterable[Run] = ()) -> None:
        self._earlier_history = list(_up_to(history, len(model.merges)))
        self._learned: list[Learned] = []
        self._caught_up = model, 0  # With how many entries of _learned it has.
        self._is_training = False
        self.source_stats: list[SourceStats] = []  # Of the last training, like the next.
        self.dropped_shares: list[float] = []  # How much of each corpus `min_count` dropped.

    @property
    def model(self) -> Model:
        model, count = self._caught_up
        if count < len(self._learned):
            news = self._learned[count:]
            merges = [merge for each in news for merge in each.merges]
            new_tokens = [token for each in news for token in each.new_tokens]
            model = replace(model.with_merges(merges, new_tokens), settings=news[-1].settings)
            self._caught_up = model, count + len(news)
        return model

    @model.setter
    def model(self, model: Model) -> None:
        self._refuse_while_training()
        self.start_from(model)

    @property
    def history(self) -> list[Run]:
        return [*self._earlier_history, *(each.run for each in self._learned)]

    def stats(self) -> Iterator[MergeStats]:
        history = self.history  # First, since another thread may be training.
        merges = self.model.merge_strings()
        for run in history:
            steps = zip(run.frequencies, run.total_tokens, strict=True)
            for index, (frequency, total) in enumerate(steps, start=run.merges_before):
                yield MergeStats(
                    step=index + 1,
                    pair=merges[index],
                    frequency=frequency,
                    total_tokens=total,
                    compression=1 - total / run.first_tokens,
                    bytes_per_token=run.total_bytes / total,
                )

    @contextmanager
    def training(self) -> Iterator[None]:
        """Keep others from changing the model, from the counting to the last merge."""
        self._refuse_while_training()
        try:
            self._is_training = True
            yield
        finally:
            self._is_training = False

    def append(self, learned: Learned) -> None:
        self._learned.append(learned)

    def start_from(self, model: Model) -> None:
        self._caught_up = model, len(self._learned)

    def go_back_to(self, model: Model, learned_merges: int) -> None:
        self._earlier_history, self._learned = list(_up_to(self.history, learned_merges)), []
        self.start_from(model)

    def _refuse_while_training(self) -> None:
        if self._is_training:
            raise RuntimeError("A tokenizer cannot be changed while it trains. Change a copy, or wait for the end.")
