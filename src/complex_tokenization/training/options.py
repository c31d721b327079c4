"""What one training is asked for, and what its loop and an engine tell each other."""

from collections.abc import Callable, Iterable, MutableSequence, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

from ..base import _native
from ..base.arguments import LARGEST_COUNT, flag, items_of, one_or_several, real_number, thread_count, whole_number
from ..models import IdMerge, Model
from ..text import Ban, characters_to_cover

OnMerge = Callable[[int, int, bytes, tuple[bytes, ...]], object]

MAX_TOKEN_BYTES = 1024


class NoRoomError(ValueError):
    """The size that was asked for cannot hold the tokens that must be there."""


@dataclass
class TrainingOptions:
    """The arguments of `Tokenizer.train`, which says what each means."""

    num_merges: int | None = None
    vocab_size: int | None = None
    min_frequency: int | None = None
    min_count: int = 1
    max_token_bytes: int = MAX_TOKEN_BYTES
    required: Iterable[str] = ()
    banned: Iterable[Any] = ()
    cover: str | Iterable[str] = ()
    character_coverage: float | None = None
    keep_pattern: bool = False
    progress: bool = False
    on_merge: OnMerge | None = None
    threads: int | None = None
    client: Any = None

    def __post_init__(self) -> None:
        if (self.num_merges is None) == (self.vocab_size is None):
            raise TypeError("Give exactly one of num_merges and vocab_size.")
        if self.vocab_size is None:
            self.size_name = "num_merges"
            self.size = whole_number(self.size_name, self.num_merges, 0, LARGEST_COUNT)
        else:
            self.size_name = "vocab_size"
            self.size = whole_number(self.size_name, self.vocab_size, 0, _native.MAX_VOCABULARY)
        # What occurs once may be a secret, and filling a size would reach it. A number of merges is the textbook's.
        self.fewest_occurrences = 1 if self.vocab_size is None else 2
        if self.min_frequency is not None:
            self.fewest_occurrences = max(whole_number("min_frequency", self.min_frequency), 1)
        whole_number("min_count", self.min_count, 1)
        whole_number("max_token_bytes", self.max_token_bytes, 1)
        flag("keep_pattern", self.keep_pattern)
        if self.on_merge is not None and not callable(self.on_merge):
            raise TypeError(f"on_merge must be a function, not {type(self.on_merge).__name__}.")
        coverage = self.character_coverage
        if coverage is not None and not 0 < real_number("character_coverage", coverage) <= 1:
            raise ValueError(f"`character_coverage` must be above 0 and at most 1, such as 0.9995, not {coverage}.")
        self.required = list(items_of("The required tokens", self.required))
        self.cover = one_or_several("cover", self.cover)
        self.covered = list(characters_to_cover(self.cover))
        self.banned = list(items_of("banned", self.banned))
        self.ban = Ban.of(self.banned)
        self.thread_count = thread_count(self.threads)

    def steps_left(self, merges: int, tokens: int) -> int:
        """The fewest steps that can reach the size. A merge whose token exists adds no id."""
        return self.size - (merges if self.vocab_size is None else tokens)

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

    def follow(self, merge: IdMerge, /) -> None:
        """Apply a merge that another engine, with the same vocabulary, has just learned."""

    def run(self, count: int, /) -> tuple[list[IdMerge], list[bytes], MutableSequence[int], MutableSequence[int]]:
        """Learn and apply `count` merges, or all that are left, and return the columns of `Steps`."""
