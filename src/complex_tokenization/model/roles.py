"""What an imported model tells transformers beside its ids. It changes no id, and is kept to be written back."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import Any, Literal

import msgspec
from msgspec.structs import replace

from ..base.records import Record

TOKEN_ROLES = ("bos_token", "eos_token", "pad_token", "unk_token")


class Slot(Record):
    id: str  # "A" or "B" for a text, or else a name in the template's special_tokens.
    type_id: int


class TemplateToken(msgspec.Struct, kw_only=True, omit_defaults=True):
    id: str | None = None
    ids: list[int]
    tokens: list[str] | None = None


Slots = list[dict[Literal["Sequence", "SpecialToken"], Slot]]


class Template(msgspec.Struct):
    """The special tokens to put around a text or a pair, as in the TemplateProcessing of tokenizers."""

    type: Literal["TemplateProcessing"]
    single: Slots
    pair: Slots
    special_tokens: dict[str, TemplateToken]

    def is_sound(self, special_ids: Collection[int]) -> bool:
        ids = {token_id for token in self.special_tokens.values() for token_id in token.ids}
        return (
            ids.issubset(special_ids) and self._are_sound(self.single, {"A"}) and self._are_sound(self.pair, {"A", "B"})
        )

    def _are_sound(self, slots: Slots, texts: set[str]) -> bool:
        known: dict[str, Collection[str]] = {"Sequence": texts, "SpecialToken": self.special_tokens}
        return all(slots) and all(slot.id in known[kind] for each in slots for kind, slot in each.items())

    def renumbered(self, new_ids: Mapping[int, int]) -> Template:
        tokens = {
            name: replace(token, ids=[new_ids[old] for old in token.ids]) for name, token in self.special_tokens.items()
        }
        return replace(self, special_tokens=tokens)


class Roles(Record, omit_defaults=True):
    bos_token: str | None = None
    eos_token: str | None = None
    pad_token: str | None = None
    unk_token: str | None = None
    chat_template: str | list[dict[str, str]] | None = None
    model_max_length: Any = None
    post_processor: Template | None = None

    def renumbered(self, new_ids: Mapping[int, int]) -> Roles:
        if self.post_processor is None:
            return self
        return replace(self, post_processor=self.post_processor.renumbered(new_ids))
