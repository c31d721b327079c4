"""Making sure that a user's script is lossless."""

import re
from collections.abc import Iterator
from itertools import groupby, pairwise

from ..base import _native
from ..graph import FullyConnectedGraph, Graph, Node, NodesSequence, Tree
from .protocol import LARGEST_GROUP, PART_MARK, Script, has_part, part
from .restorer import Restorer

_DEEPEST = _native.MAX_GRAPH_DEPTH - 3  # The units may put levels under a leaf.
_BAD_BYTE = re.compile("[\udc80-\udcff]")  # As "surrogateescape" decodes one.


class CheckedScript:
    """Checks a script's tables at once, and each graph as it is given."""

    def __init__(self, script: Script) -> None:
        self._script = script
        self._parts = set(map(part, script.parts))
        self._group = list(map(part, script.group_parts))
        if problem := next(self._problems_with_tables(), None):
            raise ValueError(f"The script {script.name!r} {problem}.")
        characters = {spelling: character for character, spelling in script.spellings.items()}
        self._restorer = Restorer(self._parts, self._group, characters)

    def graph(self, cluster: str) -> Graph | None:
        graph = self._script.graph(cluster)
        if graph is not None and (problem := next(self._problems_with_graph(graph, cluster), None)):
            raise ValueError(f"The script {self._script.name!r} gave the cluster {cluster!r} a graph that {problem}.")
        return graph

    def _problems_with_tables(self) -> Iterator[str]:
        if not self._parts.issuperset(self._group) or len(set(self._group)) < len(self._group):
            yield "has group_parts that repeat, or are not among its parts"
        spellings = self._script.spellings
        for character, spelling in spellings.items():
            if len(character) != 1 or not isinstance(spelling, bytes) or not self._is_parts_and_text(spelling):
                yield f"spells {character!r} as {spelling!r}. It must be bytes: a part of its own, then parts or text"
        for shorter, longer in pairwise(sorted(spellings.values())):
            if longer.startswith(shorter):
                yield f"has the spelling {longer!r}, which equals or begins with another. End each in a part of its own"

    def _is_parts_and_text(self, spelling: bytes) -> bool:
        if not spelling.startswith(PART_MARK):
            return False
        for after_mark in spelling.split(PART_MARK)[1:]:
            text = after_mark.decode(errors="surrogateescape")  # A part's name, and any text after it.
            if not text or _BAD_BYTE.search(text) or part(text[0]) not in self._parts:
                return False
        return True

    def _problems_with_graph(self, graph: Graph, cluster: str) -> Iterator[str]:
        """Take only the first, since each check relies on those before it."""
        yield from self._problems_with_shapes(graph, 0)
        leaves = list(graph.leaves())
        for leaf in leaves:
            if has_part(leaf) and leaf not in self._parts:
                yield f"has the leaf {leaf.value!r}, which is neither text nor one of its parts"
        if leaves and leaves[0] in self._group:
            yield "begins with a group part. Put a letter before the group"
        for is_group, run in groupby(leaves, self._group.__contains__):
            if is_group and len(list(run)) > LARGEST_GROUP:
                yield f"has over {LARGEST_GROUP} group parts in a row. Return None for such a cluster"
        joined = b"".join(leaves)
        if self._restorer.restore(joined, unfinished=PART_MARK) != cluster.encode():
            decoded = self._restorer.restore(joined).decode(errors="replace")
            yield f"decodes to {decoded!r}, not to the cluster"

    def _problems_with_shapes(self, vertex: object, depth: int) -> Iterator[str]:
        if depth > _DEEPEST:
            yield f"is over {_DEEPEST} levels deep"
        elif type(vertex) is FullyConnectedGraph:
            expected = [leaf for leaf in self._group if leaf in vertex.nodes]
            if list(vertex.nodes) != expected:
                yield "has a FullyConnectedGraph of other than distinct group parts, in the order of group_parts"
        elif type(vertex) is NodesSequence or type(vertex) is Tree:
            for child in vertex.nodes:
                yield from self._problems_with_shapes(child, depth + 1)
        elif not isinstance(vertex, Node):
            yield f"has a {type(vertex).__name__}. Use Node, NodesSequence, Tree and FullyConnectedGraph"
