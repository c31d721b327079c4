"""Reading shards back: as ids for a trainer, or as text."""

from __future__ import annotations

import operator
import os
from bisect import bisect_right
from collections.abc import Callable, Iterator
from itertools import accumulate
from pathlib import Path
from typing import TYPE_CHECKING, Any, SupportsIndex

from ..base.arguments import whole_number
from ..base.public import public
from ..encoding.codec import Codec, StreamDecoder
from .manifest import MANIFEST, PLAN, digests_of, read_manifest

if TYPE_CHECKING:
    from .layouts import Ids, Stored

_IDS_AT_ONCE = 1 << 18
_MOST_MAPPED = 64  # Shards. Each map keeps a file open, and a process may be allowed as few as 256.


@public
class Shards:
    """The documents of a folder that `encode_to_shards` wrote.

    `shards[i]` is a read-only, memory-mapped NumPy array: the ids of document `i` as they are stored, with the
    tokens that were put around it. One that spans shards is copied together. A pickle holds only the folder's path,
    so it serves as a torch dataset.

    Examples:
        >>> size = Path("two.txt").write_text("one\\ntwo\\n")
        >>> tokenizer = Tokenizer(special_tokens=["<end>"])
        >>> manifest = tokenizer.encode_to_shards(Reader("two.txt"), "shards", end_of_text="<end>")
        >>> shards = Shards("shards")
        >>> len(shards), tokenizer.decode(shards[0])
        (1, 'one\\ntwo\\n<end>')
    """

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        from .folder import ShardFolder  # It imports NumPy.

        if not isinstance(folder, str | os.PathLike):
            raise TypeError(f"`folder` must be the path of a folder of shards, not {type(folder).__name__}.")
        path = Path(folder)
        manifest = read_manifest(path)
        self._folder = ShardFolder.of(manifest, path.absolute())
        self._shards = manifest.shards
        # The index of each shard's first document, and then the count of all.
        self._starts = [0, *accumulate(shard.documents - shard.continues for shard in manifest.shards)]
        self._mapped: dict[int, Stored] = {}
        self._checked: set[int] = set()

    def __len__(self) -> int:
        return self._starts[-1]

    def __getitem__(self, index: SupportsIndex) -> Ids:
        document = _from_start(index, len(self), "document")
        number = bisect_right(self._starts, document) - 1  # The shard in which it ends.
        parts = [self._stored(number).document(document - self._starts[number])]
        while number and self._starts[number] == document and self._shards[number - 1].continues:
            number -= 1
            parts.append(self._stored(number).document(document - self._starts[number]))
        return _joined(parts[::-1])

    def __iter__(self) -> Iterator[Ids]:
        parts = []
        for ids, ends in self._folder.in_order(self._shards):
            parts.append(ids)
            if ends:
                yield _joined(parts)
                parts = []

    def windows(self, length: int, *, step: int | None = None) -> Windows:
        """Return all ids as a sequence of int64 arrays of one length, which run across documents and shards.

        One begins every `step` ids, by default where the last one ends. Ids that fill no window are left out.
        """
        length = whole_number("length", length, 1)
        step = length if step is None else whole_number("step", step, 1)
        return Windows(self._stored, [shard.tokens for shard in self._shards], length, step)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (str(self._folder.path),)

    def __repr__(self) -> str:
        return f"Shards({str(self._folder.path)!r})"

    def _stored(self, number: int) -> Stored:
        stored = self._mapped.get(number)
        if stored is None:
            if len(self._mapped) >= _MOST_MAPPED:
                self._mapped.clear()
            stored = self._folder.load(self._shards[number], check_all=number not in self._checked)
            self._checked.add(number)
            self._mapped[number] = stored
        return stored


class Windows:
    """What `Shards.windows` gives. Each is a new array, of the type that torch's embeddings and losses take."""

    def __init__(self, stored: Callable[[int], Stored], tokens: list[int], length: int, step: int) -> None:
        self._stored = stored
        self._starts = [0, *accumulate(tokens)]
        self._length = length
        self._step = step

    def __len__(self) -> int:
        return max((self._starts[-1] - self._length) // self._step + 1, 0)

    def __getitem__(self, index: SupportsIndex) -> Ids:
        import numpy as np

        start = _from_start(index, len(self), "window") * self._step
        end = start + self._length
        parts = []
        while start < end:
            number = bisect_right(self._starts, start) - 1
            first = self._starts[number]
            parts.append(self._stored(number).ids[start - first : end - first])
            start += len(parts[-1])
        return np.concatenate(parts, dtype=np.int64)

    def __iter__(self) -> Iterator[Ids]:
        return map(self.__getitem__, range(len(self)))


def _joined(parts: list[Ids]) -> Ids:
    if len(parts) == 1:
        return parts[0]
    import numpy as np

    ids = np.concatenate(parts)
    ids.flags.writeable = False
    return ids


def _from_start(index: SupportsIndex, count: int, noun: str) -> int:
    if not -count <= operator.index(index) < count:
        raise IndexError(f"There is no {noun} {index}, as the shards hold {count:,}.")
    return operator.index(index) % count


def holds_shards(path: Path) -> bool:
    if not path.is_dir():
        return False
    from .folder import files_of_ids  # It imports NumPy, which lines of ids do not need.

    return (path / MANIFEST).exists() or (path / PLAN).exists() or bool(files_of_ids(path))


def decoded_shards(folder: Path, codec: Codec, skip_special: bool) -> Iterator[tuple[str, bool]]:
    """Yield each document's text, a long one in parts, and whether it ends there. The tokens around it are left out."""
    from .folder import ShardFolder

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
