"""The public reader of shards."""

from __future__ import annotations

import operator
import os
from bisect import bisect_right
from collections.abc import Iterator
from itertools import accumulate, pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Any, SupportsIndex

from ..base.public import public
from .manifest import read_manifest

if TYPE_CHECKING:
    from .layout import Bounds, Ids

_MOST_MAPPED = 64  # Shards. Each map keeps a file open, and a process may be allowed as few as 256.


@public
class Shards:
    """The documents of a folder that `encode_to_shards` wrote.

    `shards[i]` is a read-only, memory-mapped NumPy array: the ids of document `i` as they are stored, with its
    end-of-text token if it has one. A pickle holds only the folder's path.
    """

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        from .files import ShardFiles  # It imports NumPy.

        if not isinstance(folder, str | os.PathLike):
            raise TypeError(f"folder must be the path of a folder of shards, not {type(folder).__name__}.")
        path = Path(folder)
        manifest = read_manifest(path)
        self._files = ShardFiles.listed_in(manifest, path.absolute())
        self._shards = manifest.shards
        # The index of each shard's first document, and then the count of all.
        self._starts = [0, *accumulate(shard.documents for shard in manifest.shards)]
        self._mapped: dict[int, tuple[Ids, Bounds]] = {}
        self._checked: set[int] = set()

    def __len__(self) -> int:
        return self._starts[-1]

    def __getitem__(self, index: SupportsIndex) -> Ids:
        document = operator.index(index)
        if document < 0:
            document += len(self)
        if not 0 <= document < len(self):
            raise IndexError(f"There is no document {index}, as the shards hold {len(self):,}.")
        number = bisect_right(self._starts, document) - 1
        ids, bounds = self._arrays_of(number)
        place = document - self._starts[number]
        return ids[bounds[place] : bounds[place + 1]]

    def __iter__(self) -> Iterator[Ids]:
        for shard in self._shards:
            ids, bounds = self._files.load_listed(shard)
            for start, end in pairwise(bounds.tolist()):
                yield ids[start:end]

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (str(self._files.folder),)

    def __repr__(self) -> str:
        return f"Shards({str(self._files.folder)!r})"

    def _arrays_of(self, number: int) -> tuple[Ids, Bounds]:
        arrays = self._mapped.get(number)
        if arrays is None:
            if len(self._mapped) >= _MOST_MAPPED:
                self._mapped.clear()
            arrays = self._files.load_listed(self._shards[number], check_all=number not in self._checked)
            self._checked.add(number)
            self._mapped[number] = arrays
        return arrays
