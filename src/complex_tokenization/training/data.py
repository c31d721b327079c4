"""What there is to train on, and setting up an engine on it."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import Any

from ..base import _native
from ..base.arguments import LARGEST_COUNT
from ..corpus.corpus import Corpus, Counts, Ingredient, token_frequencies
from ..corpus.texts import Texts, counts_of
from ..encoding.codec import codec_for
from ..graph import Branch, Graph, Node, NodesSequence, UnconnectedGraphs, words_of
from ..models import CountSettings, MergingRule, Model, Phase
from ..models.units import Units, codes_over
from ..text import NO_SPECIALS, Pretokenizer
from .learner import SourceStats
from .options import Engine, TrainingOptions
from .reference import ReferenceEngine

_DEEPEST = 200  # The shapes recurse, with some frames of Python's for each level.

LEAST_PART = 256  # How many of a merge's sites are worth a thread of their own.


def counts_for(model: Model, texts: Texts | Corpus, options: TrainingOptions) -> Counts:
    settings = CountSettings.of(model, options.ban, may_widen=not options.keep_pattern)
    counts = counts_of(texts, settings, options.thread_count, options.progress, options.client)
    return counts.without_rare_words(options.min_count)


def source_stats(model: Model, ingredients: Sequence[Ingredient], engine: str, threads: int) -> list[SourceStats]:
    """A source that a ban has emptied gets zeros."""
    total = sum(counts.total_bytes * weight for _, counts, weight in ingredients) or 1
    stats = []
    for name, counts, weight in ingredients:
        size = counts.total_bytes
        tokens = float(token_frequencies(model, counts, engine, threads).sum() or 1)
        stats.append(SourceStats(source=name, bytes=size, share=size * weight / total, bytes_per_token=size / tokens))
    return stats


@dataclass
class CountedText:
    counts: Counts
    engine_name: str
    new_characters: frozenset[str] | None = None  # For an imported model: each new token holds one of these.
    learns_addresses: bool = False  # Only a required token may hold an e-mail address.

    def total_bytes(self, phase: Phase) -> int:
        return self.words(phase).total_bytes

    def words(self, phase: Phase) -> _native.WordCounts:
        return self.counts.words(phase.pretokenizer)

    def characters(self, phase: Phase) -> dict[str, int]:
        """Return how often each really occurs, whatever a mixture's weights."""
        counts = (self.counts.unweighted or self.counts).words(phase.pretokenizer).pieces(clusters=False)
        if self.new_characters is None:
            return counts
        return {character: count for character, count in counts.items() if character in self.new_characters}

    def release(self) -> None:
        """Let go of the counts, once the last engine has its own copy."""
        del self.counts

    def engine(self, model: Model, phase: Phase, options: TrainingOptions) -> Engine:
        words = self.words(phase)
        units: Units | EncodedWords
        if isinstance(model.rule, MergingRule) and model.rule.is_replay:
            units = Units(model, merges_fallbacks=options.character_coverage is None)
        else:
            units = EncodedWords(model, self.engine_name, self.new_characters)
        unweighted = None
        if self.counts.unweighted and options.fewest_occurrences > 1:
            unweighted = self.counts.unweighted.words(phase.pretokenizer)
        if self.engine_name == "reference":
            occurrences = None
            if unweighted:
                counted = unweighted.documents() if phase.connected else unweighted.words()
                occurrences = [count for _, count in counted]
            graphs = weighted_graphs(words, units, phase)
            return ReferenceEngine(graphs, model, options, phase, occurrences, self.learns_addresses)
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
            learns_addresses=self.learns_addresses,
            expected_steps=len(model.merges) + options.steps_left_for(model),
            threads=options.thread_count,
            least_part=LEAST_PART,
        )


class EncodedWords:
    """In place of the units. Rank is not replay, so training starts from each word as the model encodes it."""

    def __init__(self, model: Model, engine_name: str, new_characters: Collection[str] | None = None) -> None:
        """With `new_characters`, each new token holds some of one of them."""
        self._new_characters = new_characters
        self._model = model.with_settings(pretokenizer=Pretokenizer.of("none"), normalizer=None)
        self._codec = codec_for(self._model, engine_name)
        self._fallback_ids = frozenset([*model.vocabulary.fallback_ids.values(), model.vocabulary.unknown_id])

    def graph(self, word: str) -> Graph:
        runs = self._runs(word)
        tokens_of = self._model.vocabulary.tokens_of
        graph: Graph = UnconnectedGraphs(NodesSequence(map(Node, tokens_of(run))) for run in runs)
        return graph

    def _runs(self, word: str) -> list[list[int]]:
        """Cut the word's ids wherever nothing may merge. A fallback or an unknown token merges with nothing."""
        ids = self._codec.encode(word, NO_SPECIALS)
        is_all_new = self._new_characters is None or all(each in self._new_characters for each in word)
        if is_all_new and self._fallback_ids.isdisjoint(ids):
            return [ids]
        runs = [[ids[0]]]
        for (left, is_left_new), (right, is_right_new) in pairwise(zip(ids, self._are_new(word, ids), strict=True)):
            if (is_left_new or is_right_new) and self._fallback_ids.isdisjoint((left, right)):
                runs[-1].append(right)
            else:
                runs.append([right])
        return runs

    def _are_new(self, word: str, ids: list[int]) -> list[bool]:
        if self._new_characters is None:
            return [True] * len(ids)
        if self._model.vocabulary.unknown_id is not None:  # Its tokens hold whole characters, but not all of the word.
            texts = (token.decode() for token in self._model.vocabulary.tokens_of(ids))
            return [any(each in self._new_characters for each in text) for text in texts]
        by_byte = [each in self._new_characters for each in word for _ in each.encode()]
        bounds = accumulate(map(len, self._model.vocabulary.tokens_of(ids)), initial=0)
        return [any(by_byte[start:end]) for start, end in pairwise(bounds)]

    def native_arguments(self) -> dict[str, Any]:
        def claim(word: str) -> list[int]:
            runs = self._runs(word)
            if len(runs) == 1:
                return runs[0]  # Leaves side by side: the word's own children.
            sequences = [codes_over(NodesSequence, [[token_id] for token_id in run]) for run in runs]
            return codes_over(UnconnectedGraphs, sequences)

        tokens = self._model.vocabulary.ordinary_tokens
        return {"tokens": tokens, "alphabet": (), "grain": _native.Grain.word, "claim": claim}


def weighted_graphs(words: _native.WordCounts, units: Units | EncodedWords, phase: Phase) -> list[tuple[Graph, int]]:
    weighted_words = [(units.graph(word), count) for word, count in words.words()]
    if not phase.connected:
        return weighted_words
    graphs = [graph for graph, _ in weighted_words]
    return [(NodesSequence(graphs[word] for word in document), count) for document, count in words.documents()]


class GivenGraphs:
    engine_name = "reference"

    def __init__(self, graph: Graph) -> None:
        _check_depth(graph)
        self._weights = Counter(_components(graph))

    def total_bytes(self, phase: Phase) -> int:
        return sum(len(bytes(graph)) * weight for graph, weight in self._weights.items())

    def leaves(self) -> set[bytes]:
        return {leaf.value for graph in self._weights for leaf in graph.leaves()}

    def release(self) -> None:
        """The graphs stay, as their trainer may go on."""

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
