"""What the scripts that take single characters apart have in common."""

from collections.abc import Sequence

from ..base.arguments import one_of
from ..graph import Graph, Node, NodesSequence, Tree

SHAPES = ("tree", "sequence")


class SpelledScript:
    group_parts: Sequence[str] = ()

    def __init__(self, shape: str) -> None:
        self.shape = one_of("shape", shape, SHAPES)

    def graph(self, cluster: str) -> Graph | None:
        if len(cluster) == 1:
            return self._character_graph(cluster)
        # Whatever else is in the cluster, such as a variation selector, stays text beside the character.
        graphs = list(map(self._character_graph, cluster))
        if not any(graphs):
            return None
        pairs = zip(graphs, cluster, strict=True)
        graph: Graph = NodesSequence(graph or Node(character.encode()) for graph, character in pairs)
        return graph

    def _character_graph(self, character: str) -> Graph | None:
        raise NotImplementedError

    def _shaped(self, children: Sequence[Graph]) -> Graph:
        graph: Graph = Tree(children[0], children[1:]) if self.shape == "tree" else NodesSequence(children)
        return graph

    def __repr__(self) -> str:
        return f"{type(self).__name__}(shape={self.shape!r})"


class GridScript(SpelledScript):
    """A block of code points that runs through every combination of three lists of parts, the last fastest."""

    _first: int
    _axes: tuple[Sequence[Node], Sequence[Node], Sequence[Node]]

    @property
    def parts(self) -> Sequence[str]:
        return [leaf[1:].decode() for axis in self._axes for leaf in axis]

    @property
    def spellings(self) -> dict[str, bytes]:
        slow, middle, fast = self._axes
        spelled = [first + second + third for first in slow for second in middle for third in fast]
        return dict(zip(map(chr, range(self._first, self._first + len(spelled))), spelled, strict=True))

    def _character_graph(self, character: str) -> Graph | None:
        slow, middle, fast = self._axes
        rest, third = divmod(ord(character) - self._first, len(fast))
        first, second = divmod(rest, len(middle))
        return self._shaped((slow[first], middle[second], fast[third])) if 0 <= first < len(slow) else None
