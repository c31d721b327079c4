"""What a model says beside its ids, such as which token ends a document. It changes no id, and exports carry it."""

from collections.abc import Collection, Mapping
from typing import Any, Literal, Self

import msgspec
from msgspec.structs import asdict, replace

from ..base import Record

TOKEN_ROLES = ("bos_token", "eos_token", "unk_token", "sep_token", "pad_token", "cls_token", "mask_token")

Side = Literal["left", "right"]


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

    @classmethod
    def around_each_text(cls, before: Mapping[str, int], after: Mapping[str, int]) -> Self | None:
        """Return what transformers makes of add_bos_token and add_eos_token. The mappings give tokens' ids."""
        tokens = {text: TemplateToken(id=text, ids=[each], tokens=[text]) for text, each in {**before, **after}.items()}

        def around(text: str, type_id: int) -> Slots:
            first: Slots = [{"SpecialToken": Slot(name, type_id)} for name in before]
            last: Slots = [{"SpecialToken": Slot(name, type_id)} for name in after]
            return [*first, {"Sequence": Slot(text, type_id)}, *last]

        return cls("TemplateProcessing", around("A", 0), around("A", 0) + around("B", 1), tokens) if tokens else None

    def ids_around(self) -> tuple[list[int], list[int]]:
        """Return the ids that are put before a single text, and those after it."""
        before: list[int] = []
        after: list[int] = []
        side = before
        for entry in self.single:
            if "Sequence" in entry:
                side = after
            else:
                side += self.special_tokens[entry["SpecialToken"].id].ids
        return before, after

    def is_valid(self, special_ids: Collection[int]) -> bool:
        """Whether it names only texts and special tokens that there are."""
        for slots, texts in ((self.single, {"A"}), (self.pair, {"A", "B"})):
            known: dict[str, Collection[str]] = {"Sequence": texts, "SpecialToken": self.special_tokens}
            if not all(slots) or any(slot.id not in known[kind] for each in slots for kind, slot in each.items()):
                return False
        return {token_id for token in self.special_tokens.values() for token_id in token.ids}.issubset(special_ids)


class Trimming(Record):
    """Offsets leave out the spaces at a token's ends, as under the ByteLevel post-processor of tokenizers."""

    add_prefix_space: bool  # The first token keeps one space.
    is_roberta: bool = False  # It came as one step with the template, and goes back as one.


def chat_template_of(by_name: Mapping[str, str]) -> str | list[dict[str, str]] | None:
    if by_name.keys() <= {"default"}:
        return by_name.get("default")
    return [{"name": name, "template": template} for name, template in by_name.items()]


class Roles(Record, omit_defaults=True):
    bos_token: str | None = None
    eos_token: str | None = None
    pad_token: str | None = None
    unk_token: str | None = None
    chat_template: str | list[dict[str, str]] | None = None  # Several have a `name` and a `template` each.
    model_max_length: Any = None
    post_processor: Template | None = None
    sep_token: str | None = None
    cls_token: str | None = None
    mask_token: str | None = None
    extra_special_tokens: list[str] | None = None
    named_tokens: dict[str, str] | None = None  # A model's own roles, such as image_token.
    padding_side: Side | None = None
    truncation_side: Side | None = None
    clean_up_tokenization_spaces: bool | None = None
    model_input_names: list[str] | None = None
    trimming: Trimming | None = None

    def ids_around(self) -> tuple[list[int], list[int]]:
        return self.post_processor.ids_around() if self.post_processor else ([], [])

    def overlaid(self, other: Self) -> Self:
        """Return these roles, but the other's wherever it has one."""
        return replace(self, **{name: value for name, value in asdict(other).items() if value is not None})

    def renumbered(self, new_ids: Mapping[int, int]) -> Self:
        if self.post_processor is None:
            return self
        tokens = {}
        for name, token in self.post_processor.special_tokens.items():
            tokens[name] = replace(token, ids=[new_ids[old] for old in token.ids])
        return replace(self, post_processor=replace(self.post_processor, special_tokens=tokens))
