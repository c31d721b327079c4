"""Writing and loading the shards of a folder, through their layout."""

from __future__ import annotations

from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ..base.atomic import replacing
from .layout import Bounds, Ids, Layout
from .layouts import LAYOUTS
from .manifest import MANIFEST, Manifest, Shard

_REPAIR = "Run the command that wrote it again, to have it made anew."


@dataclass(frozen=True)
class ShardFiles:
    folder: Path
    layout: Layout
    dtype: str

    @classmethod
    def listed_in(cls, manifest: Manifest, folder: Path) -> ShardFiles:
        path = folder / MANIFEST
        if manifest.layout not in LAYOUTS:
            raise ValueError(f"{path} names the unknown layout {manifest.layout!r}. Upgrade complex_tokenization.")
        layout = LAYOUTS[manifest.layout]
        if manifest.dtype not in layout.dtypes:
            raise ValueError(
                f"{path} is damaged (its dtype is {manifest.dtype!r}). Encode the text into another folder."
            )
        return cls(folder, layout, manifest.dtype)

    @property
    def stored_dtype(self) -> np.dtype[Any]:
        return np.dtype(self.dtype).newbyteorder("<")

    def paths_of(self, name: str) -> list[Path]:
        return [self.folder / f"{name}{suffix}" for suffix in self.layout.suffixes]

    def load(self, name: str, check_all: bool = True) -> tuple[Ids, Bounds]:
        """Without `check_all`, only the first and the last bound are read."""
        try:
            ids, bounds = self.layout.load(self.paths_of(name), self.stored_dtype)
            _check_bounds(ids, bounds, check_all)
        except (ValueError, FileNotFoundError) as error:
            raise ValueError(f"The shard {self.folder / name} is missing or damaged ({error}). {_REPAIR}") from None
        # These views are still mapped, and are sliced several times as fast as a `memmap`.
        return np.asarray(ids), np.asarray(bounds)

    def load_listed(self, shard: Shard, check_all: bool = True) -> tuple[Ids, Bounds]:
        ids, bounds = self.load(shard.name, check_all)
        if len(ids) != shard.tokens or len(bounds) != shard.documents + 1:
            raise ValueError(f"The shard {self.folder / shard.name} is not the manifest's. {_REPAIR}")
        return ids, bounds


def _check_bounds(ids: Ids, bounds: Bounds, check_all: bool) -> None:
    are_lists = ids.ndim == 1 and bounds.ndim == 1 and len(bounds) > 0
    if not are_lists or bounds[0] != 0 or bounds[-1] != len(ids):
        raise ValueError("its bounds do not fit its ids")
    if check_all and np.any(bounds[1:] < bounds[:-1]):
        raise ValueError("its bounds are out of order")


def has_files_of_ids(folder: Path) -> bool:
    """In any layout."""
    patterns = [f"*{layout.suffixes[0]}" for layout in LAYOUTS.values()]
    return any(any(folder.glob(pattern)) for pattern in patterns)


class ShardWriter:
    """Streams documents into one shard. Its files appear when `drafts` closes: only whole, and that of the ids last."""

    def __init__(self, files: ShardFiles, name: str, drafts: ExitStack) -> None:
        self.shard = Shard(name, documents=0, tokens=0)
        self._layout = files.layout
        self._dtype = files.stored_dtype
        opened = [drafts.enter_context(replacing(path)) for path in files.paths_of(name)]
        self._writer = files.layout.writer(opened, self._dtype)

    def write(self, ids: Ids, bounds: Bounds) -> None:
        """Add the documents between these bounds, which need not span all the ids."""
        start = bounds[0]
        taken = ids[start : bounds[-1]]
        ends = bounds[1:] + (self.shard.tokens - start)
        self.shard.documents += len(ends)
        self.shard.tokens += len(taken)
        self._layout.check_room(self.shard.tokens)
        self._writer.write(taken.astype(self._dtype), ends)

    def finish(self) -> None:
        self._writer.finish(self.shard.documents, self.shard.tokens)
