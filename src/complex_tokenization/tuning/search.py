"""Trying recipes on a sample, and training the best."""

from __future__ import annotations

import heapq
import warnings
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from operator import attrgetter
from random import Random
from typing import Any, NamedTuple

from ..api.tokenizer import Tokenizer
from ..base import _native
from ..base.arguments import one_of, whole_number
from ..base.passages import passages_of
from ..base.progress import progress_bar
from ..corpus.texts import Texts, readable_again, weighted_documents
from ..evaluation.metrics import Text, bits_per_byte
from ..evaluation.ngram import NgramModel
from ..evaluation.subjects import OwnSubject
from ..interop.formats import GGUF, TOKENIZER_JSON, Format
from ..scripts import Script
from ..scripts.records import scripts_worth_trying
from ..text.bans import Ban
from ..training.fitting import NoRoomError
from .recipes import Recipe, recipes_for, recipes_for_gguf, yardstick

_HELD_OUT_SHARE = 0.1
_SMALLEST_SAMPLE = 4_000_000  # Bytes.
_SAMPLE_PER_TOKEN = 150

Weighted = tuple[str, int]


class _Drawn(NamedTuple):
    priority: float
    size: int
    text: str
    weight: int


def sample_of(documents: Iterable[Weighted], size: int) -> list[Weighted]:
    """Return about `size` bytes of passages, drawn in one pass, in a random order.

    This is priority sampling. A heavier document is likelier to be drawn, and keeps what that leaves of its weight.
    """
    random = Random(0)
    kept: list[_Drawn] = []  # A heap of those with the highest priorities.
    held = 0
    threshold = 1.0
    for text, weight in _in_passages(documents):
        priority = weight / (1 - random.random())
        if held >= size and priority <= kept[0].priority:
            threshold = max(threshold, priority)
            continue
        drawn = _Drawn(priority, len(_native.to_utf8(text)), text, weight)
        heapq.heappush(kept, drawn)
        held += drawn.size
        while held - kept[0].size >= size:
            dropped = heapq.heappop(kept)
            held -= dropped.size
            threshold = max(threshold, dropped.priority)
    kept.sort()
    if any(drawn.weight != kept[0].weight for drawn in kept):  # Or the light ones would come first.
        random.shuffle(kept)
    return [(drawn.text, max(round(drawn.weight / threshold), 1)) for drawn in kept]


def _in_passages(documents: Iterable[Weighted]) -> Iterator[Weighted]:
    for text, weight in documents:
        if not isinstance(text, str):
            raise TypeError(f"Each item of texts must be str, not {type(text).__name__}.")
        if weight:
            yield from ((passage, weight) for passage in passages_of(text))


def split_off_held_out(sample: list[Weighted]) -> tuple[list[Weighted], list[Weighted]]:
    """Return what to train on, and the tenth that is held out. A small sample is first cut finer."""
    total = sum(len(text) for text, _ in sample)
    training: list[Weighted] = []
    held_out: list[Weighted] = []
    owed = 0.0  # How many characters the held-out part is short of its share.
    for text, weight in sample:
        for passage in passages_of(text, total):
            if owed < 0:
                training.append((passage, weight))
            else:
                held_out.append((passage, weight))
                owed -= len(passage)
            owed += _HELD_OUT_SHARE * len(passage)
    if not training:
        raise ValueError("Tuning holds out some lines, and the text is at most one short line. Give it more.")
    return training, held_out


class Trial(NamedTuple):
    """A `recipe`, with its `tokens` and `bits_per_byte` on the held-out part of the sample."""

    recipe: str
    tokens: int
    bits_per_byte: float


class Tuning(NamedTuple):
    """The trained `tokenizer`, the `winner` among the `trials`, and those. The first trial is flat BPE's."""

    tokenizer: Tokenizer
    winner: Trial
    trials: list[Trial]


def tune(
    texts: Texts,
    vocab_size: int,
    *,
    by: str = "tokens",
    exportable: bool = True,
    gguf: bool = False,
    pretokenizer: object | None = None,
    special_tokens: Iterable[str] = (),
    eos_token: str | None = None,
    banned: Iterable[Any] = (),
    progress: bool = False,
    threads: int | None = None,
) -> Tuning:
    """Try recipes on a sample of `texts`, and train the best on all of them.

    Args:
        texts: documents, a mapping from each to its count, or a `Mixture`. Streams are held in memory.
        vocab_size: how many ids the result has.
        by: pick the fewest "tokens" or "bits" per byte, on a tenth of the sample that is held out.
        exportable: try only what tokenizer.json expresses exactly.
        gguf: try only what llama.cpp runs exactly.
        pretokenizer: try only recipes that learn under this one.
        special_tokens: as for `Tokenizer`.
        eos_token: likewise.
        banned: as for `Tokenizer.train`.
        progress: show a bar.
        threads: how many to use. By default, one for each core.
    """
    measure = {"tokens": "tokens", "bits": "bits_per_byte"}[one_of("by", by, ("tokens", "bits"))]
    specials: dict[str, Any] = {
        "special_tokens": list(Tokenizer(special_tokens=special_tokens).special_tokens),
        "eos_token": eos_token,
    }
    smallest_size = Tokenizer(**specials).vocab_size
    size = whole_number("vocab_size", vocab_size, smallest_size, _native.MAX_VOCABULARY)
    formats = [format for format, is_wanted in ((TOKENIZER_JSON, exportable), (GGUF, gguf)) if is_wanted]
    ban = Ban.of(banned)
    options = {"banned": [each.compiled for each in ban.patterns] if ban else [], "threads": threads}
    texts = readable_again(texts)
    sample = sample_of(weighted_documents(texts), max(_SMALLEST_SAMPLE, _SAMPLE_PER_TOKEN * size))
    training, held_out = split_off_held_out(sample)
    weights: Counter[str] = Counter()
    for text, weight in training:
        weights[text] += weight
    recipes = [yardstick(pretokenizer)]
    if gguf:
        recipes += recipes_for_gguf(pretokenizer)
    elif exportable:
        recipes += [recipe for recipe in recipes_for(size, [], "unigram", pretokenizer) if recipe.exports]
    else:
        recipes += recipes_for(size, _scripts_in(held_out), "fewest", pretokenizer)
    trials: list[Trial] = []
    candidates: dict[Trial, Recipe] = {}
    obstacles: list[str] = []
    with progress_bar(progress, "Trying", "recipes", len(recipes)) as advance:
        for recipe in recipes:
            # A sample may run out of merges. A recipe is dropped if its base tokens do not fit. Flat BPE's always do.
            with warnings.catch_warnings(action="ignore"), suppress(NoRoomError):
                tokenizer = recipe.train(weights, size, specials, options)
                obstacle = _obstacle(tokenizer, formats)
                if obstacle is None or recipe is recipes[0]:  # The others are compared with the first.
                    trials.append(_trial(recipe, tokenizer, training, held_out))
                if obstacle is None:
                    candidates[trials[-1]] = recipe
                else:
                    obstacles.append(obstacle)
            advance(1)
    # The whole text can have a larger alphabet than the sample, or teach a token that does not export.
    ranking = sorted(candidates, key=attrgetter(measure))
    if exportable and trials[0] in candidates:
        ranking.insert(1, trials[0])  # Flat BPE is the likeliest to export.
    for winner in dict.fromkeys(ranking):
        with suppress(NoRoomError):
            tokenizer = candidates[winner].train(texts, size, specials, options)
            obstacle = _obstacle(tokenizer, formats)
            if obstacle is None:
                return Tuning(tokenizer, winner, trials)
            obstacles.append(obstacle)
    raise ValueError(f"No recipe gives a model that {obstacles[-1]} Change that, or pass only `exportable=False`.")


def _trial(recipe: Recipe, tokenizer: Tokenizer, training: list[Weighted], held_out: list[Weighted]) -> Trial:
    subject = OwnSubject(tokenizer)
    language_model = NgramModel(*subject.encode([text for text, _ in training]), subject.vocab_size)
    by_weight = defaultdict(list)
    for text, weight in held_out:
        by_weight[weight].append(text)
    tokens = 0
    bits = 0.0
    total_bytes = sum(len(text.encode()) * weight for text, weight in held_out)
    for weight, documents in by_weight.items():
        tokens += weight * len(subject.encode(documents)[0])
        share = weight * sum(len(text.encode()) for text in documents) / total_bytes
        bits += share * bits_per_byte(language_model, subject, Text("held out", documents))
    return Trial(recipe.name, tokens, bits)


def _obstacle(tokenizer: Tokenizer, formats: Iterable[Format]) -> str | None:
    for format in formats:
        if error := format.obstacle(tokenizer.model):
            return f"{format.title} expresses: {error}. {error.remedy}".rstrip()
    return None


def _scripts_in(documents: list[Weighted]) -> list[Script]:
    clusters = Counter(cluster for text, _ in documents for cluster in _native.split_clusters(text))
    return scripts_worth_trying(clusters)
