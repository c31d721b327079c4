"""A shard as two NumPy files: the ids, and the bounds of the documents."""

from collections.abc import Sequence
from pathlib import Path
from tokenize import TokenError
from typing import Any, BinaryIO

import numpy as np

from .layout import Bounds, Ids, Layout

_BOUND = np.dtype("<i8")


class _Writer:
    def __init__(self, files: Sequence[BinaryIO], dtype: np.dtype[Any]) -> None:
        self._ids_file, self._bounds_file = files
        self._dtype = dtype
        # NumPy pads a header so that it keeps its size as the array grows.
        _write_header(self._ids_file, dtype, 0)
        _write_header(self._bounds_file, _BOUND, 1)
        self._bounds_file.write(np.zeros(1, _BOUND).data)

    def write(self, ids: Ids, ends: Bounds) -> None:
        self._ids_file.write(ids.data)
        self._bounds_file.write(ends.astype(_BOUND).data)

    def finish(self, documents: int, tokens: int) -> None:
        _write_header(self._ids_file, self._dtype, tokens)
        _write_header(self._bounds_file, _BOUND, documents + 1)


def _write_header(file: BinaryIO, dtype: np.dtype[Any], length: int) -> None:
    header = {"descr": dtype.str, "fortran_order": False, "shape": (length,)}
    file.seek(0)
    np.lib.format.write_array_header_1_0(file, header)


def _load(paths: Sequence[Path], dtype: np.dtype[Any]) -> tuple[Ids, Bounds]:
    ids_path, bounds_path = paths
    try:
        ids = np.load(ids_path, mmap_mode="r")
        bounds = np.load(bounds_path, mmap_mode="r")
    except (EOFError, IndexError, TokenError) as error:  # NumPy's other ways to refuse a header.
        raise ValueError(error) from None
    return ids, bounds


NPY = Layout("npy", suffixes=(".ids.npy", ".bounds.npy"), dtypes=("uint16", "uint32"), writer=_Writer, load=_load)
