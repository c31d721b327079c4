"""From the records that data sets of conversations have, to the messages that a chat template takes."""

import json
from collections.abc import Sequence
from typing import Any, NamedTuple

Message = dict[str, Any]

COLUMNS = ("messages", "conversations", "prompt", "completion", "system", "tools", "chat_template_kwargs")
ROLES = ("system", "developer", "user", "assistant", "tool")

_OTHER_ROLE_NAMES = {"human": "user", "gpt": "assistant", "observation": "tool", "function_response": "tool"}
_REASONING_FIELDS = ("reasoning_content", "thinking", "reasoning")
_PLAIN_FIELDS = {"role", "content"}


class Conversation(NamedTuple):
    messages: list[Message]
    trained: tuple[int, ...]  # The indices of the assistant's messages that the loss covers.
    variables: dict[str, Any]  # For the template, such as `tools`.

    @property
    def is_plain(self) -> bool:
        """Whether it is only roles and their texts."""
        return not self.variables and all(map(_is_plain, self.messages))


def _is_plain(message: Message) -> bool:
    return len(message) == 2 and type(message.get("content")) is str


def conversation_of(record: dict[str, Any], field: str | None) -> Conversation:
    """`field` names the one that holds the messages. A ValueError gives the problem, and then the remedy."""
    messages, first_trained = _messages_in(record, field)
    if record.get("system") and messages and messages[0]["role"] != "system":
        messages.insert(0, _message_of({"role": "system", "content": record["system"]}))
        first_trained += 1
    replies = (index for index, message in enumerate(messages) if message["role"] == "assistant")
    trained = tuple(index for index in replies if index >= first_trained and messages[index].get("weight") != 0)
    if not trained:
        raise ValueError("the conversation has no turn of the assistant to train on. Add one")
    variables = dict(_parsed(record, "chat_template_kwargs", dict))
    if tools := _parsed(record, "tools", list):
        variables["tools"] = [_as(dict, tool, "a tool") for tool in tools]
    return Conversation(messages, trained, variables)


def _messages_in(record: dict[str, Any], field: str | None) -> tuple[list[Message], int]:
    """Also return how many of them are the prompt."""
    for name in [field] if field else ["messages", "conversations"]:
        if record.get(name) not in (None, ""):
            return list(map(_message_of, _parsed(record, name, list))), 0
    if field or record.get("prompt") is None or record.get("completion") is None:
        wanted = repr(field) if field else "'messages', 'conversations', or 'prompt' with 'completion'"
        raise ValueError(f"there is no field {wanted}. Name the one with the messages with `field`")
    prompt = _as_messages(record["prompt"], "user")
    return prompt + _as_messages(record["completion"], "assistant"), len(prompt)


def _as_messages(value: Any, role: str) -> list[Message]:
    listed: Sequence[Any] = value if isinstance(value, list) else [{"role": role, "content": value}]
    return list(map(_message_of, listed))


def _parsed(record: dict[str, Any], name: str, kind: type) -> Any:
    return _as(kind, record.get(name) or kind(), f"the field {name!r}")


def _as(kind: type, value: Any, noun: str) -> Any:
    """A table's cell holds a list or an object as JSON text."""
    try:
        value = json.loads(value) if isinstance(value, str) else value
    except (ValueError, RecursionError):
        value = None
    if not isinstance(value, kind):
        raise ValueError(f"{noun} is not {'a list' if kind is list else 'an object'} of JSON. Mend it")
    return value


def _message_of(value: Any) -> Message:
    if type(value) is dict and value.keys() == _PLAIN_FIELDS and value["role"] in ROLES and _is_plain(value):
        return value
    # As in transformers, a field that is null is as good as absent.
    message = {name: each for name, each in _as(dict, value, "a message").items() if each is not None}
    role = message.pop("role", None) or message.pop("from", None)
    role = role.strip().lower() if isinstance(role, str) else role
    if "value" in message:
        message.setdefault("content", message.pop("value"))
    if role == "function_call":
        calls = message.get("content")
        calls = _as(list, calls, "a call") if str(calls).lstrip().startswith("[") else [calls]
        role = "assistant"
        message["content"] = ""
        message["tool_calls"] = [{"type": "function", "function": _as(dict, call, "a call")} for call in calls]
    role = _OTHER_ROLE_NAMES.get(str(role), role)
    if role not in ROLES:
        raise ValueError(f"the role {role!r:.40} is unknown. Use one of {', '.join(ROLES)}")
    if reasoning := next(filter(None, map(message.get, _REASONING_FIELDS)), None):
        message = {"thinking": reasoning, **message, "reasoning_content": reasoning}  # Templates differ in its name.
    if "content" not in message and not message.get("tool_calls"):
        raise ValueError(f"a message of the {role} has no content. Give it some")
    if not isinstance(message.get("content", ""), str | list) and role != "tool":
        raise ValueError(f"a message of the {role} has content that is not text. Make it a string")
    return {"role": role, **message}
