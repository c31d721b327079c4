"""The public corpus."""

from __future__ import annotations

import io
import os
from dataclasses import replace

from ..base.arguments import whole_number
from ..base.atomic import replacing
from ..base.public import public
from ..base.urls import redacted
from ..reading.reader import Reader
from ..storage.counts_file import read_counts
from .counting import Counts


@public
class Corpus:
    """Counted text, from `Tokenizer.count`. Training on it gives the very model that the text gives.

    For each pretokenizer it has the distinct words with their counts, in first-seen order, and where a phase joins
    words, the distinct documents too. `first + second` is the one text after the other, and `corpus * 3` a text
    three times over. A corpus never changes.

    Examples:
        >>> tokenizer = Tokenizer()
        >>> corpus = tokenizer.count(["low lower"]) + 3 * tokenizer.count(["new newer"])
        >>> tokenizer.train(corpus.without_rare_words(2), num_merges=1)
        [('n', 'e')]
    """

    def __init__(self, counts: Counts) -> None:
        if not isinstance(counts, Counts):
            raise TypeError("A Corpus depends on a tokenizer's settings. Make one with tokenizer.count(texts).")
        self.counts = counts

    @property
    def total_bytes(self) -> int:
        """The text's size times its weights, without special tokens and dropped words."""
        return self.counts.total_bytes

    def __add__(self, other: Corpus) -> Corpus:
        if not isinstance(other, Corpus):
            return NotImplemented
        settings = self.counts.settings
        total = Counts(settings if settings.ban == other.counts.settings.ban else replace(settings, ban=None))
        total.add(self.counts)
        total.add(other.counts)
        return Corpus(total)

    def __mul__(self, weight: int) -> Corpus:
        total = Counts(self.counts.settings)
        total.add(self.counts, whole_number("A weight", weight, 1))
        return Corpus(total)

    __rmul__ = __mul__

    def without_rare_words(self, min_count: int) -> Corpus:
        """Drop the words that occur less often. Each cuts its document in two."""
        return Corpus(self.counts.without_rare_words(whole_number("min_count", min_count, 1)))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a counts file. An earlier file stays as it was unless this succeeds."""
        with replacing(path) as file:
            self.counts.write(file)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Corpus:
        """Read a counts file, from a path or a URL."""
        files = Reader(path).files
        if len(files) > 1:
            raise ValueError(f"{redacted(str(path))} is {len(files)} files. Load each, and add them up.")
        return cls(Counts.read(files[0]))

    def __getstate__(self) -> bytes:
        """A pickle holds the counts file, which every later release reads."""
        file = io.BytesIO()
        self.counts.write(file)
        return file.getvalue()

    def __setstate__(self, state: bytes) -> None:
        self.counts = Counts.of_arrays(*read_counts(io.BytesIO(state), "The pickle", len(state)))
