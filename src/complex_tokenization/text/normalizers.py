"""Normalizers, which change a document before it is cut into words."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from ..base.arguments import one_of
from .nfc import nfc


@dataclass(frozen=True)
class Normalizer:
    """It must change each grapheme cluster on its own, since offsets are traced back that way."""

    name: str  # Its saved form.
    apply: Callable[[str], str]
    huggingface_type: str

    def __str__(self) -> str:
        return self.name


NORMALIZERS = {each.name: each for each in [Normalizer("nfc", nfc, huggingface_type="NFC")]}


def normalizer_of(name: object) -> Normalizer | None:
    return None if name is None else NORMALIZERS[one_of("normalizer", name, NORMALIZERS)]


def name_of(normalizer: Normalizer | None) -> str | None:
    return None if normalizer is None else normalizer.name
