"""Keeping the documents of a packed row apart in transformers' `Trainer` and in TRL.

A model reads their borders from `position_ids`, but only if it gets no attention mask. Both libraries' collators add
one unless a row tells them otherwise, and TRL takes only a `datasets.Dataset`.
"""

import hashlib
import sys
from abc import abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from typing import Any, SupportsIndex

import numpy as np

from ..base import import_extra
from .layouts import Ids

_COLUMNS = ("input_ids", "labels", "position_ids")
_LENGTHS = "seq_lengths"  # TRL's name for the lengths of a row's documents.


class RowsForTrainers:
    """Once TRL is imported, these pass for a `datasets.Dataset`, with the few members that it and `Trainer` use."""

    cache_files = ()
    column_names = _COLUMNS
    format: Mapping[str, None] = {"type": None}

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def __getitem__(self, index: SupportsIndex) -> dict[str, Ids]: ...

    def __iter__(self) -> Iterator[dict[str, Ids]]:
        return map(self.__getitem__, range(len(self)))

    def __getitems__(self, indices: Iterable[SupportsIndex]) -> list[Mapping[str, Any]]:
        """torch's `DataLoader` calls this, and hands the result to the collator."""
        return [_RowToCollate(**self[index]) for index in indices]

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return import_extra("datasets", "datasets").Dataset if "trl" in sys.modules else type(self)

    def __reduce__(self) -> tuple[Any, ...]:
        return object.__new__, (type(self),), vars(self)  # Pickle would go by `__class__`.

    def to_dataset(self) -> Any:
        """Return a copy as a real `datasets.Dataset`. It lies in that library's cache."""
        datasets = import_extra("datasets", "datasets")
        features = datasets.Features(dict.fromkeys([*_COLUMNS, _LENGTHS], datasets.List(datasets.Value("int32"))))
        digest = hashlib.sha256()  # Of the content, so that the cache never gives the rows of earlier shards.
        for row in self:
            digest.update(np.concatenate([[len(row["input_ids"])], *row.values()]).data)
        return datasets.Dataset.from_generator(self._with_lengths, features, fingerprint=digest.hexdigest()[:32])

    def map(self, function: Any, **options: Any) -> Any:
        """TRL cuts rows to its `max_length` by this."""
        mapped = self.to_dataset().map(function, **options)
        if (length := len(self[0]["input_ids"])) > len(mapped[0]["input_ids"]):
            raise ValueError(f"This would cut rows of {length:,} tokens short. Set max_length=None in SFTConfig.")
        return mapped

    def shuffle(self, **options: Any) -> Any:
        return self.to_dataset().shuffle(**options)

    def remove_columns(self, names: list[str]) -> Any:
        """TRL removes the positions, and then makes them anew from the lengths."""
        return self if set(names) <= {"position_ids"} else self.to_dataset().remove_columns(names)

    def select_columns(self, names: list[str]) -> Any:
        raise ValueError("These rows are packed already, and would lose their borders. Set packing=False in SFTConfig.")

    def _with_lengths(self) -> Iterator[dict[str, Ids]]:
        return (row | {_LENGTHS: _lengths_in(row)} for row in self)


def _lengths_in(row: Mapping[str, Ids]) -> Ids:
    return np.diff(np.flatnonzero(row["position_ids"] == 0), append=len(row["position_ids"]))


class _RowToCollate(Mapping[str, Any]):
    """A row with two more keys, which only the collators that need them find.

    TRL's asks for the lengths by name. A tokenizer's `pad` goes by `keys()`, where all others iterate.
    """

    def __init__(self, **columns: Ids) -> None:  # It takes no dict, so torch's own collator makes a plain one.
        self._columns = columns

    def __len__(self) -> int:
        return len(self._columns)

    def __iter__(self) -> Iterator[str]:
        return iter(self._columns)

    def keys(self) -> Any:
        return [*self._columns, "attention_mask"]

    def __getitem__(self, key: str) -> Any:
        if key == "attention_mask":
            return _no_mask(1, 0)
        return _lengths_in(self._columns).tolist() if key == _LENGTHS else self._columns[key]


@cache
def _no_mask_class() -> type:
    """`pad` keeps a mask of two dimensions. This one turns into None as the trainer moves it to its device."""

    class NoMask(import_extra("torch", "lm").Tensor):  # type: ignore[misc]
        def to(self, *arguments: Any, **options: Any) -> None:
            return None

        def __reduce_ex__(self, protocol: SupportsIndex) -> tuple[Any, ...]:
            return _no_mask, tuple(self.shape)  # A loader's worker sends it.

    return NoMask


def _no_mask(*shape: int) -> Any:
    return _no_mask_class()(*shape)
