"""A sample of a text that may be too large to hold."""

import heapq
from collections.abc import Iterable, Iterator
from random import Random
from typing import NamedTuple

from .. import _native

_LONGEST_SAMPLED = 20_000  # Characters. Longer documents are cut, so that one file can be both learned and held out.

Weighted = tuple[str, int]


class _Drawn(NamedTuple):
    priority: float
    size: int
    text: str
    weight: int


def sample_of(documents: Iterable[Weighted], size: int) -> list[Weighted]:
    """Return about `size` bytes of documents, drawn in one pass, in a random order.

    This is priority sampling. A heavier document is likelier to be drawn, and keeps what that leaves of its weight.
    """
    random = Random(0)
    kept: list[_Drawn] = []  # A heap of those with the highest priorities.
    held = 0
    threshold = 1.0
    for text, weight in _cut_short(documents):
        priority = weight / (1 - random.random())
        if held >= size and priority <= kept[0].priority:
            threshold = max(threshold, priority)
            continue
        drawn = _Drawn(priority, len(_native.to_utf8(text)), text, weight)
        heapq.heappush(kept, drawn)
        held += drawn.size
        while held - kept[0].size >= size:
            dropped = heapq.heappop(kept)
            held -= dropped.size
            threshold = max(threshold, dropped.priority)
    kept.sort()
    if any(drawn.weight != kept[0].weight for drawn in kept):  # Or the light ones would come first.
        random.shuffle(kept)
    return [(drawn.text, max(round(drawn.weight / threshold), 1)) for drawn in kept]


def _cut_short(documents: Iterable[Weighted]) -> Iterator[Weighted]:
    for text, weight in documents:
        if not isinstance(text, str):
            raise TypeError(f"Each item of texts must be str, not {type(text).__name__}.")
        for start in range(0, len(text) if weight else 0, _LONGEST_SAMPLED):
            yield text[start : start + _LONGEST_SAMPLED], weight
