"""Giving special tokens other texts. No id moves."""

import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from msgspec import structs

from .. import _native
from ..model.model import Model
from ..model.roles import TOKEN_ROLES, Roles, Slot, Slots, Template


def renamed(model: Model, names: Mapping[str, str]) -> Model:
    if not isinstance(names, Mapping):
        raise TypeError("names must map each old text to the new one, as in {'<|reserved_0|>': '<|tool|>'}.")
    vocabulary = model.vocabulary
    ids = vocabulary.specials.ids
    tokens = list(vocabulary.tokens)
    taken = ids.keys() - names.keys()
    for old, new in names.items():
        if old not in ids or old in vocabulary.aliases:
            raise ValueError(f"{old!r} is not a special token of this model. `ctok show` lists them.")
        tokens[ids[old]] = _native.to_utf8(new, "A special token")
        if not new or new in taken:
            raise ValueError(f"{old!r} cannot become {new!r}, which is empty or taken. Choose another text.")
        taken.add(new)
    matching = {names.get(text, text): how for text, how in vocabulary.matching.items()}
    vocabulary = replace(vocabulary, tokens=tuple(tokens), matching=matching)
    return replace(model, vocabulary=vocabulary, roles=_in_roles(model.roles, names) if names else model.roles)


def _in_roles(roles: Roles, names: Mapping[str, str]) -> Roles:
    def new(text: str) -> str:
        return names.get(text, text)

    changes: dict[str, Any] = {role: names[text] for role in TOKEN_ROLES if (text := getattr(roles, role)) in names}
    if roles.extra_special_tokens:
        changes["extra_special_tokens"] = list(map(new, roles.extra_special_tokens))
    if roles.named_tokens:
        changes["named_tokens"] = {role: new(text) for role, text in roles.named_tokens.items()}
    if roles.post_processor:
        changes["post_processor"] = _in_post_processor(roles.post_processor, new)
    if isinstance(roles.chat_template, str):
        changes["chat_template"] = _in_text(roles.chat_template, names)
    elif roles.chat_template:
        changes["chat_template"] = [
            {key: _in_text(value, names) if key == "template" else value for key, value in each.items()}
            for each in roles.chat_template
        ]
    return structs.replace(roles, **changes)


def _in_post_processor(template: Template, new: Callable[[str], str]) -> Template:
    def in_slots(slots: Slots) -> Slots:
        """The texts' own slots are named A and B, as a special token may be too."""
        return [
            {kind: slot if kind == "Sequence" else Slot(new(slot.id), slot.type_id) for kind, slot in entry.items()}
            for entry in slots
        ]

    tokens = {}
    for name, token in template.special_tokens.items():
        texts = token.tokens and list(map(new, token.tokens))
        tokens[new(name)] = structs.replace(token, id=token.id and new(token.id), tokens=texts)
    return Template(template.type, in_slots(template.single), in_slots(template.pair), tokens)


def _in_text(text: str, names: Mapping[str, str]) -> str:
    any_old = "|".join(map(re.escape, sorted(names, key=len, reverse=True)))
    return re.sub(any_old, lambda match: names[match[0]], text)
