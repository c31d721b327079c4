"""The `rank` rule of imported models: merge the lowest-ranked pair, again and again."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

from .. import _native
from ..graph import Graph, Node, NodesSequence, UnconnectedGraphs, words_of
from ..model.model import Model
from ..model.rule import IdMerge, MergingRule, RankedPairs, Skips
from ..model.vocabulary import BYTES

Pair = tuple[bytes, bytes]
RankOf = Callable[[Pair, int], int | None]  # From a pair and the byte of its word where it starts.


def merge_by_rank(word: bytes, rank_of: RankOf) -> Iterator[list[bytes]]:
    """Yield the word's bytes, and its tokens after each merge. Of equal ranks, the leftmost pair merges."""
    tokens = [BYTES[byte] for byte in word]
    while True:
        yield tokens
        ranked = []
        start = 0
        for index, pair in enumerate(pairwise(tokens)):
            rank = rank_of(pair, start)
            if rank is not None:
                ranked.append((rank, index))
            start += len(pair[0])
        if not ranked:
            return
        _, index = min(ranked)
        tokens = [*tokens[:index], tokens[index] + tokens[index + 1], *tokens[index + 2 :]]


def last_pair(token: bytes, rank_of: Callable[[Pair], int | None]) -> Pair | None:
    """Return the pair that makes a token when its bytes are merged by rank, if they do become that token.

    What happens between two bounds that hold never depends on the text outside. So no other pair ever makes it.
    """
    last_stages = deque(merge_by_rank(token, lambda pair, start: rank_of(pair)), maxlen=2)
    if len(last_stages) < 2 or len(last_stages[1]) > 1:
        return None
    left, right = last_stages[0]
    return left, right


@dataclass(frozen=True)
class Rank(MergingRule):
    ignore_merges: bool = False  # A word that is a token is that token, whatever the merges would make of it.

    name = "rank"
    needs_every_byte = False
    takes_scripts = False
    longest_merge = 2
    is_replay = False

    def check(self, model: Model) -> None:
        settings = model.settings
        is_flat = settings.units == "utf8" and settings.variant == "BPE" and not settings.scripts
        if not is_flat or any(len(merge) != 2 for merge in self.merges):
            raise ValueError("the rank rule needs plain BPE on utf8 units")

    def stages(self, graph: Graph, model: Model) -> Iterator[Graph]:
        steps = self._steps(model)
        words = list(words_of(graph))
        for index, word in enumerate(map(bytes, words_of(graph))):
            if self.ignore_merges and word in model.vocabulary.ids:
                stages = [[word]] if len(word) > 1 else []
            else:
                _, *stages = merge_by_rank(word, lambda pair, start: steps.get(pair))
            for tokens in stages:
                words[index] = NodesSequence(map(Node, tokens))
                yield UnconnectedGraphs(words)

    def tokens_with_dropout(self, graph: Graph, start: int, model: Model, skips: Skips) -> list[bytes]:
        """A word that is a token is merged like any other, or dropout would never change it."""
        steps = self._steps(model)

        def step_unless_skipped(pair: Pair, start_in_word: int) -> int | None:
            step = steps.get(pair)
            return None if step is None or skips(step, start + start_in_word) else step

        tokens: list[bytes] = []
        for word in map(bytes, words_of(graph)):
            tokens += deque(merge_by_rank(word, step_unless_skipped), maxlen=1)[0]
            start += len(word)
        return tokens

    def _steps(self, model: Model) -> dict[tuple[bytes, ...], int]:
        steps: dict[tuple[bytes, ...], int] = {}
        for step, merge in enumerate(self.merges, start=1):
            steps.setdefault(model.vocabulary.tokens_of(merge), step)  # A repeated pair has its first rank.
        return steps

    def native(self) -> _native.Rule:
        return _native.Rule.rank(self.merges, self.ignore_merges)

    def as_ranked_pairs(self, model: Model) -> RankedPairs:
        # The other libraries would give a repeated pair its last rank.
        return RankedPairs(list(dict.fromkeys(self.merges)), self.ignore_merges)

    def after(self, count: int) -> Self:
        return type(self)(self.merges[:count], ignore_merges=False)

    def learned_ids(self, model: Model) -> list[int]:
        return [token_id for token, token_id in model.vocabulary.ids.items() if len(token) > 1]

    def merges_up_to(self, learned_count: int) -> Sequence[IdMerge]:
        return self.merges  # Their order is not that of the ids.
