"""Giving special tokens other texts. No id moves."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import msgspec

from .. import _native
from ..model.model import Model
from ..model.roles import Roles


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
    any_old = re.compile("|".join(map(re.escape, sorted(names, key=len, reverse=True))))

    def within(value: Any, key: str = "") -> Any:
        if isinstance(value, dict):
            is_by_token = key == "special_tokens"
            return {names.get(name, name) if is_by_token else name: within(each, name) for name, each in value.items()}
        if isinstance(value, list):
            return [within(each) for each in value]
        if isinstance(value, str) and key in ("chat_template", "template"):
            return any_old.sub(lambda match: names[match[0]], value)
        return names.get(value, value) if isinstance(value, str) else value

    return msgspec.convert(within(msgspec.to_builtins(roles)), Roles)
