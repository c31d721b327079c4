"""Shards as a trainer's data: one folder or several, split, mixed, and cut or packed into rows."""

from __future__ import annotations

import math
import os
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Mapping
from copy import copy
from functools import cached_property
from itertools import accumulate, chain
from pathlib import Path
from typing import Any, SupportsIndex

import numpy as np

from ..base import StrPath, items_of, one_of, public, real_number, whole_number
from .layouts import Ids, Mask
from .reader import FolderReader
from .rows import Masked, Numbers, Packed, Windows, from_start

Splits = tuple[tuple[float, int, bool], ...]  # Each has a share, a seed, and whether this is its held-out side.

_MOST_MIXED = 1 << 30  # Documents, with their repeats.


@public
class Shards:
    """The documents of folders that `encode_to_shards` wrote.

    `shards[i]` is a read-only, memory-mapped NumPy array: the ids of document `i` as they are stored, with the
    tokens that were put around it. One that spans shards is copied together. A pickle holds only the paths and the
    seeds, so it serves as a torch dataset.

    Args:
        folders: one, a list of them, or a mapping from each to its share of the tokens. Shares leave no document out,
            so a folder with too few tokens is repeated.

    Examples:
        >>> size = Path("two.txt").write_text("one\\ntwo\\n")
        >>> tokenizer = Tokenizer(special_tokens=["<end>"])
        >>> manifest = tokenizer.encode_to_shards(Reader("two.txt"), "shards", end_of_text="<end>")
        >>> shards = Shards("shards")
        >>> len(shards), tokenizer.decode(shards[0])
        (1, 'one\\ntwo\\n<end>')
    """

    def __init__(self, folders: StrPath | Iterable[StrPath] | Mapping[StrPath, float]) -> None:
        listed = [folders] if isinstance(folders, str | os.PathLike) else list(items_of("folders", folders))
        if not listed or not all(isinstance(each, str | os.PathLike) for each in listed):
            raise TypeError(f"`folders` must be the path of a folder of shards, or several, not {folders!r:.60}.")
        self._readers = [FolderReader(Path(each)) for each in listed]
        if len({reader.path.resolve() for reader in self._readers}) < len(listed):
            raise ValueError("A folder is named twice. To see more of it, pass {folder: share, ...}.")
        first, *others = self._readers
        for other in others:
            if other.manifest.model.vocabulary_sha256 != first.manifest.model.vocabulary_sha256:
                raise ValueError(f"{first.path} and {other.path} have different vocabularies. Encode with one model.")
        self._starts = [0, *accumulate(map(len, self._readers))]
        self._shares = [_checked_share(share) for share in folders.values()] if isinstance(folders, Mapping) else None
        self._splits: Splits = ()

    def __len__(self) -> int:
        return self._starts[-1] if self._order is None else len(self._order)

    def __getitem__(self, index: SupportsIndex) -> Ids:
        return self._document(index).ids

    def __iter__(self) -> Iterator[Ids]:
        return chain(*self._readers) if self._order is None else map(self.__getitem__, range(len(self)))

    def mask(self, index: SupportsIndex) -> Mask:
        """Return which ids of a document are trained on: the assistant's in a conversation, and otherwise all."""
        ids, mask = self._document(index)
        return np.broadcast_to(True, len(ids)) if mask is None else mask

    def split(self, share: float, seed: int = 0) -> tuple[Shards, Shards]:
        """Return `(train, validation)`. The second has this share of each folder's documents, and each only once."""
        if not 0 < real_number("share", share) < 1:
            raise ValueError(f"`share` is the part to hold out, between 0 and 1, such as 0.01. It is not {share!r}.")
        seed = whole_number("seed", seed, 0, 2**32 - 1)
        train, validation = copy(self), copy(self)
        train.__setstate__((*self._splits, (float(share), seed, False)))
        validation.__setstate__((*self._splits, (float(share), seed, True)))
        if not len(validation):
            raise ValueError("A split needs a folder with at least two documents. Encode with `documents='line'`.")
        return train, validation

    def windows(self, length: int, *, step: int | None = None) -> Windows:
        """Return all ids as a sequence of int64 arrays of one length, which run across documents and shards.

        One begins every `step` ids, by default where the last one ends. Ids that fill no window are left out.
        """
        length = whole_number("length", length, 1)
        step = length if step is None else whole_number("step", step, 1)
        return Windows(self._run, self._run_lengths(), length, step)

    def packed(self, length: int, *, long_conversations: str = "raise") -> Packed:
        """Return rows of `input_ids`, `labels` and `position_ids` that hold whole documents, packed by best fit.

        A document that is longer than a row is split. For a conversation, that needs `long_conversations` to be
        "split", or "skip" to leave it out.

        Examples:
            >>> size = Path("lines.txt").write_text("a\\nbc\\n")
            >>> manifest = Tokenizer(eos_token="<end>").encode_to_shards(Reader("lines.txt", documents="line"), "lines")
            >>> [row] = Shards("lines").packed(5)
            >>> row["labels"].tolist(), row["position_ids"].tolist()
            ([-100, 99, 256, -100, 256], [0, 1, 2, 0, 1])
        """
        length = whole_number("length", length, 2, 2**31)
        one_of("long_conversations", long_conversations, ("raise", "skip", "split"))
        are_chats = np.repeat([bool(reader.manifest.chat) for reader in self._readers], np.diff(self._starts))
        lengths = self._lengths()
        are_too_long = (lengths > length) & (are_chats if self._order is None else are_chats[self._order])
        if long_conversations == "raise" and are_too_long.any():
            raise ValueError(
                f"{are_too_long.sum():,} of {len(self):,} conversations have over {length:,} tokens, and the longest "
                f"{lengths[are_too_long].max():,}. Raise `length`, or pass `long_conversations='skip'` or 'split'."
            )
        if long_conversations == "skip":
            lengths = np.where(are_too_long, 0, lengths)
        return Packed(self._document, lengths, length, pad_id=self._readers[0].manifest.end_of_text or 0)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._argument(),), self._splits or None

    def __setstate__(self, splits: Splits) -> None:
        self._splits = splits

    def __repr__(self) -> str:
        splits = (f".split({share}, seed={seed})[{is_held_out:d}]" for share, seed, is_held_out in self._splits)
        return f"Shards({self._argument()!r}){''.join(splits)}"

    def _argument(self) -> object:
        paths = [str(reader.path) for reader in self._readers]
        if self._shares:
            return dict(zip(paths, self._shares, strict=True))
        return paths[0] if len(paths) == 1 else paths

    @cached_property
    def _order(self) -> Numbers | None:
        """The documents, numbered through all folders. None stands for each in its turn."""
        if not self._splits and not self._shares:
            return None
        chosen = [np.arange(len(reader)) for reader in self._readers]
        for share, seed, is_held_out in self._splits:
            chosen = [numbers[_held_out(len(numbers), share, seed) == is_held_out] for numbers in chosen]
        if not self._shares or any(is_held_out for _, _, is_held_out in self._splits):
            return np.concatenate([start + numbers for start, numbers in zip(self._starts, chosen, strict=False)])
        return self._mixed(chosen, self._shares)

    def _mixed(self, chosen: list[Numbers], shares: list[float]) -> Numbers:
        """Repeat each folder as far as its share asks, and spread its documents evenly among the others'."""
        lengths = [reader.lengths()[numbers] for reader, numbers in zip(self._readers, chosen, strict=True)]
        tokens = np.array([each.sum() for each in lengths])
        if not tokens.all():
            raise ValueError(f"{self._readers[tokens.argmin()].path} has no tokens to fill its share. Leave it out.")
        wanted = (tokens / shares).max() * np.array(shares)
        if (wanted / tokens) @ list(map(len, chosen)) > _MOST_MIXED:
            smallest = self._readers[(wanted / tokens).argmax()].path
            raise ValueError(f"These shares need over {_MOST_MIXED:,} documents. Give {smallest} a smaller one.")
        repeated = []
        for start, numbers, own_lengths, own_wanted in zip(self._starts, chosen, lengths, wanted, strict=False):
            passes, rest = divmod(round(own_wanted), int(own_lengths.sum()))
            some = np.random.RandomState(0).permutation(len(numbers) if rest else 0)
            some = some[np.cumsum(own_lengths[some]) - own_lengths[some] / 2 < rest]
            repeated.append(start + np.concatenate([np.tile(numbers, passes), numbers[np.sort(some)]]))
        places = np.concatenate([(np.arange(len(each)) + 0.5) / len(each) for each in repeated])
        return np.concatenate(repeated)[np.argsort(places, kind="stable")]

    def _lengths(self) -> Numbers:
        lengths = np.concatenate([reader.lengths() for reader in self._readers])
        return lengths if self._order is None else lengths[self._order]

    def _document(self, index: SupportsIndex) -> Masked:
        number = from_start(index, len(self), "document")
        number = number if self._order is None else int(self._order[number])
        folder = bisect_right(self._starts, number) - 1
        return self._readers[folder].document(number - self._starts[folder])

    # Windows are cut from runs of ids. Whole shards serve as those where they can, which spares reading all bounds.

    @cached_property
    def _all_shards(self) -> list[tuple[FolderReader, int]]:
        return [(reader, number) for reader in self._readers for number in range(len(reader.manifest.shards))]

    def _run_lengths(self) -> Numbers:
        if self._order is not None:
            return self._lengths()
        return np.array([reader.manifest.shards[number].tokens for reader, number in self._all_shards], np.int64)

    def _run(self, index: int) -> Masked:
        if self._order is not None:
            return self._document(index)
        reader, number = self._all_shards[index]
        stored = reader.stored(number)
        return Masked(stored.ids, stored.mask)


def _checked_share(share: object) -> float:
    number = real_number("A folder's share", share)
    if not 0 < number < math.inf:
        raise ValueError(f"A folder's share must be a number over 0, not {share!r}.")
    return number


def _held_out(count: int, share: float, seed: int) -> Mask:
    """Each side gets at least one of two. NumPy keeps the stream of `RandomState` from release to release."""
    held = np.zeros(count, np.bool_)
    held[np.random.RandomState(seed).permutation(count)[: min(max(round(share * count), 1), count - 1)]] = True
    return held
