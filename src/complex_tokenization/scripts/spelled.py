"""What the scripts that take single characters apart have in common."""

from collections.abc import Callable, Sequence
from typing import ClassVar, NamedTuple

from ..base.arguments import one_of
from ..graph import Graph, Node, NodesSequence, Tree

SHAPES = ("tree", "sequence")


class SpelledScript:
    group_parts: Sequence[str] = ()

    def __init__(self, shape: str) -> None:
        self.shape = one_of("shape", shape, SHAPES)

    def __repr__(self) -> str:
        return f"{type(self).__name__}(shape={self.shape!r})"


def graph_by_character(cluster: str, character_graph: Callable[[str], Graph | None]) -> Graph | None:
    if len(cluster) == 1:
        return character_graph(cluster)
    graphs = list(map(character_graph, cluster))
    if not any(graphs):
        return None
    # Whatever else is in the cluster, such as a variation selector, stays text beside the character.
    pairs = zip(graphs, cluster, strict=True)
    graph: Graph = NodesSequence(graph or Node(character.encode()) for graph, character in pairs)
    return graph


def shaped(shape: str, children: Sequence[Graph]) -> Graph:
    graph: Graph = Tree(children[0], children[1:]) if shape == "tree" else NodesSequence(children)
    return graph


class Grid(NamedTuple):
    """A block of code points that runs through every combination of three lists of parts, the last fastest."""

    first_code_point: int
    slow: list[Node]
    middle: list[Node]
    fast: list[Node]


class GridScript(SpelledScript):
    """A subclass names its block in its heading: `class Hangul(GridScript, grid=...)`."""

    _grid: ClassVar[Grid]

    def __init_subclass__(cls, grid: Grid | None = None) -> None:
        super().__init_subclass__()
        if grid is not None:
            cls._grid = grid

    @property
    def parts(self) -> Sequence[str]:
        """The characters that name its parts."""
        _, slow, middle, fast = self._grid
        return [leaf[1:].decode() for leaf in slow + middle + fast]

    @property
    def spellings(self) -> dict[str, bytes]:
        """For each character that it takes apart, the joined leaves that stand for it."""
        start, slow, middle, fast = self._grid
        spellings = [first + second + third for first in slow for second in middle for third in fast]
        characters = map(chr, range(start, start + len(spellings)))
        return dict(zip(characters, spellings, strict=True))

    def graph(self, cluster: str) -> Graph | None:
        """Return a cluster's graph, or None to leave it to the units."""
        return graph_by_character(cluster, self._character_graph)

    def _character_graph(self, character: str) -> Graph | None:
        start, slow, middle, fast = self._grid
        rest, third = divmod(ord(character) - start, len(fast))
        first, second = divmod(rest, len(middle))
        if not 0 <= first < len(slow):
            return None
        return shaped(self.shape, (slow[first], middle[second], fast[third]))
