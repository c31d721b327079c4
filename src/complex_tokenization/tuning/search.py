"""The recipes, trying them on a sample, and training the best."""

import heapq
import warnings
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from math import log
from operator import attrgetter
from random import Random
from typing import Any, NamedTuple

from ..api.tokenizer import Tokenizer
from ..api.variants import BNETokenizer, BoundlessBPETokenizer, BPETokenizer, SuperBPETokenizer, UnigramTokenizer
from ..base import _native, one_of, passages_of, progress_bar, warn, whole_number
from ..corpus.corpus import Corpus
from ..corpus.texts import Texts, readable_again, weighted_documents
from ..editing.refine import as_pool, rule_for, size_of
from ..evaluation.ngram import NgramModel
from ..interop.formats import GGUF, TOKENIZER_JSON, Format
from ..scripts import Script
from ..scripts.protocol import late_marks_of
from ..scripts.records import scripts_worth_trying
from ..text import Ban
from ..training.data import counts_for
from ..training.options import NoRoomError, TrainingOptions

_PARENT_FACTOR = 3  # How much larger a model is trained before it is refined. More gains nothing.
_HELD_OUT_SHARE = 0.1
_SMALLEST_SAMPLE = 4_000_000  # Bytes.
_SAMPLE_PER_TOKEN = 150

_Maker = Callable[..., Tokenizer]
Weighted = tuple[str, int]


def train_refined(
    parent: Tokenizer, texts: Texts | Corpus, vocab_size: int, *, rule: str | None = None, **options: Any
) -> Tokenizer:
    """Train `parent` to three times `vocab_size`, with the options of `train`, and return it refined to that size."""
    return _refined_with_donors(parent, [], texts, vocab_size, rule, **options)


def _refined_with_donors(
    parent: Tokenizer, donors: list[Tokenizer], texts: Texts | Corpus, size: int, rule: str | None, /, **options: Any
) -> Tokenizer:
    """Refinement may choose among the donors' tokens too. They are trained here, so the text is read for each."""
    asked = TrainingOptions(vocab_size=size, **options)
    room_for_each = _native.MAX_VOCABULARY // (1 + len(donors))
    larger = max(asked.size, min(_PARENT_FACTOR * asked.size, room_for_each))

    def size_of_pool() -> int:
        model = parent.model.in_phase(parent.model.settings.phases_from(len(parent.model.merges))[-1])
        return size_of(as_pool(model, rule_for(model, rule), asked))

    size_of_pool()  # What refinement would refuse costs no training.
    corpus = Corpus(counts_for(parent.model, texts, asked))
    training: dict[str, Any] = options | {"vocab_size": larger, "required": (), "cover": ()}
    after_counting: dict[str, Any] = training | {"banned": (), "min_count": 1, "client": None}
    with warnings.catch_warnings(action="ignore"):  # They need not reach that size.
        parent.train(corpus, **after_counting)
        for donor in donors:
            donor.train(texts, **training)
            parent.model = parent.model.with_tokens(donor.model.vocabulary.ids)
    if parent.vocab_size < size:
        warn(f"The text has only {parent.vocab_size} tokens to learn. Give it more.")
        size = min(size, size_of_pool())
    steering: dict[str, Any] = {"required": asked.required, "cover": asked.cover}
    result = parent.refined(corpus, size, rule=rule, progress=asked.progress, threads=asked.threads, **steering)
    result.learner.dropped_shares = [corpus.counts.dropped_share]
    return result


@dataclass(frozen=True)
class Recipe:
    name: str
    make: _Maker
    exports: bool = False  # To tokenizer.json.
    refined_by: str | None = None  # The rule, if it is refined.
    donors: Sequence[_Maker] = ()  # Refinement may choose among their tokens too.

    def train(self, texts: Texts, size: int, specials: Mapping[str, Any], options: dict[str, Any]) -> Tokenizer:
        """`specials` holds the arguments of `Tokenizer` that name special tokens, and `options` more of `train`."""
        tokenizer = self.make(**specials)
        if self.refined_by is None:
            tokenizer.train(texts, vocab_size=size, **options)
            return tokenizer
        donors = [make(**specials) for make in self.donors]
        result = _refined_with_donors(tokenizer, donors, texts, size, self.refined_by, **options)
        result.model = replace(result.model, parent_ids=())  # Nobody has that parent.
        return result


def _recipes_for(size: int, scripts: list[Script], rule: str, cutting: dict[str, Any]) -> Iterator[Recipe]:
    """Those that refine do it under `rule`. If `cutting` has a pretokenizer, no recipe has another."""
    is_free = not cutting
    bpe: Any = partial(BPETokenizer, **cutting)
    free: Any = partial(BPETokenizer, pretokenizer="none")
    boundless = partial(BoundlessBPETokenizer, **cutting)
    yield Recipe("BPE", bpe, exports=True)
    yield Recipe("BPE, characters units", partial(bpe, "characters"), exports=True)
    yield Recipe("BPE, utf8_clusters units", partial(bpe, "utf8_clusters"))
    if is_free:
        yield Recipe("BPE, pretokenizer superword", partial(BPETokenizer, pretokenizer="superword"), exports=True)
        yield Recipe("BPE, pretokenizer none", free, exports=True)
        yield Recipe("BPE, pretokenizer none, utf8 units", partial(free, "utf8"), exports=True)
    yield Recipe("Unigram", partial(UnigramTokenizer, **cutting), exports=True)
    if is_free:
        yield Recipe("Unigram, pretokenizer none", partial(UnigramTokenizer, pretokenizer="none"), exports=True)
    yield Recipe("BNE", partial(BNETokenizer, **cutting))
    yield Recipe("Boundless BPE", boundless)
    for start in (size // 4, size * 3 // 4):
        yield Recipe(f"SuperBPE after {start} merges", partial(SuperBPETokenizer, start, **cutting))
        if is_free:
            name = f"SuperBPE after {start} merges, parts of words"
            yield Recipe(name, partial(SuperBPETokenizer, start, False), exports=True)
    for script in scripts:
        if late_marks_of(script):
            yield Recipe(f"BPE, script {script.name}, accents last", partial(bpe, "utf8", scripts=[script]))
        elif is_free:
            yield Recipe(f"BPE, pretokenizer none, script {script.name}", partial(free, scripts=[script]))
        else:
            yield Recipe(f"BPE, script {script.name}", partial(bpe, scripts=[script]))
    refining = partial(Recipe, exports=rule == "unigram", refined_by=rule)
    yield refining("BPE, refined", bpe)
    yield refining("Boundless BPE, refined", boundless)
    if is_free:
        donors = (partial(free, "utf8"), BoundlessBPETokenizer, partial(SuperBPETokenizer, size // 2, False))
        yield refining("pretokenizer none, refined from four recipes' tokens", free, donors=donors)


def _recipes_for_gguf(pretokenizer: object | None) -> Iterator[Recipe]:
    """llama.cpp runs plain BPE, under a few patterns."""
    if pretokenizer is not None:
        yield Recipe("BPE", partial(BPETokenizer, pretokenizer=pretokenizer), exports=True)
        return
    for name, units in product(("qwen35", "deepseek3", "llama3", "gpt2"), ("utf8", "utf8_characters")):
        make = partial(BPETokenizer, units, pretokenizer=name)
        yield Recipe(f"BPE, pretokenizer {name}, {units} units", make, exports=True)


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
    passages = ((passage, weight) for text, weight in documents if weight for passage in passages_of(text))
    for text, weight in passages:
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
    special_texts = list(Tokenizer(special_tokens=special_tokens).special_tokens)
    specials: dict[str, Any] = {"special_tokens": special_texts, "eos_token": eos_token}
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
    cutting: dict[str, Any] = {} if pretokenizer is None else {"pretokenizer": pretokenizer}
    recipes = [Recipe("flat BPE (utf8 units)", partial(BPETokenizer, "utf8", **cutting), exports=True)]
    if gguf:
        recipes += _recipes_for_gguf(pretokenizer)
    elif exportable:
        recipes += [recipe for recipe in _recipes_for(size, [], "unigram", cutting) if recipe.exports]
    else:
        clusters = Counter(cluster for text, _ in held_out for cluster in _native.split_clusters(text))
        recipes += _recipes_for(size, scripts_worth_trying(clusters), "fewest", cutting)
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
    language_model = NgramModel(*tokenizer.encode_to_numpy([text for text, _ in training]), tokenizer.vocab_size)
    by_weight = defaultdict(list)
    for text, weight in held_out:
        by_weight[weight].append(text)
    tokens = 0
    nats = 0.0
    for weight, documents in by_weight.items():
        ids, bounds = tokenizer.encode_to_numpy(documents)
        tokens += weight * len(ids)
        nats += weight * language_model.nats((ids, bounds))
    total_bytes = sum(len(text.encode()) * weight for text, weight in held_out)
    return Trial(recipe.name, tokens, nats / log(2) / total_bytes)


def _obstacle(tokenizer: Tokenizer, formats: Iterable[Format]) -> str | None:
    for format in formats:
        if error := format.obstacle(tokenizer.model):
            return f"{format.title} expresses: {error}. {error.remedy}".rstrip()
    return None
