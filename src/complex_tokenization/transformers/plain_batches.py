"""The usual call, on single texts: its columns come from whole lists and arrays, with no step for each token."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ..base import import_extra
from .encodings import Options, Row, RowMaker, Window

_UNUSUAL_OPTIONS = (
    *("is_split_into_words", "return_overflowing_tokens", "return_offsets_mapping", "return_special_tokens_mask"),
    *("return_length", "sanitize_control_tokens", "stride"),
)


def plain_texts(text: Any, options: Options) -> tuple[str, ...]:
    """Return the texts, or none if the call needs more than a `PlainBatch` gives."""
    if any(map(options.get, _UNUSUAL_OPTIONS)) or options["truncation_strategy"].startswith("only"):
        return ()
    if isinstance(text, str):
        return (text,)
    return tuple(text) if isinstance(text, list | tuple) and set(map(type, text)) == {str} else ()


@dataclass
class PlainBatch(Sequence[Row]):
    """It also stands for the batch's rows, which it makes only for a caller who asks for offsets or words."""

    texts: tuple[str, ...]
    maker: RowMaker

    def columns(self) -> tuple[dict[str, Any], int]:
        """Also return the length of the longest row."""
        options = self.maker.options
        before, after = self.maker.template.ids_around() if self.maker.template else ([], [])
        room = self.maker.room(len(before) + len(after))
        wants_arrays = options["padding_strategy"] != "do_not_pad" and "return_tensors" in options
        arrays = self._arrays(before, after, room) if wants_arrays else None
        ids, masks = arrays or self._lists(before, after, room)
        columns = {"input_ids": ids}
        if options["return_token_type_ids"]:
            has_types = self.maker.template and any(self.maker.row(Window([0])).type_ids)
            zeros = np.zeros_like(ids) if arrays else [[0] * len(row) for row in ids]
            columns["token_type_ids"] = [row.type_ids for row in self._rows] if has_types else zeros
        if options["return_attention_mask"]:
            columns["attention_mask"] = masks
        if arrays and options["return_tensors"] == "pt":  # Without a copy.
            columns = {key: import_extra("torch", "lm").as_tensor(column) for key, column in columns.items()}
        return columns, len(ids[0]) if arrays else max(map(len, ids))

    def _lists(self, before: list[int], after: list[int], room: int | None) -> tuple[Any, Any]:
        maker, options = self.maker, self.maker.options
        if len(self.texts) == 1:
            rows = [maker.tokenizer.encode(self.texts[0], allowed_special=maker.allowed)]
        else:
            rows = maker.tokenizer.encode_batch(self.texts, allowed_special=maker.allowed)
        if room is not None:
            for row in [row for row in rows if len(row) > room]:
                del row[slice(len(row) - room) if options["truncation_side"] == "left" else slice(room, None)]
        if before or after:
            rows = [before + row + after for row in rows]
        length = maker.padded_length(max(map(len, rows)))
        if length is None:
            return rows, [[1] * len(row) for row in rows] if options["return_attention_mask"] else None
        padding = [options["pad_id"]]
        if options["padding_side"] == "left":
            masks = [[0] * (length - len(row)) + [1] * len(row) for row in rows]
            return [padding * (length - len(row)) + row for row in rows], masks
        masks = [[1] * len(row) + [0] * (length - len(row)) for row in rows]
        return [row + padding * (length - len(row)) for row in rows], masks

    def _arrays(self, before: list[int], after: list[int], room: int | None) -> tuple[Any, Any] | None:
        """Return None if a row is longer than the padding goes."""
        maker, options = self.maker, self.maker.options
        ids, bounds = maker.tokenizer.encode_to_numpy(self.texts, allowed_special=maker.allowed)
        lengths = bounds[1:] - bounds[:-1]
        if room is not None and lengths.max() > room:
            kept = np.minimum(lengths, room)
            starts = bounds[1:] - kept if options["truncation_side"] == "left" else bounds[:-1]
            ids = ids[np.arange(kept.sum()) + np.repeat(starts - (np.cumsum(kept) - kept), kept)]
            lengths = kept
        ends = lengths[:, None] + len(before) + len(after)
        longest = int(ends.max())
        length = maker.padded_length(longest) or 0
        if longest > length:
            return None
        is_left = options["padding_side"] == "left"
        places = np.arange(length) - (length - ends if is_left else 0)  # Counted from each row's first token.
        is_text = is_filled = places >= 0 if is_left else places < ends
        padded = np.full(is_filled.shape, options["pad_id"], np.int64)
        if before or after:
            is_text = (places >= len(before)) & (places < ends - len(after))
            padded[is_filled & ~is_text] = (before + after) * len(lengths)
        padded[is_text] = ids
        return padded, is_filled.astype(np.int64)

    @cached_property
    def _rows(self) -> list[Row]:
        return [row for [row] in self.maker.rows_by_example([text] for text in self.maker.encoded(self.texts))]

    def __len__(self) -> int:
        return len(self.texts)

    def __getitem__(self, index: Any) -> Any:
        return self._rows[index]

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (self._rows,)
