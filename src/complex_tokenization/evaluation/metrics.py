"""The figures for one tokenizer on one text. docs/evaluation.md defines them."""

from collections.abc import Iterable, Sequence
from functools import cache, cached_property
from itertools import chain, pairwise
from math import log
from typing import NamedTuple

import numpy as np

from .. import _native
from .ngram import NgramModel
from .subjects import Spans, Subject

RENYI_ALPHA = 2.5

_BATCH_CHARACTERS = 200_000


class _Batch(NamedTuple):
    documents: list[str]
    cluster_lengths: np.ndarray


class Text:
    def __init__(self, name: str, documents: Iterable[str]) -> None:
        self.name, self.documents = name, list(documents)
        self.bytes = sum(len(_native.to_utf8(document, "Each document")) for document in self.documents)
        if not self.bytes:
            raise ValueError(f"{name} has no text to measure. Leave it out, or pass one that is not empty.")

    @cached_property
    def batches(self) -> list[_Batch]:
        """The documents in runs that are long enough for NumPy, and short enough to need little memory."""
        numbers = np.cumsum([len(document) + 1 for document in self.documents]) // _BATCH_CHARACTERS
        cuts = [0, *(np.flatnonzero(np.diff(numbers)) + 1).tolist(), len(numbers)]
        runs = (self.documents[start:end] for start, end in pairwise(cuts))
        return [
            _Batch(run, np.fromiter(map(len, chain.from_iterable(map(_native.split_clusters, run))), np.int32))
            for run in runs
        ]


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
    tokens, characters = int(counts.sum()), sum(map(len, text.documents))
    return {
        "vocab_size": subject.vocab_size,
        "tokens": tokens,
        "bytes_per_token": text.bytes / max(tokens, 1),
        "characters_per_token": characters / max(tokens, 1),
        "tokens_per_word": tokens / max(sum(len(document.split()) for document in text.documents), 1),
        "vocabulary_used": int(np.count_nonzero(counts)) / subject.vocab_size,
        "renyi_efficiency": renyi_efficiency(counts, subject.vocab_size),
        "split_characters": split_characters / characters,
        "split_clusters": split_clusters / sum(len(batch.cluster_lengths) for batch in text.batches),
        "round_trips": round_trips / len(text.documents),
    }


def renyi_efficiency(counts: np.ndarray, vocab_size: int) -> float:
    if np.count_nonzero(counts) < 2:
        return 0.0
    return log(np.sum((counts / counts.sum()) ** RENYI_ALPHA)) / (1 - RENYI_ALPHA) / log(vocab_size)


def gini(values: Sequence[float]) -> float:
    """The mean difference between any two, over twice the mean."""
    array = np.asarray(values, float)
    return float(np.abs(array[:, None] - array).mean() / (2 * array.mean())) if array.any() else 0.0


def bits_per_byte(model: NgramModel, subject: Subject, text: Text) -> float:
    return -float(model.logprobs(*subject.encode(text.documents)).sum()) / log(2) / text.bytes


def split_places(subject: Subject, text: str, spans: Spans) -> set[int]:
    """Return the places of the characters that no token holds whole."""
    ids, starts, ends = _held(spans)
    shared = ends[:-1] - starts[1:]
    split, whole = set(starts[1:][shared == 1].tolist()), set[int]()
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
    first, last = cluster_of[starts[1:]], cluster_of[ends[:-1] - 1]
    return int(np.count_nonzero(np.bincount(first[last >= first])))


def _held(spans: Spans) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Leave out the tokens that hold no text."""
    kept = spans.ends > spans.starts
    return spans.ids[kept], spans.starts[kept], spans.ends[kept]
