"""Setting up an engine on counted text, or on given graphs."""

import warnings
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from ..base import _native
from ..base.arguments import LARGEST_COUNT
from ..corpus.counting import Counts
from ..graph import Branch, Graph, NodesSequence, UnconnectedGraphs, words_of
from ..model.model import Model
from ..model.settings import Phase
from ..model.units import Units
from ..text.splitters import Pretokenizer
from .extension import EncodedWords, pattern_for
from .options import Engine, Follower, TrainingOptions
from .reference import ReferenceEngine

_DEEPEST = 200  # The shapes recurse, with some frames of Python's for each level.


@dataclass(frozen=True)
class CountedText:
    counts: Counts
    engine_name: str
    new_characters: frozenset[str] | None = None  # For an imported model: each new token holds one of these.

    def total_bytes(self, phase: Phase) -> int:
        return self._words(phase).total_bytes

    def characters(self, phase: Phase) -> dict[str, int]:
        counts = (self._unweighted_words(phase) or self._words(phase)).pieces(clusters=False)
        if self.new_characters is None:
            return counts
        return {character: count for character, count in counts.items() if character in self.new_characters}

    def clusters(self, phase: Phase) -> dict[str, int]:
        return self._words(phase).pieces(clusters=True)

    def suited_pattern(self, phase: Phase) -> Pretokenizer:
        pattern = pattern_for(self._words(phase), phase.pretokenizer)
        if self.counts.settings.split_like(pattern):
            return pattern
        warnings.warn(
            f"The pattern {phase.pretokenizer} cuts at this text's marks, and the counts lack its wider form. Count "
            "the text again for better tokens, or pass --keep-pattern (keep_pattern=True).",
            stacklevel=7,
        )
        return phase.pretokenizer

    def engine(self, model: Model, phase: Phase, options: TrainingOptions) -> Follower:
        words = self._words(phase)
        is_replay = model.merging_rule("training").is_replay
        units: Units | EncodedWords
        if is_replay:
            units = Units(model, merges_fallbacks=options.character_coverage is None)
        else:
            units = EncodedWords(model, self.engine_name, self.new_characters)
        unweighted = self._unweighted_words(phase) if options.fewest_occurrences > 1 else None
        if self.engine_name == "reference":
            occurrences = _counts_of_graphs(unweighted, phase) if unweighted else None
            return ReferenceEngine(_weighted_graphs(words, units, phase), model, options, phase, occurrences)
        return _native.Trainer(
            words,
            unweighted,
            **units.native_arguments(),
            merge_size=model.settings.merge_size,
            connected=phase.connected,
            ties_by_ids=model.settings.tie_break == "lowest_ids",
            min_frequency=options.fewest_occurrences,
            max_token_bytes=options.max_token_bytes,
            max_words=phase.max_words or LARGEST_COUNT,
            digits_stay_apart=phase.digits_stay_apart,
            learns_addresses=options.learns_addresses,
            expected_steps=len(model.merges) + options.steps_left_for(model),
        )

    def _words(self, phase: Phase) -> _native.WordCounts:
        return self.counts.words(phase.pretokenizer)

    def _unweighted_words(self, phase: Phase) -> _native.WordCounts | None:
        return self.counts.unweighted.words(phase.pretokenizer) if self.counts.unweighted else None


def _counts_of_graphs(words: _native.WordCounts, phase: Phase) -> list[int]:
    return [count for _, count in (words.documents() if phase.connected else words.words())]


def _weighted_graphs(words: _native.WordCounts, units: Units | EncodedWords, phase: Phase) -> list[tuple[Graph, int]]:
    weighted_words = [(units.graph(word), count) for word, count in words.words()]
    if not phase.connected:
        return weighted_words
    graphs = [graph for graph, _ in weighted_words]
    return [(NodesSequence(graphs[word] for word in document), count) for document, count in words.documents()]


class GivenGraphs:
    def __init__(self, graph: Graph) -> None:
        _check_depth(graph)
        self._weights = Counter(_components(graph))

    def total_bytes(self, phase: Phase) -> int:
        return sum(len(bytes(graph)) * weight for graph, weight in self._weights.items())

    def leaves(self) -> set[bytes]:
        return {leaf.value for graph in self._weights for leaf in graph.leaves()}

    def characters(self, phase: Phase) -> dict[str, int]:
        return {}

    def clusters(self, phase: Phase) -> dict[str, int]:
        return {}

    def suited_pattern(self, phase: Phase) -> Pretokenizer:
        return phase.pretokenizer

    def engine(self, model: Model, phase: Phase, options: TrainingOptions) -> Engine:
        return ReferenceEngine(self._weights.items(), model, options, phase)


def _check_depth(graph: Graph) -> None:
    level: Iterable[Graph] = words_of(graph)
    for _ in range(_DEEPEST + 1):
        children = [child for vertex in level if isinstance(vertex, Branch) for child in vertex.nodes]
        level = {id(child): child for child in children}.values()  # Vertices may be shared.
    if level:
        raise ValueError(f"A trainer's graph may be at most {_DEEPEST} levels deep. Put children side by side instead.")


def _components(graph: Graph) -> Iterator[Graph]:
    if isinstance(graph, UnconnectedGraphs):
        for subgraph in graph.subgraphs:
            yield from _components(subgraph)
    else:
        yield graph
