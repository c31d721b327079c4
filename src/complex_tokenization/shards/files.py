"""Loading the shards of a folder, through their layout."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from .layouts import LAYOUTS, Ids, Layout, Stored, require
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

    def load(self, name: str, check_all: bool = True) -> Stored:
        """Without `check_all`, only the first and the last bound are read."""
        try:
            stored = self.layout.load(self.paths_of(name), self.stored_dtype)
            require(not check_all or _are_in_order(stored), "its bounds are out of order")
        except (ValueError, FileNotFoundError) as error:
            raise ValueError(f"The shard {self.folder / name} is missing or damaged ({error}). {_REPAIR}") from None
        return stored

    def is_whole(self, shard: Shard | str) -> bool:
        """Whether a shard of this name is there, or this very one."""
        try:
            self.load(shard) if isinstance(shard, str) else self.load_listed(shard)
        except ValueError:
            return False
        return True

    def load_listed(self, shard: Shard, check_all: bool = True) -> Stored:
        stored = self.load(shard.name, check_all)
        if len(stored.ids) != shard.tokens or stored.documents != shard.documents:
            raise ValueError(f"The shard {self.folder / shard.name} is not the manifest's. {_REPAIR}")
        return stored

    def in_order(self, shards: list[Shard]) -> Iterator[tuple[Ids, bool]]:
        """Yield what each shard has of each document, and whether the document ends with that."""
        for shard in shards:
            stored = self.load_listed(shard)
            for number, (start, end) in enumerate(pairwise(stored.bounds().tolist()), start=1):
                yield stored.ids[start:end], number < shard.documents or not shard.continues


def _are_in_order(stored: Stored) -> bool:
    cuts = stored.cuts
    are_within = not len(cuts) or (cuts[0] >= 0 and cuts[-1] <= len(stored.ids) * stored.per_id)
    return bool(are_within) and not np.any(cuts[1:] < cuts[:-1])


def files_of_ids(folder: Path) -> list[Path]:
    """In any layout, and by any name, as a trainer may take all that end alike."""
    patterns = [f"*{layout.suffixes[0]}" for layout in LAYOUTS.values()]
    return [path for pattern in patterns for path in folder.glob(pattern)]
