"""The figures for one tokenizer on one text. docs/guides/evaluation.md defines them."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from itertools import chain, pairwise
from math import log

import numpy as np

from .. import _native
from ..base.arguments import thread_count
from ..base.batches import batched
from ..base.passages import excerpts_of
from .ngram import NgramModel
from .subjects import OwnSubject, Spans, Subject

RENYI_ALPHA = 2.5

_CHARACTERS_PER_THREAD = 2_000_000  # For one native call.
_CHARACTERS_WITH_OFFSETS = 200_000  # Long enough for NumPy, and short enough to need little memory.


class Text:
    def __init__(self, name: str, documents: Iterable[str]) -> None:
        self.name = name
        whole = tuple(documents)
        self.document_count = len(whole)
        self.bytes, self.characters, self.words, self.clusters = _native.text_sizes(whole, thread_count(None))
        # Offsets, and other libraries' encodings, take a hundred times the memory of their text.
        self.documents = tuple(excerpt for document in whole for excerpt in excerpts_of(document))
        if not self.bytes:
            raise ValueError(f"{name} has no text to measure. Leave it out, or pass one that is not empty.")


class Tally:
    """The counts for one tokenizer on one text."""

    def __init__(self, subject: Subject, text: Text) -> None:
        self.counts = np.zeros(subject.vocab_size, np.int64)  # Of each id.
        self.split_characters = 0
        self.split_clusters = 0
        self.round_trips = 0
        if isinstance(subject, OwnSubject) and subject.split_counter:
            self._add_natively(subject, subject.split_counter, text)
            return
        for batch in _short_batches(text.documents):
            spans = subject.spans(batch)
            self._add_ids(spans.ids)
            self._add_by_offsets(subject, batch, spans)

    def _add_ids(self, ids: np.ndarray) -> None:
        self.counts += np.bincount(ids, minlength=len(self.counts))

    def _add_by_offsets(self, subject: Subject, documents: Sequence[str], spans: Spans) -> None:
        """This is the definition, and works for any tokenizer."""
        self.split_characters += len(split_places(subject, "".join(documents), spans))
        self.split_clusters += _count_split_clusters(documents, spans)
        ids = spans.ids.tolist()
        decoded = (subject.decode(ids[start:end]) for start, end in pairwise(spans.bounds.tolist()))
        self.round_trips += sum(map(str.__eq__, decoded, documents))

    def _add_natively(self, subject: Subject, counter: _native.SplitCounter, text: Text) -> None:
        """The counter takes the documents whose tokens simply join to them, which is nearly all."""
        threads = thread_count(None)
        at_once = _CHARACTERS_PER_THREAD * threads * len(text.documents) // text.characters + 1
        for first in range(0, len(text.documents), at_once):
            documents = text.documents[first : first + at_once]
            ids, bounds = subject.encode(documents)
            self._add_ids(ids)
            characters, clusters, unmatched = counter.count(documents, ids, bounds, threads)
            self.split_characters += characters
            self.split_clusters += clusters
            self.round_trips += len(documents) - len(unmatched)
            for batch in _short_batches(documents[index] for index in unmatched):
                self._add_by_offsets(subject, batch, subject.spans(batch))


def _short_batches(documents: Iterable[str]) -> Iterator[list[str]]:
    return batched(documents, _CHARACTERS_WITH_OFFSETS, lambda document: len(document) + 1)


def measure(subject: Subject, text: Text) -> dict[str, float]:
    tally = Tally(subject, text)
    tokens = int(tally.counts.sum())
    return {
        "vocab_size": subject.vocab_size,
        "tokens": tokens,
        "bytes_per_token": text.bytes / max(tokens, 1),
        "characters_per_token": text.characters / max(tokens, 1),
        "tokens_per_word": tokens / max(text.words, 1),
        "vocabulary_used": int(np.count_nonzero(tally.counts)) / subject.vocab_size,
        "renyi_efficiency": renyi_efficiency(tally.counts, subject.vocab_size),
        "split_characters": tally.split_characters / text.characters,
        "split_clusters": tally.split_clusters / text.clusters,
        "round_trips": tally.round_trips / len(text.documents),
    }


def renyi_efficiency(counts: np.ndarray, vocab_size: int) -> float:
    if np.count_nonzero(counts) < 2:
        return 0.0
    shares = counts / counts.sum()
    entropy = log(np.sum(shares**RENYI_ALPHA)) / (1 - RENYI_ALPHA)
    return entropy / log(vocab_size)


def gini(values: Sequence[float]) -> float:
    """The mean difference between any two, over twice the mean."""
    array = np.asarray(values, float)
    return float(np.abs(array[:, None] - array).mean() / (2 * array.mean())) if array.any() else 0.0


def bits_per_byte(model: NgramModel, subject: Subject, text: Text) -> float:
    ids, bounds = subject.encode(text.documents)
    nats = -float(model.logprobs(ids, bounds).sum())
    return nats / log(2) / text.bytes


def split_places(subject: Subject, text: str, spans: Spans) -> set[int]:
    """Return the places of the characters that no token holds whole."""
    ids, starts, ends = _held(spans)
    shared = ends[:-1] - starts[1:]  # How many characters each token shares with the next.
    split = set(starts[1:][shared == 1].tolist())
    whole: set[int] = set()
    # A script's cluster. Its tokens all span it, though each may hold whole characters.
    text_of = cache(lambda token_id: (subject.bytes_of(token_id) or b"").decode(errors="ignore"))
    columns = (column[shared > 1].tolist() for column in (ids[:-1], ids[1:], starts[1:], ends[:-1]))
    for before, after, start, end in zip(*columns, strict=True):
        split.update(range(start, end))
        held = text_of(before) + text_of(after)
        whole.update(at for at in range(start, end) if text[at] in held)
    return split - whole


def _count_split_clusters(documents: Iterable[str], spans: Spans) -> int:
    clusters = chain.from_iterable(map(_native.split_clusters, documents))
    cluster_lengths = np.fromiter(map(len, clusters), np.int32)
    _, starts, ends = _held(spans)
    cluster_of = np.repeat(np.arange(len(cluster_lengths)), cluster_lengths)
    first_of_next = cluster_of[starts[1:]]
    last_of_this = cluster_of[ends[:-1] - 1]
    split = first_of_next[last_of_this >= first_of_next]
    return int(np.count_nonzero(np.bincount(split)))


def _held(spans: Spans) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Leave out the tokens that hold no text."""
    kept = spans.ends > spans.starts
    return spans.ids[kept], spans.starts[kept], spans.ends[kept]
