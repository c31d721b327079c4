"""A sample of a text that may be too large to hold."""

import heapq
from collections.abc import Iterable, Iterator
from random import Random
from typing import NamedTuple

from .. import _native
from ..base.arguments import items_of

_LONGEST_SAMPLED = 20_000  # Characters. Longer documents are cut, so that one file can be both learned and held out.


class _Drawn(NamedTuple):
    key: float
    size: int
    text: str


def sample_of(texts: Iterable[str], size: int) -> list[str]:
    """Return about `size` bytes of documents, drawn evenly in one pass, in a random order."""
    random = Random(0)
    kept: list[_Drawn] = []  # A heap of those with the highest keys.
    held = 0
    for text in _cut_short(texts):
        key = random.random()
        if held >= size and key <= kept[0].key:
            continue
        drawn = _Drawn(key, len(_native.to_utf8(text)), text)
        heapq.heappush(kept, drawn)
        held += drawn.size
        while held - kept[0].size >= size:
            held -= heapq.heappop(kept).size
    return [drawn.text for drawn in sorted(kept)]


def _cut_short(texts: Iterable[str]) -> Iterator[str]:
    for text in items_of("texts", texts):
        if not isinstance(text, str):
            raise TypeError(f"Each item of texts must be str, not {type(text).__name__}.")
        for start in range(0, len(text), _LONGEST_SAMPLED):
            yield text[start : start + _LONGEST_SAMPLED]
