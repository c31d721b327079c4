"""What the training loop and an engine tell each other."""

from __future__ import annotations

from collections.abc import Mapping, MutableSequence, Sequence
from typing import NamedTuple, Protocol

from ..model.model import Model
from ..model.rule import IdMerge
from ..model.settings import Phase
from ..text.splitters import Pretokenizer
from .options import TrainingOptions


class Steps(NamedTuple):
    """Some merges that were learned in a row, as columns."""

    merges: list[IdMerge]
    new_tokens: list[bytes]  # Fewer than the merges, if some made a token that existed.
    frequencies: MutableSequence[int]
    total_tokens: MutableSequence[int]


class Engine(Protocol):
    """One phase's graph of the corpus. It gives each new token the next id, as the model does."""

    @property
    def total_tokens(self) -> int: ...

    def replay(self, merges: Sequence[IdMerge], /) -> None: ...

    def run(self, count: int, /) -> tuple[list[IdMerge], list[bytes], MutableSequence[int], MutableSequence[int]]:
        """Learn and apply `count` merges, or all that are left, and return the columns of `Steps`."""


class Follower(Engine, Protocol):
    def follow(self, merge: IdMerge, /) -> None:
        """Apply a merge that another engine, with the same vocabulary, has just learned."""


class TrainingData(Protocol):
    """What there is to train on."""

    def total_bytes(self, phase: Phase) -> int: ...

    def characters(self, phase: Phase) -> Mapping[str, int]:
        """Return how often each really occurs, whatever a mixture's weights."""

    def clusters(self, phase: Phase) -> Mapping[str, int]:
        """Return each with its weight."""

    def suited_pattern(self, phase: Phase) -> Pretokenizer:
        """Return the phase's pattern, or its wider form if it cuts at this text's marks."""

    def engine(self, model: Model, phase: Phase, options: TrainingOptions) -> Engine: ...
