"""What a layout is: how one shard lies in its files. It knows nothing of jobs, folders and manifests."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple, Protocol

import numpy as np
from numpy.typing import DTypeLike, NDArray

Ids = NDArray[Any]
Bounds = NDArray[np.int64]  # Document i is ids[bounds[i] : bounds[i + 1]].


class Writer(Protocol):
    def write(self, ids: Ids, bounds: Bounds) -> None:
        """Add ids of the shard's dtype, and documents by their bounds in the shard. The ids may run ahead of them."""

    def finish(self, documents: int, tokens: int) -> None:
        """Write what needs the totals."""


class Stored(NamedTuple):
    """One shard, which has at least one document. Both arrays are mapped, so opening it reads next to nothing."""

    ids: Ids
    cuts: Bounds  # Where each document but the first begins.
    per_id: int = 1  # How much an id counts for in those, as some layouts count bytes.

    @property
    def documents(self) -> int:
        return len(self.cuts) + 1

    def document(self, index: int) -> Ids:
        start = int(self.cuts[index - 1]) // self.per_id if index > 0 else 0
        end = int(self.cuts[index]) // self.per_id if index < len(self.cuts) else None
        return self.ids[start:end]

    def bounds(self) -> Bounds:
        return np.concatenate([[0], self.cuts // self.per_id, [len(self.ids)]])


@dataclass(frozen=True)
class Layout:
    """The writer is given open files, and the loader paths, one for each suffix. Both get a little-endian dtype."""

    name: str
    suffixes: tuple[str, ...]  # The first is that of the ids. That file appears last.
    dtypes: tuple[str, ...]  # The smallest first.
    writer: Callable[[Sequence[BinaryIO], np.dtype[Any]], Writer]
    load: Callable[[Sequence[Path], np.dtype[Any]], Stored]  # It raises ValueError for files that do not agree.
    usual_size: int = 1_000_000_000  # Of a shard's input. Trainers open all files at once, so they want few.
    most_tokens: int = 2**62  # In one shard.
    least_tokens: int = 1 << 22  # Enough for any trainer's batch. A shard with fewer may be joined to another.

    def dtype_for(self, vocab_size: int) -> str:
        for dtype in self.dtypes:
            if vocab_size - 1 <= np.iinfo(dtype).max:
                return dtype
        raise ValueError(f"The {self.name} layout cannot hold a vocabulary of {vocab_size:,} tokens. Choose another.")

    def check_room(self, tokens: int) -> None:
        if tokens > self.most_tokens:
            raise ValueError(
                f"A shard of the {self.name} layout holds at most {self.most_tokens:,} tokens, not {tokens:,}. "
                "Choose a smaller shard size."
            )


def mapped(path: Path, dtype: DTypeLike, offset: int = 0) -> NDArray[Any]:
    """Map a file from an offset to its end."""
    if path.stat().st_size == offset:  # An empty range cannot be mapped.
        return np.frombuffer(b"", dtype)
    return np.asarray(np.memmap(path, dtype, "r", offset))  # A plain view is sliced several times as fast.


def require(holds: object, otherwise: str) -> None:
    if not holds:
        raise ValueError(otherwise)
