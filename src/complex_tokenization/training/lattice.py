"""Every way to spell some counted words in candidate tokens. This is the twin of native/segment/lattice.cpp."""

from collections.abc import Iterable, Iterator, Sequence
from math import inf

import numpy as np
from numpy.typing import NDArray

from ..base._native import MAX_CANDIDATE_CHARACTERS, is_utf8


class ReferenceLattice:
    def __init__(self, words: Iterable[tuple[str, int]], candidates: Sequence[bytes]) -> None:
        self._words = list(words)
        self._size = len(candidates)
        self._ids = {token.decode(): index for index, token in enumerate(candidates) if is_utf8(token)}

    def _endings(self, word: str, end: int) -> Iterator[tuple[int, int]]:
        """Yield the start and the index of each candidate that ends there, the longest first."""
        for start in range(max(end - MAX_CANDIDATE_CHARACTERS, 0), end):
            if word[start:end] in self._ids:
                yield start, self._ids[word[start:end]]

    def expected_uses(self, probabilities: NDArray[np.float64], scale: float, threads: int) -> NDArray[np.int64]:
        """Return how often each is used if words are spelled at random, by probability. That is times `scale`."""
        uses = np.zeros(self._size, np.int64)
        for word, count in self._words:
            # Forward: among the spellings up to each place, the share that ends with each candidate.
            sums = [1.0]
            shares = []
            for end in range(1, len(word) + 1):
                parts = [
                    (start, index, sums[start] * probabilities[index]) for start, index in self._endings(word, end)
                ]
                total = 0.0
                for _, _, part in parts:
                    total += part
                shares += [(start, end, index, part * (1 / total)) for start, index, part in parts]
                sums.append(total)
                if not 2.0**-300 <= total <= 2.0**300:  # A power of two changes no ratio.
                    recent = slice(max(end - MAX_CANDIDATE_CHARACTERS, 0), None)
                    sums[recent] = [each * (2.0**-300 if total > 1 else 2.0**300) for each in sums[recent]]
            # Backward: how often a token ends at each place.
            ending_at = [0.0] * len(word) + [scale * count]
            for start, end, index, share in reversed(shares):
                ending_at[start] += ending_at[end] * share
                uses[index] += int(ending_at[end] * share)
        return uses

    def best_without(self, scores: NDArray[np.float64]) -> NDArray[np.float64]:
        """Return for each candidate the best score of its text in other ones."""
        results = np.full(self._size, -inf)
        for text, own in self._ids.items():
            best = [0.0]
            for end in range(1, len(text) + 1 if scores[own] > -inf else 0):
                others = (best[start] + scores[index] for start, index in self._endings(text, end) if index != own)
                best.append(max(others, default=-inf))
                results[own] = best[end]
        return results
