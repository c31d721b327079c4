"""The table of layouts."""

from .npy import NPY

LAYOUTS = {layout.name: layout for layout in [NPY]}
