"""From anything that training takes to its counts, or to its documents."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from ..base import _native
from ..base.arguments import items_of, whole_number
from ..model.count_settings import CountSettings
from ..reading.reader import Inputs
from .corpus import Corpus, counts_in
from .counting import Counts, Ingredient
from .mixture import IN_PASSAGES, Mixture, WeightedSources, names_of, whole_weights, with_sources

Texts = Iterable[str] | Mapping[str, int]
Uncounted = Texts | WeightedSources | Mixture  # What has the text itself.


@dataclass(frozen=True)
class WithoutRareWords:
    texts: Uncounted
    min_count: int
    on_dropped: Callable[[float], object]  # It is told the share of the text that was dropped.


Countable = Uncounted | Corpus | Counts | WithoutRareWords


class _Held(dict[str, int]):
    """Documents with their counts, which can be a source of a mixture."""

    __hash__ = object.__hash__  # type: ignore[assignment]


def counts_of(texts: Countable, settings: CountSettings, threads: int, progress: bool) -> Counts:
    """Count the texts, unless that is done."""
    if isinstance(texts, Corpus):
        texts = counts_in(texts)
    if isinstance(texts, Counts):
        return texts.serving(settings)
    if isinstance(texts, WeightedSources):
        return texts.count(settings, threads, progress)
    if isinstance(texts, Mixture):
        return _mixed(texts, settings, threads, progress)
    if isinstance(texts, WithoutRareWords):
        counts = counts_of(texts.texts, settings, threads, progress)
        kept = counts.without_rare_words(texts.min_count)
        texts.on_dropped(1 - kept.total_bytes / counts.total_bytes if counts.total_bytes else 0)
        return kept
    counts = Counts(settings)
    if isinstance(texts, Inputs):
        counts.add_files(texts, threads, progress)
    else:
        counts.add_texts(texts, threads, progress)
    return counts


def _mixed(mixture: Mixture, settings: CountSettings, threads: int, progress: bool) -> Counts:
    counted = [counts_of(source, settings, threads, progress) for source in opened_sources(mixture)]
    weights = whole_weights(mixture, [counts.total_bytes for counts in counted])
    total = Counts(settings)
    total.ingredients = list(map(Ingredient, names_of(mixture), counted, weights))
    for ingredient in total.ingredients:
        total.add(ingredient.counts, weight=ingredient.weight)
    return total


def opened_sources(mixture: Mixture) -> list[Any]:
    return [WeightedSources.at(each) if isinstance(each, str | os.PathLike) else each for each in mixture.sources]


def readable_again(texts: Uncounted) -> Uncounted:
    """Hold in memory what can be read only once."""
    if isinstance(texts, Mixture):
        return with_sources(texts, [_held_if_a_stream(source) for source in opened_sources(texts)])
    return _held_if_a_stream(texts)


def _held_if_a_stream(texts: Uncounted) -> Uncounted:
    if isinstance(texts, WeightedSources):
        return _held(texts) if texts.has_a_stream else texts
    is_stream = isinstance(texts, Iterator) or (isinstance(texts, Inputs) and texts.size is None)
    return tuple(texts) if is_stream else texts  # type: ignore[arg-type]


def _held(sources: WeightedSources) -> _Held | Mixture:
    """Weights stay apart from counts, so that thresholds still go by real occurrences."""
    by_weight: dict[int, _Held] = {}
    for text, weight in sources.documents():
        held = by_weight.setdefault(weight, _Held())
        held[text] = held.get(text, 0) + 1
    if by_weight.keys() <= {1}:
        return by_weight.get(1, _Held())
    return Mixture({held: weight for weight, held in by_weight.items()})


def weighted_documents(texts: Uncounted) -> Iterator[tuple[str, int]]:
    """A long text file comes in passages. A mixture's sources are read twice, first for their sizes."""
    if isinstance(texts, Mixture):
        return _mixed_documents(texts)
    if isinstance(texts, WeightedSources):
        return texts.documents()
    if isinstance(texts, Inputs):
        return ((text, 1) for text in texts.texts(IN_PASSAGES))
    if isinstance(texts, Mapping):
        return ((text, whole_number("Each count in texts", count)) for text, count in texts.items())
    return ((text, 1) for text in items_of("texts", texts))


def _mixed_documents(mixture: Mixture) -> Iterator[tuple[str, int]]:
    sources = opened_sources(mixture)
    sizes = [sum(len(_native.to_utf8(text)) * copies for text, copies in weighted_documents(each)) for each in sources]
    for source, weight in zip(sources, whole_weights(mixture, sizes), strict=True):
        yield from ((text, copies * weight) for text, copies in weighted_documents(source))


def added_up(documents: Iterable[tuple[str, int]]) -> dict[str, int]:
    weights: dict[str, int] = {}
    for text, weight in documents:
        weights[text] = weights.get(text, 0) + weight
    return weights
