"""What a layout is: how one shard lies in its files. It knows nothing of jobs, folders and manifests."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO, Protocol

import numpy as np
from numpy.typing import NDArray

Ids = NDArray[Any]
Bounds = NDArray[np.int64]  # Document i is ids[bounds[i] : bounds[i + 1]].


class Writer(Protocol):
    def write(self, ids: Ids, ends: Bounds) -> None:
        """Add whole documents. The ids have the shard's dtype, and the ends count from the shard's first id."""

    def finish(self, documents: int, tokens: int) -> None:
        """Write what needs the totals."""


@dataclass(frozen=True)
class Layout:
    """The writer is given open files, and the loader paths, one for each suffix. Both get a little-endian dtype."""

    name: str
    suffixes: tuple[str, ...]  # The first is that of the ids. That file appears last.
    dtypes: tuple[str, ...]  # The smallest first.
    writer: Callable[[Sequence[BinaryIO], np.dtype[Any]], Writer]
    load: Callable[[Sequence[Path], np.dtype[Any]], tuple[Ids, Bounds]]  # It maps the ids, or raises ValueError.
    most_tokens: int = 2**63 - 1  # In one shard.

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
