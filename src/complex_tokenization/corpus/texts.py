"""From whatever users pass as `texts`, a mixture of sources included, to counts or to documents."""

import os
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from copy import copy
from decimal import Context, Decimal
from itertools import count, groupby
from math import fsum, inf
from typing import Any, Self

from ..base import _native, items_of, public, real_number, redacted, whole_number
from ..models import CountSettings
from ..reading.listing import find_files
from ..reading.reader import Inputs
from ..reading.sections import Options
from ..storage.counts_file import is_counts_file
from ..text import Pretokenizer
from .corpus import Corpus, Counts, Ingredient, needs_of

_TOLERANCE = 0.005  # How far a share may miss its target, as a part of it.
_WIDEST_RATIO = 2**40  # Of two sources' weights.
# The last bit of the system's logarithm could decide how a weight is rounded. Decimal's is the same everywhere.
_PORTABLE = Context(prec=40, traps=[])


class Sources(Inputs):
    """Named files of text or of counts, each with a whole weight. As in a mixture, thresholds ignore the weights."""

    def __init__(self, names: list[str], options: Options, weights: Mapping[str, int] | None = None) -> None:
        found = list(find_files(names, options))  # All at once, so that a wrong name costs no counting.
        super().__init__([file for files in found for file in files], options)
        self.names = [name for name, files in zip(names, found, strict=True) for _ in files]  # Of each file's source.
        self.weights = weights or {}
        options.warn_of_unused([file for file in self.files if not is_counts_file(file.name)])

    def __str__(self) -> str:
        return ", ".join(dict.fromkeys(self.names))

    def only(self, source: str) -> Self:
        one = copy(self)
        files = [file for name, file in zip(self.names, self.files, strict=True) if name == source]
        Inputs.__init__(one, files, self.options)
        one.names = [source] * len(files)
        return one


@public
class Mixture:
    """Several sources of text, each with a share of the training. Training takes it as `texts`.

    A source's share is its weight times its size in bytes to the power of `1 / temperature`, as a part of the whole.
    No text is dropped or sampled, and `min_frequency` and the other thresholds count real occurrences.

    Args:
        sources: a list of sources, or a mapping from each to its weight. A source is the path of a text or a counts
            file, a `Reader`, a `Corpus`, or a tuple of documents.
        temperature: above 1, small sources gain. By default 1, which leaves the sizes as they are.
        shares: exact shares, between 0 and 1, for some or all of the sources. The others divide the rest.

    Examples:
        >>> english, hebrew = ("the cat and the hat",) * 90, ("שלום לכם",) * 10
        >>> tokenizer = BPETokenizer()
        >>> merges = tokenizer.train(Mixture([english, hebrew], shares={hebrew: 0.5}), num_merges=8)
        >>> [round(source["share"], 2) for source in tokenizer.source_stats]
        [0.5, 0.5]
    """

    def __init__(
        self,
        sources: Mapping[Any, float] | Iterable[Any],
        *,
        temperature: float | None = None,
        shares: Mapping[Any, float] | None = None,
    ) -> None:
        listed = list(items_of("sources", sources))
        if not all(isinstance(source, Hashable) for source in listed):
            raise TypeError("A source is a path, a Reader, a Corpus or a tuple of documents. Make a list into a tuple.")
        if not listed or len(set(listed)) < len(listed):
            raise ValueError("A mixture needs at least one source, and each only once.")
        if not isinstance(shares or {}, Mapping):
            raise TypeError("shares must map sources to their shares, as in {'hi.txt': 0.3}.")
        weights = sources if isinstance(sources, Mapping) else dict.fromkeys(listed, 1)
        self.sources = {source: _positive("A weight", weight) for source, weight in weights.items()}
        self.shares = {source: _positive("A share", share) for source, share in (shares or {}).items()}
        _check_shares(self.shares, self.sources, temperature)
        self.temperature = None if temperature is None else _positive("temperature", temperature)


def _positive(name: str, value: Any) -> float:
    if not 0 < real_number(name, value) < inf:
        raise ValueError(f"{name} must be a finite number above 0, not {value}.")
    return float(value)


def _check_shares(shares: Mapping[Any, float], weights: Mapping[Any, float], temperature: float | None) -> None:
    if not shares.keys() <= weights.keys():
        raise ValueError("Each of shares must be one of the sources, as it was given.")
    if any(weights[source] != 1 for source in shares):
        raise ValueError("A source has both a weight and a share. Give it only one.")
    total = fsum(shares.values())
    if len(shares) < len(weights) and total >= 1 - 1e-9:
        raise ValueError(f"The shares come to {total:g}, which leaves the other sources nothing. Lower them.")
    if len(shares) == len(weights) and abs(total - 1) > 0.011:
        raise ValueError(f"Every source has a share, so they must come to 1, not {total:g}.")
    if len(shares) == len(weights) and temperature is not None:
        raise ValueError("Every source has a share, so a temperature has nothing to do. Leave one of them out.")


def _name_of(source: Any, number: int) -> str:
    return redacted(str(source)) if isinstance(source, str | os.PathLike | Sources) else f"source {number}"


def map_sources(change: Callable[[Any], Any], mixture: Mixture) -> Mixture:
    """Return the same mixture of what `change` makes of each source."""
    new = dict(zip(mixture.sources, map(change, _opened_sources(mixture)), strict=True))
    weights = {new[source]: weight for source, weight in mixture.sources.items()}
    shares = {new[source]: share for source, share in mixture.shares.items()}
    return Mixture(weights, temperature=mixture.temperature, shares=shares)


def _whole_weights(mixture: Mixture, sizes: Sequence[int]) -> list[int]:
    """Return what to multiply each source's counts by. Small numbers keep training fast."""
    for name, size in zip(map(_name_of, mixture.sources, count(1)), sizes, strict=False):
        if not size:
            raise ValueError(f"{name} has no text, so it cannot have a share. Leave it out of the mixture.")
    weights = [share / size for share, size in zip(_target_shares(mixture, sizes), sizes, strict=True)]
    lightest = min(weights)
    if max(weights) >= _WIDEST_RATIO * lightest:
        raise ValueError("The sources' weights are too far apart to count with. Bring their shares closer together.")
    ratios = [weight / lightest for weight in weights]
    multiples = ([scale * ratio for ratio in ratios] for scale in count(1))
    nearly_whole = (scaled for scaled in multiples if all(abs(round(x) - x) <= _TOLERANCE * x for x in scaled))
    return list(map(round, next(nearly_whole)))


def _target_shares(mixture: Mixture, sizes: Sequence[int]) -> list[float]:
    power = 1 / (mixture.temperature or 1)
    logarithms = {}
    for (source, weight), size in zip(mixture.sources.items(), sizes, strict=True):
        if source not in mixture.shares:
            logarithms[source] = float(_PORTABLE.ln(Decimal.from_float(weight))) + power * float(_PORTABLE.ln(size))
    highest = max(logarithms.values(), default=0)
    free = {source: float(_PORTABLE.exp(Decimal.from_float(each - highest))) for source, each in logarithms.items()}
    rest = 1 - fsum(mixture.shares.values())
    total = fsum(free.values())
    return [mixture.shares.get(source) or rest * free[source] / total for source in mixture.sources]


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
        counted = [counts_of(source, settings, threads, progress, client) for source in _opened_sources(texts)]
        weights = _whole_weights(texts, [each.total_bytes for each in counted])
        names = map(_name_of, texts.sources, count(1))
        counts.ingredients = list(map(Ingredient, names, counted, weights))
        for ingredient in counts.ingredients:
            counts.add(ingredient.counts, weight=ingredient.weight)
        return counts
    if not client and not isinstance(texts, Inputs):
        counts.add_texts(texts, threads, progress)
        return counts
    for run, weight, holds_counts in _runs_of(files_of(texts)):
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
    return counts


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


def _opened_sources(mixture: Mixture) -> list[Any]:
    sources = mixture.sources
    return [Sources([os.fspath(each)], Options()) if isinstance(each, str | os.PathLike) else each for each in sources]


def readable_again(texts: Texts) -> Texts:
    """Hold in memory what can be read only once."""
    if isinstance(texts, Mixture):
        return map_sources(readable_again, texts)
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
        sources = _opened_sources(texts)
        documents = map(weighted_documents, sources)
        sizes = [sum(len(_native.to_utf8(text)) * weight for text, weight in each) for each in documents]
        for source, factor in zip(sources, _whole_weights(texts, sizes), strict=True):
            yield from ((text, weight * factor) for text, weight in weighted_documents(source))
    elif isinstance(texts, Inputs):
        for run, weight, holds_counts in _runs_of(texts):
            if holds_counts:
                raise ValueError(f"{run.files[0].name} holds counts, and this needs the text itself. Pass that.")
            yield from ((text, weight) for text in run.texts(IN_PASSAGES))
    else:
        counts = texts if isinstance(texts, Mapping) else None
        for text in items_of("texts", texts):
            if not isinstance(text, str):
                raise TypeError(f"Each item of texts must be str, not {type(text).__name__}.")
            yield text, 1 if counts is None else whole_number("Each count in texts", counts[text])
