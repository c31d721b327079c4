"""Giving special tokens other texts. No id moves."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import Any

from jinja2 import Environment
from msgspec import structs

from ..base import _native
from ..chats.conversations import Message
from ..chats.templates import ChatTemplate, any_of
from ..models import Model
from ..models.roles import TOKEN_ROLES, Roles, Slot, Slots, Template

_BEFORE_PRINTED = ("{{", "{{-", "{{+", "+", "~", "=", "else")  # In Jinja, what stands around a text to be printed.
_AFTER_PRINTED = ("+", "~")
_FILLER = "\ue000"  # A message's text, which holds no token.


def renamed(model: Model, names: Mapping[str, str]) -> Model:
    if not isinstance(names, Mapping):
        raise TypeError("`names` must map each old text to the new one, as in {'<|reserved_0|>': '<|tool|>'}.")
    vocabulary = model.vocabulary
    ids = vocabulary.specials.ids
    tokens = list(vocabulary.tokens)
    taken = ids.keys() - names.keys()
    for old, new in names.items():
        if old not in ids or old in vocabulary.aliases:
            raise ValueError(f"{old!r} is not a special token of this model, which has {list(ids)[:20]}.")
        tokens[ids[old]] = _native.to_utf8(new, "A special token")
        if not new or new in taken:
            raise ValueError(f"{old!r} cannot become {new!r}, which is empty or taken. Choose another text.")
        taken.add(new)
    matching = {names.get(text, text): how for text, how in vocabulary.matching.items()}
    vocabulary = replace(vocabulary, tokens=tuple(tokens), matching=matching)
    changed = {old: new for old, new in names.items() if old != new}
    if not changed:
        return model
    roles = _in_roles(model.roles, changed)
    if roles.chat_template:
        template = _ChatRenamer(model, roles, changed).in_all(roles.chat_template)
        roles = structs.replace(roles, chat_template=template)
    return replace(model, vocabulary=vocabulary, roles=roles, renames=(*model.renames, changed))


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


class _ChatRenamer:
    """Rewrites the texts in a chat template, and then holds it to the old one on sample conversations."""

    def __init__(self, model: Model, new_roles: Roles, names: Mapping[str, str]) -> None:
        self._specials = model.vocabulary.specials.ids
        self._old_roles = model.roles
        self._new_roles = new_roles
        self._names = names
        self._jinja = Environment()  # Only its lexer is used, which must trim nothing.

    def in_all(self, templates: str | list[dict[str, str]]) -> str | list[dict[str, str]]:
        if isinstance(templates, str):
            return self._checked(templates)
        return [each | {key: self._checked(each[key]) for key in each.keys() & {"template"}} for each in templates]

    def _checked(self, old: str) -> str:
        before = _renderings(old, self._old_roles)
        if not any(before):
            if not any(name in old for name in self._names):
                return old
            raise self._refusal("it does not run on a plain conversation")
        new = self._in_template(old)
        if _renderings(new, self._new_roles) != [text and self._in_text(text) for text in before]:
            raise self._refusal("it does not spell the token out, but makes it of something else, such as a role")
        return new

    def _refusal(self, reason: str) -> ValueError:
        remedy = "Export the model to a folder with another `chat_template`, and rename in that folder"
        names = ", ".join(map(repr, self._names))
        return ValueError(f"The chat template cannot follow the renaming of {names}: {reason}. {remedy}.")

    def _in_text(self, text: str, spelled: Callable[[str], str] = str) -> str:
        """The longest token wins, as in encoding, so `user` is not found within `<|user|>`."""
        if not any(old in text for old in self._names):
            return text
        present = [each for each in self._specials if each in text]
        new = {each: spelled(self._names[each]) if each in self._names else each for each in present}
        return re.sub(any_of(present), lambda match: new[match[0]], text)

    def _in_template(self, template: str) -> str:
        source = re.sub(r"\r\n?", "\n", template)  # As the lexer does.
        lexed = [(kind, text) for _, kind, text in self._jinja.lex(source) if kind != "whitespace"]
        texts = ["", *(text for _, text in lexed), ""]
        pieces = []
        end = 0
        for (kind, text), before, after in zip(lexed, texts, texts[2:], strict=False):
            start = source.index(text, end)
            pieces.append(source[end:start])
            end = start + len(text)
            if kind == "data":
                text = self._in_text(text, _outside_tags)
            elif kind == "string":
                text = self._in_literal(text, before in _BEFORE_PRINTED or after in _AFTER_PRINTED)
            pieces.append(text)
        new = "".join(pieces) + source[end:]
        return template if new == source else new

    def _in_literal(self, literal: str, is_printed: bool) -> str:
        """A bare word that is not printed is a role or a key, as in role == 'user'."""
        [token] = self._jinja.lexer.wrap([(0, "string", literal)])
        new = self._in_text(token.value)
        if new == token.value or (token.value.isidentifier() and not is_printed):
            return literal
        return _quoted(new, literal[0])


def _renderings(source: str, roles: Roles) -> list[str | None]:
    """None stands for a conversation that the template refuses."""
    try:
        template = ChatTemplate(source, roles)
    except ValueError:
        return []
    texts: list[str | None] = []
    for messages, variables in _conversations():
        try:
            texts.append(template.render(messages, variables | {"strftime_now": lambda format: _FILLER}))
        except ValueError:
            texts.append(None)
    return texts


def _outside_tags(name: str) -> str:
    """Jinja could take such a name for a tag, or trim its spaces."""
    return "{{ " + _quoted(name, "'") + " }}" if re.search(r"[{%#\s]", name) else name


def _quoted(text: str, quote: str) -> str:
    escapes = {"\\": "\\\\", "\n": "\\n", "\r": "\\r", quote: f"\\{quote}"}
    return quote + text.translate(str.maketrans(escapes)) + quote


def _conversations() -> Iterator[tuple[list[Message], dict[str, Any]]]:
    system, user, assistant = ({"role": role, "content": _FILLER} for role in ("system", "user", "assistant"))
    function = {"name": _FILLER, "description": _FILLER, "parameters": {"type": "object", "properties": {}}}
    call = {"id": "0" * 9, "type": "function", "function": {"name": _FILLER, "arguments": {}}}
    result = {"role": "tool", "content": _FILLER, "tool_call_id": call["id"]}
    in_parts: Message = {"role": "user", "content": [{"type": "image"}, {"type": "text", "text": _FILLER}]}
    tools = [{"type": "function", "function": function}]
    for prompts in (False, True):
        for messages in ([user], [user, assistant], [system, user, assistant, user], [in_parts]):
            yield messages, {"add_generation_prompt": prompts}
        yield [user, assistant | {"tool_calls": [call]}, result], {"tools": tools, "add_generation_prompt": prompts}
