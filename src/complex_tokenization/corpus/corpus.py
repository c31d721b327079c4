"""Counted text, which is all that training reads: the `Counts`, their public `Corpus`, and how a model encodes them."""

from __future__ import annotations

import io
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import chain
from operator import itemgetter
from typing import TYPE_CHECKING, Any, BinaryIO, NamedTuple

from ..base import Advance, StrPath, _native, items_of, progress_bar, public, redacted, replacing, whole_number
from ..base.batches import Block, Jobs, Passage, each_job, texts_in
from ..encoding.codec import codec_for
from ..models import CountSettings, Model
from ..models.safe_cuts import cuts_for_counting, cuts_for_encoding
from ..reading.files import File
from ..reading.reader import Inputs, Reader
from ..reading.sections import Needs
from ..storage.counts_file import Arrays, read_counts, write_counts
from ..text import END_OF_TEXT, NO_SPECIALS, PLAINLY, Pretokenizer, Stages

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray


BATCH_LENGTH = 1 << 18
# Long jobs repeat fewer words between them, and short ones share out a small corpus.
LONGEST_JOB = 1 << 22
_SHORTEST_JOB = 1 << 19
_WEIGHTED_LENGTH = 2_000_000  # For each thread, as texts with counts are not read while others are counted.
_PASSAGE_BYTES = 1 << 18
_WITHOUT_COUNTS = itemgetter(0, 1, 3, 4)  # Of one split's arrays.


class Ingredient(NamedTuple):
    """One source of a mixture."""

    name: str
    counts: Counts
    weight: int


class Counts:
    """For each pretokenizer: the distinct words with their counts, in first-seen order, and perhaps the documents."""

    def __init__(self, settings: CountSettings) -> None:
        self.settings = settings
        self._words = {split: _native.WordCounts(keeps) for split, keeps in settings.splits.items()}
        # In a mixture: the same words in the same order, without the weights. Thresholds go by these.
        self.unweighted: Counts | None = None
        self.ingredients: Sequence[Ingredient] = ()
        self.dropped_share = 0.0  # Of the text, with its rare words.

    @classmethod
    def of_arrays(cls, settings: CountSettings, arrays: Iterable[Arrays]) -> Counts:
        """Arrays beyond one for each split are those without the weights."""
        counts = cls(settings)
        unread = iter(arrays)
        for words in counts._words.values():
            words.add_arrays(next(unread), 1, 1)
        if rest := list(unread):
            counts.unweighted = cls.of_arrays(settings, rest)
            if list(map(_WITHOUT_COUNTS, counts._own_arrays())) != list(map(_WITHOUT_COUNTS, rest)):
                raise _native.BadCountsError("its two counts are of different texts")
        return counts

    @classmethod
    def read(cls, file: File) -> Counts:
        try:
            if not file.is_on_disk:
                return cls.of_arrays(*read_counts(io.BytesIO(b"".join(file.chunks())), file.name, file.size))
            with file.opened(seeks=True) as stored, io.BufferedReader(stored) as content:
                return cls.of_arrays(*read_counts(content, file.name, file.size))
        except _native.BadCountsError as error:
            raise ValueError(f"{file.name} is damaged: {error}. Count the text again.") from None

    def write(self, file: BinaryIO) -> None:
        write_counts(file, self.settings, self.arrays(), weighted=self.unweighted is not None)

    def __reduce__(self) -> tuple[Any, ...]:
        return self.of_arrays, (self.settings, list(self.arrays()))

    def arrays(self) -> Iterator[Arrays]:
        return chain(self._own_arrays(), self.unweighted.arrays() if self.unweighted else ())

    def _own_arrays(self) -> Iterator[Arrays]:
        return (words.arrays() for words in self._words.values())

    def words(self, pretokenizer: Pretokenizer) -> _native.WordCounts:
        split = self.settings.split_like(pretokenizer)
        assert split
        return self._words[split]

    @property
    def total_bytes(self) -> int:
        return min(words.total_bytes for words in self._words.values())

    def weighted_texts(self, split: Pretokenizer) -> list[tuple[str, int]]:
        """For one of its own splits, return the distinct documents with their counts, or else the words."""
        words = self._words[split].words()
        if not self.settings.splits[split]:
            return words
        return [("".join(words[word][0] for word in each), count) for each, count in self._words[split].documents()]

    def without_rare_words(self, min_count: int) -> Counts:
        if min_count == 1:
            return self
        kept = Counts(self.settings)
        for split, words in kept._words.items():
            judged = self.unweighted.words(split) if self.unweighted else None
            words.add_arrays(self.words(split).arrays(), 1, min_count, judged)
        kept.unweighted = self.unweighted and self.unweighted.without_rare_words(min_count)
        kept.ingredients = self.ingredients
        kept.dropped_share = 1 - kept.total_bytes / self.total_bytes if self.total_bytes else 0
        return kept

    def add(self, other: Counts, copies: int = 1, name: str = "A corpus", weight: int | None = None) -> None:
        """A mixture's `weight` multiplies the counts as `copies` does, but is nothing to the thresholds."""
        other = other.serving(self.settings, name)
        self.settings = self.settings.shared_with(other.settings)
        self._words = {split: self._words[split] for split in self.settings.splits}
        if self.unweighted is None and (weight or other.unweighted):
            unweighted = Counts(self.settings)
            unweighted.add(self)
            self.unweighted = unweighted
        if self.unweighted:
            self.unweighted.add(other.unweighted or other, copies)
        for split, words in self._words.items():
            words.add_arrays(other.words(split).arrays(), copies * (weight or 1), 1)

    def serving(self, needed: CountSettings, name: str = "This corpus") -> Counts:
        """Return these counts without what is banned, or raise ValueError if they were made for other settings."""
        self.settings.check_serves(needed, name)
        is_end_new = END_OF_TEXT in {*needed.special_tokens} - {*self.settings.special_tokens}
        if is_end_new and any(b"endoftext" in arrays[0] for arrays in self._own_arrays()):
            problem = f"{name} was counted with {END_OF_TEXT} as plain text, and this model has it as a special token"
            raise ValueError(f"{problem}. Use the same settings for both, or count the text again.")
        if needed.ban in (None, self.settings.ban):
            return self
        whole = [split for split, keeps in self.settings.splits.items() if keeps or split == Pretokenizer.of("none")]
        if not whole:
            raise ValueError(f"{name} holds words, and a ban needs the text around them. Count again with `banned`.")
        counts = Counts(needed)
        counts.add_weighted(self.weighted_texts(whole[0]), threads=1)
        counts.unweighted = self.unweighted and self.unweighted.serving(needed)
        counts.ingredients = [each._replace(counts=each.counts.serving(needed, each.name)) for each in self.ingredients]
        return counts

    def add_texts(self, texts: Iterable[str] | Mapping[str, int], threads: int, progress: bool) -> None:
        unread = items_of("texts", texts)
        with progress_bar(progress, "Reading", "documents") as advance:
            if isinstance(texts, Mapping):
                for batch in _in_batches(unread, _WEIGHTED_LENGTH * threads, advance):
                    weighted = [(text, whole_number("Each count in texts", texts[text])) for text in batch]
                    self.add_weighted(weighted, threads)
            else:
                self.add_jobs(_growing_jobs(_in_batches(unread, BATCH_LENGTH, advance), threads), threads)

    def add_weighted(self, documents: list[tuple[str, int]], threads: int) -> None:
        if self.settings.ban:
            documents = [(stretch, weight) for text, weight in documents for stretch in self._rest_of(text)]
        texts = tuple(text for text, _ in documents)
        weights = [weight for _, weight in documents]
        for split, words in self._words.items():
            words.add(texts, weights, split.native(), self._stages, threads)

    def add_files(self, inputs: Inputs, threads: int, progress: bool) -> None:
        share = LONGEST_JOB if inputs.size is None else inputs.size // (8 * threads)
        with inputs.jobs(needs_of(self.settings), progress, min(max(share, _SHORTEST_JOB), LONGEST_JOB)) as jobs:
            self.add_jobs(jobs, threads)

    def add_jobs(self, jobs: Jobs, threads: int) -> None:
        if self.settings.ban:
            jobs = map(self._without_banned, each_job(jobs))
        splits = tuple((words, split.native()) for split, words in self._words.items())
        _native.count_jobs(jobs, splits, self._stages, threads)

    def _without_banned(self, job: Iterable[Block]) -> list[Block]:
        """Bans run in Python, so the calling thread reads and parses too."""
        blocks = []
        for block in job:
            batch = block.parse()
            stretches = [stretch for text in texts_in(batch) for stretch in self._rest_of(text)]
            if not isinstance(batch, Passage):
                blocks.append(Block.parsed(block.size, stretches))
                continue
            for number, stretch in enumerate(stretches, start=1):
                is_first = batch.is_first or number > 1
                is_last = batch.is_last or number < len(stretches)
                blocks.append(Block.parsed(len(stretch), Passage(stretch.encode(), is_first, is_last)))
        return blocks

    def _rest_of(self, text: str) -> list[str]:
        """A ban matches the text as it is written, and as it is learned."""
        ban = self.settings.ban
        normalizer = self.settings.normalizer
        assert ban
        stretches = ban.rest_of(text)
        if normalizer is None:
            return stretches
        normalized = list(map(normalizer.apply, stretches))
        return stretches if normalized == stretches else [rest for each in normalized for rest in ban.rest_of(each)]

    @cached_property
    def _stages(self) -> _native.Stages:
        tokens = dict.fromkeys(self.settings.special_tokens, (0, PLAINLY))
        return Stages(tokens, self.settings.normalizer).native


def needs_of(settings: CountSettings) -> Needs:
    return Needs(cuts_for_counting(settings))


def _growing_jobs(batches: Iterator[list[str]], threads: int) -> Jobs:
    """How much will come is unknown, so jobs grow with what has come."""
    job: list[Block] = []
    for number, batch in enumerate(batches):
        job.append(Block.parsed(BATCH_LENGTH, batch))
        if len(job) * BATCH_LENGTH >= min(max(number * BATCH_LENGTH // (2 * threads), _SHORTEST_JOB), LONGEST_JOB):
            yield job
            job = []
    yield job


def _in_batches(texts: Iterator[str], length: int, advance: Advance) -> Iterator[list[str]]:
    while batch := _native.take_texts(texts, length):
        yield batch
        advance(len(batch))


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

    def save(self, path: StrPath) -> None:
        """Write a counts file. An earlier file stays as it was unless this succeeds."""
        with replacing(path) as file:
            self.counts.write(file)

    @classmethod
    def load(cls, path: StrPath) -> Corpus:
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


def token_frequencies(model: Model, counts: Counts, engine: str, threads: int) -> NDArray[np.float64]:
    """Return how often the counted text uses each id."""
    import numpy as np

    # A unigram model has given up the pattern that its text was counted under.
    split = counts.settings.split_like(model.phase.pretokenizer) or list(counts.settings.splits)[-1]
    weighted = counts.weighted_texts(split)
    if not counts.settings.splits[split] and not model.phase.connected:  # These are words, cut already.
        model = model.with_settings(pretokenizer=Pretokenizer.of("none"), second_phase=None)
    codec = codec_for(model.with_settings(normalizer=None), engine)
    safe_cut = cuts_for_encoding(codec.model, NO_SPECIALS)
    if safe_cut and any(len(text) > _PASSAGE_BYTES for text, _ in weighted):
        weighted = [(passage, count) for text, count in weighted for passage in _passages_of(text, safe_cut)]
    ids, bounds = codec.encode_to_numpy(tuple(text for text, _ in weighted), NO_SPECIALS, threads)
    weights = np.repeat(np.array([count for _, count in weighted], float), np.diff(bounds))
    return np.bincount(ids, weights, len(model.vocabulary)).astype(float)


def _passages_of(text: str, safe_cut: Callable[[bytes], int]) -> Iterator[str]:
    """A whole file may be too long for one call, and would keep only one thread busy."""
    data = text.encode()
    start = 0
    for end in range(_PASSAGE_BYTES, len(data), _PASSAGE_BYTES):
        if cut := safe_cut(data[end - _PASSAGE_BYTES : end]):
            yield data[start : end - _PASSAGE_BYTES + cut].decode()
            start = end - _PASSAGE_BYTES + cut
    yield data[start:].decode()
