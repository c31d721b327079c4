"""From whatever users pass as `texts` to counts, which are all that training reads, or to documents."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from itertools import groupby
from typing import Any

from ..base import _native
from ..base.arguments import items_of, whole_number
from ..model.model import CountSettings
from ..reading.reader import Inputs
from ..reading.sections import Options
from ..storage.counts_file import is_counts_file
from ..text.splitters import Pretokenizer
from .corpus import Corpus
from .counting import Counts, Ingredient, needs_of
from .mixture import Mixture, Sources, names_of, whole_weights, with_sources

Texts = Iterable[str] | Mapping[str, int] | Mixture  # A `Reader` is among the first.

# For those who sample or hold out text for a model that is yet to be chosen. Passages end where usual words do.
IN_PASSAGES = needs_of(CountSettings({Pretokenizer.of("gpt4o"): False}, (), None))


class _Held(Counter[str]):
    """Documents with their counts, which can be a source of a mixture."""

    __hash__ = object.__hash__  # type: ignore[assignment]


def counts_of(
    texts: Texts | Corpus, settings: CountSettings, threads: int, progress: bool, client: Any = None
) -> Counts:
    """With a Dask `client`, its workers count the files."""
    if isinstance(texts, Corpus):
        return texts.counts.serving(settings)
    counts = Counts(settings)
    if isinstance(texts, Mixture):
        counted = [counts_of(source, settings, threads, progress, client) for source in opened_sources(texts)]
        weights = whole_weights(texts, [each.total_bytes for each in counted])
        counts.ingredients = list(map(Ingredient, names_of(texts), counted, weights))
        for ingredient in counts.ingredients:
            counts.add(ingredient.counts, weight=ingredient.weight)
    elif client or isinstance(texts, Inputs):
        _add_files(counts, files_of(texts), settings, threads, progress, client)
    else:
        counts.add_texts(texts, threads, progress)
    return counts


def _add_files(
    counts: Counts, inputs: Inputs, settings: CountSettings, threads: int, progress: bool, client: Any
) -> None:
    for run, weight, holds_counts in _runs_of(inputs):
        factor = None if weight == 1 else weight
        if holds_counts:
            for file in run.files:
                counts.add(Counts.read(file), name=file.name, weight=factor)
        elif client:
            from .dask_jobs import count_with_dask

            counts.add(count_with_dask(client, run, settings, progress), weight=factor)
        elif factor or counts.unweighted:
            own = Counts(settings)
            own.add_files(run, threads, progress)
            counts.add(own, weight=factor)
        else:
            counts.add_files(run, threads, progress)


def _runs_of(inputs: Inputs) -> Iterator[tuple[Inputs, int, bool]]:
    """Yield neighbours of one weight and kind as one, so that they get one progress bar."""
    weights = [1] * len(inputs.files)
    if isinstance(inputs, Sources):
        weights = [inputs.weights.get(name, 1) for name in inputs.names]
    weighted = zip(inputs.files, weights, strict=True)
    for (weight, holds_counts), run in groupby(weighted, lambda each: (each[1], is_counts_file(each[0].name))):
        files = [file for file, _ in run]
        is_all = len(files) == len(inputs.files)  # Then the user's own reader learns what was skipped.
        yield inputs if is_all else Inputs(files, inputs.options), weight, holds_counts


def files_of(texts: object) -> Inputs:
    if not isinstance(texts, Inputs):
        raise TypeError(f"This needs files that can be read again, so pass a Reader, not {type(texts).__name__}.")
    return texts


def opened_sources(mixture: Mixture) -> list[Any]:
    return [
        Sources([os.fspath(source)], Options()) if isinstance(source, str | os.PathLike) else source
        for source in mixture.sources
    ]


def readable_again(texts: Texts) -> Texts:
    """Hold in memory what can be read only once."""
    if isinstance(texts, Mixture):
        return with_sources(texts, list(map(readable_again, opened_sources(texts))))
    if isinstance(texts, Inputs) and texts.size is None:
        return _held(texts)
    return tuple(texts) if isinstance(texts, Iterator) else texts


def _held(inputs: Inputs) -> _Held | Mixture:
    """Weights stay apart from counts, so that thresholds still go by real occurrences."""
    by_weight: defaultdict[int, _Held] = defaultdict(_Held)
    for text, weight in weighted_documents(inputs):
        by_weight[weight][text] += 1
    if by_weight.keys() <= {1}:
        return by_weight[1]
    return Mixture({held: weight for weight, held in by_weight.items()})


def weighted_documents(texts: Texts) -> Iterator[tuple[str, int]]:
    """A long text file comes in passages. A mixture's sources are read twice, first for their sizes."""
    if isinstance(texts, Mixture):
        sources = opened_sources(texts)
        for source, factor in zip(sources, whole_weights(texts, list(map(_size_of, sources))), strict=True):
            yield from ((text, weight * factor) for text, weight in weighted_documents(source))
    elif isinstance(texts, Inputs):
        for run, weight, holds_counts in _runs_of(texts):
            if holds_counts:
                raise ValueError(f"{run.files[0].name} holds counts, and this needs the text itself. Pass that.")
            yield from ((text, weight) for text in run.texts(IN_PASSAGES))
    elif isinstance(texts, Mapping):
        yield from ((text, whole_number("Each count in texts", count)) for text, count in texts.items())
    else:
        yield from ((text, 1) for text in items_of("texts", texts))


def _size_of(texts: Texts) -> int:
    return sum(len(_native.to_utf8(text)) * weight for text, weight in weighted_documents(texts))
