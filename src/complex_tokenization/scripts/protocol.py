"""What a script is: the protocol, a base for those that take characters apart, and a function as one."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Protocol

from ..base import one_of
from ..graph import Graph, Node, NodesSequence, Tree

PART_MARK = b"\xff"  # No UTF-8 text has this byte.
LARGEST_GROUP = 8

Handler = Callable[[str], Graph | None]


def part(name: str) -> Node:
    """Return the base token that one character names. It is never that character's text."""
    if not isinstance(name, str) or len(name) != 1:
        raise ValueError(f"A part is named by one character, not by {name!r}.")
    return Node(PART_MARK + name.encode())


def has_part(token: bytes) -> bool:
    return PART_MARK in token


def late_marks_of(script: object) -> str:
    return "".join(dict.fromkeys(getattr(script, "late_marks", ())))


class Script(Protocol):
    """A script may also have these two.

    `fitted(counts)`: the first training gives it the count of each character in the corpus, and goes on with the
    script that it returns, which must have the same parts.

    `late_marks`: combining marks that leave their letters, and follow the word as a unit of their own.
    """

    @property
    def name(self) -> str:
        """What a saved model calls it, and so its key in `handlers`."""

    @property
    def parts(self) -> Sequence[str]:
        """The characters that name its parts, in the order of their ids."""

    @property
    def group_parts(self) -> Sequence[str]:
        """Those that may stand in a `FullyConnectedGraph`, in the order that decoding puts them in."""

    @property
    def spellings(self) -> Mapping[str, bytes]:
        """For each character that it takes apart, the joined leaves that stand for it. They begin with a part."""

    def graph(self, cluster: str) -> Graph | None:
        """Return a graph whose leaves are parts and text, or None to leave the cluster to the units."""


class SpelledScript:
    """A script that takes single characters apart."""

    group_parts: Sequence[str] = ()

    def __init__(self, shape: str = "sequence") -> None:
        self.shape = one_of("shape", shape, ("tree", "sequence"))

    def graph(self, cluster: str) -> Graph | None:
        """Return a cluster's graph, or None to leave it to the units."""
        if len(cluster) == 1:
            return self._character_graph(cluster)
        graphs = list(map(self._character_graph, cluster))
        if not any(graphs):
            return None
        # Whatever else is in the cluster, such as a variation selector, stays text beside the character.
        pairs = zip(graphs, cluster, strict=True)
        return NodesSequence(graph or Node(character.encode()) for graph, character in pairs)

    def _character_graph(self, character: str) -> Graph | None:
        raise NotImplementedError

    def _shaped(self, children: Sequence[Graph]) -> Graph:
        return Tree(children[0], children[1:]) if self.shape == "tree" else NodesSequence(children)

    def __repr__(self) -> str:
        return f"{type(self).__name__}(shape={self.shape!r})"


class RegisteredScript:
    """Hands a function the clusters that begin with a character of one Unicode script."""

    parts = group_parts = ()
    spellings: Mapping[str, bytes] = {}

    def __init__(self, name: str, handler: Handler) -> None:
        import regex

        if not callable(handler):
            raise TypeError(f"`handler` must be a function from a cluster to a graph, not {type(handler).__name__}.")
        try:
            if not regex.fullmatch(r"[A-Za-z_ ]+", name):
                raise regex.error(name)
            self._letter = regex.compile(rf"\p{{Script={name}}}")
        except (regex.error, TypeError):
            remedy = "To claim other clusters, pass an object that follows the Script protocol in `scripts`."
            raise ValueError(f"{name!r} is not a Unicode script, such as 'Thai' or 'Devanagari'. {remedy}") from None
        self.name = name
        self.handler = handler

    def graph(self, cluster: str) -> Graph | None:
        return self.handler(cluster) if self._letter.match(cluster) else None

    def __reduce__(self) -> tuple[Any, ...]:
        return RegisteredScript, (self.name, self.handler)

    def __repr__(self) -> str:
        return f"{self.name} (your function)"
