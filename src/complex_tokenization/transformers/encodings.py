"""A model's input row. It answers as an `Encoding` of tokenizers does, which is what `BatchEncoding` asks."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

from .texts import EncodedText, Span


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
