"""Encodings as transformers wants them, for one text and for a batch."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Callable, Container
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, chain
from typing import Any, NamedTuple

from ..encoding.offsets import offsets_of
from ..model.model import Model
from ..model.units import Units

Span = tuple[int, int]


@dataclass
class EncodedText:
    texts: list[str]  # The text, or its words if the caller has split it.
    ids_by_text: list[list[int]]
    is_split: bool
    model: Model
    specials: frozenset[str]

    @property
    def ids(self) -> list[int]:
        return list(chain.from_iterable(self.ids_by_text))

    @cached_property
    def offsets(self) -> list[Span]:
        """As in the fast backend, an offset counts from the start of its own word."""
        return list(chain.from_iterable(map(self._offsets_in, self.texts, self.ids_by_text)))

    def _offsets_in(self, text: str, ids: list[int]) -> list[Span]:
        starts, ends = offsets_of([text], ids, self.model, self.specials)
        # A space that was put in front counts as the first character.
        spans = [(start, max(end, start + 1)) for start, end in zip(starts.tolist(), ends.tolist(), strict=True)]
        trimming = self.model.roles.trimming
        if trimming is None:
            return spans
        trimmed = []
        for (start, end), token in zip(spans, self.model.vocabulary.tokens_of(ids), strict=True):
            leading = len(token) - len(token.lstrip(b" "))
            trailing = len(token) - len(token.rstrip(b" "))
            if start == 0 and leading == 1 and trimming.add_prefix_space:
                leading = 0
            first = min(start + leading, end)
            trimmed.append((first, max(end - trailing, first) if end >= trailing else end))
        return trimmed

    @cached_property
    def word_ids(self) -> list[int] | None:
        """Return None if a token spans words."""
        if self.is_split:
            return [number for number, ids in enumerate(self.ids_by_text) for _ in ids]
        word_ends = list(accumulate(self._word_sizes()))
        numbers = []
        start = 0
        for token in self.model.vocabulary.tokens_of(self.ids):
            numbers.append(bisect_right(word_ends, start))
            start += len(token)
            if start > word_ends[numbers[-1]]:
                return None
        return numbers

    def _word_sizes(self) -> list[int]:
        """In the bytes of tokens. A special token is a word too."""
        model = self.model
        units = Units(model)
        sizes = []
        for stretch in model.stages(self.specials).cut(self.texts[0]):
            if stretch.token_id is None:
                sizes += [len(bytes(units.graph(word))) for word in model.phase.pretokenizer.split(stretch.text)]
            else:
                sizes.append(len(model.vocabulary.tokens[stretch.token_id]))
        return sizes


class Window(NamedTuple):
    """Some of a text's tokens."""

    ids: list[int]
    text: EncodedText | None = None
    start: int = 0

    def part(self, start: int, end: int) -> Window:
        return Window(self.ids[start:end], self.text, self.start + start)


class _Placed(NamedTuple):
    window: Window
    sequence_id: int
    position: int


class Row:
    def __init__(self, names: list[str], n_sequences: int) -> None:
        self.n_sequences = n_sequences
        self.ids: list[int] = []
        self.type_ids: list[int] = []
        self.special_tokens_mask: list[int] = []
        self.attention_mask: list[int] = []
        self._names = names
        self._placed: list[_Placed] = []

    def add_text(self, window: Window, sequence_id: int, type_id: int) -> None:
        self._placed.append(_Placed(window, sequence_id, len(self.ids)))
        self._add(window.ids, type_id, is_special=False)

    def add_special_tokens(self, ids: list[int], type_id: int) -> None:
        self._add(ids, type_id, is_special=True)

    def _add(self, ids: list[int], type_id: int, is_special: bool) -> None:
        self.ids += ids
        self.type_ids += [type_id] * len(ids)
        self.special_tokens_mask += [int(is_special)] * len(ids)
        self.attention_mask += [1] * len(ids)

    def pad(self, length: int, pad_id: int, side: str) -> None:
        count = max(length - len(self.ids), 0)
        at = 0 if side == "left" else len(self.ids)
        self.ids[at:at] = [pad_id] * count
        self.type_ids[at:at] = [0] * count
        self.special_tokens_mask[at:at] = [1] * count
        self.attention_mask[at:at] = [0] * count
        if side == "left":
            self._placed = [each._replace(position=each.position + count) for each in self._placed]

    def __len__(self) -> int:
        return len(self.ids)

    def __getstate__(self) -> dict[str, Any]:
        """A pickle holds the answers, and not the model."""
        answers = {name: getattr(self, name) for name in ("tokens", "offsets", "sequence_ids", "_word_ids")}
        return vars(self) | answers | {"_names": [], "_placed": []}

    @cached_property
    def tokens(self) -> list[str]:
        return [self._names[token_id] for token_id in self.ids]

    @cached_property
    def offsets(self) -> list[Span]:
        return self._column(lambda text: text.offsets, (0, 0))

    @cached_property
    def sequence_ids(self) -> list[int | None]:
        column: list[int | None] = [None] * len(self)
        for window, sequence_id, position in self._placed:
            column[position : position + len(window.ids)] = [sequence_id] * len(window.ids)
        return column

    @property
    def word_ids(self) -> list[int | None]:
        if self._word_ids is None:
            raise ValueError(
                "A token of this text spans words, so it has no word_ids. Pass the words with is_split_into_words=True."
            )
        return self._word_ids

    @cached_property
    def _word_ids(self) -> list[int | None] | None:
        if any(each.window.text and each.window.text.word_ids is None for each in self._placed):
            return None
        return self._column(lambda text: text.word_ids, None)

    def _column(self, values_of: Callable[[EncodedText], Any], filler: object) -> list[Any]:
        column = [filler] * len(self)
        for (ids, text, start), _, position in self._placed:
            if text:
                column[position : position + len(ids)] = values_of(text)[start : start + len(ids)]
        return column

    def token_to_sequence(self, token_index: int) -> int | None:
        return self.sequence_ids[token_index] if token_index < len(self) else None

    def token_to_chars(self, token_index: int) -> Span | None:
        return None if self.token_to_sequence(token_index) is None else self.offsets[token_index]

    def token_to_word(self, token_index: int) -> int | None:
        return self.word_ids[token_index] if token_index < len(self) else None

    def word_to_tokens(self, word_index: int, sequence_index: int = 0) -> Span | None:
        places = zip(self.word_ids, self.sequence_ids, strict=True)
        indices = [index for index, place in enumerate(places) if place == (word_index, sequence_index)]
        return (indices[0], indices[-1] + 1) if indices else None

    def word_to_chars(self, word_index: int, sequence_index: int = 0) -> Span | None:
        tokens = self.word_to_tokens(word_index, sequence_index)
        return tokens and (self.offsets[tokens[0]][0], self.offsets[tokens[1] - 1][1])

    def char_to_token(self, char_pos: int, sequence_index: int = 0) -> int | None:
        for index, (start, end) in enumerate(self.offsets):
            if start <= char_pos < end and self.sequence_ids[index] == sequence_index:
                return index
        return None

    def char_to_word(self, char_pos: int, sequence_index: int = 0) -> int | None:
        index = self.char_to_token(char_pos, sequence_index)
        return None if index is None else self.word_ids[index]


Options = dict[str, Any]  # The keyword arguments of a call, without those that are None.

# The key in the result, the option that asks for it, and the field of a row.
_OPTIONAL_COLUMNS = (
    ("token_type_ids", "return_token_type_ids", "type_ids"),
    ("attention_mask", "return_attention_mask", "attention_mask"),
    ("special_tokens_mask", "return_special_tokens_mask", "special_tokens_mask"),
    ("offset_mapping", "return_offsets_mapping", "offsets"),
)


def plain_options(options: Options) -> Options:
    """Leave out what is None, and give each enum as its value."""
    return {key: getattr(value, "value", value) for key, value in options.items() if value is not None}


def holds_texts(value: Any, in_words: bool) -> bool:
    """Tell a batch or a pair from one text, which may be a list of words."""
    if not isinstance(value, list | tuple):
        return False
    is_list_of_words = in_words and (not value or isinstance(value[0], str))
    return not is_list_of_words


def examples_of(text: Any, text_pair: Any, in_words: bool) -> list[tuple[Any, ...]]:
    """Return each example as a tuple of one text or two."""
    if not holds_texts(text, in_words):
        return [(text, text_pair)] if text_pair else [(text,)]
    if text_pair is None:
        return [tuple(each) if holds_texts(each, in_words) else (each,) for each in text]
    if isinstance(text_pair, str) or len(text_pair) != len(text):
        raise ValueError("text_pair must be a batch as long as text.")
    return list(zip(text, text_pair, strict=True))


def padded_length(by_example: list[list[Row]], options: Options) -> int | None:
    """Return the length to pad every row to, if any."""
    strategy = options.get("padding_strategy", "do_not_pad")
    if strategy == "do_not_pad" or not by_example:
        return None
    longest = max(len(rows[0].ids) for rows in by_example)
    length: int = options["max_length"] if strategy == "max_length" else longest
    multiple: int = options.get("pad_to_multiple_of", 1)
    shortfall = -length % multiple
    return length + shortfall


def columns_of(
    by_example: list[list[Row]], is_batch: bool, default_keys: Container[str], options: Options
) -> dict[str, list[Any]]:
    rows = list(chain.from_iterable(by_example))
    columns: dict[str, list[Any]] = {"input_ids": [row.ids for row in rows]}
    for key, option, field in _OPTIONAL_COLUMNS:
        if options.get(option, key in default_keys):
            columns[key] = [getattr(row, field) for row in rows]
    overflows = options.get("return_overflowing_tokens")
    if not (is_batch or overflows or "return_tensors" in options):
        columns = {key: column[0] for key, column in columns.items()}
    if options.get("return_length"):
        columns["length"] = [len(row.ids) for row in rows]
    if overflows:
        numbers = []
        for number, example_rows in enumerate(by_example):
            numbers += [number] * len(example_rows)
        columns["overflow_to_sample_mapping"] = numbers
    return columns
