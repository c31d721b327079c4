"""The two engines on their own, for those who want merges and statistics but no tokenizer."""

from collections.abc import Iterable
from copy import copy
from typing import Any

from ..base import items_of
from ..corpus.texts import Texts
from ..encoding.codec import merged
from ..graph import Graph, UnconnectedGraphs
from ..models import Model, Settings, Vocabulary
from ..rules import Replay
from ..training.data import CountedText, GivenGraphs
from ..training.learner import Learner, MergeStats
from ..training.merging import needs_text, train_on
from ..training.options import MAX_TOKEN_BYTES, OnMerge, TrainingOptions
from .tokenizer import Tokenizer


class _BareTrainer:
    _learner: Learner
    _data: CountedText | GivenGraphs

    def train(
        self,
        num_merges: int | None = None,
        *,
        vocab_size: int | None = None,
        min_frequency: int | None = None,
        max_token_bytes: int = MAX_TOKEN_BYTES,
        progress: bool = False,
        on_merge: OnMerge | None = None,
    ) -> list[tuple[str, ...]]:
        """Learn merges up to a total, as `Tokenizer.train` does, and return them all."""
        options = TrainingOptions(
            num_merges, vocab_size, min_frequency, max_token_bytes=max_token_bytes, progress=progress, on_merge=on_merge
        )
        with self._learner.training():
            if needs_text(self._learner, options, self._data.engine_name):
                train_on(self._learner, copy(self._data), options)  # Training releases the counts of its copy.
        return self.get_merges()

    def get_merges(self) -> list[tuple[str, ...]]:
        """Return the merges in order, each as a tuple of token strings."""
        return self._learner.model.merge_strings()

    @property
    def stats(self) -> list[MergeStats]:
        """A dict for each merge, as in `Tokenizer.stats`."""
        return list(self._learner.stats())


class Trainer(_BareTrainer):
    """The reference engine, on one graph or on several unconnected ones.

    Examples:
        >>> Trainer(FullyConnectedGraph([Node(b"a"), Node(b"b"), Node(b"c")])).train(2)
        [('a', 'b'), ('ab', 'c')]
    """

    def __init__(self, graph: Graph | None = None, graphs: Iterable[Graph] | None = None, merge_size: int = 2) -> None:
        if (graph is None) == (graphs is None):
            raise TypeError("Give exactly one of graph and graphs.")
        self._graph: Graph = UnconnectedGraphs([graph] if graphs is None else items_of("graphs", graphs))  # type: ignore[list-item]
        self._data = GivenGraphs(self._graph)
        vocabulary = Vocabulary().with_tokens(sorted(self._data.leaves()))
        self._learner = Learner(Model(Settings(merge_size=merge_size), vocabulary, Replay()))

    @property
    def graph(self) -> Graph:
        """The graph after the merges so far."""
        return merged(self._graph, self._learner.model)


class FastBPETrainer(_BareTrainer):
    """The native engine. It takes `Tokenizer`'s settings, and counts `texts` at once, on every core."""

    def __init__(self, texts: Texts, **settings: Any) -> None:
        tokenizer = Tokenizer(**settings)
        self._learner = tokenizer.learner
        self._data = CountedText(tokenizer.count(texts).counts, tokenizer.engine)
