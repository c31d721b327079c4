"""A model, and the record of how it grew."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

from ..model.model import IdMerge, Model
from ..model.settings import Settings
from .history import MergeStats, Run, stats_of, up_to

if TYPE_CHECKING:
    from ..corpus.uses import SourceStats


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
        self._earlier_history = list(up_to(history, len(model.merges)))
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

    def stats(self) -> list[MergeStats]:
        history = self.history  # First, since another thread may be training.
        return list(stats_of(history, self.model.merge_strings()))

    def bytes_per_token(self) -> float | None:
        """On the text of the last training."""
        history = self.history
        return history[-1].total_bytes / history[-1].total_tokens[-1] if history else None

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
        self._earlier_history, self._learned = list(up_to(self.history, learned_merges)), []
        self.start_from(model)

    def _refuse_while_training(self) -> None:
        if self._is_training:
            raise RuntimeError("A tokenizer cannot be changed while it trains. Change a copy, or wait for the end.")
