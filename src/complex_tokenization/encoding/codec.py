"""What a tokenizer asks of an engine. A codec encodes and decodes for one model."""

from __future__ import annotations

from itertools import accumulate, chain
from typing import TYPE_CHECKING, Protocol, SupportsIndex

from ..model.model import Model
from .dropout import Dropout

if TYPE_CHECKING:  # NumPy takes longer to import than all the rest.
    import numpy as np
    from numpy.typing import NDArray

    from ..reading.reader import Inputs
    from ..reading.sections import Needs

    Arrays = tuple[NDArray[np.uint32], NDArray[np.int64]]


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
