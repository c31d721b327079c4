"""The `rank` rule of imported models: merge the lowest-ranked pair, again and again."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from itertools import groupby, pairwise
from typing import Self

from ..base import _native
from ..graph import Graph, Node, NodesSequence, UnconnectedGraphs, words_of
from ..models.model import IdMerge, MergingRule, Model, RankedPairs, Skips

Pair = tuple[bytes, bytes]
RankOf = Callable[[Pair, int], int | None]  # From a pair and the byte of its word where it starts.


def merge_by_rank(tokens: list[bytes], rank_of: RankOf) -> Iterator[list[bytes]]:
    """Yield the word's leaves, and its tokens after each merge. Of equal ranks, the leftmost pair merges."""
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


@dataclass(frozen=True)
class Rank(MergingRule):
    ignore_merges: bool = False  # A word that is a token is that token, whatever the merges would make of it.
    fuses_unknowns: bool = True  # Unknown characters side by side are one token.

    name = "rank"
    needs_every_byte = False
    takes_scripts = False
    longest_merge = 2
    is_replay = False

    def check(self, model: Model) -> None:
        if not model.settings.is_plain("utf8", "characters") or set(map(len, self.merges)) - {2}:
            raise ValueError("the rank rule needs plain BPE on utf8 or characters units")
        if model.vocabulary.unknown_id is not None and model.settings.units != "characters":
            raise ValueError("an unknown token needs characters units")

    def stages(self, graph: Graph, model: Model) -> Iterator[Graph]:
        step_of = cache(partial(self._step_of, model=model))
        words = list(words_of(graph))
        for index, word in enumerate(words_of(graph)):
            leaves = list(map(bytes, word.leaves()))
            if self.ignore_merges and bytes(word) in model.vocabulary.ids:
                stages = [[bytes(word)]] if len(leaves) > 1 else []
            else:
                _, *stages = merge_by_rank(leaves, lambda pair, start: step_of(pair))
            if model.vocabulary.unknown_id is not None and self.fuses_unknowns:
                runs = groupby((stages or [leaves])[-1], model.vocabulary.ids.__contains__)
                stages.append([each for is_known, run in runs for each in (run if is_known else [b"".join(run)])])
            for tokens in stages:
                words[index] = NodesSequence(map(Node, tokens))
                yield UnconnectedGraphs(words)

    def tokens_with_dropout(self, word: Graph, model: Model, skips: Skips) -> list[bytes]:
        """A word that is a token is merged like any other, or dropout would never change it."""

        def step_unless_skipped(pair: Pair, start: int) -> int | None:
            step = self._step_of(pair, model)
            return None if step is None or skips(step, start) else step

        stages = merge_by_rank(list(map(bytes, word.leaves())), step_unless_skipped)
        return deque(stages, maxlen=1)[0]

    @cached_property
    def _steps(self) -> dict[tuple[int | None, ...], int]:
        """Filled backwards, so that a repeated pair has its first rank."""
        return {self.merges[step - 1]: step for step in range(len(self.merges), 0, -1)}

    def _step_of(self, pair: Pair, model: Model) -> int | None:
        return self._steps.get(tuple(map(model.vocabulary.ids.get, pair)))

    def native(self, model: Model) -> _native.Rule:
        return _native.Rule.rank(self.merges, self.ignore_merges, model.vocabulary.unknown_id, self.fuses_unknowns)

    def merges_by_token(self, model: Model) -> dict[int, list[IdMerge]]:
        """Of the merges that join to a token, only one ever makes it."""
        by_character = model.settings.units == "characters"
        pairs = _native.last_pairs_by_merge(model.vocabulary.ordinary_tokens, self.merges, by_character)
        return {token_id: [pair] for token_id, pair in enumerate(pairs) if pair}

    def as_ranked_pairs(self, model: Model) -> RankedPairs:
        # The other libraries would give a repeated pair its last rank.
        return RankedPairs(list(dict.fromkeys(self.merges)), self.ignore_merges)

    def after(self, count: int) -> Self:
        return replace(self, merges=self.merges[:count], ignore_merges=False)

    def learned_ids(self, model: Model) -> list[int]:
        return [token_id for token, token_id in model.vocabulary.ids.items() if len(token) > 1]

    def merges_up_to(self, learned_count: int) -> Sequence[IdMerge]:
        return self.merges  # Their order is not that of the ids.
