"""Refinement: the best smaller vocabulary that we can find within a larger one. docs/vocabularies.md has the rule."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from math import ceil
from typing import Any

import numpy as np

from .. import _native
from ..arguments import whole_number
from ..corpus.counts import Corpus
from ..encoding.fewest import fewest_counts, fewest_spans
from ..model import BYTES, Model
from ..progress import progress_bar
from ..units import Units

_DROPPED_SHARE = 0.3  # Of the excess, in a round.
_RETURNED_SHARES = (0.1, 0.05)
_DISCOUNT = 3  # Uses. A token was learned because this text has it, so new text has it less often.


def check_refinable(model: Model, vocab_size: int) -> None:
    if not all(byte in model.ids for byte in BYTES):
        raise ValueError("This model lacks some bytes, and a refined one needs them all. Train one of your own.")
    lowest, highest = len(model.base_ids()), len(model.ids) + len(model.special_tokens)
    if not lowest <= whole_number("vocab_size", vocab_size) <= highest:
        advice = "For more, train it larger first." if vocab_size > highest else "It keeps every base token."
        raise ValueError(
            f"vocab_size={vocab_size} is out of reach: this model can be refined to between {lowest} and {highest} "
            f"tokens. {advice}"
        )


def refined(model: Model, corpus: Corpus, vocab_size: int, engine: str, threads: int, progress: bool) -> Model:
    appraiser = _appraiser(model, corpus._words(model.phase.pretokenizer), engine)
    in_use = np.array(list(map(bool, model.tokens)))
    optional = in_use.copy()
    optional[list(model.base_ids())] = False

    def ranked(among: Any, with_unused: bool) -> Any:
        """Return these ids from the least worth to the most, and on a tie the later learned first."""
        places, tokens = (
            np.asarray(each)[among] for each in appraiser.appraise(in_use.tobytes(), with_unused, threads)
        )
        worth = tokens * np.maximum(places - _DISCOUNT, 0) / np.maximum(places, 1)
        return among[np.lexsort((-among, places, worth))]

    def drop_excess() -> None:
        while (excess := int(in_use.sum()) - vocab_size) > 0:
            count = min(excess, max(ceil(_DROPPED_SHARE * excess), vocab_size // 100))
            in_use[ranked(np.flatnonzero(in_use & optional), False)[:count]] = False
            advance(1)

    with progress_bar(progress, "Refining", "rounds") as advance:
        drop_excess()
        for share in _RETURNED_SHARES:
            in_use[ranked(np.flatnonzero(optional & ~in_use), True)[::-1][: ceil(share * vocab_size)]] = True
            drop_excess()
    kept = np.flatnonzero(in_use).tolist()
    # With no merges left to tell the phase by, the settings become that phase's.
    settled = model.with_settings(
        pretokenizer=model.phase.pretokenizer, connected=model.phase.connected, second_phase=None
    )
    return replace(
        settled.renumbered(kept, ()), rule="fewest", ignore_merges=False, trained=True, parent_ids=tuple(kept)
    )


def _appraiser(model: Model, counts: _native.WordCounts, engine: str) -> _native.Appraiser | ReferenceAppraiser:
    units = Units(model)
    if engine == "native":
        return _native.Appraiser(counts, **units.native_arguments(), connected=model.phase.connected)
    texts = [(bytes(units.graph(word)), count) for word, count in counts.words()]
    if model.phase.connected:
        texts = [(b"".join(texts[word][0] for word in words), count) for words, count in counts.documents()]
    return ReferenceAppraiser(texts, model)


class ReferenceAppraiser:
    """The twin of native/train/appraiser.cpp, by brute force."""

    def __init__(self, texts: Iterable[tuple[bytes, int]], model: Model) -> None:
        self._texts, self._ids, self._size = list(texts), model.ids, len(model.tokens)

    def appraise(self, in_use: bytes, with_unused: bool, threads: int) -> tuple[list[int], list[int]]:
        used = {token for token, token_id in self._ids.items() if in_use[token_id]}
        places, tokens = [0] * self._size, [0] * self._size
        for text, weight in self._texts:
            after = fewest_counts(text, used)
            changes = {
                (start, end): fewest_counts(text, used, without=(start, end))[0] - after[0]
                for start, end in fewest_spans(text, used)
                if end - start > 1
            }
            for start in range(len(text)) if with_unused else ():
                before = fewest_counts(text[:start], used)[0]
                for end in range(start + 1, len(text) + 1):
                    if text[start:end] in self._ids and (saved := after[0] - before - 1 - after[end]) > 0:
                        changes[start, end] = saved
            for (start, end), change in changes.items():
                places[self._ids[text[start:end]]] += weight
                tokens[self._ids[text[start:end]]] += weight * change
        return places, tokens
