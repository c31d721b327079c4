"""From ids to a model's input rows and their columns, as the fast backend of transformers makes them."""

from bisect import bisect_right
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, chain, islice, product, starmap
from typing import Any, NamedTuple

from ..api.tokenizer import Tokenizer
from ..encoding.offsets import offsets_of, token_sizes
from ..models import Model, Units
from ..models.roles import Slot, Slots, Template
from ..text import AllowedSpecial

Span = tuple[int, int]
Options = dict[str, Any]  # A call's keyword arguments that are not None, over the tokenizer's own settings.

_TEXTS_ALONE: Slots = [{"Sequence": Slot("A", type_id=0)}, {"Sequence": Slot("B", type_id=1)}]
# The key in the result, the option that asks for it, and the field of a row.
_OPTIONAL_COLUMNS = (
    ("token_type_ids", "return_token_type_ids", "type_ids"),
    ("attention_mask", "return_attention_mask", "attention_mask"),
    ("special_tokens_mask", "return_special_tokens_mask", "special_tokens_mask"),
    ("offset_mapping", "return_offsets_mapping", "offsets"),
)


@dataclass
class EncodedText:
    texts: list[str]  # The text, or its words if the caller has split it.
    ids_by_text: list[list[int]]
    is_split: bool
    model: Model
    specials: frozenset[str]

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
        model = self.model
        words = []
        for stretch in model.stages(self.specials).cut(self.texts[0]):
            is_special = stretch.token_id is not None  # Such a token is a word too.
            texts = [stretch.text] if is_special else model.phase.pretokenizer.split(stretch.text)
            words += [(text, stretch) for text in texts]
        if not model.is_lossless:
            unread = deque(self.ids_by_text[0])
            by_word = (token_sizes(stretch._replace(text=text), unread, model) for text, stretch in words)
            return [number for number, sizes in enumerate(by_word) for _ in sizes]
        units, tokens = Units(model), model.vocabulary.tokens
        spelled = (bytes(units.graph(text)) if each.token_id is None else tokens[each.token_id] for text, each in words)
        word_ends = list(accumulate(map(len, spelled)))
        numbers = []
        start = 0
        for token in model.vocabulary.tokens_of(self.ids_by_text[0]):
            numbers.append(bisect_right(word_ends, start))
            start += len(token)
            if start > word_ends[numbers[-1]]:
                return None
        return numbers


class Window(NamedTuple):
    """Some of a text's tokens, or tokens of no text, such as padding."""

    ids: list[int]
    text: EncodedText | None = None
    start: int = 0

    def part(self, start: int, end: int) -> "Window":
        return Window(self.ids[start:end], self.text, self.start + start)


class Row:
    """It answers as an `Encoding` of tokenizers does, but finds offsets and words only when asked."""

    def __init__(self, names: list[str], n_sequences: int) -> None:
        self.n_sequences = n_sequences
        self.ids: list[int] = []
        self.type_ids: list[int] = []
        self.special_tokens_mask: list[int] = []
        self.attention_mask: list[int] = []
        self._names = names
        self._windows: list[tuple[Window, int | None]] = []  # Each with its sequence id, or None for special tokens.

    def add(self, window: Window, type_id: int, sequence_id: int | None) -> None:
        count = len(window.ids)
        self._windows.append((window, sequence_id))
        self.ids += window.ids
        self.type_ids += [type_id] * count
        self.special_tokens_mask += [1 if sequence_id is None else 0] * count
        self.attention_mask += [1] * count

    def pad(self, length: int, pad_id: int, side: str) -> None:
        count = length - len(self.ids)
        if count <= 0:
            return
        padding = [pad_id] * count
        self._windows.insert(0 if side == "left" else len(self._windows), (Window(padding), None))
        at = 0 if side == "left" else len(self.ids)
        self.ids[at:at] = padding
        self.type_ids[at:at] = [0] * count
        self.special_tokens_mask[at:at] = [1] * count
        self.attention_mask[at:at] = [0] * count

    def __len__(self) -> int:
        return len(self.ids)

    def __getstate__(self) -> dict[str, Any]:
        """A pickle holds the answers, and not the model."""
        answers = {name: getattr(self, name) for name in ("tokens", "offsets", "sequence_ids", "_word_ids")}
        return vars(self) | answers | {"_names": [], "_windows": []}

    @cached_property
    def tokens(self) -> list[str]:
        return [self._names[token_id] for token_id in self.ids]

    @cached_property
    def offsets(self) -> list[Span]:
        return self._column("offsets", (0, 0))

    @cached_property
    def sequence_ids(self) -> list[int | None]:
        return [sequence_id for window, sequence_id in self._windows for _ in window.ids]

    @property
    def word_ids(self) -> list[int | None]:
        if self._word_ids is None:
            raise ValueError("A token spans words, so there are no word_ids. Pass words with is_split_into_words=True.")
        return self._word_ids

    @cached_property
    def _word_ids(self) -> list[int | None] | None:
        if any(window.text and window.text.word_ids is None for window, _ in self._windows):
            return None
        return self._column("word_ids", None)

    def _column(self, field: str, filler: object) -> list[Any]:
        column: list[Any] = []
        for (ids, text, start), _ in self._windows:
            column += getattr(text, field)[start : start + len(ids)] if text else [filler] * len(ids)
        return column

    def token_to_sequence(self, token_index: int) -> int | None:
        return self.sequence_ids[token_index] if token_index < len(self) else None

    def token_to_chars(self, token_index: int) -> Span | None:
        return None if self.token_to_sequence(token_index) is None else self.offsets[token_index]

    def token_to_word(self, token_index: int) -> int | None:
        return self.word_ids[token_index] if token_index < len(self) else None

    def word_to_tokens(self, word_index: int, sequence_index: int = 0) -> Span | None:
        words = zip(self.word_ids, self.sequence_ids, strict=True)
        indices = [index for index, word in enumerate(words) if word == (word_index, sequence_index)]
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


@dataclass
class RowMaker:
    """Makes the rows of one call. An example is one text or a pair."""

    tokenizer: Tokenizer
    template: Template | None
    names: list[str]
    options: Options

    @property
    def allowed(self) -> AllowedSpecial:
        return () if self.options["split_special_tokens"] else "all"

    def encoded(self, texts: Iterable[Any]) -> list[Window]:
        model = self.tokenizer.model
        found = model.vocabulary.specials.to_find(self.allowed)
        in_words = bool(self.options.get("is_split_into_words"))
        by_text = [list(text) if in_words else [text] for text in texts]
        all_ids = iter(self.tokenizer.encode_batch(chain.from_iterable(by_text), allowed_special=self.allowed))
        encoded = [EncodedText(each, list(islice(all_ids, len(each))), in_words, model, found) for each in by_text]
        return [Window(list(chain.from_iterable(text.ids_by_text)), text) for text in encoded]

    def rows_by_example(self, examples: Iterable[Sequence[Window]]) -> list[list[Row]]:
        most_rows = None if self.options.get("return_overflowing_tokens") else 1
        by_example = [list(islice(self._rows(example), most_rows)) for example in examples]
        if length := self.padded_length(max((len(rows[0]) for rows in by_example), default=0)):
            for row in chain.from_iterable(by_example):
                row.pad(length, self.options["pad_id"], self.options["padding_side"])
        return by_example

    def padded_length(self, longest: int) -> int | None:
        strategy = self.options["padding_strategy"]
        if strategy == "do_not_pad":
            return None
        length: int = self.options["max_length"] if strategy == "max_length" else longest
        return length + -length % int(self.options.get("pad_to_multiple_of", 1))

    def room(self, template_length: int) -> int | None:
        """Return how many tokens of its texts an example may keep, or None for all."""
        if self.options["truncation_strategy"] == "do_not_truncate" or "max_length" not in self.options:
            return None
        return int(max(self.options["max_length"] - template_length, 0))

    def _rows(self, example: Sequence[Window]) -> Iterator[Row]:
        """Yield the example's row, and then those that overflow from it."""
        sizes = self._kept_lengths([len(text.ids) for text in example])
        first, *overflow = product(*map(self._windows, example, sizes))
        yield self.row(*first)
        # The fast backend ends with the rows in which only the second text has overflowed.
        overflow.sort(key=lambda windows: windows[0] is first[0])
        yield from starmap(self.row, overflow)

    def row(self, *texts: Window) -> Row:
        slots = _TEXTS_ALONE[: len(texts)]
        if self.template:
            slots = self.template.pair if len(texts) == 2 else self.template.single
        row = Row(self.names, len(texts))
        for entry in slots:
            if slot := entry.get("Sequence"):
                number = "AB".index(slot.id)
                row.add(texts[number], slot.type_id, number)
            elif self.template:
                slot = entry["SpecialToken"]
                row.add(Window(self.template.special_tokens[slot.id].ids), slot.type_id, None)
        return row

    def _kept_lengths(self, lengths: list[int]) -> list[int]:
        truncation = self.options["truncation_strategy"]
        room = None if truncation == "do_not_truncate" else self.room(len(self.row(*[Window([])] * len(lengths))))
        if room is None or (excess := sum(lengths) - room) <= 0:
            return lengths
        if truncation == "longest_first" and len(lengths) == 1:
            return [room]
        if truncation == "longest_first":
            shorter = min(*lengths, room // 2)
            return [room - shorter, shorter] if lengths[0] > lengths[1] else [shorter, room - shorter]
        index = 1 if truncation == "only_second" else 0
        if index >= len(lengths) or lengths[index] <= excess:
            max_length = self.options["max_length"]
            raise ValueError(f"{truncation!r} cannot reach max_length={max_length}. Raise it, or use 'longest_first'.")
        return [*lengths[:index], lengths[index] - excess, *lengths[index + 1 :]]

    def _windows(self, text: Window, size: int) -> list[Window]:
        length = len(text.ids)
        stride = self.options.get("stride", 0)
        if size in (0, length):
            return [text.part(0, size)]
        if stride >= size:
            raise ValueError(f"stride={stride} must be less than the {size} tokens that fit. Lower it.")
        if self.options["truncation_side"] == "left":
            return [text.part(max(end - size, 0), end) for end in range(length, stride, stride - size)]
        return [text.part(start, start + size) for start in range(0, length - stride, size - stride)]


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


def columns_of(by_example: list[list[Row]], options: Options) -> dict[str, list[Any]]:
    rows = list(chain.from_iterable(by_example))
    columns: dict[str, list[Any]] = {"input_ids": [row.ids for row in rows]}
    for key, option, field in _OPTIONAL_COLUMNS:
        if options.get(option):
            columns[key] = [getattr(row, field) for row in rows]
    if options.get("return_length"):
        columns["length"] = [len(row.ids) for row in rows]
    if options.get("return_overflowing_tokens"):
        columns["overflow_to_sample_mapping"] = [number for number, each in enumerate(by_example) for _ in each]
    return columns
