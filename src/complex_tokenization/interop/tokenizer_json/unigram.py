"""The unigram rule in tokenizer.json, both ways.

tokenizers 1.0 runs a Unigram model on bytes only if ByteLevel is its normalizer. What comes after that sees a letter
for each byte, so it can cut at spaces, but run no pattern.
"""

import re
from dataclasses import replace
from typing import Any

import msgspec

from ...base.errors import InexactError
from ...model.model import Model
from ...model.safe_cuts import cuts_nothing_that_matters, harmless_cuts, with_harmless_cuts
from ...model.settings import Settings
from ...rules.unigram import COSTS_PER_BIT, HIGHEST_COST, TOKEN_COST, Unigram, cost_of
from ...text.normalizers import NFC
from ..dialects import Step, flattened, isolating_step
from ..named_bpe import LETTERS, named_bpe
from ..protocol import UnsupportedError
from .steps import Bpe, File, UnigramModel
from .tokens import added_tokens_of

_BYTE_LEVEL = {"type": "ByteLevel"}
_NFC = {"type": "NFC"}


def steps_before_unigram(model: Model) -> tuple[Step, Step | None]:
    """Return the normalizer and the pre-tokenizer."""
    if not cuts_nothing_that_matters(model):
        raise InexactError(
            "no pattern can run before a Unigram model there", "Take it away with with_pretokenizer('none') in Python."
        )
    if model.settings.has_space_marker or model.vocabulary.aliases:
        raise InexactError("it finds tokens in a way that a Unigram model cannot")
    for text, matching in model.vocabulary.matching.items():
        if matching.is_late and (matching.lstrip or matching.rstrip):
            raise InexactError(f"its added token {text!r} would not take the spaces beside it there")
    has_nfc = model.settings.normalizer is NFC
    normalizer: Step = {"type": "Sequence", "normalizers": [_NFC, _BYTE_LEVEL]} if has_nfc else _BYTE_LEVEL
    return normalizer, _cutting_step(model)


def _cutting_step(model: Model) -> Step | None:
    """It changes no id. It gives `word_ids`, and lets tokenizers remember words."""
    cuts = harmless_cuts(model)
    if cuts is None:
        return None
    space = LETTERS[ord(" ")]
    uncut = re.sub(r"[-\\\[\]^&~]", r"\\\g<0>", cuts.except_after.translate(LETTERS))
    return isolating_step(f"(?<=[^{space}{uncut}])(?={space})")


def unigram_model(model: Model, names: list[str]) -> dict[str, Any]:
    """Its scores are whole numbers, which every JSON reader takes exactly."""
    vocabulary = model.vocabulary
    scores = [-TOKEN_COST - cost_of(score) for score in vocabulary.scores]
    for token_id in vocabulary.kinds:  # The search sees these too, so each must lose to its bytes.
        scores[token_id] = -(len(vocabulary.tokens[token_id]) + 1) * (TOKEN_COST + HIGHEST_COST)
    vocab = list(zip(names, map(float, scores), strict=True))
    return {"type": "Unigram", "unk_id": None, "vocab": vocab, "byte_fallback": False}


def is_unigram_on_bytes(file: File) -> bool:
    normalizers = flattened(file.normalizer, "normalizers")
    return file.model.get("type") == "Unigram" and normalizers in ([_BYTE_LEVEL], [_NFC, _BYTE_LEVEL])


def unigram_model_of(file: File) -> Model:
    """Take back what `unigram_model` wrote."""
    entries = msgspec.convert(file.model, UnigramModel).vocab
    names = {name: token_id for token_id, (name, _) in enumerate(entries)}
    if len(names) < len(entries):
        raise UnsupportedError("its Unigram model, which has a token twice")
    settings = Settings("utf8", normalizer=None if file.normalizer == _BYTE_LEVEL else NFC)
    added = added_tokens_of(file.added_tokens, Bpe(names, []), settings)
    model = named_bpe(names, (), added, settings)
    costs = [-TOKEN_COST - score for _, score in entries]
    costs += [HIGHEST_COST] * (len(model.vocabulary) - len(costs))
    for token_id in model.vocabulary.kinds:
        costs[token_id] = HIGHEST_COST
    scores = tuple(-cost / COSTS_PER_BIT for cost in costs)
    model = with_harmless_cuts(replace(model, rule=Unigram(), vocabulary=replace(model.vocabulary, scores=scores)))
    if not _gives_back(model, file, entries):
        raise UnsupportedError("its Unigram model, which is not one that this package wrote")
    return model


def _gives_back(model: Model, file: File, entries: list[tuple[str, float]]) -> bool:
    try:
        model.rule.check(model)
        _, pre_tokenizer = steps_before_unigram(model)
    except ValueError:
        return False
    names = [name for name, _ in entries]
    names += [""] * (len(model.vocabulary) - len(names))
    is_same_search = unigram_model(model, names)["vocab"][: len(entries)] == entries
    return is_same_search and file.pre_tokenizer in (None, pre_tokenizer)
