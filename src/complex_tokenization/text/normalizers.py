"""Normalizers, which change a document before it is cut into words."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from .._native import Prefix
from ..base.arguments import one_of
from .nfc import nfc

SPACE_MARKER = "\u2581"


def _marker_as_space(text: str) -> str:
    return text.replace(SPACE_MARKER, " ")


@dataclass(frozen=True, eq=False)
class Normalizer:
    """`apply` must change each grapheme cluster on its own, since offsets are traced back that way."""

    name: str  # Its saved form.
    apply: Callable[[str], str]
    prefix: Prefix = Prefix.never  # Where a space is put in front, which decoding takes away again.
    lowest_version: int = 2  # Of the model and counts files.

    @property
    def has_space_marker(self) -> bool:
        return self.apply is _marker_as_space

    @property
    def is_nfc(self) -> bool:
        return self.apply is nfc

    def __str__(self) -> str:
        return self.name

    def __reduce__(self) -> tuple[Any, ...]:
        return normalizer_of, (self.name,)


NFC = Normalizer("nfc", nfc, lowest_version=1)

# SentencePiece writes a space as its marker. Our tokens hold spaces, so we read the marker as one.
WITH_SPACE_MARKER = {
    each.prefix: each
    for each in [
        Normalizer("space_marker", _marker_as_space),
        # Before each stretch of text between special tokens, as in SentencePiece.
        Normalizer("space_prefix", _marker_as_space, Prefix.always),
        # These two are the Metaspace of tokenizers, which adds no space to text that begins with one.
        Normalizer("space_prefix_if_missing", _marker_as_space, Prefix.unless_space),
        Normalizer("space_prefix_at_start", _marker_as_space, Prefix.at_start),
    ]
}

NORMALIZERS = {each.name: each for each in [NFC, *WITH_SPACE_MARKER.values()]}


def normalizer_of(name: object) -> Normalizer | None:
    return None if name is None else NORMALIZERS[one_of("normalizer", name, NORMALIZERS)]


def chosen_normalizer(name: object) -> Normalizer | None:
    """For a new tokenizer. The others come only with imported models."""
    return None if name is None else NORMALIZERS[one_of("normalizer", name, [NFC.name])]


def name_of(normalizer: Normalizer | None) -> str | None:
    return None if normalizer is None else normalizer.name


def with_prefix_space(normalizer: Normalizer | None) -> Normalizer:
    """Return what add_prefix_space of transformers makes of it. No file holds such a normalizer."""
    if normalizer and normalizer.prefix is not Prefix.never:
        return normalizer
    return Normalizer("add_prefix_space", normalizer.apply if normalizer else str, Prefix.unless_space)
