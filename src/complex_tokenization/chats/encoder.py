"""From records to ids and their masks. A control token that is typed inside a message stays text."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from itertools import chain, groupby
from operator import attrgetter
from typing import Any, NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from ..base import Jobs, Prefix, each_job
from ..encoding.codec import NativeCodec, needs_of
from ..encoding.offsets import offsets_of
from ..models import Model
from ..reading.sections import Needs, Options, Records
from ..text import Alias
from .conversations import COLUMNS, Conversation, Message, conversation_of
from .masks import Segmenter, Segments
from .templates import NONCE, any_of, templates_of

_ESCAPE = re.compile(rf"{NONCE}E(\d+)E")
_FIRST_TURNS = [{"role": role, "content": "?"} for role in ("user", "assistant", "user")]


class Rendered(NamedTuple):
    segments: Segments
    has_aliases: bool  # The template's control tokens go by secret names, as their own texts are there as text too.


class MaskedIds(NamedTuple):
    ids: NDArray[np.uint32]
    bounds: NDArray[np.int64]
    mask: NDArray[np.bool_]


class ChatEncoder:
    def __init__(self, model: Model, options: Options) -> None:
        if len(options.fields) > 1:
            raise ValueError("With `chat=True`, `field` names the one field that holds the messages. Pass only that.")
        self._field = None if options.fields == Options.fields else options.fields[0]
        self._model = model
        specials = model.vocabulary.specials
        self._plain = _Engine(model, frozenset(specials.ids))
        visible = [text for text in specials.ids if not text.isspace()]
        templates = templates_of(model.roles)
        self._segmenters = [Segmenter(template, any_of(visible)) for template in templates]

        # Some models part their turns with tokens that are added but not special. Those that an assistant itself
        # writes, such as <think>, stay tokens in its messages.
        glue = ""
        with suppress(ValueError):
            glue = templates[0].render(_FIRST_TURNS, {})
        special = [text for text in specials.ids if text not in specials.added]
        self._controls = special + [text for text in visible if text in specials.added and text in glue]
        self._numbers = {text: number for number, text in enumerate(self._controls)}
        self._control = re.compile(any_of(self._controls))
        self._special = re.compile(any_of(special))

    @property
    def needs(self) -> Needs:
        """With these, a reader gives `Rendered` conversations in place of texts."""
        columns = (self._field, *COLUMNS[4:]) if self._field else COLUMNS
        records = Records(columns, self.rendered)
        return needs_of(self._plain.codec, self._plain.found)._replace(safe_cut=None, records=records)

    def rendered(self, record: dict[str, Any]) -> tuple[Rendered, str]:
        """Also return the whole text, for the reader to check."""
        conversation = conversation_of(record, self._field)
        segmenter = self._segmenters["tools" in conversation.variables]
        if conversation.is_plain:
            typed = "\n".join([message["content"] for message in conversation.messages])
        else:
            typed = "".join(_strings_in([conversation.messages, conversation.variables]))
        if NONCE in typed:
            raise ValueError(f"the conversation has the text {NONCE}, which is kept for marking. Take it out")
        if not self._control.search(typed) and not any(map(_has_parts, conversation.messages)):
            segments = segmenter.segments(conversation)
            return Rendered(segments, False), "".join(segments)
        escaped = segmenter.segments(self._escaped(conversation))
        aliased = [self._control.sub(lambda found: _alias_of(self._numbers[found[0]]), each) for each in escaped]
        segments = [_ESCAPE.sub(lambda found: self._controls[int(found[1])], each) for each in aliased]
        return Rendered(segments, True), "".join(segments)

    def _escaped(self, conversation: Conversation) -> Conversation:
        messages = []
        for message in map(self._with_whole_parts, conversation.messages):
            messages.append(self._hidden(message, self._special if message["role"] == "assistant" else self._control))
        return Conversation(messages, conversation.trained, self._hidden(conversation.variables, self._control))

    def _with_whole_parts(self, message: Message) -> Message:
        """A template joins a message's parts, so a token could be typed in two. Such parts are joined first."""
        if not _has_parts(message):
            return message
        texts = [str(part.get("text", "")) if isinstance(part, dict) else "" for part in message["content"]]
        if len(self._control.findall("".join(texts))) == sum(len(self._control.findall(text)) for text in texts):
            return message
        return message | {"content": [{"type": "text", "text": "".join(texts)}]}

    def _hidden(self, value: Any, tokens: re.Pattern[str]) -> Any:
        if isinstance(value, str):
            return tokens.sub(lambda found: f"{NONCE}E{self._numbers[found[0]]}E", value)
        if isinstance(value, dict):
            return {self._hidden(name, tokens): self._hidden(each, tokens) for name, each in value.items()}
        return [self._hidden(each, tokens) for each in value] if isinstance(value, list) else value

    @cached_property
    def _aliased(self) -> "_Engine":
        vocabulary = self._model.vocabulary
        by_alias = {_alias_of(number): text for number, text in enumerate(self._controls)}
        aliases = {alias: Alias(vocabulary.specials.ids[text], True) for alias, text in by_alias.items()}
        matching = {alias: vocabulary.matching_of(text) for alias, text in by_alias.items()}
        renamed = replace(vocabulary, aliases={**vocabulary.aliases, **aliases}).with_matching(matching)
        found = vocabulary.specials.added.difference(self._controls).union(aliases)
        return _Engine(replace(self._model, vocabulary=renamed), found)

    def encoded(self, jobs: Jobs, threads: int) -> Iterator[MaskedIds]:
        """Yield the conversations of a pass that was made with `needs`, several at a time."""
        for job in each_job(jobs):
            conversations: Iterable[Any] = chain.from_iterable(block.parse() for block in job)  # type: ignore[misc]
            for has_aliases, run in groupby(conversations, attrgetter("has_aliases")):
                engine = self._aliased if has_aliases else self._plain
                yield engine.encode([each.segments for each in run], threads)


def with_chat_template(model: Model, template: str | None) -> Model:
    if template is None:
        return model
    if not isinstance(template, str) or "{" not in template:
        raise ValueError(f"`chat_template` must be a template's Jinja text, not {template!r:.60}.")
    return replace(model, roles=msgspec.structs.replace(model.roles, chat_template=template))


class _Engine:
    """Encodes whole texts, as a token may reach over a segment's end. One that touches a trained segment is trained."""

    def __init__(self, model: Model, found: frozenset[str]) -> None:
        self.codec = NativeCodec(model)
        self.found = found
        self._model = model
        vocabulary = model.vocabulary
        self._token_sizes = np.fromiter(map(len, vocabulary.tokens), np.int64, len(vocabulary))
        takes_spaces = any(each.lstrip or each.rstrip for each in vocabulary.matching.values())
        has_aliases = any(vocabulary.tokens[each.id] != text.encode() for text, each in vocabulary.aliases.items())
        changes_text = takes_spaces or has_aliases or model.settings.scripts or not model.is_lossless
        self._spells_its_text = model.settings.prefix is Prefix.never and not changes_text

    def encode(self, conversations: Sequence[Segments], threads: int) -> MaskedIds:
        texts = tuple(map("".join, conversations))
        ids, bounds = self.codec.encode_to_numpy(texts, self.found, threads)
        # With an empty one after each conversation's last, the segments alternate throughout.
        segments = list(chain.from_iterable([*each, ""] for each in conversations))
        normalizer = self._model.settings.normalizer
        if self._spells_its_text and (not normalizer or all(normalizer.apply(text) == text for text in texts)):
            sizes = self._token_sizes[ids]
            ends = np.cumsum(sizes)
            starts = ends - sizes
            segment_ends = np.cumsum(list(map(len, map(str.encode, segments))))
        else:
            starts, ends = offsets_of(texts, ids.tolist(), self._model, self.found)
            ends = np.maximum(ends, starts + 1)  # A space that is put in front goes with what follows.
            segment_ends = np.cumsum(list(map(len, segments)))
        is_filled = segment_ends[1::2] > segment_ends[::2]
        firsts = np.searchsorted(ends, segment_ends[::2][is_filled], side="right")
        lasts = np.searchsorted(starts, segment_ends[1::2][is_filled], side="left")
        mask = np.zeros(len(ids), np.bool_)
        for first, last in zip(firsts.tolist(), lasts.tolist(), strict=True):
            mask[first:last] = True
        return MaskedIds(ids, bounds, mask)


def _alias_of(number: int) -> str:
    return f"{NONCE}T{number}T"


def _has_parts(message: Message) -> bool:
    return isinstance(message.get("content"), list) and len(message["content"]) > 1


def _strings_in(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for each in chain(value, value.values()) if isinstance(value, dict) else value:
            yield from _strings_in(each)
