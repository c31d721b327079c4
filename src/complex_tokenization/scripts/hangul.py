from .built_in_record import BuiltInRecord
from .protocol import part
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
