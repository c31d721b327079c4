"""Scripts: the structure inside a character or a cluster, as graphs that decode to the very same text."""

from .grids import Hangul, SignWriting
from .han import Han
from .hebrew import Hebrew
from .protocol import Script, part

__all__ = ["Han", "Hangul", "Hebrew", "Script", "SignWriting", "part"]
