"""The special tokens of a corpus's documents: those found in each, and those put around it."""

from __future__ import annotations

from typing import NamedTuple

from ..model.model import Model
from ..text.specials import AllowedSpecial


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
