"""The scripts whose characters lie in a grid: Hangul and SignWriting."""

from .protocol import BuiltInRecord, part
from .spelled import Grid, GridScript

_NO_FINAL = 0x1160  # Every spelling has three parts, so none is a prefix of another.

_INITIALS = [part(chr(code)) for code in range(0x1100, 0x1113)]
_VOWELS = [part(chr(code)) for code in range(0x1161, 0x1176)]
_FINALS = [part(chr(code)) for code in (_NO_FINAL, *range(0x11A8, 0x11C3))]


class Hangul(GridScript, grid=Grid(0xAC00, _INITIALS, _VOWELS, _FINALS)):
    """A syllable as its jamo: initial, vowel and final. Jamo that are typed as such stay text."""

    name = "hangul"

    def __init__(self, shape: str = "sequence") -> None:
        super().__init__(shape)


class HangulRecord(BuiltInRecord, tag=Hangul.name):
    script_class = Hangul

    shape: str


# Named as in the standard's Sutton SignWriting block, which leaves a gap for the first fill and rotation.
_BASES = [part(chr(0x1D800 + base)) for base in range(652)]
_FILLS = [part(chr(0x1DA9A + fill)) for fill in range(6)]
_ROTATIONS = [part(chr(0x1DAA0 + rotation)) for rotation in range(16)]


class SignWriting(GridScript, grid=Grid(0x40001, _BASES, _FILLS, _ROTATIONS)):
    """A symbol of SignWriting in Unicode (SWU) as its base shape, fill and rotation."""

    name = "signwriting"

    def __init__(self, shape: str = "sequence") -> None:
        super().__init__(shape)


class SignWritingRecord(BuiltInRecord, tag=SignWriting.name):
    script_class = SignWriting

    shape: str
