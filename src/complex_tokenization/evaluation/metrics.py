"""The figures for one tokenizer on one text. docs/guides/evaluation.md defines them."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from itertools import chain, pairwise
from math import log

import numpy as np

from ..base import _native, batched, excerpts_of, thread_count
from .subjects import OwnSubject, Spans, Subject

RENYI_ALPHA = 2.5
BITS_PER_LOST_BYTE = 8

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
        self.lost_bytes = 0  # Of the text that became unknown tokens, or was dropped.
        if isinstance(subject, OwnSubject) and subject.split_counter:
            self._add_natively(subject, subject.split_counter, text)
        else:
            for batch in _short_batches(text.documents):
                spans = subject.spans(batch)
                self.counts += np.bincount(spans.ids, minlength=subject.vocab_size)
                self._add_by_offsets(subject, batch, spans)
        self.unknown_tokens = 0 if subject.unknown_id is None else int(self.counts[subject.unknown_id])
        # Lost text costs a token for each byte, as if the tokenizer fell back on bytes. So losing it never pays.
        self.tokens = int(self.counts.sum()) + max(self.lost_bytes - self.unknown_tokens, 0)

    def _add_by_offsets(self, subject: Subject, documents: Sequence[str], spans: Spans) -> None:
        """This is the definition, and works for any tokenizer."""
        self.split_characters += len(split_positions(subject, "".join(documents), spans))
        self.split_clusters += _count_split_clusters(documents, spans)
        ids = spans.ids.tolist()
        for document, (start, end) in zip(documents, pairwise(spans.bounds.tolist()), strict=True):
            self._add_round_trip(subject, document, ids[start:end])

    def _add_round_trip(self, subject: Subject, document: str, ids: list[int]) -> None:
        if subject.decode(ids) == document:
            self.round_trips += 1
        else:
            known_ids = [each for each in ids if each != subject.unknown_id]
            self._add_loss(_folded(document), _folded(subject.text_in(known_ids)))

    def _add_loss(self, document: str, kept: str) -> None:
        """Offsets would not show it, as a token also spans the marks that a normalizer dropped from within it."""
        lost = Counter(document) - Counter(kept)
        if not lost:
            return
        self.lost_bytes += sum(len(character.encode()) * count for character, count in lost.items())
        self.split_characters += lost.total()  # No token holds them.
        lost_clusters = Counter(_native.split_clusters(document)) - Counter(_native.split_clusters(kept))
        self.split_clusters += lost_clusters.total()

    def _add_natively(
        self, subject: Subject, counter: _native.SplitCounter | _native.ScriptSplitCounter, text: Text
    ) -> None:
        """The counter takes the documents whose tokens simply join to them, which is nearly all."""
        threads = thread_count(None)
        at_once = _CHARACTERS_PER_THREAD * threads * len(text.documents) // text.characters + 1
        for first in range(0, len(text.documents), at_once):
            documents = text.documents[first : first + at_once]
            ids, bounds = subject.encode(documents)
            self.counts += np.bincount(ids, minlength=subject.vocab_size)
            characters, clusters, unmatched = counter.count(documents, ids, bounds, threads)
            self.split_characters += characters
            self.split_clusters += clusters
            if isinstance(counter, _native.ScriptSplitCounter):  # It does not compare the tokens with the text.
                for index in set(range(len(documents))).difference(unmatched):
                    self._add_round_trip(subject, documents[index], ids[bounds[index] : bounds[index + 1]].tolist())
            else:
                self.round_trips += len(documents) - len(unmatched)
            for batch in _short_batches(documents[index] for index in unmatched):
                self._add_by_offsets(subject, batch, subject.spans(batch))


def _folded(text: str) -> str:
    """A character that comes back in another case or form, or as another kind of space, is not lost."""
    folded = unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", text).casefold())
    return re.sub(r"\s", " ", folded)


def _short_batches(documents: Iterable[str]) -> Iterator[list[str]]:
    return batched(documents, _CHARACTERS_WITH_OFFSETS, lambda document: len(document) + 1)


def measure(subject: Subject, text: Text) -> dict[str, float]:
    tally = Tally(subject, text)
    tokens = tally.tokens
    known = tally.counts if subject.unknown_id is None else np.delete(tally.counts, subject.unknown_id)
    with_lost = np.append(known, tokens - known.sum())  # All that is lost counts as one token, used that often.
    return {
        "vocab_size": subject.vocab_size,
        "tokens": tokens,
        "unknown_tokens": tally.unknown_tokens / max(int(tally.counts.sum()), 1),
        "lost_text": min(tally.lost_bytes / text.bytes, 1.0),
        "bytes_per_token": text.bytes / max(tokens, 1),
        "characters_per_token": text.characters / max(tokens, 1),
        "tokens_per_word": tokens / max(text.words, 1),
        "vocabulary_used": int(np.count_nonzero(known)) / subject.vocab_size,
        "renyi_efficiency": _renyi_efficiency(with_lost, subject.vocab_size),
        "split_characters": min(tally.split_characters / text.characters, 1.0),
        "split_clusters": min(tally.split_clusters / text.clusters, 1.0),
        "round_trips": tally.round_trips / len(text.documents),
    }


def _renyi_efficiency(counts: np.ndarray, vocab_size: int) -> float:
    if np.count_nonzero(counts) < 2:
        return 0.0
    shares = counts / counts.sum()
    entropy = log(np.sum(shares**RENYI_ALPHA)) / (1 - RENYI_ALPHA)
    return entropy / log(vocab_size)


def gini(values: Sequence[float]) -> float:
    """The mean difference between any two, over twice the mean."""
    array = np.asarray(values, float)
    return float(np.abs(array[:, None] - array).mean() / (2 * array.mean())) if array.any() else 0.0


def split_positions(subject: Subject, text: str, spans: Spans) -> set[int]:
    """Return the positions of the characters that no token holds whole."""
    ids, starts, ends = _tokens_with_text(spans)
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
    _, starts, ends = _tokens_with_text(spans)
    cluster_of = np.repeat(np.arange(len(cluster_lengths)), cluster_lengths)
    first_of_next = cluster_of[starts[1:]]
    last_of_this = cluster_of[ends[:-1] - 1]
    split = first_of_next[last_of_this >= first_of_next]
    return int(np.count_nonzero(np.bincount(split)))


def _tokens_with_text(spans: Spans) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    kept = spans.ends > spans.starts
    return spans.ids[kept], spans.starts[kept], spans.ends[kept]
