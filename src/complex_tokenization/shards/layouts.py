"""The table of layouts."""

from .datatrove import DATATROVE
from .llmc import LLMC
from .megatron import MEGATRON
from .npy import NPY

LAYOUTS = {layout.name: layout for layout in [NPY, MEGATRON, DATATROVE, LLMC]}
