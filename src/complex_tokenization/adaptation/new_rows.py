"""The new language's rows: how they start, and which may be trained. docs/guides/adapting.md compares the starts."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from typing import Any, TypeVar

import msgspec
import numpy as np
from numpy.typing import NDArray

from ..api.tokenizer import Tokenizer
from ..base import StrPath, import_extra, is_utf8, one_of
from ..editing.extending import Extension
from ..embeddings.features import Features, features_of_texts
from ..interop.protocol import ReadOptions
from ..interop.side_files import json_of
from ..interop.sources import located
from ..models import Model
from ..text import COMMON, OTHER, script_of
from .architecture import Side
from .safetensors_file import Change, Rows, Table

ID_MAP = "id_map.json"

_BY_FREQUENCY = "+frequency"
_GROWTH = {"mean": 1.0, "first": 0.5, "last": 2.0}  # Of a piece's weight over the one before.
STARTS = tuple(name + end for end in ("", _BY_FREQUENCY) for name in _GROWTH)
DEFAULT_STARTS = {Side.INPUT: "last", Side.OUTPUT: "first+frequency", Side.TIED: "mean+frequency"}

_MOST_ROWS_SAMPLED = 16_384
_RIDGE = 1e-3
_FREQUENCY_STEP = 0.45  # A step along the fitted direction moved SmolLM2's logits by about two.
_LONGEST_DIRECTION = 0.1  # Of the rows' spread. It is longer only where the fit found nothing.
_TOKENS_OF_A_KNOWN_SCRIPT = 256  # With more, the model has words in it, which may be another language's.
Module = TypeVar("Module")


def chosen_starts(input_rows: str | None, output_rows: str | None, is_tied: bool) -> dict[Side, str]:
    given = {"input_rows": input_rows, "output_rows": output_rows}
    names = {one_of(option, name, STARTS) for option, name in given.items() if name is not None}
    if is_tied and len(names) > 1:
        raise ValueError("This model's input and output share their rows. Give only `input_rows` or `output_rows`.")
    tied = names.pop() if names else DEFAULT_STARTS[Side.TIED]
    output = output_rows or DEFAULT_STARTS[Side.OUTPUT]
    bias = (tied if is_tied else output).removesuffix(_BY_FREQUENCY)
    return {Side.INPUT: input_rows or DEFAULT_STARTS[Side.INPUT], Side.OUTPUT: output, Side.TIED: tied, Side.BIAS: bias}


def change_of(table: Table, start: str, original: Model, extension: Extension, old_rows: NDArray[np.int64]) -> Change:
    """Return the table's new rows, as `start` names them. `old_rows` says where each other row comes from."""
    new_ids = list(extension.pieces)
    sampled_ids = _sampled_ids(original, table)
    sample = np.nan_to_num(table.rows(sampled_ids), posinf=0, neginf=0)
    average = sample.mean(axis=0, dtype=np.float64).astype(np.float32)
    rows = np.tile(average, (len(new_ids), 1))
    growth = _GROWTH[start.removesuffix(_BY_FREQUENCY)]
    piece_ids = sorted({piece for pieces in extension.pieces.values() for piece in pieces if piece < table.length})
    row_of = dict(zip(piece_ids, table.rows(piece_ids), strict=True))
    for row, pieces in zip(rows, extension.pieces.values(), strict=True):
        if pieces and max(pieces) < table.length:
            heaviest = len(pieces) - 1 if growth > 1 else 0
            weights = growth ** (np.arange(len(pieces)) - heaviest)
            blended = np.average([row_of[piece] for piece in pieces], axis=0, weights=weights)
            row[:] = blended if np.isfinite(blended).all() else average
    if start.endswith(_BY_FREQUENCY):
        log_uses = np.log1p(extension.uses[new_ids])
        steps = _FREQUENCY_STEP * (log_uses - log_uses.mean())
        rows += np.outer(steps, _towards_frequent(sample - average, sampled_ids)).astype(np.float32)
    return Change(old_rows, np.array(new_ids, np.int64), rows, average)


def _sampled_ids(original: Model, table: Table) -> list[int]:
    """Return an even sample of the ids that merges made, as special and padding rows may be untrained."""
    ids = sorted(set(original.vocabulary.ids.values()) - original.base_ids())
    ids = [token_id for token_id in ids if token_id < table.length] or list(range(table.length))
    return ids[:: len(ids) // _MOST_ROWS_SAMPLED + 1]


def _towards_frequent(centred: Rows, ids: list[int]) -> Rows:
    """Return the direction in which a row's token gets likelier everywhere.

    BPE learns frequent tokens first, so a fit of the ids' logarithms to the rows finds it without running the model.
    """
    log_frequencies = -np.log1p(ids)
    products = (centred.T @ centred).astype(np.float64)
    spread = np.sqrt(products.trace() / len(centred))
    products[np.diag_indices_from(products)] += _RIDGE * products.trace() / len(products) + 1e-30
    slope = np.linalg.solve(products, centred.T @ (log_frequencies - log_frequencies.mean()).astype(np.float32))
    steepness = np.linalg.norm(slope)
    if not 0 < steepness < np.inf:
        return np.zeros(centred.shape[1], np.float32)
    return np.asarray(slope / steepness * min(1 / steepness, _LONGEST_DIRECTION * spread), np.float32)


def own_old_ids(extension: Extension, scripts: Collection[str], kept_ids: Iterable[int]) -> list[int]:
    """Return the old tokens that only the new language can use: those wholly in a script that the model hardly has."""
    ids = extension.model.vocabulary.ids
    old_tokens = (token for token, token_id in ids.items() if token_id not in extension.pieces and not token.isascii())
    script_by_id = {ids[token]: _script_of_token(token) for token in old_tokens}
    sizes = Counter(script_by_id.values())
    rare = {script for script in scripts if script != "Latin" and sizes[script] <= _TOKENS_OF_A_KNOWN_SCRIPT}
    own = {token_id for token_id, script in script_by_id.items() if script in rare}
    return sorted(own.difference(kept_ids)) if own else []


def _script_of_token(token: bytes) -> str | None:
    """A token may lack its last byte. Then it is of a script if no other has a character that starts so."""
    text = token.lstrip(b" ").decode(errors="replace")
    if text.endswith("\ufffd"):
        endings = ((token + bytes([last])).decode(errors="replace")[-1] for last in range(0x80, 0xC0))
        scripts = set(map(script_of, endings)) - {COMMON, OTHER} or {COMMON}
        scripts.update(map(script_of, text[:-1]))
    else:
        scripts = set(map(script_of, text))
    return scripts.pop() if len(scripts) == 1 else None


def features_of_rows(tokenizer: Tokenizer, ids: Sequence[int]) -> Features:
    return features_of_texts(tokenizer.model.vocabulary.tokens_of(ids))


def broken_ids_of(tokenizer: Tokenizer) -> list[int]:
    """Return those of the tokens that hold a part of a character."""
    return [token_id for token_id, token in enumerate(tokenizer.model.vocabulary.tokens) if not is_utf8(token)]


class _IdMap(msgspec.Struct):
    old_ids: list[int | None] = []
    trainable_ids: list[int] = []


def train_only_new_rows(model: Module, source: StrPath | None = None) -> Module:
    """Freeze an adapted model but for the rows that `adapt` fits, in place, and return it.

    Those rows are composed, as by `embeddings.compose`, and only they have optimizer state. Make the optimizer after
    this call. A checkpoint loads as an ordinary model, and `embeddings.fold` makes this one ordinary again.

    Args:
        model: a model of transformers that was loaded from the folder that `adapt` wrote.
        source: that folder or its hub name, if the model came from elsewhere, such as a later checkpoint.
    """
    import_extra("torch", "lm")
    from ..embeddings.layers import attach

    loaded: Any = model
    source = source or getattr(loaded, "name_or_path", None)
    if not source:
        raise ValueError("This model does not say where it came from. Pass the adapted folder as `source`.")
    folder = located(source, ReadOptions()).folder
    id_map = json_of(folder, ID_MAP, _IdMap) if folder else _IdMap()
    ids = id_map.trainable_ids or [token_id for token_id, old_id in enumerate(id_map.old_ids) if old_id is None]
    if not ids:
        raise ValueError(f"{source} has no {ID_MAP} that names new tokens. Pass the adapted folder as `source`.")
    tokenizer = Tokenizer.from_pretrained(source)
    if not 0 <= min(ids) <= max(ids) < tokenizer.vocab_size:
        raise ValueError(f"The {ID_MAP} of {source} names ids that its tokenizer lacks. Adapt the model again.")
    attach(loaded, features_of_rows(tokenizer, ids), tokenizer.vocab_size, ids)
    return model
