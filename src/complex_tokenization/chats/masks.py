"""Which parts of a rendered conversation are the assistant's.

A template may say so with generation blocks. Otherwise a turn begins where the prompt for it ends, and ends where the
conversation would if that turn were its last. Many templates write earlier turns anew as a conversation grows, so those
shorter renderings are compared with the whole only from an *anchor* on: a marker near the end of the latest message.
"""

import re
from collections.abc import Callable, Iterator
from functools import cached_property, lru_cache
from itertools import takewhile
from typing import Any

from .conversations import Conversation, Message
from .templates import MARKS, NONCE, ChatTemplate

Segments = list[str]  # The text in parts. Those at odd indices are trained on.
_Judge = Callable[[str, int, int, str], int | None]  # As `_start_after` and `_end_after` are.

_ANCHOR = re.compile(rf"{NONCE}A(\d+)A")
_MARK = re.compile("|".join(MARKS))
_TAG = r"<[^<>\s]{1,40}>|\[/?[A-Z_]{2,40}\]"
_TAGS_AT_THE_END = re.compile(r"(?:\s|>[^<>\s]{1,40}<)*+")  # Of a reversed text.
# What a prompt may write for the model beyond the turn's header: the start of its reasoning, or an empty one.
_PREFILL = re.compile(r"(?is)\s*\S*(think|thought|reason).{0,40}|\s*")
_NO_REASONING = "</think>"
_NEAR_MESSAGES = 8
_REMEMBERED_SHAPES = 1024


class Segmenter:
    """`tokens` is a pattern for the tokenizer's special and added tokens."""

    def __init__(self, template: ChatTemplate, tokens: str) -> None:
        self._template = template
        self._closer = re.compile(f"(?:{tokens}|{_TAG})")
        self._unit = re.compile(rf"(?s){tokens}|{_TAG}|{_ANCHOR.pattern.replace('(', '(?:')}|[^\W_]+|.")
        self._outline = lru_cache(_REMEMBERED_SHAPES)(self._outline_of)

    def segments(self, conversation: Conversation) -> Segments:
        text = self._template.render(conversation.messages, conversation.variables)
        is_usual = conversation.is_plain and not self._template.has_marks
        return (is_usual and self._by_outline(conversation, text)) or self._found(conversation, text)

    # The quick way. Most conversations come out as one with the same roles does, but for their own texts.

    def _by_outline(self, conversation: Conversation, text: str) -> Segments | None:
        messages = conversation.messages
        outline = self._outline(tuple([message["role"] for message in messages]), conversation.trained)
        contents = [message["content"] for message in messages]
        if any(contents[index].lstrip().startswith("<") for index in conversation.trained):
            return None  # The prompt may have written that tag.
        for texts in (contents, [content.strip() for content in contents]):
            segments = ["".join([texts[each] if type(each) is int else each for each in parts]) for parts in outline]
            if "".join(segments) == text:
                return segments
        return None

    def _outline_of(self, roles: tuple[str, ...], trained: tuple[int, ...]) -> list[list[Any]]:
        """Return each segment as the template's own texts, with the indices of messages between them."""
        messages = [{"role": role, "content": f"{NONCE}M{index}M"} for index, role in enumerate(roles)]
        try:
            segments = self._found(Conversation(messages, trained, {}), self._template.render(messages, {}))
        except ValueError:
            return []
        split = (re.split(rf"{NONCE}M(\d+)M", segment) for segment in segments)
        return [[int(each) if index % 2 else each for index, each in enumerate(parts)] for parts in split]

    # The general way.

    def _found(self, conversation: Conversation, text: str) -> Segments:
        messages, trained, variables = conversation
        trains_on_all = len(trained) == sum(message["role"] == "assistant" for message in messages)
        if self._template.has_marks and trains_on_all:
            segments = _MARK.split(marked := self._template.render_with_marks(messages, variables))
            are_in_pairs = _MARK.findall(marked) == [*MARKS] * (len(segments) // 2)
            if are_in_pairs and "".join(segments) == text and any(segments[1::2]):
                return segments
        segments = [_ANCHOR.sub("", each) for each in self._by_prefixes(conversation)]
        if "".join(segments) != text:
            raise _unsure("its rendering depends on how a message ends")
        return segments

    def _by_prefixes(self, conversation: Conversation) -> Iterator[str]:
        messages = [_anchored(message, index) for index, message in enumerate(conversation.messages)]
        whole = self._template.render(messages, conversation.variables)
        anchors = _anchors_in(whole)
        done = 0
        for index in conversation.trained:
            has_calls = bool(messages[index].get("tool_calls"))
            if messages[index] != conversation.messages[index] and 2 * index + has_calls not in anchors:
                lost = "tool calls" if has_calls else "text"
                raise ValueError(f"the chat template leaves out the assistant's {lost}. Pass another `chat_template`")
            prompt = conversation.variables | {"add_generation_prompt": True}
            start = self._reach(messages[:index], prompt, whole, anchors, self._start_after)
            end = self._reach(messages[: index + 1], conversation.variables, whole, anchors, self._end_after)
            start = max(start, done)
            if {number // 2 for number in _anchors_in(whole[start:end])} - {index}:
                raise _unsure("it writes another message within that turn")
            own = [anchors[number] for number in (2 * index, 2 * index + 1) if number in anchors]
            if start > end or not all(start < place <= end for place in own):
                raise _unsure("it writes that turn out of order")
            yield from (whole[done:start], whole[start:end])
            done = end
        yield whole[done:]

    def _reach(
        self, messages: list[Message], variables: dict[str, Any], whole: str, anchors: dict[int, int], judged: _Judge
    ) -> int:
        """Return how far into the whole text the rendering of these first messages goes."""
        if not messages:
            problem = "the conversation begins with the assistant, so that turn has no prompt"
            raise ValueError(f"{problem}. Put one before it")
        for context in _contexts(messages):
            try:
                part = self._template.render(context, variables)
            except ValueError:
                continue
            if not variables.get("add_generation_prompt"):
                part = part.removesuffix(self._next_header)
            own = _anchors_in(part)
            if (latest := max(own.keys() & anchors.keys(), default=None)) is None:
                rest, start = part, 0
            else:
                rest, start = part[own[latest] :], anchors[latest]
            length = len(rest) if whole.startswith(rest, start) else self._common_length(rest, whole, start)
            if (reach := judged(whole, start, start + length, rest[length:])) is not None:
                return reach
        raise _unsure("it writes that turn otherwise when the conversation ends there")

    def _common_length(self, part: str, whole: str, start: int) -> int:
        """Compare whole tokens, tags and words, as different ones may begin alike."""
        pairs = zip(self._unit.finditer(part), self._unit.finditer(whole, start), strict=False)
        return sum(len(own[0]) for own, _ in takewhile(lambda pair: pair[0][0] == pair[1][0], pairs))

    def _start_after(self, whole: str, anchor: int, end: int, unmatched: str) -> int | None:
        is_in_reasoning = self._closer.fullmatch(unmatched) and _PREFILL.fullmatch(whole[max(end - 8, anchor) : end])
        if unmatched.strip() and whole.startswith(_NO_REASONING, end):  # The template wrote that in its place.
            end += len(_NO_REASONING)
        return end if is_in_reasoning or _PREFILL.fullmatch(unmatched) else None

    def _end_after(self, whole: str, anchor: int, end: int, unmatched: str) -> int | None:
        """The last turn may be closed in a way of its own. Some templates close none, and the next role ends it."""
        if self._closer.sub("", unmatched).strip():
            return None
        units = self._unit.findall(whole[anchor:end].rstrip())
        is_closed = units and self._closer.fullmatch(units[-1])
        following = None if is_closed else self._closer.match(whole, end)
        if not following:
            return end
        return following.end() + bool(unmatched and whole.startswith("\n", following.end()))

    @cached_property
    def _next_header(self) -> str:
        """What a template writes if it always ends by prompting the assistant, even after the assistant."""
        messages = [{"role": role, "content": NONCE} for role in ("user", "assistant")]
        try:
            first, second = (self._template.render(messages[:count], {}).rpartition(NONCE)[2] for count in (1, 2))
        except ValueError:
            return ""
        closer = self._closer.search(second)
        header = second[closer.end() :].lstrip() if closer and first == second else ""
        return header if self._closer.sub("", header).strip() else ""


def _unsure(reason: str) -> ValueError:
    remedy = "Pass a `chat_template` that has {% generation %} around the assistant's part"
    return ValueError(f"the chat template gives no sure mask for a turn, as {reason}. {remedy}")


def _contexts(messages: list[Message]) -> Iterator[list[Message]]:
    """Try a long conversation without its middle first, or time would grow with the square of its length."""
    turns = [index for index, message in enumerate(messages[:-_NEAR_MESSAGES]) if message["role"] == "assistant"]
    if len(turns) > 1:
        yield messages[: turns[0]] + messages[turns[-1] :]
    yield messages


def _anchors_in(text: str) -> dict[int, int]:
    """Return where each ends. A template may repeat a tool's name later, so the first counts."""
    return {int(found[1]): found.end() for found in reversed(list(_ANCHOR.finditer(text)))}


def _anchored(message: Message, index: int) -> Message:
    """Its text gets the number `2 * index`, and the name in its last tool call the next."""
    changes: Message = {}
    content = message.get("content")
    if isinstance(content, str):
        changes["content"] = _with_anchor(content, 2 * index)
    elif isinstance(content, list) and content and isinstance(content[-1], dict) and "text" in content[-1]:
        changes["content"] = [*content[:-1], content[-1] | {"text": _with_anchor(str(content[-1]["text"]), 2 * index)}]
    match message.get("tool_calls"):
        case [*earlier, {"function": {"name": str(name)} as function} as call]:
            anchored = function | {"name": _with_anchor(name, 2 * index + 1)}
            changes["tool_calls"] = [*earlier, call | {"function": anchored}]
        case [*earlier, {"name": str(name)} as call]:
            changes["tool_calls"] = [*earlier, call | {"name": _with_anchor(name, 2 * index + 1)}]
    return message | changes


def _with_anchor(text: str, number: int) -> str:
    """Templates trim a text, look at the tags that it ends in, and ask whether it is empty."""
    end = len(text) - _TAGS_AT_THE_END.match(text[::-1]).end()  # type: ignore[union-attr]
    return f"{text[:end]}{NONCE}A{number}A{text[end:]}" if end else text
