"""What a model makes of counted text."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, TypedDict

from ..encoding.codec import codec_for
from ..model.model import Model
from ..model.safe_cuts import cuts_for_encoding
from ..text.specials import NO_SPECIALS
from ..text.splitters import Pretokenizer
from .counting import Counts, Ingredient

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

_PASSAGE_BYTES = 1 << 18


class SourceStats(TypedDict):
    source: str
    bytes: int
    share: float
    bytes_per_token: float


def uses_of(model: Model, counts: Counts, engine: str, threads: int) -> NDArray[np.float64]:
    """Return how often the counted text uses each id."""
    import numpy as np

    # A unigram model has given up the pattern that its text was counted under.
    split = counts.settings.split_like(model.phase.pretokenizer) or list(counts.settings.splits)[-1]
    weighted = counts.weighted_texts(split)
    if not counts.settings.splits[split] and not model.phase.connected:  # These are words, cut already.
        model = model.with_settings(pretokenizer=Pretokenizer.of("none"), second_phase=None)
    codec = codec_for(model.with_settings(normalizer=None), engine)
    safe_cut = cuts_for_encoding(codec.model, NO_SPECIALS)
    if safe_cut and any(len(text) > _PASSAGE_BYTES for text, _ in weighted):
        weighted = [(passage, count) for text, count in weighted for passage in _passages_of(text, safe_cut)]
    ids, bounds = codec.encode_to_numpy(tuple(text for text, _ in weighted), NO_SPECIALS, threads)
    weights = np.repeat(np.array([count for _, count in weighted], float), np.diff(bounds))
    return np.bincount(ids, weights, len(model.vocabulary)).astype(float)


def _passages_of(text: str, safe_cut: Callable[[bytes], int]) -> Iterator[str]:
    """A whole file may be too long for one call, and would keep only one thread busy."""
    data = text.encode()
    start = 0
    for end in range(_PASSAGE_BYTES, len(data), _PASSAGE_BYTES):
        if cut := safe_cut(data[end - _PASSAGE_BYTES : end]):
            yield data[start : end - _PASSAGE_BYTES + cut].decode()
            start = end - _PASSAGE_BYTES + cut
    yield data[start:].decode()


def source_stats(model: Model, ingredients: Sequence[Ingredient], engine: str, threads: int) -> list[SourceStats]:
    """A source that a ban has emptied gets zeros."""
    total = sum(counts.total_bytes * weight for _, counts, weight in ingredients) or 1
    return [
        SourceStats(
            source=name,
            bytes=counts.total_bytes,
            share=counts.total_bytes * weight / total,
            bytes_per_token=counts.total_bytes / float(uses_of(model, counts, engine, threads).sum() or 1),
        )
        for name, counts, weight in ingredients
    ]
