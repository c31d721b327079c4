"""From ids to a model's input rows, as the fast backend of transformers makes them."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import product
from typing import Any

Offsets = list[tuple[int, int]]
Encoded = tuple[list[int], Offsets]  # The offsets are empty unless they are needed.

_PLAIN: Any = [{"Sequence": {"id": "A", "type_id": 0}}, {"Sequence": {"id": "B", "type_id": 1}}]


@dataclass
class Row:
    ids: list[int] = field(default_factory=list)
    offsets: Offsets = field(default_factory=list)
    type_ids: list[int] = field(default_factory=list)
    special_tokens_mask: list[int] = field(default_factory=list)
    attention_mask: list[int] = field(default_factory=list)

    def add(self, ids: list[int], offsets: Offsets | None, type_id: int) -> None:
        """Without offsets, the ids are special tokens that the template adds."""
        self.ids += ids
        self.offsets += [(0, 0)] * len(ids) if offsets is None else offsets
        self.type_ids += [type_id] * len(ids)
        self.special_tokens_mask += [int(offsets is None)] * len(ids)
        self.attention_mask += [1] * len(ids)

    def pad(self, length: int, pad_id: int, side: str) -> None:
        at, count = 0 if side == "left" else len(self.ids), length - len(self.ids)
        fillers: tuple[Any, ...] = (pad_id, (0, 0), 0, 1, 0)
        for column, filler in zip(vars(self).values(), fillers, strict=True):
            column[at:at] = [filler] * count


@dataclass(frozen=True)
class RowMaker:
    template: Mapping[str, Any] | None  # A TemplateProcessing step.
    truncation: str = "do_not_truncate"
    max_length: int | None = None
    stride: int = 0
    side: str = "right"

    def rows(self, texts: list[Encoded]) -> Iterator[Row]:
        """Yield the row for a text or a pair, and then those that overflow from it."""
        windows = list(map(self._windows, texts, self._kept([len(ids) for ids, _ in texts])))
        combinations = product(*(range(len(each)) for each in windows))
        for numbers in sorted(combinations, key=lambda numbers: numbers[0] == 0 and any(numbers)):
            yield self.row([each[number] for each, number in zip(windows, numbers, strict=True)])

    def row(self, texts: list[Encoded]) -> Row:
        row, template = Row(), self.template
        for piece in template["pair" if len(texts) == 2 else "single"] if template else _PLAIN[: len(texts)]:
            if text := piece.get("Sequence"):
                row.add(*texts["AB".index(text["id"])], text["type_id"])
            elif template:
                special = piece["SpecialToken"]
                row.add(template["special_tokens"][special["id"]]["ids"], None, special["type_id"])
        return row

    def _kept(self, lengths: list[int]) -> list[int]:
        if self.truncation == "do_not_truncate" or self.max_length is None:
            return lengths
        room = max(self.max_length - len(self.row([([], [])] * len(lengths)).ids), 0)
        if (excess := sum(lengths) - room) <= 0:
            return lengths
        if self.truncation == "longest_first":
            shorter = min(*lengths, room // 2)
            return [room] if len(lengths) == 1 else [shorter, room - shorter][:: -1 if lengths[0] > lengths[1] else 1]
        index = int(self.truncation == "only_second")
        if index >= len(lengths) or lengths[index] <= excess:
            raise ValueError(
                f"truncation={self.truncation!r} cannot reach max_length={self.max_length}. Raise max_length, or "
                "pass truncation='longest_first'."
            )
        return [length - excess * (at == index) for at, length in enumerate(lengths)]

    def _windows(self, text: Encoded, size: int) -> list[Encoded]:
        ids, offsets = text
        if size in (0, len(ids)):
            return [(ids[:size], offsets[:size])]
        if self.stride >= size:
            raise ValueError(f"stride={self.stride} must be less than the {size} tokens that fit. Lower it.")
        spans = [(start, start + size) for start in range(0, len(ids) - self.stride, size - self.stride)]
        if self.side == "left":
            spans = [(max(len(ids) - end, 0), len(ids) - start) for start, end in spans]
        return [(ids[start:end], offsets[start:end]) for start, end in spans]
