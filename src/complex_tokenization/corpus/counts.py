"""The corpus value: all that training reads."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from itertools import islice, repeat
from typing import Any

from .. import _native
from ..arguments import items_of, whole_number
from ..formats.atomic import replacing
from ..formats.counts_file import Arrays, read_counts, write_counts
from ..progress import progress_bar
from ..reading.files import File, find_files
from ..reading.lines import Batch, documents_in
from ..reading.reader import Reader
from ..recipe import Recipe
from ..text.nfc import nfc
from ..text.specials import SpecialFinder
from ..text.splitting import Pretokenizer

Texts = Iterable[str] | Mapping[str, int]

_BATCH_LENGTH = 4_000_000


class Corpus:
    """Counted text, from `Tokenizer.count`. Training on it gives the very model that the text gives.

    For each pretokenizer it has the distinct words with their counts, in first-seen order, and where a phase joins
    words, the distinct documents too. `first + second` is the one text after the other, and `corpus * 3` a text
    three times over.
    """

    def __init__(self, recipe: Recipe) -> None:
        if not isinstance(recipe, Recipe):
            raise TypeError("A Corpus depends on a tokenizer's settings. Make one with tokenizer.count(texts).")
        self._recipe = recipe
        self._counts = {split: _native.WordCounts(keeps) for split, keeps in recipe.splits.items()}

    @property
    def total_bytes(self) -> int:
        """The text's size times its weights, without special tokens and dropped words."""
        return min(words.total_bytes for words in self._counts.values())

    def __add__(self, other: Corpus) -> Corpus:
        return Corpus(self._recipe)._add(self)._add(other) if isinstance(other, Corpus) else NotImplemented

    def __mul__(self, weight: int) -> Corpus:
        return Corpus(self._recipe)._add(self, whole_number("A weight", weight, 1))

    __rmul__ = __mul__

    def without_rare_words(self, min_count: int) -> Corpus:
        """Drop the words that occur less often. Each cuts its document in two."""
        return Corpus(self._recipe)._add(self, min_count=whole_number("min_count", min_count, 1))

    def save(self, path: str | os.PathLike[str]) -> None:
        with replacing(path) as file:
            write_counts(file, self._recipe, self._arrays())

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Corpus:
        files = find_files(path)
        if len(files) > 1:
            raise ValueError(f"{path} is {len(files)} files. Load each, and add them up.")
        return cls._read(files[0])

    @classmethod
    def _read(cls, file: File) -> Corpus:
        try:
            with file.open() as (content, _):
                return cls._of(*read_counts(content, file.name, file.size))
        except _native.BadCountsError as error:
            raise ValueError(f"{file.name} is damaged: {error}. Count the text again.") from None

    def __reduce__(self) -> tuple[Any, ...]:
        return self._of, (self._recipe, list(self._arrays()))

    @classmethod
    def _of(cls, recipe: Recipe, arrays: Iterable[Arrays]) -> Corpus:
        corpus = cls(recipe)
        for words, columns in zip(corpus._counts.values(), arrays, strict=True):
            words.add_arrays(columns, 1, 1)
        return corpus

    def _arrays(self) -> Iterator[Arrays]:
        return (words.arrays() for words in self._counts.values())

    def _words(self, pretokenizer: Pretokenizer) -> _native.WordCounts:
        return self._counts[pretokenizer]

    # A corpus never changes once a user has it. These fill a new one.

    def _add(self, other: Corpus, weight: int = 1, min_count: int = 1, name: str = "A corpus") -> Corpus:
        other._recipe.check_serves(self._recipe, name)
        for split, words in self._counts.items():
            words.add_arrays(other._counts[split].arrays(), weight, min_count)
        return self

    def _count(self, texts: Texts, threads: int, progress: bool, weight: int = 1) -> Corpus:
        if isinstance(texts, Reader):
            return self._count_batches(texts._batches(progress), threads, weight)
        unread = items_of("texts", texts)
        unread_weights = iter(texts.values() if isinstance(texts, Mapping) else ())
        with progress_bar(progress, "Reading", "documents") as advance:
            while batch := _native.take_texts(unread, _BATCH_LENGTH):
                weights = [whole_number("Each count in texts", each) for each in islice(unread_weights, len(batch))]
                self._count_texts(batch, weights, threads)
                advance(len(batch))
                del batch  # Or two batches would be in memory at once.
        return self

    def _count_batches(self, batches: Iterable[Batch], threads: int, weight: int = 1) -> Corpus:
        for batch in gathered(map(documents_in, batches) if self._recipe.normalizer else batches):
            self._count_texts(batch, [] if weight == 1 else [weight] * len(batch), threads)
            del batch
        return self

    def _count_texts(self, texts: tuple[Any, ...], weights: list[int], threads: int) -> None:
        if self._recipe.normalizer:
            texts, weights = self._normal_documents(texts, weights)
        for split, words in self._counts.items():
            words.add(texts, weights, split.native(), self._native_specials, threads)

    def _normal_documents(self, texts: tuple[str, ...], weights: list[int]) -> tuple[tuple[str, ...], list[int]]:
        """Special tokens are found first, in the text as it is."""
        documents, document_weights = [], []
        for text, weight in zip(texts, weights or repeat(1), strict=False):
            _native.to_utf8(text)  # So that an error gives a position in the caller's text.
            for document in self._special_finder.cut(text)[::2]:
                documents.append(nfc(document))
                document_weights.append(weight)
        return tuple(documents), document_weights

    @cached_property
    def _special_finder(self) -> SpecialFinder:
        return SpecialFinder(self._recipe.special_tokens)

    @cached_property
    def _native_specials(self) -> _native.Specials:
        """With a normalizer, the text is cut already, and what NFC makes of it is no special token."""
        texts = () if self._recipe.normalizer else self._recipe.special_tokens
        return _native.Specials([(text, 0) for text in texts])


def gathered(batches: Iterable[Batch]) -> Iterator[tuple[Any, ...]]:
    """Yield enough documents, and blocks of lines, at a time to keep the threads busy."""
    held: list[str | bytes] = []
    length = 0
    for batch in batches:
        texts = [batch] if isinstance(batch, bytes) else batch
        held += texts
        if (length := length + sum(map(len, texts)) + 16 * len(texts)) >= _BATCH_LENGTH:
            yield tuple(held)
            held, length = [], 0
    yield tuple(held)
