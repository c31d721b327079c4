"""Encoding a corpus: the tokens around its documents, and what is asked of its reader."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from ..model.model import Model
from ..model.safe_cuts import cuts_for_encoding
from ..model.vocabulary import BYTES
from ..reading.reader import Inputs
from ..reading.sections import LastCut, Needs
from ..text.specials import AllowedSpecial
from .codec import Codec


class Framing(NamedTuple):
    specials: frozenset[str]
    start_of_text: int | None = None
    end_of_text: int | None = None

    @classmethod
    def of(cls, model: Model, allowed: AllowedSpecial, start_of_text: str | None, end_of_text: str | None) -> Framing:
        specials = model.vocabulary.specials
        start = None if start_of_text is None else specials.id_of(start_of_text)
        end = None if end_of_text is None else specials.id_of(end_of_text)
        return cls(specials.to_find(allowed), start, end)

    @classmethod
    def of_shards(
        cls, model: Model, allowed: AllowedSpecial, start_of_text: str | None, end_of_text: str | bool | None
    ) -> Framing:
        """With True, documents end in the model's own end token, unless that already stands before each."""
        if end_of_text is True:
            end_of_text = model.roles.eos_token
            if end_of_text is None:
                raise ValueError(
                    "This model has no end token, so a trainer could not tell where documents end. Name a special "
                    "token with --end-of-text, or pass --no-end-of-text (in Python, end_of_text=False)."
                )
            if end_of_text == start_of_text:
                end_of_text = None
        return cls.of(model, allowed, start_of_text, None if end_of_text is False else end_of_text)

    @property
    def before(self) -> list[int]:
        return [] if self.start_of_text is None else [self.start_of_text]

    @property
    def after(self) -> list[int]:
        return [] if self.end_of_text is None else [self.end_of_text]


_FIRST_BYTES = bytes(range(0xC2, 0xF5))  # Of the characters beyond ASCII.
_IN_UTF8 = bytes(range(0xC0)) + _FIRST_BYTES


def needs_of(codec: Codec, specials: frozenset[str]) -> Needs:
    """An imported model may lack a byte. The reader then tries each text that has it, as only it knows the place."""
    return Needs(
        cuts_for_encoding(codec.model, specials), _suspect_bytes(codec), lambda text: codec.encode(text, specials)
    )


def encodable(texts: Iterable[str], codecs: Sequence[Codec], safe_cut: LastCut | None = None) -> Iterable[str]:
    """From files, a text that one of the models cannot encode is refused with its place, or is skipped for all."""

    def check(text: str) -> None:
        for codec in codecs:
            codec.encode(text, codec.model.vocabulary.specials.added)

    if not isinstance(texts, Inputs):
        return texts
    return texts.texts(Needs(safe_cut, b"".join(map(_suspect_bytes, codecs)), check))


def _suspect_bytes(codec: Codec) -> bytes:
    vocabulary = codec.model.vocabulary
    absent = (byte for byte in _IN_UTF8 if BYTES[byte] not in vocabulary.ids)
    lacking = bytes(byte for byte in absent if BYTES[byte] not in vocabulary.fallback_ids)
    may_be_made = codec.model.settings.normalizer and not lacking.isascii()
    return lacking + _FIRST_BYTES if may_be_made else lacking
