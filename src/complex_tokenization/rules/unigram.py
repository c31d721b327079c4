"""The `unigram` rule: the fewest tokens, and among those the likeliest. native/segment/unigram.hpp is its twin."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import log2

from ..base import InexactError, _native
from ..graph import Graph, graph_of_words, words_of
from ..models import Vocabulary
from ..models.model import Model, RankedPairs, SamplingRule, Skips
from ..text import SpaceCuts

# Costs are whole numbers, so that a document's sum is exact in the 64-bit floats of tokenizers too.
COSTS_PER_BIT = 8
HIGHEST_COST = 255
TOKEN_COST = 2**22  # What each token costs beside its own cost, so that fewer tokens come first.

_STOP_AFTER_A_LETTER = re.compile(rb"[A-Za-z][,.:;!?]")


@dataclass(frozen=True)
class Unigram(SamplingRule):
    name = "unigram"
    takes_scripts = False

    def check(self, model: Model) -> None:
        if not model.settings.is_plain("utf8"):
            raise ValueError("the unigram rule needs utf8 units, and no variant or script")
        costs = {-score * COSTS_PER_BIT for score in model.vocabulary.scores}
        if not costs or not costs.issubset(range(HIGHEST_COST + 1)):
            raise ValueError("the unigram rule needs scores from 0 to -31.875, in steps of an eighth")

    def stages(self, graph: Graph, model: Model) -> Iterator[Graph]:
        yield graph_of_words(cheapest_spelling(bytes(word), model.vocabulary) for word in words_of(graph))

    def tokens_with_dropout(self, word: Graph, model: Model, skips: Skips) -> list[bytes]:
        return cheapest_spelling(bytes(word), model.vocabulary, skips)

    def native(self, model: Model) -> _native.Rule:
        return _native.Rule.unigram(bytes(map(cost_of, model.vocabulary.scores)))

    def native_splitter(self, model: Model) -> _native.Splitter:
        """Also cut "word," in two if no token crosses there, so that the encoder's cache knows more of the words."""
        match model.phase.pretokenizer.splitters:
            case [SpaceCuts() as cuts] if not any(map(_STOP_AFTER_A_LETTER.search, model.vocabulary.ids)):
                return _native.Splitter(cuts.native_chain(cuts_at_stops=True))
        return super().native_splitter(model)

    def as_ranked_pairs(self, model: Model) -> RankedPairs:
        reason = "it is refined, and encodes with the likeliest tokens instead of by merges"
        raise InexactError(reason, "Train it without refining.")


def scores_of(counts: Sequence[int]) -> tuple[float, ...]:
    """Return each token's logarithm of its share, to base 2. One is added to each count, so that none is zero."""
    total = sum(counts) + len(counts)
    costs = (min(round(COSTS_PER_BIT * log2(total / (count + 1))), HIGHEST_COST) for count in counts)
    return tuple(-cost / COSTS_PER_BIT for cost in costs)


def cost_of(score: float) -> int:
    return round(-score * COSTS_PER_BIT)


def cheapest_spelling(text: bytes, vocabulary: Vocabulary, skips: Skips | None = None) -> list[bytes]:
    """On a tie, the last token is the longest. Dropout never skips a byte."""
    totals = [0]
    starts = [0]
    for end in range(1, len(text) + 1):
        choices = []
        for start in range(end):
            token_id = vocabulary.ids.get(text[start:end])
            if token_id is None or (skips and end - start > 1 and skips(token_id, start)):
                continue
            choices.append((totals[start] + TOKEN_COST + cost_of(vocabulary.scores[token_id]), start))
        total, start = min(choices)
        totals.append(total)
        starts.append(start)
    tokens = []
    end = len(text)
    while end:
        tokens.append(text[starts[end] : end])
        end = starts[end]
    return tokens[::-1]
