"""A shard as two NumPy files: the ids, and the bounds of the documents."""

from collections.abc import Sequence
from pathlib import Path
from tokenize import TokenError
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from .layout import Bounds, Ids, Layout, Stored, require

_BOUND = np.dtype("<i8")


class BoundsWriter:
    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        _write_header(file, _BOUND, 1)
        file.write(np.zeros(1, _BOUND).data)

    def write(self, bounds: Bounds) -> None:
        self._file.write(bounds[1:].astype(_BOUND).data)

    def finish(self, documents: int) -> None:
        _write_header(self._file, _BOUND, documents + 1)


def with_bounds(ids: Ids, bounds_path: Path) -> Stored:
    bounds = _mapped_list(bounds_path)
    require(len(bounds) > 1 and bounds[0] == 0 and bounds[-1] == len(ids), "its bounds do not fit its ids")
    return Stored(ids, bounds[1:-1])


class _Writer:
    def __init__(self, files: Sequence[BinaryIO], dtype: np.dtype[Any]) -> None:
        self._ids_file, bounds_file = files
        self._dtype = dtype
        self._bounds = BoundsWriter(bounds_file)
        _write_header(self._ids_file, dtype, 0)

    def write(self, ids: Ids, bounds: Bounds) -> None:
        self._ids_file.write(ids.data)
        self._bounds.write(bounds)

    def finish(self, documents: int, tokens: int) -> None:
        _write_header(self._ids_file, self._dtype, tokens)
        self._bounds.finish(documents)


def _write_header(file: BinaryIO, dtype: np.dtype[Any], length: int) -> None:
    """NumPy pads a header so that it keeps its size as the array grows."""
    header = {"descr": dtype.str, "fortran_order": False, "shape": (length,)}
    file.seek(0)
    np.lib.format.write_array_header_1_0(file, header)


def _mapped_list(path: Path) -> NDArray[Any]:
    try:
        array = np.load(path, mmap_mode="r")
    except (EOFError, IndexError, TokenError) as error:  # NumPy's other ways to refuse a header.
        raise ValueError(error) from None
    require(array.ndim == 1, "its bounds do not fit its ids")
    return np.asarray(array)


def _load(paths: Sequence[Path], dtype: np.dtype[Any]) -> Stored:
    ids_path, bounds_path = paths
    return with_bounds(_mapped_list(ids_path), bounds_path)


NPY = Layout(
    "npy", (".ids.npy", ".bounds.npy"), ("uint16", "uint32"), _Writer, _load, usual_size=64_000_000, least_tokens=0
)
