from collections.abc import Mapping
from unicodedata import combining

from ..base import one_of
from ..graph import FullyConnectedGraph, Graph, Node, NodesSequence
from .protocol import LARGEST_GROUP, part

_LETTERS = {letter: Node(letter.encode()) for letter in map(chr, range(0x5D0, 0x5EB))}
_MARKS = {mark: part(mark) for mark in map(chr, [*range(0x591, 0x5BE), 0x5BF, 0x5C1, 0x5C2, 0x5C4, 0x5C5, 0x5C7])}
_ACCENTS = "".join(map(chr, [*range(0x591, 0x5B0), 0x5BD]))  # With meteg, which is also the last accent of a verse.
_SHIN_DOT_SIN_DOT_DAGESH = ["\u05c1", "\u05c2", "\u05bc"]

_BY_CLASS = sorted(_MARKS, key=combining)  # Unicode never changes a combining class.
ORDERS = {"traditional": list(dict.fromkeys(_SHIN_DOT_SIN_DOT_DAGESH + _BY_CLASS)), "nfc": _BY_CLASS}


class Hebrew:
    """A letter, then its marks as a group in which any two may merge.

    `order` is the order that the text has its marks in: "traditional" (shin and sin dots, dagesh, then by combining
    class) or "nfc". A letter whose marks come in another is left to the units.

    With `accents="last"`, letters and vowels stay plain text instead, and the cantillation accents follow their word as
    a unit of their own.
    """

    name = "hebrew"
    parts = tuple(_MARKS)
    spellings: Mapping[str, bytes] = {}
    accents = "with_letter"  # The first pickles lack this.
    late_marks = ""

    def __init__(self, order: str = "traditional", accents: str = "with_letter") -> None:
        self.order = one_of("order", order, ORDERS)
        self.accents = one_of("accents", accents, ("with_letter", "last"))
        self.group_parts = tuple(ORDERS[order])
        if accents == "last":
            if order != "traditional":
                raise ValueError("With accents last, the other marks stay plain text in any order. Leave order out.")
            self.parts = self.group_parts = ()
            self.late_marks = _ACCENTS
        self._ranks = {mark: rank for rank, mark in enumerate(self.group_parts)}

    def graph(self, cluster: str) -> Graph | None:
        """Return a cluster's graph, or None to leave it to the units."""
        if not 1 < len(cluster) <= 1 + LARGEST_GROUP or cluster[0] not in _LETTERS:
            return None
        previous = -1
        for mark in cluster[1:]:
            rank = self._ranks.get(mark, -1)
            if rank <= previous:
                return None
            previous = rank
        marks = FullyConnectedGraph(map(_MARKS.__getitem__, cluster[1:]))
        return NodesSequence((_LETTERS[cluster[0]], marks))

    def __repr__(self) -> str:
        return "Hebrew(accents='last')" if self.late_marks else f"Hebrew(order={self.order!r})"
