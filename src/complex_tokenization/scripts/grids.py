"""The scripts whose characters lie in a grid: Hangul and SignWriting."""

from collections.abc import Iterable, Sequence
from typing import ClassVar

from ..graph import Graph, Node
from .protocol import SpelledScript, part

_NO_FINAL = 0x1160  # Every spelling has three parts, so none is a prefix of another.


def _parts(code_points: Iterable[int]) -> list[Node]:
    return [part(chr(code)) for code in code_points]


class GridScript(SpelledScript):
    """A block of code points that runs through every combination of three lists of parts, the last fastest."""

    _first_code_point: ClassVar[int]
    _slow: ClassVar[list[Node]]
    _middle: ClassVar[list[Node]]
    _fast: ClassVar[list[Node]]

    @property
    def parts(self) -> Sequence[str]:
        """The characters that name its parts."""
        return [leaf[1:].decode() for leaf in self._slow + self._middle + self._fast]

    @property
    def spellings(self) -> dict[str, bytes]:
        """For each character that it takes apart, the joined leaves that stand for it."""
        spellings = [first + second + third for first in self._slow for second in self._middle for third in self._fast]
        characters = map(chr, range(self._first_code_point, self._first_code_point + len(spellings)))
        return dict(zip(characters, spellings, strict=True))

    def _character_graph(self, character: str) -> Graph | None:
        rest, third = divmod(ord(character) - self._first_code_point, len(self._fast))
        first, second = divmod(rest, len(self._middle))
        if not 0 <= first < len(self._slow):
            return None
        return self._shaped((self._slow[first], self._middle[second], self._fast[third]))


class Hangul(GridScript):
    """A syllable as its jamo: initial, vowel and final. Jamo that are typed as such stay text."""

    name = "hangul"
    _first_code_point = 0xAC00
    _slow = _parts(range(0x1100, 0x1113))
    _middle = _parts(range(0x1161, 0x1176))
    _fast = _parts([_NO_FINAL, *range(0x11A8, 0x11C3)])


class SignWriting(GridScript):
    """A symbol of SignWriting in Unicode (SWU) as its base shape, fill and rotation."""

    name = "signwriting"
    _first_code_point = 0x40001
    # Named as in the standard's Sutton SignWriting block, which leaves a gap for the first fill and rotation.
    _slow = _parts(range(0x1D800, 0x1D800 + 652))
    _middle = _parts(range(0x1DA9A, 0x1DA9A + 6))
    _fast = _parts(range(0x1DAA0, 0x1DAA0 + 16))
