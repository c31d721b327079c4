"""The reference encoder: build the graph, apply the merges in order, read the leaves."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import cached_property
from itertools import pairwise
from typing import TYPE_CHECKING, SupportsIndex

from .. import _native
from ..graph import Graph, Node, NodesSequence, UnconnectedGraphs, words_of
from ..model import Model
from ..units import Units
from .codec import as_arrays
from .dropout import Dropout, leaves_with_dropout
from .fewest import fewest_spans

if TYPE_CHECKING:
    from .codec import Arrays


def unmerged_graph(document: str, model: Model) -> Graph:
    units = Units(model)
    words = (
        Node(word.encode()) if model.ignore_merges and word.encode() in model.ids else units.graph(word)
        for word in model.phase.pretokenizer.split(document)
    )
    graph: Graph = NodesSequence(words) if model.phase.connected else UnconnectedGraphs(words)
    return graph


def stages_of_replay(graph: Graph, model: Model) -> Iterator[Graph]:
    """Yield the graph, and then again after each merge that changes it."""
    yield graph
    if model.rule == "rank":
        yield from _stages_by_rank(graph, model)
        return
    if model.rule == "fewest":
        texts = map(bytes, words_of(graph))
        spelled = ((Node(text[start:end]) for start, end in fewest_spans(text, model.ids)) for text in texts)
        yield UnconnectedGraphs(map(NodesSequence, spelled))
    for merge in map(model.parts_of, model.merges):
        if (merged := graph.merge(b"".join(merge), merge, model.settings.merge_size)) is not graph:
            yield (graph := merged)


def _stages_by_rank(graph: Graph, model: Model) -> Iterator[Graph]:
    """Merge the lowest-ranked pair, the leftmost on a tie, one occurrence at a time."""
    ranks = {model.parts_of(merge): rank for rank, merge in reversed(list(enumerate(model.merges)))}
    words = [list(word.leaves()) for word in words_of(graph)]
    for word in words:
        while ranked := [(ranks[pair], at) for at, pair in enumerate(pairwise(word)) if pair in ranks]:
            at = min(ranked)[1]
            word[at : at + 2] = [Node(word[at] + word[at + 1])]
            yield UnconnectedGraphs(map(NodesSequence, words))


def replay(graph: Graph, model: Model) -> Graph:
    return deque(stages_of_replay(graph, model), maxlen=1)[0]


def graph_of(document: str, model: Model) -> Graph:
    return replay(unmerged_graph(document, model), model)


class ReferenceCodec:
    def __init__(self, model: Model) -> None:
        self.model = model

    @cached_property
    def _always_merging(self) -> Model:
        return replace(self.model, ignore_merges=False)

    def encode(self, text: str, allowed: frozenset[str]) -> list[int]:
        return self._encode(text, allowed, lambda document: graph_of(document, self.model).leaves())

    def encode_with_dropout(self, text: str, allowed: frozenset[str], dropout: Dropout) -> list[int]:
        model, position = self._always_merging, 0

        def leaves_of(document: str) -> list[bytes]:
            nonlocal position
            graph = unmerged_graph(document, model)
            position += len(bytes(graph))
            return leaves_with_dropout(graph, position - len(bytes(graph)), model, dropout)

        return self._encode(text, allowed, leaves_of)

    def _encode(self, text: str, allowed: frozenset[str], leaves_of: Callable[[str], Iterable[bytes]]) -> list[int]:
        _native.to_utf8(text)
        ids: list[int] = []
        for index, piece in enumerate(self.model.special_finder(allowed).cut(text)):
            ids += [self.model.special_tokens[piece]] if index % 2 else map(self._id_of, leaves_of(piece))
        return ids

    def _id_of(self, token: bytes) -> int:
        if token not in self.model.ids:
            raise ValueError(
                f"This model has no token for the byte 0x{token[0]:02X}, and its own library would drop it. "
                "Take it out of the text, or train the model further on text that has it."
            )
        return self.model.ids[token]

    def encode_batch(self, texts: tuple[str, ...], allowed: frozenset[str], threads: int) -> list[list[int]]:
        for text in texts:
            _native.to_utf8(text, "Each item of texts")
        return [self.encode(text, allowed) for text in texts]

    def encode_to_numpy(self, texts: tuple[str, ...], allowed: frozenset[str], threads: int) -> Arrays:
        return as_arrays(self.encode_batch(texts, allowed, threads))

    def join(self, ids: list[SupportsIndex], skip_special_tokens: bool) -> bytes:
        tokens = self.model.tokens_to_decode(skip_special_tokens)
        joined = b"".join(tokens[self.model.checked_id(token_id)] for token_id in ids)
        return self.model.settings.scripts.restorer.restore(joined)
