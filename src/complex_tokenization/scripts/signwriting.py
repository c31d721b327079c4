from .built_in_record import BuiltInRecord
from .protocol import part
from .spelled import Grid, GridScript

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
