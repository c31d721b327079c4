"""From ids to a model's input rows, as the fast backend of transformers makes them."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import product
from typing import Any, NamedTuple

from ..model.roles import Slot, Slots, Template

Offsets = list[tuple[int, int]]

_TEXTS_ALONE: Slots = [{"Sequence": Slot("A", type_id=0)}, {"Sequence": Slot("B", type_id=1)}]


class Encoded(NamedTuple):
    ids: list[int]
    offsets: Offsets  # Empty unless they are needed.

    def window(self, start: int, end: int) -> "Encoded":
        return Encoded(self.ids[start:end], self.offsets[start:end])


@dataclass
class Row:
    ids: list[int] = field(default_factory=list)
    offsets: Offsets = field(default_factory=list)
    type_ids: list[int] = field(default_factory=list)
    special_tokens_mask: list[int] = field(default_factory=list)
    attention_mask: list[int] = field(default_factory=list)

    def add_text(self, text: Encoded, type_id: int) -> None:
        self._add(text.ids, text.offsets, type_id, is_special=False)

    def add_special_tokens(self, ids: list[int], type_id: int) -> None:
        self._add(ids, [(0, 0)] * len(ids), type_id, is_special=True)

    def _add(self, ids: list[int], offsets: Offsets, type_id: int, is_special: bool) -> None:
        self.ids += ids
        self.offsets += offsets
        self.type_ids += [type_id] * len(ids)
        self.special_tokens_mask += [int(is_special)] * len(ids)
        self.attention_mask += [1] * len(ids)

    def pad(self, length: int, pad_id: int, side: str) -> None:
        count = length - len(self.ids)

        def padded(column: list[Any], filler: object) -> list[Any]:
            padding = [filler] * count
            return padding + column if side == "left" else column + padding

        self.ids = padded(self.ids, pad_id)
        self.offsets = padded(self.offsets, (0, 0))
        self.type_ids = padded(self.type_ids, 0)
        self.special_tokens_mask = padded(self.special_tokens_mask, 1)
        self.attention_mask = padded(self.attention_mask, 0)


@dataclass(frozen=True)
class RowMaker:
    """Makes rows of an example, which is one text or a pair."""

    template: Template | None
    truncation: str = "do_not_truncate"
    max_length: int | None = None
    stride: int = 0
    side: str = "right"

    def rows(self, example: list[Encoded]) -> Iterator[Row]:
        """Yield the example's row, and then those that overflow from it."""
        sizes = self._kept_lengths([len(text.ids) for text in example])
        windows = list(map(self._windows, example, sizes))
        combinations = product(*(range(len(each)) for each in windows))
        for numbers in sorted(combinations, key=_comes_last):
            chosen = [each[number] for each, number in zip(windows, numbers, strict=True)]
            yield self._row(chosen)

    def special_token_count(self, text_count: int) -> int:
        """Return how many tokens the template adds to so many texts."""
        empty_texts = [Encoded([], [])] * text_count
        return len(self._row(empty_texts).ids)

    def _row(self, example: list[Encoded]) -> Row:
        row = Row()
        for entry in self._slots(len(example)):
            if "Sequence" in entry:
                slot = entry["Sequence"]
                text = example[0] if slot.id == "A" else example[1]
                row.add_text(text, slot.type_id)
            elif self.template:
                slot = entry["SpecialToken"]
                row.add_special_tokens(self.template.special_tokens[slot.id].ids, slot.type_id)
        return row

    def _slots(self, text_count: int) -> Slots:
        if self.template is None:
            return _TEXTS_ALONE[:text_count]
        return self.template.pair if text_count == 2 else self.template.single

    def _kept_lengths(self, lengths: list[int]) -> list[int]:
        if self.truncation == "do_not_truncate" or self.max_length is None:
            return lengths
        room = max(self.max_length - self.special_token_count(len(lengths)), 0)
        excess = sum(lengths) - room
        if excess <= 0:
            return lengths
        if self.truncation == "longest_first":
            return _longest_cut_first(lengths, room)
        index = 1 if self.truncation == "only_second" else 0
        if index >= len(lengths) or lengths[index] <= excess:
            raise ValueError(
                f"truncation={self.truncation!r} cannot reach max_length={self.max_length}. Raise max_length, or "
                "pass truncation='longest_first'."
            )
        kept = list(lengths)
        kept[index] -= excess
        return kept

    def _windows(self, text: Encoded, size: int) -> list[Encoded]:
        length = len(text.ids)
        if size in (0, length):
            return [text.window(0, size)]
        if self.stride >= size:
            raise ValueError(f"stride={self.stride} must be less than the {size} tokens that fit. Lower it.")
        windows = []
        for skipped in range(0, length - self.stride, size - self.stride):
            if self.side == "left":
                end = length - skipped
                windows.append(text.window(max(end - size, 0), end))
            else:
                windows.append(text.window(skipped, skipped + size))
        return windows


def _comes_last(window_numbers: tuple[int, ...]) -> bool:
    """The fast backend ends with the rows in which only the second text has overflowed."""
    return any(window_numbers) and window_numbers[0] == 0


def _longest_cut_first(lengths: list[int], room: int) -> list[int]:
    if len(lengths) == 1:
        return [room]
    first, second = lengths[:2]
    shorter = min(*lengths, room // 2)
    longer = room - shorter
    return [longer, shorter] if first > second else [shorter, longer]
