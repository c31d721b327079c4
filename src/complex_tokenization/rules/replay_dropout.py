"""Replay with dropout, on a graph whose leaves know their places. native/encode/dropout_encoder.hpp is its twin."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial

from ..graph import Branch, FullyConnectedGraph, Graph, Merge, NodesSequence, Tree
from ..model.rule import Skips


@dataclass(frozen=True)
class _Leaf:
    token: bytes
    start: int  # Of its first byte, among the first leaves of the whole text.


@dataclass
class _Vertex:
    shape: type
    children: list[_Leaf | _Vertex]


def replay_with_dropout(
    graph: Graph, start: int, merges: Iterable[Merge], merge_size: int, skips: Skips
) -> list[bytes]:
    root = _placed(graph, start)
    for step, merge in enumerate(merges, start=1):
        root = _merged(root, merge, merge_size, partial(skips, step))
    return list(_tokens(root))


def _placed(graph: Graph, start: int) -> _Leaf | _Vertex:
    if not isinstance(graph, Branch):
        return _Leaf(bytes(graph), start)
    children = []
    for child in graph.nodes:
        children.append(_placed(child, start))
        start += len(bytes(child))
    return _Vertex(type(graph), children)


def _tokens(vertex: _Leaf | _Vertex) -> Iterator[bytes]:
    if isinstance(vertex, _Leaf):
        yield vertex.token
    else:
        for child in vertex.children:
            yield from _tokens(child)


def _merged(vertex: _Leaf | _Vertex, merge: Merge, merge_size: int, skips_at: Callable[[int], bool]) -> _Leaf | _Vertex:
    if isinstance(vertex, _Leaf):
        return vertex
    children = [_merged(child, merge, merge_size, skips_at) for child in vertex.children]
    at = 0
    while at < len(children):
        first = children[at]
        if isinstance(first, _Leaf) and first.token == merge[0] and not skips_at(first.start):
            tokens = [child.token if isinstance(child, _Leaf) else None for child in children]
            places = _occurrence(vertex.shape, tokens, at, merge, merge_size)
            if places:
                children = [child for place, child in enumerate(children) if place not in places[1:]]
                children[at] = _Leaf(b"".join(merge), first.start)
        at += 1
    return children[0] if len(children) == 1 else _Vertex(vertex.shape, children)


def _occurrence(shape: type, tokens: list[bytes | None], at: int, merge: Merge, merge_size: int) -> list[int]:
    """Return the places of the merge's occurrence whose first token is at `at`, if there is one."""
    if shape is FullyConnectedGraph:
        has_partner = len(merge) == 2 and merge[1] in tokens[at + 1 :]
        return [at, tokens.index(merge[1], at + 1)] if has_partner else []
    is_whole_tree = shape is Tree and len(merge) == len(tokens)
    is_short_run = shape is NodesSequence and len(merge) <= merge_size
    end = at + len(merge)
    if (is_whole_tree or is_short_run) and tuple(tokens[at:end]) == merge:
        return list(range(at, end))
    return []
