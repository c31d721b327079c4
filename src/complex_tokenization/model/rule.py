"""What a model asks of its rule, which says how a graph becomes tokens. The rules themselves are in rules/."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, ClassVar, NamedTuple, Self

from ..base import _native
from ..graph import Graph

if TYPE_CHECKING:
    from .model import Model

IdMerge = tuple[int, ...]
# Whether dropout passes over a merge or a token, by its step or id, and the byte where it starts.
Skips = Callable[[int, int], bool]


class RankedPairs(NamedTuple):
    """A rule as plain BPE libraries have it: they merge the lowest-ranked pair again and again."""

    merges: list[IdMerge]
    ignore_merges: bool


@dataclass(frozen=True)
class Rule(ABC):
    """A rule's fields have the names that they have in a model file."""

    name: ClassVar[str]
    needs_every_byte: ClassVar[bool] = True  # Otherwise its vocabulary may lack some, and leave ids unused.
    takes_scripts: ClassVar[bool] = True

    @abstractmethod
    def check(self, model: Model) -> None:
        """Raise ValueError, with the reason alone, if a model from a file cannot have this rule."""

    @abstractmethod
    def stages(self, graph: Graph, model: Model) -> Iterator[Graph]:
        """The reference encoder: yield the graph after each change. The last one's leaves are the tokens."""

    @abstractmethod
    def native(self, model: Model) -> _native.Rule:
        """Return the same rule for the native encoder."""

    def native_splitter(self, model: Model) -> _native.Splitter:
        """Return what cuts a text for the native encoder. It may add cuts that change no id."""
        return model.phase.pretokenizer.native()

    @abstractmethod
    def as_ranked_pairs(self, model: Model) -> RankedPairs:
        """Return pairs that encode as this does, for export, or raise InexactError."""


class SamplingRule(Rule):
    """A rule that can give a text other spellings, at random."""

    @abstractmethod
    def tokens_with_dropout(self, graph: Graph, start: int, model: Model, skips: Skips) -> list[bytes]:
        """The reference encoder with dropout. The graph's first leaf is at byte `start` of the whole text's."""


@dataclass(frozen=True)
class MergingRule(SamplingRule):
    """A rule with a list of merges. Only such a rule can train on, or be truncated."""

    merges: tuple[IdMerge, ...] = ()

    longest_merge: ClassVar[int | None] = None
    # Training goes on from the text as the model encodes it. If that is not replay, the trainer must be given it.
    is_replay: ClassVar[bool]

    def with_merges(self, merges: Sequence[IdMerge]) -> Self:
        return replace(self, merges=tuple(merges))

    def after(self, count: int) -> Self:
        """Return the rule that stops after so many merges."""
        return self.with_merges(self.merges[:count])

    @abstractmethod
    def learned_ids(self, model: Model) -> list[int]:
        """Return the ids that truncation may drop, the last to go first. An id may come again."""

    @abstractmethod
    def merges_up_to(self, learned_count: int) -> Sequence[IdMerge]:
        """Return the merges that may stay, when so many entries of `learned_ids` do."""
