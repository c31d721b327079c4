"""What each token saves a text that is segmented into the fewest tokens."""

from collections.abc import Iterable
from typing import Any, Protocol

from .. import _native
from ..model.model import Model
from ..model.units import Units
from ..rules.fewest import Span, fewest_counts, fewest_spans


class LossScorer(Protocol):
    def score(self, in_use: bytes, with_unused: bool, threads: int, /) -> tuple[Any, Any]:
        """Return two numbers for each id. `in_use` has a flag for each.

        For a token in use: its uses, and summed over those, how many more tokens the text needs without that one use.
        With `with_unused`, for another: at how many places it would save tokens, and summed over those, how many.
        """


def scorer_for(model: Model, words: _native.WordCounts, engine: str) -> LossScorer:
    units = Units(model)
    if engine == "native":
        return _native.LossScorer(words, **units.native_arguments(), connected=model.phase.connected)
    texts = [(bytes(units.graph(word)), count) for word, count in words.words()]
    if model.phase.connected:
        leaves = [text for text, _ in texts]
        texts = [(b"".join(leaves[word] for word in document), count) for document, count in words.documents()]
    return ReferenceLossScorer(texts, model)


class ReferenceLossScorer:
    """The twin of native/segment/loss_scorer.cpp, by brute force."""

    def __init__(self, texts: Iterable[tuple[bytes, int]], model: Model) -> None:
        self._texts = list(texts)
        self._vocabulary = model.vocabulary

    def score(self, in_use: bytes, with_unused: bool, threads: int) -> tuple[list[int], list[int]]:
        ids = self._vocabulary.ids
        used = {token for token, token_id in ids.items() if in_use[token_id]}
        uses = [0] * len(self._vocabulary)
        losses = [0] * len(self._vocabulary)
        for text, weight in self._texts:
            changes = _losses(text, used)
            if with_unused:
                changes |= self._savings(text, used)
            for (start, end), change in changes.items():
                token_id = ids[text[start:end]]
                uses[token_id] += weight
                losses[token_id] += weight * change
        return uses, losses

    def _savings(self, text: bytes, used: set[bytes]) -> dict[Span, int]:
        after = fewest_counts(text, used)
        savings = {}
        for start in range(len(text)):
            before = fewest_counts(text[:start], used)[0]
            for end in range(start + 1, len(text) + 1):
                saved = after[0] - (before + 1 + after[end])
                if saved > 0 and text[start:end] in self._vocabulary.ids:
                    savings[start, end] = saved
        return savings


def _losses(text: bytes, used: set[bytes]) -> dict[Span, int]:
    fewest = fewest_counts(text, used)[0]
    losses = dict.fromkeys(fewest_spans(text, used), 0)
    for start, end in losses:
        if end - start > 1:  # A byte is never dropped.
            losses[start, end] = fewest_counts(text, used, without=(start, end))[0] - fewest
    return losses
