"""From ids to a model's input rows, as the fast backend of transformers makes them."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

from ..model.roles import Slot, Slots, Template
from .encodings import Row, Window

_TEXTS_ALONE: Slots = [{"Sequence": Slot("A", type_id=0)}, {"Sequence": Slot("B", type_id=1)}]


@dataclass(frozen=True)
class RowMaker:
    """Makes rows of an example, which is one text or a pair."""

    template: Template | None
    names: list[str]
    truncation: str = "do_not_truncate"
    max_length: int | None = None
    stride: int = 0
    side: str = "right"

    def rows(self, example: list[Window]) -> Iterator[Row]:
        """Yield the example's row, and then those that overflow from it."""
        sizes = self._kept_lengths([len(text.ids) for text in example])
        windows = list(map(self._windows, example, sizes))
        combinations = product(*(range(len(each)) for each in windows))
        for numbers in sorted(combinations, key=_comes_last):
            chosen = [each[number] for each, number in zip(windows, numbers, strict=True)]
            yield self._row(chosen)

    def special_token_count(self, text_count: int) -> int:
        """Return how many tokens the template adds to so many texts."""
        return len(self._row([Window([])] * text_count).ids)

    def row_of(self, *texts: list[int]) -> Row:
        return self._row(list(map(Window, texts)))

    def _row(self, example: list[Window]) -> Row:
        row = Row(self.names, len(example))
        for entry in self._slots(len(example)):
            if "Sequence" in entry:
                slot = entry["Sequence"]
                number = "AB".index(slot.id)
                row.add_text(example[number], number, slot.type_id)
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

    def _windows(self, text: Window, size: int) -> list[Window]:
        length = len(text.ids)
        if size in (0, length):
            return [text.part(0, size)]
        if self.stride >= size:
            raise ValueError(f"stride={self.stride} must be less than the {size} tokens that fit. Lower it.")
        windows = []
        for skipped in range(0, length - self.stride, size - self.stride):
            if self.side == "left":
                end = length - skipped
                windows.append(text.part(max(end - size, 0), end))
            else:
                windows.append(text.part(skipped, skipped + size))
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
