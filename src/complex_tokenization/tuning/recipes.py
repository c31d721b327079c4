"""The recipes that tuning tries, and training larger in order to refine."""

import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from typing import Any

from ..api.tokenizer import Tokenizer
from ..api.variants import BNETokenizer, BoundlessBPETokenizer, BPETokenizer, SuperBPETokenizer
from ..base import _native
from ..base.errors import warn
from ..corpus.corpus import Corpus
from ..corpus.texts import Texts
from ..editing.refine import as_pool, rule_for, size_of
from ..scripts import Script
from ..scripts.protocol import late_marks_of
from ..training.data import counts_for
from ..training.options import TrainingOptions

_Maker = Callable[..., Tokenizer]
_PARENT_FACTOR = 3  # How much larger a model is trained before it is refined. More gains nothing.


def train_refined(
    parent: Tokenizer, texts: Texts | Corpus, vocab_size: int, *, rule: str | None = None, **options: Any
) -> Tokenizer:
    """Train `parent` to three times `vocab_size`, with the options of `train`, and return it refined to that size."""
    return _refined_with_donors(parent, [], texts, vocab_size, rule, options)


def _refined_with_donors(
    parent: Tokenizer,
    donors: list[Tokenizer],
    texts: Texts | Corpus,
    size: int,
    rule: str | None,
    options: dict[str, Any],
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

    def train(
        self, texts: Texts | Corpus, size: int, specials: Mapping[str, Any], options: dict[str, Any]
    ) -> Tokenizer:
        """`specials` holds the arguments of `Tokenizer` that name special tokens, and `options` more of `train`."""
        tokenizer = self.make(**specials)
        if self.refined_by is None:
            tokenizer.train(texts, vocab_size=size, **options)
            return tokenizer
        donors = [make(**specials) for make in self.donors]
        result = _refined_with_donors(tokenizer, donors, texts, size, self.refined_by, options)
        result.model = replace(result.model, parent_ids=())  # Nobody has that parent.
        return result


def yardstick(pretokenizer: object | None) -> Recipe:
    return Recipe("flat BPE (utf8 units)", partial(BPETokenizer, "utf8", **_cutting(pretokenizer)), exports=True)


def recipes_for(size: int, scripts: list[Script], rule: str, pretokenizer: object | None) -> Iterator[Recipe]:
    """Those that refine do it under `rule`. With a `pretokenizer`, no recipe has another."""
    cutting = _cutting(pretokenizer)
    is_free = pretokenizer is None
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


def recipes_for_gguf(pretokenizer: object | None) -> Iterator[Recipe]:
    """llama.cpp runs plain BPE, under a few patterns."""
    if pretokenizer is not None:
        yield Recipe("BPE", partial(BPETokenizer, pretokenizer=pretokenizer), exports=True)
        return
    for name, units in product(("qwen35", "deepseek3", "llama3", "gpt2"), ("utf8", "utf8_characters")):
        yield Recipe(
            f"BPE, pretokenizer {name}, {units} units", partial(BPETokenizer, units, pretokenizer=name), exports=True
        )


def _cutting(pretokenizer: object | None) -> dict[str, Any]:
    return {} if pretokenizer is None else {"pretokenizer": pretokenizer}
