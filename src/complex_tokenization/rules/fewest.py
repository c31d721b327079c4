"""The `fewest` rule: segment each word into the fewest tokens. native/segment/ is its twin."""

from collections.abc import Container, Iterator
from dataclasses import dataclass

from ..base import InexactError, _native
from ..graph import Graph, graph_of_words, words_of
from ..models.model import Model, RankedPairs, Rule

Span = tuple[int, int]


@dataclass(frozen=True)
class Fewest(Rule):
    name = "fewest"

    def check(self, model: Model) -> None:
        if model.settings.second_phase:
            raise ValueError("the fewest rule has no phases")

    def stages(self, graph: Graph, model: Model) -> Iterator[Graph]:
        ids = model.vocabulary.ids
        words = map(bytes, words_of(graph))
        yield graph_of_words([word[start:end] for start, end in fewest_spans(word, ids)] for word in words)

    def native(self, model: Model) -> _native.Rule:
        return _native.Rule.fewest()

    def as_ranked_pairs(self, model: Model) -> RankedPairs:
        if model.settings.scripts:
            remedy = "Train it without scripts and without refining."
        else:
            remedy = "Train it without refining, or for tokenizer.json refine it under the unigram rule, the default."
        raise InexactError("it is refined, and encodes with the fewest tokens instead of by merges", remedy)


def fewest_counts(text: bytes, tokens: Container[bytes], without: Span | None = None) -> list[int]:
    """Return the fewest tokens that make up the text from each byte on. `without` is a span that may not be one."""
    counts = [0] * (len(text) + 1)
    for start in reversed(range(len(text))):
        ends = [end for end in _token_ends(text, start, tokens) if (start, end) != without]
        counts[start] = 1 + min(counts[end] for end in ends)
    return counts


def fewest_spans(text: bytes, tokens: Container[bytes]) -> list[Span]:
    """Segment the text into the fewest tokens, and on a tie take the longest first."""
    counts = fewest_counts(text, tokens)
    spans = []
    start = 0
    while start < len(text):
        end = max(end for end in _token_ends(text, start, tokens) if counts[end] == counts[start] - 1)
        spans.append((start, end))
        start = end
    return spans


def _token_ends(text: bytes, start: int, tokens: Container[bytes]) -> list[int]:
    return [end for end in range(start + 1, len(text) + 1) if text[start:end] in tokens]
