"""Which merges dropout skips. native/encode/dropout.hpp is its twin."""

from __future__ import annotations

import os
from itertools import accumulate, chain
from numbers import Real
from typing import TYPE_CHECKING, NamedTuple, Protocol, SupportsIndex

from ..base.arguments import whole_number
from ..model.model import Model

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    from ..reading.reader import Inputs
    from ..reading.sections import Needs

    Arrays = tuple[NDArray[np.uint32], NDArray[np.int64]]


_MASK = 2**64 - 1


class Dropout(NamedTuple):
    seed: int
    threshold: int  # The probability times 2**32.

    @classmethod
    def of(cls, probability: float, seed: int | None) -> Dropout:
        if isinstance(probability, bool) or not isinstance(probability, Real) or not 0 <= float(probability) <= 1:
            raise ValueError(f"dropout must be a number from 0 to 1, not {probability!r}.")
        if seed is None:
            seed = int.from_bytes(os.urandom(8))
        seed = whole_number("seed", seed, -(2**63), _MASK)
        return cls(seed & _MASK, round(float(probability) * 2**32))

    def skips(self, step: int, position: int) -> bool:
        occurrence = step << 32 | position % 2**32
        draw = _scrambled(_scrambled(self.seed) ^ occurrence) >> 32
        return draw < self.threshold


def _scrambled(value: int) -> int:
    """SplitMix64."""
    value = (value + 0x9E3779B97F4A7C15) & _MASK
    value = ((value ^ value >> 30) * 0xBF58476D1CE4E5B9) & _MASK
    value = ((value ^ value >> 27) * 0x94D049BB133111EB) & _MASK
    return value ^ value >> 31


def as_arrays(documents: list[list[int]]) -> Arrays:
    import numpy as np

    ids = np.fromiter(chain.from_iterable(documents), np.uint32)
    bounds = np.fromiter(accumulate(map(len, documents), initial=0), np.int64)
    return ids, bounds


class Codec(Protocol):
    """`specials` holds the special tokens to find in the text."""

    model: Model

    def encode(self, text: str, specials: frozenset[str]) -> list[int]: ...

    def encode_with_dropout(self, text: str, specials: frozenset[str], dropout: Dropout) -> list[int]: ...

    def encode_batch(self, texts: tuple[str, ...], specials: frozenset[str], threads: int) -> list[list[int]]: ...

    def encode_to_numpy(self, texts: tuple[str, ...], specials: frozenset[str], threads: int) -> Arrays: ...

    def encode_files(self, inputs: Inputs, needs: Needs, specials: frozenset[str], threads: int) -> Arrays:
        """Like `encode_to_numpy`, for the documents of a reader."""

    def join(self, ids: list[SupportsIndex], skip_special_tokens: bool) -> bytes: ...
