"""Reading one folder of shards back: as ids, or as text."""

from bisect import bisect_right
from collections.abc import Iterator
from itertools import accumulate
from pathlib import Path

import numpy as np

from ..encoding.codec import Codec
from ..encoding.decoding import StreamDecoder
from .folder import ShardFolder
from .layouts import Bounds, Ids, Stored
from .manifest import digests_of, read_manifest
from .rows import Masked

_IDS_AT_ONCE = 1 << 18
_MOST_MAPPED = 64  # Shards. Each map keeps a file open, and a process may be allowed as few as 256.


class FolderReader:
    def __init__(self, path: Path) -> None:
        self.manifest = read_manifest(path)
        self.path = path.absolute()
        self._folder = ShardFolder.of(self.manifest, self.path)
        self._shards = self.manifest.shards
        # The index of each shard's first document, and then the count of all.
        self._starts = [0, *accumulate(shard.documents - shard.continues for shard in self._shards)]
        self._mapped: dict[int, Stored] = {}
        self._checked: set[int] = set()

    def __len__(self) -> int:
        return self._starts[-1]

    def __iter__(self) -> Iterator[Ids]:
        parts = []
        for ids, ends in self._folder.in_order(self._shards):
            parts.append(ids)
            if ends:
                yield _joined(parts)
                parts = []

    def document(self, index: int) -> Masked:
        """Only a text file spans shards, and that has no mask."""
        number = bisect_right(self._starts, index) - 1  # The shard in which it ends.
        stored = self.stored(number)
        span = stored.span(index - self._starts[number])
        parts = [stored.ids[span]]
        while number and self._starts[number] == index and self._shards[number - 1].continues:
            number -= 1
            earlier = self.stored(number)
            parts.append(earlier.ids[earlier.span(index - self._starts[number])])
        return Masked(_joined(parts[::-1]), None if stored.mask is None else stored.mask[span])

    def lengths(self) -> Bounds:
        ends = [np.zeros(1, np.int64)]
        tokens = 0
        for number, shard in enumerate(self._shards):
            ends.append(tokens + self.stored(number).bounds()[1 : -1 if shard.continues else None])
            tokens += shard.tokens
        return np.diff(np.concatenate(ends)).astype(np.int64, copy=False)

    def stored(self, number: int) -> Stored:
        stored = self._mapped.get(number)
        if stored is None:
            if len(self._mapped) >= _MOST_MAPPED:
                self._mapped.clear()
            stored = self._folder.load(self._shards[number], check_all=number not in self._checked)
            self._checked.add(number)
            self._mapped[number] = stored
        return stored


def _joined(parts: list[Ids]) -> Ids:
    if len(parts) == 1:
        return parts[0]
    ids = np.concatenate(parts)
    ids.flags.writeable = False
    return ids


def decoded_shards(folder: Path, codec: Codec, skip_special: bool) -> Iterator[tuple[str, bool]]:
    """Yield each document's text, a long one in parts, and whether it ends there. The tokens around it are left out."""
    manifest = read_manifest(folder)
    if manifest.model.vocabulary_sha256 not in digests_of(codec.model):
        raise ValueError(f"{folder} was encoded with another model ({manifest.model.file}). Pass that one.")
    stream = StreamDecoder(codec.model, skip_special)
    number = 1
    is_first = True
    for stored, is_last in ShardFolder.of(manifest, folder).in_order(manifest.shards):
        start = int(is_first and manifest.start_of_text is not None)
        ids = stored[start : len(stored) - int(is_last and manifest.end_of_text is not None)]
        try:
            if is_first and is_last and len(ids) <= _IDS_AT_ONCE:
                yield codec.join(ids.tolist(), skip_special).decode(errors="replace"), True
            else:
                for first in range(0, len(ids), _IDS_AT_ONCE):
                    yield stream.steps(ids[first : first + _IDS_AT_ONCE].tolist()), False
                yield (stream.flush() if is_last else ""), is_last
        except ValueError as error:
            raise ValueError(f"{folder}, document {number}: {error}") from None
        number += is_last
        is_first = is_last
