"""An interpolated modified Kneser-Ney language model (Chen and Goodman, 1998) over token ids."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..base import _native, warn, whole_number

Integers = NDArray[np.int64]
Reals = NDArray[np.float64]

DEFAULT_ORDER = 5

_FALLBACK_DISCOUNTS = (0.5, 1.0, 1.5)


class _Level(NamedTuple):
    """The n-grams of one length. Each is known by its index here, and its key is `context * symbols + last`."""

    keys: Integers  # In order.
    shares: Reals  # What each n-gram keeps of its context's probability.
    leftovers: Reals  # By context: what the discounts leave for the next shorter level.


class NgramModel:
    """It predicts each id of a document, and then its end, which is the id `vocab_size`.

    `ids` and `bounds` are as `encode_to_numpy` gives them.
    """

    def __init__(self, ids: Any, bounds: Any, vocab_size: int, order: int = DEFAULT_ORDER) -> None:
        self._end = whole_number("vocab_size", vocab_size, 1, _native.MAX_VOCABULARY)
        self._symbols = vocab_size + 2  # The last one starts a document, and is never predicted.
        text, depth = self._framed(ids, bounds)
        self._levels = list(self._fit(text, depth, whole_number("order", order, 1, 16)))

    def logprobs(self, ids: Any, bounds: Any) -> Reals:
        """Return the natural log-probability of each id, with that of the end after each document's."""
        text, depth = self._framed(ids, bounds)
        probabilities = np.full(len(text), 1 / (self._end + 1))
        for level, contexts, grams in self._matches(text, depth):
            known, seen = contexts >= 0, grams >= 0
            probabilities[known] *= level.leftovers[contexts[known]]
            probabilities[seen] += level.shares[grams[seen]]
        return np.asarray(np.log(probabilities[depth > 0]))

    def nats(self, text: tuple[Any, Any]) -> float:
        """Return the cost of the documents with these ids and bounds."""
        return -float(self.logprobs(*text).sum())

    def next_logprobs(self, ids: Sequence[int]) -> Reals:
        """Return the log-probability of each id, and last of the end, after the start of a document."""
        recent = ids[-len(self._levels) :]
        probabilities = np.full(self._end + 1, 1 / (self._end + 1))
        for level, contexts, _ in self._matches(*self._framed(recent, [0, len(recent)])):
            if (context := contexts[-1]) >= 0:
                followers, shares = self._followers(level, context)
                probabilities *= level.leftovers[context]
                probabilities[followers] += shares
        return np.asarray(np.log(probabilities))

    def probabilities_among(self, candidates: Integers, ids: Any, bounds: Any) -> NDArray[np.float32]:
        """Return a row for each id: the probability of each candidate in its place, given that one of them comes."""
        text, depth = self._framed(ids, bounds)
        positions = np.flatnonzero((depth > 0) & (text != self._end))
        columns = np.full(self._symbols, -1)
        columns[candidates] = np.arange(len(candidates))
        unigrams = self._levels[0]
        first_row = unigrams.leftovers[0] / (self._end + 1) + unigrams.shares[candidates]
        probabilities = np.tile(first_row.astype(np.float32), (len(positions), 1))
        for level, contexts, _ in islice(self._matches(text, depth), 1, None):
            for row, context in zip(probabilities, contexts[positions].tolist(), strict=True):
                if context >= 0:
                    followers, shares = self._followers(level, context)
                    row *= level.leftovers[context]
                    is_candidate = columns[followers] >= 0
                    row[columns[followers[is_candidate]]] += shares[is_candidate]
        return np.asarray(probabilities / probabilities.sum(axis=1, keepdims=True))

    def _followers(self, level: _Level, context: int) -> tuple[Integers, Reals]:
        """Return the ids that were seen after the context, and their shares."""
        first = context * self._symbols
        start, end = np.searchsorted(level.keys, [first, first + self._end + 1])
        return level.keys[start:end] - first, level.shares[start:end]

    def _framed(self, ids: Any, bounds: Any) -> tuple[Integers, Integers]:
        """Return the documents between their starts and ends, and how far each position is from its start."""
        ids, bounds = np.asarray(ids, np.int64), np.asarray(bounds, np.int64)
        if len(ids) and not 0 <= ids.min() <= ids.max() < self._end:
            raise ValueError(f"`ids` must lie from 0 to {self._end - 1}, as `vocab_size` says.")
        if not len(bounds) or bounds[0] != 0 or bounds[-1] != len(ids) or (np.diff(bounds) < 0).any():
            raise ValueError("`bounds` must rise from 0 to len(ids), as `encode_to_numpy` gives them.")
        positions = np.column_stack([bounds[:-1], bounds[1:]]).ravel()
        text = np.insert(ids, positions, np.tile([self._end + 1, self._end], len(bounds) - 1))
        starts = bounds[:-1] + 2 * np.arange(len(bounds) - 1)
        return text, np.arange(len(text)) - np.repeat(starts, np.diff(bounds) + 2)

    def _fit(self, text: Integers, depth: Integers, order: int) -> Iterator[_Level]:
        keys = np.arange(self._symbols)
        grams = text  # The index of the n-gram that ends at each position.
        contexts = 1
        counts = np.bincount(text[depth > 0], minlength=self._symbols)
        for length in range(2, order + 1):
            positions = np.flatnonzero(depth >= length - 1)
            longer_keys, numbers, longer_counts = np.unique(
                grams[positions - 1] * self._symbols + text[positions], return_inverse=True, return_counts=True
            )
            suffixes = np.empty(len(longer_keys), np.int64)
            suffixes[numbers] = grams[positions]
            # A shorter n-gram counts its distinct predecessors. One that opens a document keeps its own count.
            predecessors = np.bincount(suffixes, minlength=len(keys))
            yield self._level(keys, np.where(predecessors > 0, predecessors, counts), contexts)
            contexts = len(keys)
            keys, counts = longer_keys, longer_counts
            grams = np.full(len(text), -1)
            grams[positions] = numbers
        yield self._level(keys, counts, contexts)

    def _level(self, keys: Integers, counts: Integers, contexts: int) -> _Level:
        discounts = np.array([0, *_discounts(counts)])[np.minimum(counts, 3)]
        owners = keys // self._symbols
        totals = np.bincount(owners, counts, contexts)
        freed = np.bincount(owners, discounts, contexts)
        leftovers = np.where(totals > 0, freed / np.maximum(totals, 1), 1)
        return _Level(keys, (counts - discounts) / np.maximum(totals[owners], 1), leftovers)

    def _matches(self, text: Integers, depth: Integers) -> Iterator[tuple[_Level, Integers, Integers]]:
        """For each level, yield each position's context and n-gram, or -1 where training did not see it."""
        contexts = np.zeros(len(text), np.int64)
        for level in self._levels:
            if not len(level.keys):
                return
            wanted = contexts * self._symbols + text
            found = np.minimum(np.searchsorted(level.keys, wanted), len(level.keys) - 1)
            grams = np.where((contexts >= 0) & (level.keys[found] == wanted), found, -1)
            yield level, contexts, grams
            contexts = np.where(depth > 0, np.roll(grams, 1), -1)


def warn_of_unused_order(order: int) -> None:
    if order != DEFAULT_ORDER:
        warn(f"`order={order}` has no effect, as no n-gram model is fitted.")


def _discounts(counts: Integers) -> tuple[float, ...]:
    """What is taken off counts of 1, 2, and 3 or more. Too little text leaves the estimates undefined."""
    having = np.bincount(np.minimum(counts, 5), minlength=6).tolist()
    if not all(having[1:5]):
        return _FALLBACK_DISCOUNTS
    scale = having[1] / (having[1] + 2 * having[2])
    discounts = tuple(count - (count + 1) * scale * having[count + 1] / having[count] for count in (1, 2, 3))
    return discounts if min(discounts) > 0 else _FALLBACK_DISCOUNTS
