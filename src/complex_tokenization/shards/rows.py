"""Rows of one length for a trainer: windows across documents, or whole documents packed together."""

import operator
from bisect import bisect_left, insort
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any, NamedTuple, SupportsIndex

import numpy as np
from numpy.typing import NDArray

from .layouts import Ids, Mask
from .trainers import RowsForTrainers

Numbers = NDArray[np.int64]

IGNORED = -100  # The label that torch's losses pass over.


class Masked(NamedTuple):
    ids: Ids
    mask: Mask | None  # Without one, all are trained on.

    def labelled(self, start: int, end: int) -> tuple[Ids, Ids]:
        """Return these ids, and their labels."""
        ids = self.ids[start:end].astype(np.int64)
        return ids, ids if self.mask is None else np.where(self.mask[start:end], ids, IGNORED)


def from_start(index: SupportsIndex, count: int, noun: str) -> int:
    if not -count <= operator.index(index) < count:
        raise IndexError(f"There is no {noun} {index}, as the shards hold {count:,}.")
    return operator.index(index) % count


class Window(np.ndarray[Any, Any]):
    """An array with the two attributes that the default collator of transformers reads."""

    input_ids: Ids
    labels: Ids


class Windows:
    """What `Shards.windows` gives. Each is a new array, of the type that torch's embeddings and losses take."""

    def __init__(self, run: Callable[[int], Masked], lengths: Numbers, length: int, step: int) -> None:
        self._run = run
        self._starts = np.concatenate([[0], np.cumsum(lengths)])
        self._length = length
        self._step = step

    def __len__(self) -> int:
        return max((int(self._starts[-1]) - self._length) // self._step + 1, 0)

    def __getitem__(self, index: SupportsIndex) -> Ids:
        start = from_start(index, len(self), "window") * self._step
        end = start + self._length
        parts = []
        while start < end:
            number = int(np.searchsorted(self._starts, start, side="right")) - 1
            first = int(self._starts[number])
            parts.append(self._run(number).labelled(start - first, end - first))
            start += len(parts[-1][0])
        ids, labels = map(np.concatenate, zip(*parts, strict=True))
        window = ids.view(Window)
        window.input_ids, window.labels = ids, labels
        return window

    def __iter__(self) -> Iterator[Ids]:
        return map(self.__getitem__, range(len(self)))


class Packed(RowsForTrainers):
    """What `Shards.packed` gives. A row is a dict of int64 arrays, and the rows come in a fixed random order."""

    def __init__(self, document: Callable[[int], Masked], lengths: Numbers, length: int, pad_id: int) -> None:
        self._document = document
        self._length = length
        self._pad_id = pad_id
        # A long document gives rows of its own, and a rest that is packed like any other.
        full_counts, rests = np.divmod(lengths, length)
        self._long = np.flatnonzero(full_counts)
        self._full_starts = np.concatenate([[0], np.cumsum(full_counts[self._long])])
        longest_first = np.argsort((length - rests).astype(np.min_scalar_type(length)), kind="stable")
        longest_first = longest_first[: np.count_nonzero(rests)]
        rows = best_fit(rests[longest_first], length)
        self._members = longest_first[np.argsort(rows, kind="stable")]
        self._member_starts = np.concatenate([[0], np.cumsum(np.bincount(rows))])
        self._tokens = int(lengths.sum())

    def __len__(self) -> int:
        return int(self._full_starts[-1]) + len(self._member_starts) - 1

    @property
    def padding(self) -> float:
        """The share of all positions that hold no document."""
        return 1 - self._tokens / (len(self) * self._length) if len(self) else 0.0

    def __getitem__(self, index: SupportsIndex) -> dict[str, Ids]:
        parts = self._parts(int(self._shuffled[from_start(index, len(self), "row")]))
        if room := self._length - sum(len(ids) for ids, _ in parts):
            parts.append((np.full(room, self._pad_id), np.full(room, IGNORED)))
        ids, labels = map(np.concatenate, zip(*parts, strict=True))
        positions = np.concatenate([np.arange(len(each)) for each, _ in parts])
        labels[positions == 0] = IGNORED  # The model shifts them, so the document before would have to predict it.
        return {"input_ids": ids, "labels": labels, "position_ids": positions}

    @cached_property
    def _shuffled(self) -> Numbers:
        return np.random.RandomState(0).permutation(len(self))

    def _parts(self, row: int) -> list[tuple[Ids, Ids]]:
        if row < self._full_starts[-1]:
            number = int(np.searchsorted(self._full_starts, row, side="right")) - 1
            start = (row - int(self._full_starts[number])) * self._length
            return [self._document(self._long[number]).labelled(start, start + self._length)]
        row -= int(self._full_starts[-1])
        documents = map(self._document, self._members[self._member_starts[row] : self._member_starts[row + 1]])
        return [each.labelled(len(each.ids) - len(each.ids) % self._length, len(each.ids)) for each in documents]


def best_fit(lengths: Numbers, capacity: int) -> Numbers:
    """Return a row for each length, of which the longest come first: the fullest one that has room for it.

    Rows that have the same room are handled as ranges, so the steps depend on the distinct lengths, not on how many.
    """
    rows = np.empty(len(lengths), np.int64)
    open_rows = [(capacity, 0, len(lengths))]  # The room, the first row and the end of each range, in order.
    done = 0
    for end in [*np.flatnonzero(np.diff(lengths)) + 1, len(lengths)]:
        while done < end:
            length = int(lengths[done])
            room, first, last = open_rows.pop(bisect_left(open_rows, (length,)))
            in_each = min(room // length, int(end) - done)
            taken = min(last - first, (int(end) - done) // in_each)
            rows[done : done + taken * in_each] = np.repeat(np.arange(first, first + taken), in_each)
            done += taken * in_each
            if room > in_each * length:
                insort(open_rows, (room - in_each * length, first, first + taken))
            if first + taken < last:
                insort(open_rows, (room, first + taken, last))
    return rows
