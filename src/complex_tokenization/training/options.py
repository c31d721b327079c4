"""What one training is asked for, and what its loop and an engine tell each other."""

from __future__ import annotations

from collections.abc import Callable, Mapping, MutableSequence, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from ..base import _native
from ..base.arguments import LARGEST_COUNT, real_number, whole_number
from ..model.model import Model
from ..model.rule import IdMerge
from ..model.settings import Phase
from ..text.splitters import Pretokenizer

OnMerge = Callable[[int, int, bytes, tuple[bytes, ...]], object]

MAX_TOKEN_BYTES = 1024


@dataclass(frozen=True)
class TrainingOptions:
    """`Tokenizer.train` says what each means."""

    num_merges: int | None
    vocab_size: int | None
    min_frequency: int | None
    max_token_bytes: int
    progress: bool
    on_merge: OnMerge | None
    required: tuple[str, ...] = ()
    covered: str = ""  # The characters that get a token each.
    character_coverage: float | None = None
    learns_addresses: bool = False  # Only a required token may hold an e-mail address.
    keep_pattern: bool = False

    def __post_init__(self) -> None:
        if (self.num_merges is None) == (self.vocab_size is None):
            raise TypeError("Give exactly one of num_merges and vocab_size.")
        whole_number(self.size_name, self.size, 0, _native.MAX_VOCABULARY if self.vocab_size else LARGEST_COUNT)
        whole_number("min_frequency", 0 if self.min_frequency is None else self.min_frequency)
        whole_number("max_token_bytes", self.max_token_bytes, 1)
        if self.on_merge is not None and not callable(self.on_merge):
            raise TypeError(f"on_merge must be a function, not {type(self.on_merge).__name__}.")
        coverage = self.character_coverage
        if coverage is not None and not 0 < real_number("character_coverage", coverage) <= 1:
            raise ValueError(f"character_coverage must be above 0 and at most 1, such as 0.9995, not {coverage}.")

    @property
    def fewest_occurrences(self) -> int:
        """What occurs once may be a secret, and filling a size would reach it. A number of merges is the textbook's."""
        if self.min_frequency is None:
            return 1 if self.vocab_size is None else 2
        return max(int(self.min_frequency), 1)

    @property
    def size_name(self) -> str:
        return "num_merges" if self.vocab_size is None else "vocab_size"

    @property
    def size(self) -> int:
        size = self.num_merges if self.vocab_size is None else self.vocab_size
        assert size is not None
        return size

    def steps_left(self, merges: int, tokens: int) -> int:
        """The fewest steps that can reach the size. A merge whose token exists adds no id."""
        return int(self.size) - (merges if self.vocab_size is None else tokens)

    def steps_left_for(self, model: Model) -> int:
        return self.steps_left(len(model.merges), len(model.vocabulary))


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
