"""Several sources as one corpus, by weights or by shares."""

from __future__ import annotations

import os
from collections.abc import Hashable, Iterable, Mapping, Sequence
from copy import copy
from itertools import count
from math import exp, fsum, inf, log
from typing import Any

from ..base.arguments import items_of, real_number
from ..base.public import public
from ..base.urls import redacted
from ..reading.listing import find_files
from ..reading.reader import Inputs
from ..reading.sections import Options
from ..storage.counts_file import is_counts_file

_TOLERANCE = 0.005  # How far a share may miss its target, as a part of it.
_WIDEST_RATIO = 2**40  # Of two sources' weights.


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

    def only(self, source: str) -> Sources:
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
        weights = _weights_of(sources)
        if not isinstance(shares or {}, Mapping):
            raise TypeError("shares must map sources to their shares, as in {'hi.txt': 0.3}.")
        targets = {source: _positive("A share", share) for source, share in (shares or {}).items()}
        _check_shares(targets, weights, temperature)
        self.sources = weights
        self.shares = targets
        self.temperature = None if temperature is None else _positive("temperature", temperature)


def _weights_of(sources: Mapping[Any, float] | Iterable[Any]) -> dict[Any, float]:
    listed = list(items_of("sources", sources))
    if not all(isinstance(source, Hashable) for source in listed):
        raise TypeError("A source is a path, a Reader, a Corpus or a tuple of documents. Make a list into a tuple.")
    if not listed or len(set(listed)) < len(listed):
        raise ValueError("A mixture needs at least one source, and each only once.")
    return {each: _positive("A weight", sources[each]) if isinstance(sources, Mapping) else 1.0 for each in listed}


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


def names_of(mixture: Mixture) -> list[str]:
    """A source that is no path is named by its place."""
    names = []
    for number, source in enumerate(mixture.sources, start=1):
        is_path = isinstance(source, str | os.PathLike | Sources)
        names.append(redacted(str(source)) if is_path else f"source {number}")
    return names


def with_sources(mixture: Mixture, sources: Sequence[Any]) -> Mixture:
    """Return the same mixture, with these in the places of its sources."""
    new = dict(zip(mixture.sources, sources, strict=True))
    weights = {new[source]: weight for source, weight in mixture.sources.items()}
    shares = {new[source]: share for source, share in mixture.shares.items()}
    return Mixture(weights, temperature=mixture.temperature, shares=shares)


def whole_weights(mixture: Mixture, sizes: Sequence[int]) -> list[int]:
    """Return what to multiply each source's counts by. Small numbers keep training fast."""
    for name, size in zip(names_of(mixture), sizes, strict=True):
        if not size:
            raise ValueError(f"{name} has no text, so it cannot have a share. Leave it out of the mixture.")
    weights = [share / size for share, size in zip(_target_shares(mixture, sizes), sizes, strict=True)]
    lightest = min(weights)
    if max(weights) >= _WIDEST_RATIO * lightest:
        raise ValueError("The sources' weights are too far apart to count with. Bring their shares closer together.")
    ratios = [weight / lightest for weight in weights]
    scale = next(each for each in count(1) if all(_is_nearly_whole(each * ratio) for ratio in ratios))
    return [round(scale * ratio) for ratio in ratios]


def _target_shares(mixture: Mixture, sizes: Sequence[int]) -> list[float]:
    power = 1 / (mixture.temperature or 1)
    logarithms = {
        source: log(weight) + power * log(size)
        for (source, weight), size in zip(mixture.sources.items(), sizes, strict=True)
        if source not in mixture.shares
    }
    highest = max(logarithms.values(), default=0)
    free = {source: exp(logarithm - highest) for source, logarithm in logarithms.items()}
    rest = 1 - fsum(mixture.shares.values())
    total = fsum(free.values())
    return [mixture.shares.get(source) or rest * free[source] / total for source in mixture.sources]


def _is_nearly_whole(number: float) -> bool:
    return abs(round(number) - number) <= _TOLERANCE * number
