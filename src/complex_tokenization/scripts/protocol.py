"""What a script is. docs/concepts/scripts.md explains it."""

from collections.abc import Callable, Mapping, Sequence
from typing import Protocol

from ..graph import Graph, Node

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
