"""A sample of a text that may be too large to hold."""

import heapq
from collections.abc import Iterable, Iterator
from random import Random
from typing import NamedTuple

from .. import _native
from ..base.passages import passages_of

_HELD_OUT_SHARE = 0.1

Weighted = tuple[str, int]


class _Drawn(NamedTuple):
    priority: float
    size: int
    text: str
    weight: int


def sample_of(documents: Iterable[Weighted], size: int) -> list[Weighted]:
    """Return about `size` bytes of passages, drawn in one pass, in a random order.

    This is priority sampling. A heavier document is likelier to be drawn, and keeps what that leaves of its weight.
    """
    random = Random(0)
    kept: list[_Drawn] = []  # A heap of those with the highest priorities.
    held = 0
    threshold = 1.0
    for text, weight in _in_passages(documents):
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


def _in_passages(documents: Iterable[Weighted]) -> Iterator[Weighted]:
    for text, weight in documents:
        if not isinstance(text, str):
            raise TypeError(f"Each item of texts must be str, not {type(text).__name__}.")
        if weight:
            yield from ((passage, weight) for passage in passages_of(text))


def split_off_held_out(sample: list[Weighted]) -> tuple[list[Weighted], list[Weighted]]:
    """Return what to train on, and the tenth that is held out. A small sample is first cut finer."""
    total = sum(len(text) for text, _ in sample)
    training: list[Weighted] = []
    held_out: list[Weighted] = []
    owed = 0.0  # How many characters the held-out part is short of its share.
    for text, weight in sample:
        for passage in passages_of(text, total):
            if owed < 0:
                training.append((passage, weight))
            else:
                held_out.append((passage, weight))
                owed -= len(passage)
            owed += _HELD_OUT_SHARE * len(passage)
    if not training:
        raise ValueError("Tuning holds out some lines, and the text is at most one short line. Give it more.")
    return training, held_out
