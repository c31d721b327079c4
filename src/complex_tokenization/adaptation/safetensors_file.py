"""A safetensors file, read and copied a block at a time, so that an 8B model adapts in 8 GB.

The safetensors library only checks the file. To write one it wants each tensor whole in memory, and its slices by
pread read whole tensors too. Gemma 4 E4B has a table of 5.6 GB, which growing would need twice.
"""

import json
import shutil
from collections.abc import Callable, Mapping
from functools import partial
from math import prod
from pathlib import Path
from typing import BinaryIO, NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from ..base import import_extra
from .architecture import Shape, row_count

Rows = NDArray[np.float32]

_STORED_AS = {"F64": "<f8", "F32": "<f4", "F16": "<f2", "BF16": "<u2"}
_BLOCK_BYTES = 1 << 24


class Change(NamedTuple):
    """A table's new rows. Each other row is the old one that `old_ids` names, or `filler` if there is none."""

    old_ids: NDArray[np.int64]
    ids: NDArray[np.int64] = np.zeros(0, np.int64)
    rows: Rows = np.zeros((0, 1), np.float32)
    filler: Rows = np.zeros(1, np.float32)


class _Entry(msgspec.Struct):
    dtype: str
    shape: Shape
    data_offsets: tuple[int, int]


class Table:
    """A tensor with a row for each id. A bias has rows of one number."""

    def __init__(self, path: Path, start: int, name: str, entry: _Entry) -> None:
        if entry.dtype not in _STORED_AS:
            raise ValueError(f"{name} is stored as {entry.dtype}. Only tables of unquantized floats can be adapted.")
        if 0 in entry.shape:
            raise ValueError(f"{path} is damaged: {name} is empty. Fetch it again.")
        self.name = name
        self.length = row_count(entry.shape)
        self.width = prod(entry.shape) // self.length
        self._is_bfloat16 = entry.dtype == "BF16"
        self._dtype = np.dtype(_STORED_AS[entry.dtype])
        self.row_bytes = self.width * self._dtype.itemsize
        # Each use maps the file anew, as Windows cannot move the folder of a file that is still mapped.
        offset = start + entry.data_offsets[0]
        self._mapped = partial(np.memmap, path, self._dtype, offset=offset, shape=(self.length, self.width))

    def rows(self, ids: list[int]) -> Rows:
        stored = np.asarray(self._mapped("r")[ids])
        if self._is_bfloat16:
            return (stored.astype(np.uint32) << 16).view(np.float32)
        return stored.astype(np.float32)

    def write(self, file: BinaryIO, change: Change) -> None:
        """Every other row keeps its very bytes."""
        step = max(_BLOCK_BYTES // self.row_bytes, 1)
        for start in range(0, len(change.old_ids), step):
            old_ids = change.old_ids[start : start + step]
            stored = np.full((len(old_ids), self.width), self._as_stored(change.filler))
            stored[old_ids < self.length] = self._mapped("r")[old_ids[old_ids < self.length]]
            is_here = (change.ids >= start) & (change.ids < start + step)
            stored[change.ids[is_here] - start] = self._as_stored(change.rows[is_here])
            file.write(stored.tobytes())

    def add(self, ids: list[int], change: Rows) -> Callable[[], None]:
        """Add to these rows in the file itself. Return a function that gives them their bytes back."""
        before = np.array(self._mapped("r")[ids])
        self._overwrite(ids, self._as_stored(self.rows(ids) + change))
        return partial(self._overwrite, ids, before)

    def _overwrite(self, ids: list[int], stored: NDArray[np.generic]) -> None:
        table = self._mapped("r+")
        table[ids] = stored
        table.flush()

    def _as_stored(self, rows: Rows) -> NDArray[np.generic]:
        if not self._is_bfloat16:
            largest = float(min(np.finfo(self._dtype).max, np.finfo(np.float32).max))
            return np.asarray(rows.clip(-largest, largest).astype(self._dtype))
        bits = np.ascontiguousarray(rows, np.float32).view(np.uint32)
        return ((bits + 0x7FFF + (bits >> 16 & 1)) >> 16).astype(self._dtype)  # To the nearest, and then even.


class SafetensorsFile:
    def __init__(self, path: Path) -> None:
        safetensors = import_extra("safetensors", "lm")
        try:
            with path.open("rb") as file, safetensors.safe_open(path, "numpy") as checked:
                header = json.loads(file.read(int.from_bytes(file.read(8), "little")))
                self._start = file.tell()
                self._metadata = checked.metadata()
                self.entries = {name: msgspec.convert(header[name], _Entry) for name in checked.offset_keys()}
        except (safetensors.SafetensorError, msgspec.ValidationError, RecursionError) as error:
            problem = f"{path} is not a whole safetensors file ({error})"
            raise ValueError(f"{problem}. Fetch it again, with Git LFS if you cloned it.") from None
        self.path = path

    def table(self, name: str) -> Table:
        return Table(self.path, self._start, name, self.entries[name])

    def copy_to(self, path: Path, changes: Mapping[str, Change]) -> None:
        if changes.keys().isdisjoint(self.entries):
            shutil.copyfile(self.path, path)
            return
        with self.path.open("rb") as source, path.open("wb") as file:
            file.write(self._header(changes))
            for name, entry in self.entries.items():
                if name in changes:
                    self.table(name).write(file, changes[name])
                    continue
                start, end = entry.data_offsets
                source.seek(self._start + start)
                for done in range(start, end, _BLOCK_BYTES):
                    file.write(source.read(min(_BLOCK_BYTES, end - done)))

    def _header(self, changes: Mapping[str, Change]) -> bytes:
        header: dict[str, object] = {} if self._metadata is None else {"__metadata__": self._metadata}
        end = 0
        for name, entry in self.entries.items():
            shape = entry.shape
            size = entry.data_offsets[1] - entry.data_offsets[0]
            if name in changes:
                table, length = self.table(name), len(changes[name].old_ids)
                axis = shape.index(table.length)
                shape = (*shape[:axis], length, *shape[axis + 1 :])
                size = length * table.row_bytes
            header[name] = _Entry(entry.dtype, shape, (end, end + size))
            end += size
        text = msgspec.json.encode(header)
        text += b" " * (-len(text) % 8)
        return len(text).to_bytes(8, "little") + text
