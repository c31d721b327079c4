"""Setting up an engine on a corpus, or on graphs."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from .. import _native
from ..arguments import LARGEST_COUNT
from ..corpus.counts import Corpus, Texts
from ..graph import Branch, Graph, NodesSequence, UnconnectedGraphs, words_of
from ..model import Model
from ..recipe import Recipe
from ..settings import Phase
from ..units import Units
from .engine import Engine, Follower, Goal
from .extension import EncodedWords, complaint_about_marks
from .reference import ReferenceEngine

_DEEPEST = 200  # The shapes recurse, with some frames of Python's for each level.


@dataclass(frozen=True)
class CorpusSource:
    corpus: Corpus
    engine_name: str

    @classmethod
    def read(
        cls, texts: Texts | Corpus, model: Model, engine_name: str, threads: int, progress: bool
    ) -> "CorpusSource":
        if isinstance(texts, Corpus):
            texts._recipe.check_serves(Recipe.of(model))
            return cls(texts, engine_name)
        return cls(Corpus(Recipe.of(model))._count(texts, threads, progress), engine_name)

    def total_bytes(self, phase: Phase) -> int:
        return self.corpus._words(phase.pretokenizer).total_bytes

    def characters(self, phase: Phase) -> dict[str, int]:
        return self.corpus._words(phase.pretokenizer).pieces(clusters=False)

    def clusters(self, phase: Phase) -> Iterable[str]:
        return self.corpus._words(phase.pretokenizer).pieces(clusters=True)

    def complaint(self, phase: Phase) -> str | None:
        return complaint_about_marks(self.corpus._words(phase.pretokenizer))

    def engine(self, model: Model, phase: Phase, goal: Goal) -> Follower:
        counts = self.corpus._words(phase.pretokenizer)
        units = EncodedWords(model, self.engine_name) if model.rule == "rank" else Units(model)
        if self.engine_name == "reference":
            graphs = [(units.graph(word), count) for word, count in counts.words()]
            if phase.connected:
                graphs = [(NodesSequence(graphs[word][0] for word in words), n) for words, n in counts.documents()]
            return ReferenceEngine(graphs, model, goal, phase.max_words)
        return _native.Trainer(
            counts,
            **units.native_arguments(),
            merge_size=model.settings.merge_size,
            connected=phase.connected,
            ties_by_ids=model.settings.tie_break == "lowest_ids",
            min_frequency=max(goal.min_frequency, 1),
            max_token_bytes=goal.max_token_bytes,
            max_words=phase.max_words or LARGEST_COUNT,
            expected_steps=len(model.merges) + goal.steps_left(len(model.merges), len(model.tokens)),
        )


class GraphSource:
    def __init__(self, graph: Graph) -> None:
        _check_depth(graph)
        self._weights = Counter(_connected_parts(graph))

    def total_bytes(self, phase: Phase) -> int:
        return sum(len(bytes(part)) * weight for part, weight in self._weights.items())

    def leaves(self) -> set[bytes]:
        return {leaf.value for part in self._weights for leaf in part.leaves()}

    def characters(self, phase: Phase) -> dict[str, int]:
        return {}

    def clusters(self, phase: Phase) -> Iterable[str]:
        return ()

    def complaint(self, phase: Phase) -> None:
        return None

    def engine(self, model: Model, phase: Phase, goal: Goal) -> Engine:
        return ReferenceEngine(self._weights.items(), model, goal, phase.max_words)


def _check_depth(graph: Graph) -> None:
    level: Iterable[Graph] = words_of(graph)
    for _ in range(_DEEPEST + 1):
        level = {id(child): child for vertex in level if isinstance(vertex, Branch) for child in vertex.nodes}.values()
    if level:
        raise ValueError(f"A trainer's graph may be at most {_DEEPEST} levels deep. Put children side by side instead.")


def _connected_parts(graph: Graph) -> Iterator[Graph]:
    if isinstance(graph, UnconnectedGraphs):
        for subgraph in graph.subgraphs:
            yield from _connected_parts(subgraph)
    else:
        yield graph
