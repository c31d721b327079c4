"""The text that rows are fitted on: a sample of the corpus, cut into windows, and a choice among those."""

from collections.abc import Iterable, Iterator, Sequence
from math import ceil
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..api.tokenizer import Tokenizer
from ..base import passages_of, without_lines_holding
from ..corpus.texts import Texts, weighted_documents
from ..text import Ban

MOST_PASSES = 3  # Rows learn a text by heart if they see it more often.

_RARITY_OF_ANY_WINDOW = 0.1  # Of the mean. A window without fitted rows still teaches where they do not belong.


class Window(NamedTuple):
    """Ids that the model reads after its start token."""

    ids: NDArray[np.int64]
    weight: float
    is_kept: bool = False  # It is of the text to keep.
    hidden: NDArray[np.bool_] | None = None  # For a masked model: which it has to tell.

    @property
    def targets(self) -> NDArray[np.int64]:
        return self.ids if self.hidden is None else self.ids[self.hidden]


def sampled_passages(
    texts: Texts, characters: int, tokenizer: Tokenizer, ban: Ban | None, random: np.random.Generator
) -> list[tuple[str, float]]:
    """Return about this much from all over the texts, without what is banned. Each passage has its weight."""
    total = sum(len(document) * weight for document, weight in weighted_documents(texts))
    sample = []
    for document, weight in weighted_documents(texts):
        chance = min(weight * characters / max(total, 1), 1)
        for stretch in ban.rest_of(document) if ban else [document]:
            for passage in passages_of(stretch):
                if random.random() < chance:
                    encodable = without_lines_holding(passage, tokenizer.model.vocabulary.lacking_bytes)
                    sample += [(text, weight / chance) for text in encodable]
    return sample


def windows_of(tokenizer: Tokenizer, documents: Iterable[Window], longest: int) -> Iterator[Window]:
    """Cut at line ends where that can be, as a text that starts within a line is unlike what users give a model."""
    ends_line = np.array([b"\n" in token for token in tokenizer.model.vocabulary.tokens])
    for document in documents:
        ids = document.ids
        while len(ids) > longest:
            line_ends = np.flatnonzero(ends_line[ids[:longest]]) + 1
            end = line_ends[-1] if len(line_ends) and line_ends[-1] > longest // 4 else longest
            yield document._replace(ids=ids[:end])
            ids = ids[end:]
        if len(ids):
            yield document._replace(ids=ids)


def token_count(windows: Iterable[Window]) -> int:
    return sum(len(window.ids) for window in windows)


def first_of(windows: Sequence[Window], tokens: int) -> list[Window]:
    """Return the fewest windows from the start that have this many tokens, or else all."""
    ends = np.cumsum([len(window.ids) for window in windows])
    return list(windows[: int(np.searchsorted(ends, tokens)) + 1])


def chosen(
    windows: Sequence[Window], is_fitted: NDArray[np.bool_], tokens: int, random: np.random.Generator
) -> list[list[Window]]:
    """Return the windows of each pass, with about this many tokens in all, and a mean weight of 1.

    A window is the likelier to be drawn, the more fitted tokens it has and the rarer they are. Its weight undoes half
    of that, on a logarithmic scale. Undoing all would leave a few plain windows to decide the fit.
    """
    counts = np.bincount(np.concatenate([window.ids for window in windows]), minlength=len(is_fitted))
    rarity_by_id = is_fitted / np.sqrt(np.maximum(counts, 1))
    rarities = np.array([rarity_by_id[window.ids].mean() for window in windows])
    rarities = rarities / (rarities.mean() or 1) + _RARITY_OF_ANY_WINDOW
    weights = np.array([window.weight for window in windows])
    odds = weights * rarities**2 / np.average(rarities**2, weights=weights)
    pass_count = min(ceil(tokens / counts.sum()), MOST_PASSES)
    passes = []
    for _ in range(pass_count):
        waits = random.exponential(size=len(windows)) / odds
        order = np.argsort(waits)
        drawn = order[: len(first_of([windows[index] for index in order], ceil(tokens / pass_count)))]
        limit = waits[order[len(drawn)]] if len(drawn) < len(windows) else np.inf
        chances = -np.expm1(-limit * odds[drawn])
        plain_chances = -np.expm1(-limit * weights[drawn])
        new_weights = weights[drawn] / np.sqrt(chances * plain_chances)
        new_weights /= new_weights.mean()
        passes.append([Window(windows[index].ids, weight) for index, weight in zip(drawn, new_weights, strict=True)])
    return passes


def batches_of(windows: Sequence[Window], tokens: int, random: np.random.Generator) -> list[list[Window]]:
    """Return batches of about this many tokens, in a random order. Windows of like length save padding."""
    shuffled = [windows[index] for index in random.permutation(len(windows))]
    batches: list[list[Window]] = []
    for window in sorted(shuffled, key=lambda window: len(window.ids)):
        if not batches or (len(batches[-1]) + 0.5) * len(window.ids) > tokens:
            batches.append([])
        batches[-1].append(window)
    return [batches[index] for index in random.permutation(len(batches))]
