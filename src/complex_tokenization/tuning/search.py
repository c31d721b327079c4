"""Choosing a recipe by measurement."""

from __future__ import annotations

import heapq
import warnings
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from random import Random
from typing import Any, NamedTuple

from .. import _native
from ..api.tokenizer import Tokenizer, learner_of, model_of
from ..api.variants import BNETokenizer, BoundlessBPETokenizer, BPETokenizer, SuperBPETokenizer
from ..base.arguments import items_of, one_of, whole_number
from ..base.inexact import InexactError
from ..base.progress import progress_bar
from ..evaluation.metrics import Text, bits_per_byte
from ..evaluation.ngram import NgramModel
from ..evaluation.subjects import OwnSubject
from ..interop.tokenizer_json import to_tokenizer_json
from ..reading.reader import inputs_in
from ..scripts import Han, Hangul, Hebrew, Script, SignWriting
from ..scripts.ids_table import table_at_hand
from ..training.fitting import NoRoomError
from .refining import refined_with_donors

_SMALLEST_SAMPLE, _SAMPLE_PER_TOKEN = 4_000_000, 150  # Bytes.
_LONGEST_SAMPLED = 20_000  # Characters. Longer documents are cut, so that one file can be both learned and held out.
_LEAST_CLAIMED_SHARE = 0.01

_Maker = Callable[..., Tokenizer]


class Trial(NamedTuple):
    recipe: str
    tokens: int
    bits_per_byte: float


class Tuning(NamedTuple):
    """The first trial is flat BPE's."""

    tokenizer: Tokenizer
    winner: Trial
    trials: list[Trial]


@dataclass(frozen=True)
class _Recipe:
    name: str
    make: _Maker
    exports: bool = False
    refines: bool = False
    donors: Sequence[_Maker] = ()  # Refinement may choose among their tokens too.

    def train(self, texts: Iterable[str], size: int, special_tokens: list[str], threads: int | None) -> Tokenizer:
        tokenizer = self.make(special_tokens=special_tokens)
        if not self.refines:
            tokenizer.train(texts, vocab_size=size, threads=threads)
            return tokenizer
        donors = [make(special_tokens=special_tokens) for make in self.donors]
        result = refined_with_donors(tokenizer, texts, size, donors, {"threads": threads})
        learner_of(result).model = replace(model_of(result), parent_ids=())  # Nobody has that parent.
        return result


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
    size = whole_number("vocab_size", vocab_size, Tokenizer(special_tokens=specials).vocab_size, _native.MAX_VOCABULARY)
    inputs = inputs_in(texts)
    if isinstance(texts, Iterator) or (inputs is not None and inputs.size is None):
        texts = list(texts)
    sample = _sample(texts, max(_SMALLEST_SAMPLE, _SAMPLE_PER_TOKEN * size))
    if len(sample) < 10:
        raise ValueError(f"Tuning holds out a tenth of the documents, and there are only {len(sample)}. Give it more.")
    held_out, training = Text("held out", sample[: len(sample) // 10]), sample[len(sample) // 10 :]
    recipes = [
        each for each in _recipes(size, [] if exportable else _scripts_in(held_out)) if each.exports or not exportable
    ]
    trials: dict[Trial, _Recipe] = {}
    with progress_bar(progress, "Trying", "recipes", len(recipes)) as advance:
        for recipe in recipes:
            # A sample may run out of merges. A recipe is dropped if its base tokens do not fit. Flat BPE's always do.
            with warnings.catch_warnings(action="ignore"), suppress(NoRoomError):
                subject = OwnSubject(recipe.train(training, size, specials, threads))
                if recipe is recipes[0] or not exportable or _obstacle_to_export(subject.own) is None:
                    model = NgramModel(*subject.encode(training), subject.vocab_size)
                    tokens = len(subject.encode(held_out.documents)[0])
                    trials[Trial(recipe.name, tokens, bits_per_byte(model, subject, held_out))] = recipe
            advance(1)
    # The whole text can have a larger alphabet than the sample, or teach a token that does not export.
    ranking = sorted(trials, key=lambda trial: getattr(trial, measure))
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


def _obstacle_to_export(tokenizer: Tokenizer) -> str | None:
    try:
        to_tokenizer_json(model_of(tokenizer))
    except InexactError as error:
        return str(error)
    return None


def _sample(texts: Iterable[str], size: int) -> list[str]:
    """Return about `size` bytes of documents, drawn evenly in one pass, in a random order."""
    random, held = Random(0), 0
    kept: list[tuple[float, int, str]] = []
    for text in items_of("texts", texts):
        if not isinstance(text, str):
            raise TypeError(f"Each item of texts must be str, not {type(text).__name__}.")
        for start in range(0, len(text), _LONGEST_SAMPLED):
            if (key := random.random()) > (kept[0][0] if held >= size else -1):
                piece = text[start : start + _LONGEST_SAMPLED]
                heapq.heappush(kept, (key, length := len(_native.to_utf8(piece)), piece))
                held += length
                while held - kept[0][1] >= size:
                    held -= heapq.heappop(kept)[1]
    return [piece for _, _, piece in sorted(kept)]


def _scripts_in(text: Text) -> list[Script]:
    clusters = Counter(cluster for document in text.documents for cluster in _native.split_clusters(document))

    def claimed(script: Script) -> int:
        return sum(count for cluster, count in clusters.items() if script.graph(cluster) is not None)

    scripts: list[Script] = [max(Hebrew(), Hebrew("nfc"), key=claimed), Hangul(), SignWriting()]
    if any("\u4e00" <= cluster[0] <= "\u9fff" for cluster in clusters) and (table := table_at_hand()):
        scripts.append(Han(table))
    return [script for script in scripts if claimed(script) >= _LEAST_CLAIMED_SHARE * clusters.total()]


def _recipes(size: int, scripts: list[Script]) -> Iterator[_Recipe]:
    free: Any = partial(BPETokenizer, pretokenizer="none")
    yield _Recipe("flat BPE (utf8 units)", partial(BPETokenizer, "utf8"), exports=True)
    yield _Recipe("BPE", BPETokenizer, exports=True)
    yield _Recipe("BPE, characters units", partial(BPETokenizer, "characters"), exports=True)
    yield _Recipe("BPE, utf8_clusters units", partial(BPETokenizer, "utf8_clusters"))
    yield _Recipe("BPE, pretokenizer superword", partial(BPETokenizer, pretokenizer="superword"), exports=True)
    yield _Recipe("BPE, pretokenizer none", free, exports=True)
    yield _Recipe("BPE, pretokenizer none, utf8 units", partial(free, "utf8"), exports=True)
    yield _Recipe("BNE", BNETokenizer)
    yield _Recipe("Boundless BPE", BoundlessBPETokenizer)
    for start in (size // 4, size * 3 // 4):
        yield _Recipe(f"SuperBPE after {start} merges", partial(SuperBPETokenizer, start))
        yield _Recipe(
            f"SuperBPE after {start} merges, parts of words", partial(SuperBPETokenizer, start, False), exports=True
        )
    for script in scripts:
        yield _Recipe(f"BPE, pretokenizer none, script {script.name}", partial(free, scripts=[script]))
    yield _Recipe("BPE, refined", BPETokenizer, refines=True)
    yield _Recipe("Boundless BPE, refined", BoundlessBPETokenizer, refines=True)
    donors = (partial(free, "utf8"), BoundlessBPETokenizer, partial(SuperBPETokenizer, size // 2, False))
    yield _Recipe("pretokenizer none, refined from four recipes' tokens", free, refines=True, donors=donors)
