"""Counts: all that training reads. This is what a `Corpus` holds."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cached_property
from itertools import islice
from typing import Any, BinaryIO

from .. import _native
from ..base.arguments import items_of, whole_number
from ..base.progress import progress_bar
from ..model.count_settings import CountSettings
from ..reading.batches import Batch
from ..reading.opening import File
from ..storage.counts_file import Arrays, read_counts, write_counts
from ..text.specials import PLAINLY
from ..text.splitters import Pretokenizer
from ..text.stages import Stages

BATCH_LENGTH = 1 << 18
_WEIGHTED_LENGTH = 2_000_000  # For each thread, as texts with counts are not read while others are counted.


class Counts:
    """For each pretokenizer: the distinct words with their counts, in first-seen order, and perhaps the documents."""

    def __init__(self, settings: CountSettings) -> None:
        self.settings = settings
        self._words = {split: _native.WordCounts(keeps) for split, keeps in settings.splits.items()}

    @classmethod
    def of_arrays(cls, settings: CountSettings, arrays: Iterable[Arrays]) -> Counts:
        counts = cls(settings)
        for words, columns in zip(counts._words.values(), arrays, strict=True):
            words.add_arrays(columns, 1, 1)
        return counts

    @classmethod
    def read(cls, file: File) -> Counts:
        try:
            with file.open() as (content, _):
                return cls.of_arrays(*read_counts(content, file.name, file.size))
        except _native.BadCountsError as error:
            raise ValueError(f"{file.name} is damaged: {error}. Count the text again.") from None

    def write(self, file: BinaryIO) -> None:
        write_counts(file, self.settings, self.arrays())

    def __reduce__(self) -> tuple[Any, ...]:
        return self.of_arrays, (self.settings, list(self.arrays()))

    def arrays(self) -> Iterator[Arrays]:
        return (words.arrays() for words in self._words.values())

    def words(self, pretokenizer: Pretokenizer) -> _native.WordCounts:
        split = self.settings.split_like(pretokenizer)
        assert split
        return self._words[split]

    @property
    def total_bytes(self) -> int:
        return min(words.total_bytes for words in self._words.values())

    def without_rare_words(self, min_count: int) -> Counts:
        kept = Counts(self.settings)
        kept.add(self, min_count=min_count)
        return kept

    def add(self, other: Counts, weight: int = 1, min_count: int = 1, name: str = "A corpus") -> None:
        other.settings.check_serves(self.settings, name)
        for split, words in self._words.items():
            words.add_arrays(other.words(split).arrays(), weight, min_count)

    def add_texts(self, texts: Iterable[str] | Mapping[str, int], threads: int, progress: bool) -> None:
        unread = items_of("texts", texts)
        with progress_bar(progress, "Reading", "documents") as advance:
            if isinstance(texts, Mapping):
                self._add_weighted(_in_batches(unread, _WEIGHTED_LENGTH * threads, advance), texts.values(), threads)
            else:
                self.add_batches(_in_batches(unread, BATCH_LENGTH, advance), threads)

    def _add_weighted(self, batches: Iterable[list[str]], counts: Iterable[int], threads: int) -> None:
        unread_counts = iter(counts)
        for batch in batches:
            weights = [whole_number("Each count in texts", each) for each in islice(unread_counts, len(batch))]
            for split, words in self._words.items():
                words.add(tuple(batch), weights, split.native(), self._stages, threads)

    def add_batches(self, batches: Iterator[Batch], threads: int, weight: int = 1) -> None:
        splits = tuple((words, split.native()) for split, words in self._words.items())
        _native.count_batches(batches, splits, weight, self._stages, threads)

    @cached_property
    def _stages(self) -> _native.Stages:
        tokens = dict.fromkeys(self.settings.special_tokens, (0, PLAINLY))
        return Stages(tokens, self.settings.normalizer).native


def _in_batches(texts: Iterator[str], length: int, advance: Callable[[int], object]) -> Iterator[list[str]]:
    while batch := _native.take_texts(texts, length):
        yield batch
        advance(len(batch))
