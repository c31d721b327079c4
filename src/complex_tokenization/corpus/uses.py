"""What a model makes of counted text."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, TypedDict

from ..encoding.engines import codec_for
from ..model.model import Model
from ..text.specials import NO_SPECIALS
from ..text.splitters import Pretokenizer
from .counting import Counts, Ingredient

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray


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
    ids, bounds = codec.encode_to_numpy(tuple(text for text, _ in weighted), NO_SPECIALS, threads)
    weights = np.repeat(np.array([count for _, count in weighted], float), np.diff(bounds))
    return np.bincount(ids, weights, len(model.vocabulary)).astype(float)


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
