"""Normalizers, which change a document before it is cut into words."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import Any

import msgspec

from ..base import Prefix, _native, one_of
from .steps import MARKER_AS_SPACE, Step
from .unicode_forms import ByClusters, native_nfc

Records = list[dict[str, Any]]  # The steps of a lossy normalizer, as text/lossy_steps.py reads them.


@dataclass(frozen=True)
class Normalizer:
    name: str
    steps: tuple[Step, ...] = field(default=(), compare=False)
    prefix: Prefix = Prefix.never  # Where a space is put in front, which decoding takes away again.
    spacing: tuple[Step, ...] = field(default=(), compare=False)  # These run once the late tokens are found.
    records: bytes = b""  # For one that has no name of ours: its records, as JSON.

    def apply(self, text: str) -> str:
        return applied((*self.steps, *self.spacing), text)

    @cached_property
    def native(self) -> tuple[tuple[_native.Step, ...], tuple[_native.Step, ...]]:
        return tuple(step.native() for step in self.steps), tuple(step.native() for step in self.spacing)

    @property
    def has_space_marker(self) -> bool:
        return MARKER_AS_SPACE in (*self.steps, *self.spacing)

    @property
    def is_nfc(self) -> bool:
        return self.steps == NFC.steps

    @property
    def is_lossy(self) -> bool:
        """Whether it loses more than the form of a character."""
        return bool(self.records)

    def __str__(self) -> str:
        return self.name

    def __reduce__(self) -> tuple[Any, ...]:
        return normalizer_of, (saved_form_of(self),)


def applied(steps: Iterable[Step], text: str) -> str:
    for step in steps:
        text = step.apply(text)
    return text


NFC = Normalizer("nfc", (ByClusters(native_nfc),))

# SentencePiece writes a space as its marker. Our tokens hold spaces, so we read the marker as one.
WITH_SPACE_MARKER = {
    Prefix.never: Normalizer("space_marker", (MARKER_AS_SPACE,)),
    # Before each stretch of text between special tokens, as in SentencePiece.
    Prefix.always: Normalizer("space_prefix", (MARKER_AS_SPACE,), Prefix.always),
    # These two are the Metaspace of tokenizers, which adds no space to text that begins with one.
    Prefix.unless_space: Normalizer("space_prefix_if_missing", (MARKER_AS_SPACE,), Prefix.unless_space),
    Prefix.at_start: Normalizer("space_prefix_at_start", (MARKER_AS_SPACE,), Prefix.at_start),
}

NORMALIZERS = {each.name: each for each in [NFC, *WITH_SPACE_MARKER.values()]}


def normalizer_of(saved: str | Records | None) -> Normalizer | None:
    if isinstance(saved, list):
        return lossy_normalizer(saved)
    return None if saved is None else NORMALIZERS[one_of("normalizer", saved, NORMALIZERS)]


def lossy_normalizer(records: Records) -> Normalizer:
    """Raise ValueError, with the reason alone, for a step that is unknown or damaged."""
    return _of_json(msgspec.json.encode(records, order="sorted"))


@lru_cache(8)
def _of_json(records: bytes) -> Normalizer:
    from .lossy_steps import steps_of

    decoded = msgspec.json.decode(records)
    steps, prefix, spacing = steps_of(decoded)
    normalizer = Normalizer(", ".join(record["type"] for record in decoded), steps, prefix, spacing, records)
    assert normalizer.native  # The core checks a character map.
    return normalizer


def chosen_normalizer(name: object) -> Normalizer | None:
    """For a new tokenizer. The others come only with imported models."""
    return None if name is None else NORMALIZERS[one_of("normalizer", name, [NFC.name])]


def saved_form_of(normalizer: Normalizer | None) -> str | Records | None:
    if normalizer and normalizer.records:
        return list(msgspec.json.decode(normalizer.records))
    return normalizer.name if normalizer else None


def with_prefix_space(normalizer: Normalizer | None) -> Normalizer:
    """Return what add_prefix_space of transformers makes of it. No file holds such a normalizer."""
    if normalizer and (normalizer.prefix is not Prefix.never or normalizer.spacing):
        return normalizer
    return Normalizer("add_prefix_space", normalizer.steps if normalizer else (), Prefix.unless_space)
