"""A safetensors file, read and copied a block at a time.

Its library would hold a whole shard to write one, and a table twice to grow it. Gemma 4 E4B has a table of 5.6 GB.
"""

from __future__ import annotations

import json
import shutil
from collections.abc import Iterator, Mapping
from math import prod
from pathlib import Path
from typing import Annotated, BinaryIO, NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from .architecture import row_count

Rows = NDArray[np.float32]

_STORED_AS = {"F64": "<f8", "F32": "<f4", "F16": "<f2", "BF16": "<u2"}
_LONGEST_HEADER = 100_000_000
_BLOCK_BYTES = 1 << 24
_METADATA = "__metadata__"
_Size = Annotated[int, msgspec.Meta(ge=0)]


class Entry(msgspec.Struct):
    dtype: str
    shape: list[_Size]
    data_offsets: tuple[_Size, _Size]


class Table:
    """A tensor with a row for each id. A bias has rows of one number."""

    def __init__(self, path: Path, start: int, name: str, entry: Entry) -> None:
        if entry.dtype not in _STORED_AS:
            raise ValueError(f"{name} is stored as {entry.dtype}. Only tables of unquantized floats can be adapted.")
        self.name = name
        self.length = row_count(tuple(entry.shape))
        self.width = prod(entry.shape) // self.length
        self._dtype = entry.dtype
        self._stored_as = np.dtype(_STORED_AS[entry.dtype])
        self.row_bytes = self.width * self._stored_as.itemsize
        if not self.row_bytes or self.length * self.row_bytes != entry.data_offsets[1] - entry.data_offsets[0]:
            raise ValueError(f"{path} is damaged: {name} has the wrong size. Fetch it again.")
        self._stored = np.memmap(path, self._stored_as, "r", start + entry.data_offsets[0], (self.length, self.width))

    def rows(self, ids: slice | list[int]) -> Rows:
        stored = np.asarray(self._stored[ids])
        if self._dtype == "BF16":
            return (stored.astype(np.uint32) << 16).view(np.float32)
        return stored.astype(np.float32)

    def blocks(self, length: int) -> Iterator[slice]:
        step = max(_BLOCK_BYTES // self.row_bytes, 1)
        return (slice(start, min(start + step, length)) for start in range(0, length, step))

    def write(self, file: BinaryIO, change: Change) -> None:
        """Every other row keeps its very bytes."""
        new_ids = np.array(change.ids, np.int64)
        for block in self.blocks(len(change.old_ids)):
            stored = np.tile(self._as_stored(change.filler), (block.stop - block.start, 1))
            old_ids = change.old_ids[block]
            stored[old_ids < self.length] = self._stored[old_ids[old_ids < self.length]]
            is_here = (new_ids >= block.start) & (new_ids < block.stop)
            stored[new_ids[is_here] - block.start] = self._as_stored(change.rows[is_here])
            file.write(stored.tobytes())

    def _as_stored(self, rows: Rows) -> NDArray[np.generic]:
        if self._dtype != "BF16":
            largest = float(min(np.finfo(self._stored_as).max, np.finfo(np.float32).max))
            return np.asarray(rows.clip(-largest, largest).astype(self._stored_as))
        bits = np.ascontiguousarray(rows, np.float32).view(np.uint32)
        return ((bits + 0x7FFF + (bits >> 16 & 1)) >> 16).astype(self._stored_as)  # To the nearest, and then even.


class Change(NamedTuple):
    """A table's new rows. Each other row is the old one that `old_ids` names, or `filler` if there is none."""

    old_ids: NDArray[np.int64]
    ids: list[int]
    rows: Rows
    filler: Rows


class SafetensorsFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        size = path.stat().st_size
        try:
            with path.open("rb") as file:
                length = int.from_bytes(file.read(8), "little")
                if length > min(size, _LONGEST_HEADER):
                    raise ValueError("it has no header")
                header = msgspec.json.decode(file.read(length), type=dict[str, object])
            self._metadata = header.pop(_METADATA, None)
            entries = msgspec.convert(header, dict[str, Entry])
            self.entries = dict(sorted(entries.items(), key=lambda item: item[1].data_offsets))
            self._start = 8 + length
            if any(not each.data_offsets[0] <= each.data_offsets[1] <= size - self._start for each in entries.values()):
                raise ValueError("it ends too early")
        except (ValueError, msgspec.DecodeError, RecursionError) as error:
            raise ValueError(
                f"{path} is not a whole safetensors file ({error}). Fetch it again, with Git LFS if you cloned it."
            ) from None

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
        header: dict[str, object] = {} if self._metadata is None else {_METADATA: self._metadata}
        end = 0
        for name, entry in self.entries.items():
            shape = entry.shape
            size = entry.data_offsets[1] - entry.data_offsets[0]
            if name in changes:
                table, length = self.table(name), len(changes[name].old_ids)
                axis = shape.index(table.length)
                shape = [*shape[:axis], length, *shape[axis + 1 :]]
                size = length * table.row_bytes
            header[name] = {"dtype": entry.dtype, "shape": shape, "data_offsets": [end, end + size]}
            end += size
        text = json.dumps(header, separators=(",", ":")).encode()
        text += b" " * (-len(text) % 8)
        return len(text).to_bytes(8, "little") + text
