"""Trying recipes on a sample, and training the best."""

from __future__ import annotations

import warnings
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from operator import attrgetter
from typing import NamedTuple

from .. import _native
from ..api.tokenizer import Tokenizer, model_of
from ..base.arguments import items_of, one_of, whole_number
from ..base.inexact import InexactError
from ..base.progress import progress_bar
from ..evaluation.metrics import Text, bits_per_byte
from ..evaluation.ngram import NgramModel
from ..evaluation.subjects import OwnSubject
from ..interop.tokenizer_json import TOKENIZER_JSON
from ..reading.reader import inputs_in
from ..scripts import Script
from ..scripts.built_in import scripts_worth_trying
from ..training.fitting import NoRoomError
from .recipes import Recipe, recipes_for
from .sampling import sample_of

_SMALLEST_SAMPLE = 4_000_000  # Bytes.
_SAMPLE_PER_TOKEN = 150


class Trial(NamedTuple):
    recipe: str
    tokens: int
    bits_per_byte: float


class Tuning(NamedTuple):
    """The first trial is flat BPE's."""

    tokenizer: Tokenizer
    winner: Trial
    trials: list[Trial]


def tune(
    texts: Iterable[str],
    vocab_size: int,
    *,
    by: str = "tokens",
    exportable: bool = False,
    special_tokens: Iterable[str] = (),
    progress: bool = False,
    threads: int | None = None,
) -> Tuning:
    """Try recipes on a sample of `texts`, and train the best on all of them.

    `by` is "tokens" or "bits" per byte, on a tenth of the sample that is held out. With `exportable`, only what
    tokenizer.json expresses exactly is tried. Texts that can be read only once are held in memory.
    """
    measure = {"tokens": "tokens", "bits": "bits_per_byte"}[one_of("by", by, ("tokens", "bits"))]
    specials = list(items_of("special_tokens", special_tokens))
    smallest_size = Tokenizer(special_tokens=specials).vocab_size
    size = whole_number("vocab_size", vocab_size, smallest_size, _native.MAX_VOCABULARY)
    inputs = inputs_in(texts)
    if isinstance(texts, Iterator) or (inputs is not None and inputs.size is None):
        texts = list(texts)
    sample = sample_of(texts, max(_SMALLEST_SAMPLE, _SAMPLE_PER_TOKEN * size))
    if len(sample) < 10:
        raise ValueError(f"Tuning holds out a tenth of the documents, and there are only {len(sample)}. Give it more.")
    held_out = Text("held out", sample[: len(sample) // 10])
    training = sample[len(sample) // 10 :]
    if exportable:
        recipes = [recipe for recipe in recipes_for(size, []) if recipe.exports]
    else:
        recipes = list(recipes_for(size, _scripts_in(held_out)))
    trials: dict[Trial, Recipe] = {}
    with progress_bar(progress, "Trying", "recipes", len(recipes)) as advance:
        for recipe in recipes:
            # A sample may run out of merges. A recipe is dropped if its base tokens do not fit. Flat BPE's always do.
            with warnings.catch_warnings(action="ignore"), suppress(NoRoomError):
                tokenizer = recipe.train(training, size, specials, threads)
                is_yardstick = recipe is recipes[0]
                if is_yardstick or not exportable or _obstacle_to_export(tokenizer) is None:
                    trials[_trial(recipe, tokenizer, training, held_out)] = recipe
            advance(1)
    # The whole text can have a larger alphabet than the sample, or teach a token that does not export.
    ranking = sorted(trials, key=attrgetter(measure))
    if exportable:
        ranking.insert(1, next(iter(trials)))  # Flat BPE is the likeliest to export.
    obstacle = None
    for winner in dict.fromkeys(ranking):
        with suppress(NoRoomError):
            tokenizer = trials[winner].train(texts, size, specials, threads)
            obstacle = _obstacle_to_export(tokenizer) if exportable else None
            if obstacle is None:
                return Tuning(tokenizer, winner, list(trials))
    raise ValueError(
        f"No recipe gives a model that tokenizer.json expresses: {obstacle}. Change that, or do not ask for an "
        "exportable one."
    )


def _trial(recipe: Recipe, tokenizer: Tokenizer, training: list[str], held_out: Text) -> Trial:
    subject = OwnSubject(tokenizer)
    language_model = NgramModel(*subject.encode(training), subject.vocab_size)
    ids, _ = subject.encode(held_out.documents)
    return Trial(recipe.name, len(ids), bits_per_byte(language_model, subject, held_out))


def _obstacle_to_export(tokenizer: Tokenizer) -> InexactError | None:
    return TOKENIZER_JSON.obstacle(model_of(tokenizer))


def _scripts_in(text: Text) -> list[Script]:
    clusters = Counter(cluster for document in text.documents for cluster in _native.split_clusters(document))

    return scripts_worth_trying(clusters)
