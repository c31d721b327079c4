"""Encoding with dropout, in plain Python. native/encode/dropout_encoder.hpp is its twin."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from numbers import Real
from typing import NamedTuple

from ..arguments import whole_number
from ..graph import Branch, FullyConnectedGraph, Graph, NodesSequence, Tree, UnconnectedGraphs, words_of
from ..model import Model

_MASK = 2**64 - 1


class Dropout(NamedTuple):
    seed: int
    threshold: int  # The probability times 2**32.

    @classmethod
    def of(cls, probability: float, seed: int | None) -> Dropout:
        if isinstance(probability, bool) or not isinstance(probability, Real) or not 0 <= float(probability) <= 1:
            raise ValueError(f"dropout must be a number from 0 to 1, not {probability!r}.")
        seed = int.from_bytes(os.urandom(8)) if seed is None else whole_number("seed", seed, -(2**63), _MASK)
        return cls(seed & _MASK, round(float(probability) * 2**32))

    def skips(self, step: int, position: int) -> bool:
        return _scrambled(_scrambled(self.seed) ^ (step << 32 | position % 2**32)) >> 32 < self.threshold


def _scrambled(value: int) -> int:
    value = (value + 0x9E3779B97F4A7C15) & _MASK
    value = ((value ^ value >> 30) * 0xBF58476D1CE4E5B9) & _MASK
    value = ((value ^ value >> 27) * 0x94D049BB133111EB) & _MASK
    return value ^ value >> 31


@dataclass(frozen=True)
class _Leaf:
    token: bytes
    position: int  # Of its first byte, among the first leaves of the whole text.


@dataclass
class _Vertex:
    shape: type
    children: list[_Leaf | _Vertex]


def leaves_with_dropout(graph: Graph, position: int, model: Model, dropout: Dropout) -> list[bytes]:
    """Replay the merges, but pass over each occurrence that the dropout skips."""
    if model.rule == "rank":
        placed = _placed(UnconnectedGraphs, words_of(graph), position).children
        steps: dict[tuple[bytes, ...], int] = {}
        for step, merge in enumerate(map(model.parts_of, model.merges), start=1):
            steps.setdefault(merge, step)  # A repeated pair has its first rank.
        return [token for word in placed for token in _by_rank(list(_leaves(word)), steps, dropout)]
    root: _Leaf | _Vertex = _placed(UnconnectedGraphs, [graph], position)
    for step, merge in enumerate(map(model.parts_of, model.merges), start=1):
        root = _merged(root, merge, step, model.settings.merge_size, dropout)
    return [leaf.token for leaf in _leaves(root)]


def _placed(shape: type, graphs: Iterable[Graph], position: int) -> _Vertex:
    children: list[_Leaf | _Vertex] = []
    for graph in graphs:
        children.append(
            _placed(type(graph), graph.nodes, position) if isinstance(graph, Branch) else _Leaf(bytes(graph), position)
        )
        position += len(bytes(graph))
    return _Vertex(shape, children)


def _leaves(vertex: _Leaf | _Vertex) -> Iterator[_Leaf]:
    return iter([vertex]) if isinstance(vertex, _Leaf) else (leaf for each in vertex.children for leaf in _leaves(each))


def _merged(
    vertex: _Leaf | _Vertex, merge: tuple[bytes, ...], step: int, size: int, dropout: Dropout
) -> _Leaf | _Vertex:
    if isinstance(vertex, _Leaf):
        return vertex
    children = [_merged(child, merge, step, size, dropout) for child in vertex.children]
    for first in list(children):
        if isinstance(first, _Leaf) and first in children and not dropout.skips(step, first.position):
            tokens = [child.token if isinstance(child, _Leaf) else None for child in children]
            places = _occurrence(vertex.shape, children.index(first), tokens, merge, size)
            for place in reversed(places):
                children[place : place + 1] = [replace(first, token=b"".join(merge))] if place == places[0] else []
    return children[0] if len(children) == 1 else _Vertex(vertex.shape, children)


def _occurrence(shape: type, start: int, tokens: list[bytes | None], merge: tuple[bytes, ...], size: int) -> list[int]:
    """Return the places of the merge's occurrence that begins at `start`, if there is one."""
    if shape is FullyConnectedGraph:
        found = len(merge) == 2 and tokens[start] == merge[0] and merge[1] in tokens[start + 1 :]
        return [start, tokens.index(merge[1], start + 1)] if found else []
    fits = len(merge) == len(tokens) if shape is Tree else shape is NodesSequence and len(merge) <= size
    return list(range(start, start + len(merge))) if fits and tuple(tokens[start : start + len(merge)]) == merge else []


def _by_rank(word: list[_Leaf], steps: dict[tuple[bytes, ...], int], dropout: Dropout) -> list[bytes]:
    while True:
        found = ((steps.get((left.token, right.token)), at) for at, (left, right) in enumerate(pairwise(word)))
        if not (due := [(step, at) for step, at in found if step and not dropout.skips(step, word[at].position)]):
            return [leaf.token for leaf in word]
        at = min(due)[1]
        word[at : at + 2] = [replace(word[at], token=word[at].token + word[at + 1].token)]
