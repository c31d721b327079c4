"""The language models that turn a tokenizer's ids into bits per byte."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil, log

from ..base.arguments import flag, one_of
from ..base.errors import import_extra
from ..base.passages import parted, passages_of
from .metrics import Text, bits_per_byte
from .ngram import DEFAULT_ORDER, NgramModel, warn_of_unused_order
from .subjects import Subject
from .transformer_lm import TransformerLM

_BLOCK_PASSAGES = 50  # Neighbours share names and topics, so they go to the same side of a split.
_MOST_BLOCK_BYTES = 10_000
_DEVELOPMENT_EVERY = 20  # Blocks.
_MOST_DEVELOPMENT_BYTES = 200_000


@dataclass(frozen=True)
class NgramJudge:
    training: Text
    order: int

    def figures(self, name: str, subject: Subject, texts: Sequence[Text]) -> list[dict[str, float]]:
        model = NgramModel(*subject.encode(self.training.documents), subject.vocab_size, self.order)
        return [{"bits_per_byte": bits_per_byte(model, subject, text)} for text in texts]


class TransformerJudge:
    def __init__(self, text: Text, settings: TransformerLM, compose: bool, progress: bool) -> None:
        import_extra("torch", "lm")
        self._training, self._development = split_off_development(text)
        self._settings = settings
        self._compose = compose
        self._progress = progress

    def figures(self, name: str, subject: Subject, texts: Sequence[Text]) -> list[dict[str, float]]:
        from .network import TrainedTransformer

        model = TrainedTransformer(self._settings, subject.vocab_size, subject.features() if self._compose else None)
        model.fit(subject.encode(self._training), subject.encode(self._development), name, self._progress)
        if model.was_cut_short:
            warnings.warn(
                f"The transformer for {name} was still improving after pass {self._settings.passes}, so its bits per "
                "byte are too high. Allow it more passes.",
                stacklevel=3,
            )
        bits = [model.nats(subject.encode(text.documents)) / log(2) / text.bytes for text in texts]
        return [{"bits_per_byte": each, "best_pass": model.best_pass} for each in bits]


def judge_for(
    training: Text | None, lm: str | TransformerLM, order: int, compose: bool, progress: bool
) -> NgramJudge | TransformerJudge | None:
    if not isinstance(lm, TransformerLM) and one_of("lm", lm, ("ngram", "transformer")) == "transformer":
        lm = TransformerLM()
    flag("compose", compose)
    if isinstance(lm, TransformerLM):
        if training is None:
            raise ValueError("The transformer needs text to train on. Give it as lm_text, or --lm-text.")
        if order != DEFAULT_ORDER:
            raise ValueError("The order belongs to the n-gram model. Leave it out with a transformer.")
        return TransformerJudge(training, lm, compose, progress)
    if compose:
        raise ValueError("Only a transformer has embeddings to compose. Add lm='transformer', or --lm transformer.")
    if training is None:
        warn_of_unused_order(order)
        return None
    return NgramJudge(training, order)


def split_off_development(text: Text) -> tuple[list[str], list[str]]:
    """Return the text to train on, and evenly spread blocks of the rest."""
    count = sum(1 for document in text.documents for _ in passages_of(document, text.characters))
    if count < 2:
        raise ValueError("The transformer's text is one short line, and some must be set aside. Give it more text.")
    largest_block = min(_BLOCK_PASSAGES, _MOST_BLOCK_BYTES * count // text.bytes)
    block_size = max(min(count // _DEVELOPMENT_EVERY**2, largest_block), 1)
    step = min(max(_DEVELOPMENT_EVERY, text.bytes // _MOST_DEVELOPMENT_BYTES), ceil(count / block_size))
    are_set_aside = (number // block_size % step == step // 2 for number in range(count))
    training: list[str] = []
    development: list[str] = []
    for document in text.documents:
        if not document:  # It has no passage, but its end is there to learn.
            training.append(document)
        for is_set_aside, run in parted(document, text.characters, are_set_aside):
            side = development if is_set_aside else training
            side.append(run)
    return training, development
