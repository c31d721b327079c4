"""The usual call, on single texts: its columns come from whole lists and arrays, with no step for each token."""

from collections.abc import Container, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ..api.tokenizer import Tokenizer
from ..base.errors import import_extra
from ..text.specials import AllowedSpecial
from .encodings import EncodedText, Options, Row, RowMaker, Window, padded_length

_UNUSUAL_OPTIONS = (
    *("is_split_into_words", "return_overflowing_tokens", "return_offsets_mapping", "return_special_tokens_mask"),
    *("return_length", "sanitize_control_tokens", "stride"),
)


def plain_texts(text: Any, options: Options) -> tuple[str, ...]:
    """Return the texts, or none if the call needs more than a `PlainBatch` gives."""
    if any(map(options.get, _UNUSUAL_OPTIONS)) or options.get("truncation_strategy", "").startswith("only"):
        return ()
    if isinstance(text, str):
        return (text,)
    return tuple(text) if isinstance(text, list | tuple) and set(map(type, text)) == {str} else ()


@dataclass
class PlainBatch(Sequence[Row]):
    """It also stands for the batch's rows, which it makes only for a caller who asks for offsets or words."""

    texts: tuple[str, ...]
    tokenizer: Tokenizer
    allowed: AllowedSpecial
    maker: RowMaker
    pad_id: int

    def __post_init__(self) -> None:
        self._codec = self.tokenizer.codec  # The tokenizer may gain tokens before the rows are asked for.

    def columns(self, default_keys: Container[str]) -> tuple[dict[str, Any], int]:
        """Also return the length of the longest row."""
        options = self.maker.options
        before, after = self.maker.ids_around
        room = None
        if options.get("truncation_strategy", "do_not_truncate") != "do_not_truncate" and "max_length" in options:
            room = max(options["max_length"] - len(before) - len(after), 0)
        wants_mask = options.get("return_attention_mask", "attention_mask" in default_keys)
        is_padded = options.get("padding_strategy", "do_not_pad") != "do_not_pad"
        arrays = self._arrays(before, after, room) if is_padded and "return_tensors" in options else None
        ids, masks = arrays or self._lists(before, after, room, wants_mask)
        columns = {"input_ids": ids}
        if options.get("return_token_type_ids", "token_type_ids" in default_keys):
            has_types = self.maker.template and any(self.maker.row(Window([0])).type_ids)
            zeros = np.zeros_like(ids) if arrays else [[0] * len(row) for row in ids]
            columns["token_type_ids"] = [row.type_ids for row in self._rows] if has_types else zeros
        if wants_mask:
            columns["attention_mask"] = masks
        if arrays and options["return_tensors"] == "pt":  # Without a copy.
            columns = {key: import_extra("torch", "lm").as_tensor(column) for key, column in columns.items()}
        return columns, len(ids[0]) if arrays else max(map(len, ids))

    def _lists(self, before: list[int], after: list[int], room: int | None, wants_mask: bool) -> tuple[Any, Any]:
        if len(self.texts) == 1:
            rows = [self.tokenizer.encode(self.texts[0], allowed_special=self.allowed)]
        else:
            rows = self.tokenizer.encode_batch(self.texts, allowed_special=self.allowed)
        if room is not None:
            for row in [row for row in rows if len(row) > room]:
                del row[slice(len(row) - room) if self.maker.truncation_side == "left" else slice(room, None)]
        if before or after:
            rows = [before + row + after for row in rows]
        length = padded_length(max(map(len, rows)), self.maker.options)
        if length is None:
            return rows, [[1] * len(row) for row in rows] if wants_mask else None
        if self.maker.options["padding_side"] == "left":
            masks = [[0] * (length - len(row)) + [1] * len(row) for row in rows]
            return [[self.pad_id] * (length - len(row)) + row for row in rows], masks
        masks = [[1] * len(row) + [0] * (length - len(row)) for row in rows]
        return [row + [self.pad_id] * (length - len(row)) for row in rows], masks

    def _arrays(self, before: list[int], after: list[int], room: int | None) -> tuple[Any, Any] | None:
        """Return None if a row is longer than the padding goes."""
        ids, bounds = self.tokenizer.encode_to_numpy(self.texts, allowed_special=self.allowed)
        lengths = bounds[1:] - bounds[:-1]
        if room is not None and lengths.max() > room:
            kept = np.minimum(lengths, room)
            starts = bounds[1:] - kept if self.maker.truncation_side == "left" else bounds[:-1]
            ids = ids[np.arange(kept.sum()) + np.repeat(starts - (np.cumsum(kept) - kept), kept)]
            lengths = kept
        around = len(before) + len(after)
        longest = int(lengths.max()) + around
        length = padded_length(longest, self.maker.options) or 0
        if longest > length:
            return None
        places = np.arange(length)
        ends = (lengths + around)[:, None]
        is_left = self.maker.options["padding_side"] == "left"
        if is_left:
            places = places - (length - ends)  # Counted from each row's first token.
        is_filled = places >= 0 if is_left else places < ends
        padded = np.full(is_filled.shape, self.pad_id, np.int64)
        if around:
            is_before, is_after = is_filled & (places < len(before)), is_filled & (places >= ends - len(after))
            padded[is_before] = before * len(lengths)
            padded[is_after] = after * len(lengths)
            padded[is_filled & ~is_before & ~is_after] = ids
        else:
            padded[is_filled] = ids
        return padded, is_filled.astype(np.int64)

    @cached_property
    def _rows(self) -> list[Row]:
        model = self._codec.model
        found = model.vocabulary.specials.to_find(self.allowed)
        rows = []
        for text, ids in zip(self.texts, self._codec.encode_batch(self.texts, found, 1), strict=True):
            rows.append(next(self.maker.rows([Window(ids, EncodedText([text], [ids], False, model, found))])))
        length = padded_length(max(map(len, rows)), self.maker.options) or 0
        for row in rows:
            row.pad(length, self.pad_id, self.maker.options["padding_side"])
        return rows

    def __len__(self) -> int:
        return len(self.texts)

    def __getitem__(self, index: Any) -> Any:
        return self._rows[index]

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (self._rows,)
