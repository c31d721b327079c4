"""Giving a model another pattern, and what that costs its tokens."""

from collections.abc import Iterable

from ..base import _native
from ..encoding.codec import NativeCodec
from ..models import Model
from ..text import NO_SPECIALS, Pretokenizer

_EXAMPLES = 3


def with_pretokenizer(model: Model, pretokenizer: Pretokenizer) -> Model:
    model.check_is_lossless("another pattern")
    model = model.with_settings(pretokenizer=pretokenizer)
    if model.phase.pretokenizer != pretokenizer:  # SuperBPE's second phase is plain BPE under a pattern of its own.
        model = model.with_settings(second_phase=None)
    return model


def encoding_to_themselves(model: Model, ids: Iterable[int]) -> list[int]:
    """Return those of these ordinary ids whose own text encodes to just that id."""
    vocabulary = model.vocabulary
    lacking = vocabulary.lacking_bytes
    tokens = vocabulary.tokens
    whole = [each for each in ids if _native.is_utf8(tokens[each]) and lacking.isdisjoint(tokens[each])]
    texts = tuple(tokens[each].decode() for each in whole)
    encoded = NativeCodec(model.with_settings(normalizer=None)).encode_batch(texts, NO_SPECIALS, 1)
    return [each for each, own in zip(whole, encoded, strict=True) if own == [each]]


def stranded_ids(old: Model, new: Model) -> list[int]:
    """Return the ids that encode to themselves in the old model, and not in the new."""
    before = encoding_to_themselves(old, old.vocabulary.ids.values())
    return sorted(set(before).difference(encoding_to_themselves(new, before)))


def report_of_stranded(ids: list[int], model: Model) -> str:
    report = f"The pattern {model.phase.pretokenizer} strands {len(ids):,} old tokens"
    if not ids:
        return f"{report}."
    examples = ", ".join(repr(model.vocabulary.strings[each]) for each in ids[:_EXAMPLES])
    return f"{report}, such as {examples}: they no longer encode to themselves."
