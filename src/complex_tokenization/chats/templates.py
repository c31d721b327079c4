"""Chat templates, which run in Jinja's sandbox with the filters and functions that transformers gives them."""

import json
import re
from collections.abc import Collection
from datetime import datetime
from typing import Any, NoReturn

import jinja2
from jinja2 import nodes
from jinja2.ext import Extension, loopcontrols
from jinja2.parser import Parser
from jinja2.sandbox import ImmutableSandboxedEnvironment as Sandbox

from ..models import TOKEN_ROLES, Roles
from .conversations import Message

# No text has it by chance. Its letters and digits survive trimming, splitting and JSON.
NONCE = "Qz7kXv0Jw3Zq"
MARKS = (f"{NONCE}Open", f"{NONCE}Shut")

_MARKS_VARIABLE = f"{NONCE}Marks"
_GENERATION_TAG = re.compile(r"{%[-+]?\s*generation\s*[-+]?%}")


class ChatTemplate:
    def __init__(self, source: str, roles: Roles) -> None:
        self.has_marks = _GENERATION_TAG.search(source) is not None
        tokens = {role: getattr(roles, role) for role in TOKEN_ROLES} | (roles.named_tokens or {})
        self._variables = {role: text for role, text in tokens.items() if text is not None}
        self._variables |= {"tools": None, "documents": None, "add_generation_prompt": False}
        self._template = _compiled(source)

    def render(self, messages: list[Message], variables: dict[str, Any]) -> str:
        try:
            return self._template.render(self._variables | variables, messages=messages)
        except MemoryError:
            raise
        except Exception as error:  # A template is a program, and fails in any way.
            reason = " ".join(str(error).split()).replace(". ", "; ").rstrip(".")
            raise ValueError(f"the chat template says {reason!r:.300}. Mend the conversation") from None

    def render_with_marks(self, messages: list[Message], variables: dict[str, Any]) -> str:
        """Put the two of `MARKS` around each generation block."""
        return self.render(messages, variables | {_MARKS_VARIABLE: MARKS})


def _compiled(source: str) -> jinja2.Template:
    sandbox = Sandbox(trim_blocks=True, lstrip_blocks=True, extensions=[_Generation, loopcontrols])
    sandbox.filters["tojson"] = _to_json
    began = datetime.now()  # So that all renderings of a conversation have one date.
    sandbox.globals |= {"raise_exception": _raise_exception, "strftime_now": began.strftime, _MARKS_VARIABLE: ("", "")}
    try:
        template = sandbox.from_string(source)
    except (jinja2.TemplateSyntaxError, RecursionError, SyntaxError) as error:
        raise ValueError(f"The chat template is not valid Jinja ({error}). Pass a `chat_template`.") from None
    template.globals = dict(template.globals)  # Each rendering copies them, which is slow from a ChainMap.
    return template


class _Generation(Extension):
    tags = {"generation"}  # noqa: RUF012

    def parse(self, parser: Parser) -> nodes.Node:
        line = next(parser.stream).lineno
        body = parser.parse_statements(("name:endgeneration",), drop_needle=True)
        call = self.call_method("_between", [nodes.Name(_MARKS_VARIABLE, "load")])
        return nodes.CallBlock(call, [], [], body).set_lineno(line)

    def _between(self, marks: tuple[str, str], caller: Any) -> str:
        return f"{marks[0]}{caller()}{marks[1]}"


def _to_json(
    value: Any, ensure_ascii: bool = False, indent: Any = None, separators: Any = None, sort_keys: bool = False
) -> str:
    """Jinja's own filter escapes for HTML."""
    return json.dumps(value, ensure_ascii=ensure_ascii, indent=indent, separators=separators, sort_keys=sort_keys)


def _raise_exception(message: str) -> NoReturn:
    raise jinja2.TemplateError(message)


def any_of(texts: Collection[str]) -> str:
    """Return a pattern in which the longest text wins, as it does in encoding."""
    return "|".join(map(re.escape, sorted(texts, key=len, reverse=True))) or "(?!)"


def templates_of(roles: Roles) -> tuple[ChatTemplate, ChatTemplate]:
    """Return the template for conversations without tools, and that for those with."""
    listed = roles.chat_template or []
    by_name = {"default": listed} if isinstance(listed, str) else {each["name"]: each["template"] for each in listed}
    if "default" not in by_name:
        raise ValueError("This model has no default chat template. Use its instruct version, or pass `chat_template`.")
    default = ChatTemplate(by_name["default"], roles)
    return default, ChatTemplate(by_name["tool_use"], roles) if "tool_use" in by_name else default
