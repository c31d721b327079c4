"""The five shapes of a graph, and what may merge in each. Only leaves with the same parent merge."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain
from operator import is_
from typing import Any, NoReturn, Self

Merge = tuple[bytes, ...]
Tokens = Sequence[Any]  # A merge's tokens, which are compared with children.
Join = Callable[[Any], "Node | None"]  # From an occurrence's first leaf to its token, or to None if it is passed over.


class Graph:
    """An immutable graph whose leaves are tokens."""

    __slots__ = ()

    def get_merges(self, merge_size: int = 2) -> Iterator[Merge]:
        """Yield every occurrence of every candidate, ordered by where it starts and then where it ends."""
        return iter(())

    def merge(self, token: bytes, nodes: Sequence[bytes], merge_size: int | None = None) -> Graph:
        """Put `token` wherever `nodes` is a candidate, left to right. Return this very graph if nothing changes."""
        return self

    def leaves(self) -> Iterator[Node]:
        """Yield the tokens, in order."""
        raise NotImplementedError

    def node_count(self) -> int:
        """Count the leaves."""
        return sum(1 for _ in self.leaves())

    def __bytes__(self) -> bytes:
        return b"".join(self.leaves())

    def __setattr__(self, name: str, value: object = None) -> NoReturn:
        raise AttributeError(f"A {type(self).__name__} cannot be changed. Build a new one.")

    __delattr__ = __setattr__


class Node(bytes, Graph):
    """A leaf. It is its token, so it compares and hashes as those bytes."""

    __slots__ = ()

    def __new__(cls, value: bytes) -> Node:
        if not isinstance(value, bytes):
            raise TypeError(f"A Node holds bytes, not {type(value).__name__}. For text, pass text.encode().")
        if not value:
            raise ValueError("A Node cannot be empty. Leave it out of the graph.")
        return super().__new__(cls, value)

    @property
    def value(self) -> bytes:
        """The token, as plain bytes."""
        return bytes(self)

    def leaves(self) -> Iterator[Node]:
        yield self

    def __repr__(self) -> str:
        return f"Node({self.value!r})"


class Branch(Graph):
    """A vertex with children. Given exactly one, each constructor returns that child instead."""

    __slots__ = ("_children",)
    _children: tuple[Graph, ...]

    @classmethod
    def _over(cls, children: Iterable[Graph]) -> Self:
        children = tuple(children)
        has_empty = False
        for child in children:
            if isinstance(child, Node):
                continue
            if not isinstance(child, Branch):
                raise TypeError(f"A {cls.__name__} holds graphs, not {type(child).__name__}. Wrap bytes in a Node.")
            has_empty |= not child.nodes
        if has_empty:
            children = tuple(child for child in children if not isinstance(child, Branch) or child.nodes)
        if len(children) == 1:
            return children[0]  # type: ignore[return-value]
        branch = object.__new__(cls)
        object.__setattr__(branch, "_children", children)
        return branch

    def __new__(cls, nodes: Iterable[Graph]) -> Self:
        return cls._over(nodes)

    @property
    def nodes(self) -> tuple[Graph, ...]:
        """All children in order, a tree's root first."""
        return self._children

    def get_merges(self, merge_size: int = 2) -> Iterator[Merge]:
        return chain.from_iterable(
            self._candidates_at(start, merge_size) if isinstance(child, Node) else child.get_merges(merge_size)
            for start, child in enumerate(self._children)
        )

    def merge(self, token: bytes, nodes: Sequence[bytes], merge_size: int | None = None) -> Graph:
        nodes = tuple(nodes)
        # The token is longer than any of its parts, so a child that becomes it cannot merge again in this step.
        children = [child.merge(token, nodes, merge_size) for child in self._children]
        leaf = Node(token)
        children = self.merged_children(children, nodes, merge_size, lambda first: leaf)
        is_unchanged = len(children) == len(self._children) and all(map(is_, children, self._children))
        return self if is_unchanged else self.with_nodes(children)

    def with_nodes(self, nodes: Iterable[Graph]) -> Graph:
        """Return a graph of this shape over other children."""
        return self._over(nodes)

    def _candidates_at(self, start: int, merge_size: int) -> Iterator[Merge]:
        """Yield this vertex's own candidates that start at a leaf. By default it has none."""
        return iter(())

    def merged_children(self, children: list[Graph], nodes: Tokens, merge_size: int | None, join: Join) -> list[Graph]:
        """Return these children with this vertex's own occurrences merged. By default it has none."""
        return children

    def leaves(self) -> Iterator[Node]:
        return chain.from_iterable(child.leaves() for child in self._children)

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and other._children == self._children

    def __hash__(self) -> int:
        return hash(self._children)

    def __reduce__(self) -> tuple[Any, ...]:
        return self._over, (self._children,)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({list(self._children)})"


class NodesSequence(Branch):
    """Children in a row. Every run of 2 to `merge_size` adjacent leaves is a candidate."""

    __slots__ = ("_remembered",)
    _remembered: tuple[int, tuple[Merge, ...]]

    def get_merges(self, merge_size: int = 2) -> Iterator[Merge]:
        return iter(self._candidates(merge_size))

    def merge(self, token: bytes, nodes: Sequence[bytes], merge_size: int | None = None) -> Graph:
        if tuple(nodes) not in self._candidates(len(nodes) if merge_size is None else merge_size):
            return self
        return super().merge(token, nodes, merge_size)

    def _candidates(self, merge_size: int) -> tuple[Merge, ...]:
        if not hasattr(self, "_remembered") or self._remembered[0] != merge_size:
            object.__setattr__(self, "_remembered", (merge_size, tuple(super().get_merges(merge_size))))
        return self._remembered[1]

    def _candidates_at(self, start: int, merge_size: int) -> Iterator[Merge]:
        run: Merge = ()
        for child in self._children[start : start + merge_size]:
            if not isinstance(child, Node):
                return
            run = (*run, child)
            if len(run) > 1:
                yield run

    def merged_children(self, children: list[Graph], nodes: Tokens, merge_size: int | None, join: Join) -> list[Graph]:
        if merge_size is not None and len(nodes) > merge_size:
            return children
        merged: list[Graph] = []
        at = 0
        while at < len(children):
            token = tuple(children[at : at + len(nodes)]) == nodes and join(children[at])
            merged.append(token or children[at])
            at += len(nodes) if token else 1
        return merged


class Tree(Branch):
    """A root and its children. Once all are leaves, they are one candidate, whatever `merge_size` is."""

    __slots__ = ()

    def __new__(cls, root: Graph, children: Iterable[Graph]) -> Self:
        return cls._over((root, *children))

    @property
    def root(self) -> Graph:
        """The first child."""
        return self._children[0]

    @property
    def children(self) -> tuple[Graph, ...]:
        """The children after the root."""
        return self._children[1:]

    def _candidates_at(self, start: int, merge_size: int) -> Iterator[Merge]:
        if start == 0 and all(isinstance(child, Node) for child in self._children):
            yield tuple(self.leaves())

    def merged_children(self, children: list[Graph], nodes: Tokens, merge_size: int | None, join: Join) -> list[Graph]:
        token = tuple(children) == nodes and join(children[0])
        return [token] if token else children

    def __repr__(self) -> str:
        return f"Tree({self.root!r}, {list(self.children)})"


class FullyConnectedGraph(Branch):
    """A group. Every two leaves are a candidate, adjacent or not, and their token takes the earlier one's place."""

    __slots__ = ()

    def _candidates_at(self, start: int, merge_size: int) -> Iterator[Merge]:
        first, *later = (child for child in self._children[start:] if isinstance(child, Node))
        return ((first, second) for second in later)

    def merged_children(self, children: list[Graph], nodes: Tokens, merge_size: int | None, join: Join) -> list[Graph]:
        merged: list[Graph] = []
        rest = list(children)
        while rest:
            child = rest.pop(0)
            if len(nodes) == 2 and child == nodes[0] and nodes[1] in rest and (token := join(child)):
                rest.remove(nodes[1])
                child = token
            merged.append(child)
        return merged


class UnconnectedGraphs(Branch):
    """Graphs side by side, with no candidates between them."""

    __slots__ = ()

    def __new__(cls, subgraphs: Iterable[Graph]) -> Self:
        return cls._over(subgraphs)

    @property
    def subgraphs(self) -> tuple[Graph, ...]:
        """The graphs, in order."""
        return self._children


def graph_of_words(words: Iterable[Iterable[bytes]]) -> Graph:
    """Return the graph of unconnected words, from the tokens of each."""
    return UnconnectedGraphs(NodesSequence(map(Node, tokens)) for tokens in words)


def words_of(graph: Graph) -> tuple[Graph, ...]:
    return graph.nodes if isinstance(graph, UnconnectedGraphs) else (graph,)
