"""Chat templates, which run in Jinja's sandbox with the filters and functions that transformers gives them."""

import json
import re
from datetime import datetime
from functools import cached_property
from typing import Any, NoReturn

import jinja2
from jinja2 import nodes
from jinja2.ext import Extension, loopcontrols
from jinja2.parser import Parser
from jinja2.sandbox import ImmutableSandboxedEnvironment

from ..model.roles import TOKEN_ROLES, Roles
from .conversations import Message

_GENERATION_TAG = re.compile(r"{%[-+]?\s*generation\s*[-+]?%}")


class ChatTemplate:
    def __init__(self, source: str, roles: Roles) -> None:
        self.has_marks = _GENERATION_TAG.search(source) is not None
        self._source = source
        self._began = datetime.now()  # So that all renderings of a conversation have one date.
        tokens = {role: getattr(roles, role) for role in TOKEN_ROLES} | (roles.named_tokens or {})
        self._variables = {role: text for role, text in tokens.items() if text is not None}
        self._variables |= {"tools": None, "documents": None, "add_generation_prompt": False}
        self._plain = self._compiled(("", ""))

    def render(self, messages: list[Message], variables: dict[str, Any]) -> str:
        return self._rendered(self._plain, messages, variables)

    def render_with_marks(self, messages: list[Message], variables: dict[str, Any]) -> str:
        """Put the two of `MARKS` around each generation block."""
        return self._rendered(self._marked, messages, variables)

    @cached_property
    def _marked(self) -> jinja2.Template:
        return self._compiled(MARKS)

    def _rendered(self, template: jinja2.Template, messages: list[Message], variables: dict[str, Any]) -> str:
        try:
            return template.render(self._variables | variables, messages=messages)
        except MemoryError:
            raise
        except Exception as error:  # A template is a program, and fails in any way.
            reason = " ".join(str(error).split()).replace(". ", "; ").rstrip(".")
            raise ValueError(f"the chat template says {reason!r:.300}. Mend the conversation") from None

    def _compiled(self, marks: tuple[str, str]) -> jinja2.Template:
        sandbox = ImmutableSandboxedEnvironment(
            trim_blocks=True, lstrip_blocks=True, extensions=[_Generation, loopcontrols]
        )
        sandbox.extend(marks=marks)
        sandbox.filters["tojson"] = _to_json
        sandbox.globals |= {"raise_exception": _raise_exception, "strftime_now": self._began.strftime}
        try:
            template = sandbox.from_string(self._source)
        except (jinja2.TemplateSyntaxError, RecursionError, SyntaxError) as error:
            raise ValueError(f"The chat template is not valid Jinja ({error}). Pass a `chat_template`.") from None
        template.globals = dict(template.globals)  # Each rendering copies them, which is slow from a ChainMap.
        return template


# No text has it by chance. Its letters and digits survive trimming, splitting and JSON.
NONCE = "Qz7kXv0Jw3Zq"
MARKS = (f"{NONCE}Open", f"{NONCE}Shut")


class _Generation(Extension):
    tags = {"generation"}  # noqa: RUF012

    def parse(self, parser: Parser) -> nodes.Node:
        line = next(parser.stream).lineno
        body = parser.parse_statements(("name:endgeneration",), drop_needle=True)
        return nodes.CallBlock(self.call_method("_between_marks"), [], [], body).set_lineno(line)

    def _between_marks(self, caller: Any) -> str:
        opening, closing = self.environment.marks  # type: ignore[attr-defined]
        return f"{opening}{caller()}{closing}"


def _to_json(
    value: Any, ensure_ascii: bool = False, indent: Any = None, separators: Any = None, sort_keys: bool = False
) -> str:
    """Jinja's own filter escapes for HTML."""
    return json.dumps(value, ensure_ascii=ensure_ascii, indent=indent, separators=separators, sort_keys=sort_keys)


def _raise_exception(message: str) -> NoReturn:
    raise jinja2.TemplateError(message)


def templates_of(roles: Roles) -> tuple[ChatTemplate, ChatTemplate]:
    """Return the template for conversations without tools, and that for those with."""
    listed = roles.chat_template or []
    by_name = {"default": listed} if isinstance(listed, str) else {each["name"]: each["template"] for each in listed}
    if "default" not in by_name:
        raise ValueError("This model has no default chat template. Use its instruct version, or pass `chat_template`.")
    default = ChatTemplate(by_name["default"], roles)
    return default, ChatTemplate(by_name["tool_use"], roles) if "tool_use" in by_name else default
