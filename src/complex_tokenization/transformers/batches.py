"""The shapes in which transformers passes texts, and those in which it expects their rows back."""

from collections.abc import Container
from itertools import chain
from typing import Any

from .encodings import Row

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
