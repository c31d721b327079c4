"""The figures for one tokenizer on one text. docs/evaluation.md defines them."""

from collections.abc import Iterable, Sequence
from functools import cache, cached_property
from itertools import chain, pairwise
from math import log
from typing import NamedTuple

import numpy as np

from .. import _native
from ..base.batches import batched
from .ngram import NgramModel
from .subjects import Spans, Subject

RENYI_ALPHA = 2.5

_BATCH_CHARACTERS = 200_000


class _Batch(NamedTuple):
    documents: list[str]
    cluster_lengths: np.ndarray


class Text:
    def __init__(self, name: str, documents: Iterable[str]) -> None:
        self.name = name
        self.documents = list(documents)
        self.bytes = sum(len(_native.to_utf8(document, "Each document")) for document in self.documents)
        if not self.bytes:
            raise ValueError(f"{name} has no text to measure. Leave it out, or pass one that is not empty.")

    @cached_property
    def batches(self) -> list[_Batch]:
        """The documents in runs that are long enough for NumPy, and short enough to need little memory."""
        batches = []
        for documents in batched(self.documents, _BATCH_CHARACTERS, lambda document: len(document) + 1):
            clusters = chain.from_iterable(map(_native.split_clusters, documents))
            batches.append(_Batch(documents, np.fromiter(map(len, clusters), np.int32)))
        return batches


def measure(subject: Subject, text: Text) -> dict[str, float]:
    counts = np.zeros(subject.vocab_size, np.int64)
    split_characters = split_clusters = round_trips = 0
    for documents, cluster_lengths in text.batches:
        spans = subject.spans(documents)
        counts += np.bincount(spans.ids, minlength=len(counts))
        split_characters += len(split_places(subject, "".join(documents), spans))
        split_clusters += _count_split_clusters(cluster_lengths, spans)
        ids = spans.ids.tolist()
        decoded = (subject.decode(ids[start:end]) for start, end in pairwise(spans.bounds.tolist()))
        round_trips += sum(map(str.__eq__, decoded, documents))
    tokens = int(counts.sum())
    characters = sum(map(len, text.documents))
    words = sum(len(document.split()) for document in text.documents)
    return {
        "vocab_size": subject.vocab_size,
        "tokens": tokens,
        "bytes_per_token": text.bytes / max(tokens, 1),
        "characters_per_token": characters / max(tokens, 1),
        "tokens_per_word": tokens / max(words, 1),
        "vocabulary_used": int(np.count_nonzero(counts)) / subject.vocab_size,
        "renyi_efficiency": renyi_efficiency(counts, subject.vocab_size),
        "split_characters": split_characters / characters,
        "split_clusters": split_clusters / sum(len(batch.cluster_lengths) for batch in text.batches),
        "round_trips": round_trips / len(text.documents),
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


def _count_split_clusters(cluster_lengths: np.ndarray, spans: Spans) -> int:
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
