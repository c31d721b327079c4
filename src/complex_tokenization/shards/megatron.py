"""A shard as Megatron's indexed dataset. Each document is one of its sequences."""

import io
import struct
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from .layout import Bounds, Ids, Layout, Stored, mapped, require

_HEADER = struct.Struct("<9sQBQQ")
_TYPE_CODES = {"uint16": 8, "int32": 4}
_LENGTH = np.dtype("<i4")
_PLACE = np.dtype("<i8")
_AT_ONCE = 1 << 20  # Documents.


def _header(dtype: np.dtype[Any], documents: int) -> bytes:
    return _HEADER.pack(b"MMIDIDX\0\0", 1, _TYPE_CODES[dtype.name], documents, documents + 1)


class _Writer:
    """The index has all lengths, then all starts in bytes, then the sequence at which each document begins."""

    def __init__(self, files: Sequence[BinaryIO], dtype: np.dtype[Any]) -> None:
        self._ids_file, self._index_file = files
        self._dtype = dtype
        self._index_file.write(_header(dtype, 0))

    def write(self, ids: Ids, bounds: Bounds) -> None:
        lengths = np.diff(bounds)
        if lengths.max(initial=0) > np.iinfo(_LENGTH).max:
            raise ValueError("A sequence of the megatron layout has under 2^31 tokens. Choose a smaller shard size.")
        self._ids_file.write(ids.data)
        self._index_file.write(lengths.astype(_LENGTH).data)

    def finish(self, documents: int, tokens: int) -> None:
        done = 0
        for lengths in self._written_lengths(documents):
            ends = done + np.cumsum(lengths, dtype=_PLACE)
            self._append((ends - lengths) * self._dtype.itemsize)
            done = int(ends[-1])
        for first in range(0, documents + 1, _AT_ONCE):
            self._append(np.arange(first, min(first + _AT_ONCE, documents + 1)))
        self._index_file.seek(0)
        self._index_file.write(_header(self._dtype, documents))

    def _written_lengths(self, documents: int) -> Iterator[NDArray[Any]]:
        """They are read back, so that memory does not grow with a shard."""
        for first in range(0, documents, _AT_ONCE):
            self._index_file.seek(_HEADER.size + first * _LENGTH.itemsize)
            count = min(_AT_ONCE, documents - first)
            yield np.frombuffer(self._index_file.read(count * _LENGTH.itemsize), _LENGTH)

    def _append(self, places: NDArray[Any]) -> None:
        self._index_file.seek(0, io.SEEK_END)
        self._index_file.write(places.astype(_PLACE).data)


def _load(paths: Sequence[Path], dtype: np.dtype[Any]) -> Stored:
    ids_path, index_path = paths
    ids = mapped(ids_path, dtype)
    index = mapped(index_path, np.uint8)
    each_document = _LENGTH.itemsize + 2 * _PLACE.itemsize
    documents, left_over = divmod(len(index) - _HEADER.size - _PLACE.itemsize, each_document)
    is_whole = documents > 0 and not left_over
    require(is_whole and index[: _HEADER.size].tobytes() == _header(dtype, documents), "its index is not whole")
    lengths = np.frombuffer(index, _LENGTH, documents, _HEADER.size)
    starts = np.frombuffer(index, _PLACE, documents, _HEADER.size + lengths.nbytes)
    end = int(starts[-1]) + int(lengths[-1]) * dtype.itemsize
    require(starts[0] == 0 and end == ids.nbytes, "its index does not fit its ids")
    return Stored(ids, starts[1:], dtype.itemsize)


MEGATRON = Layout("megatron", (".bin", ".idx"), tuple(_TYPE_CODES), _Writer, _load)
