"""The ways to start a new token's row. docs/guides/adapting.md has what each one gave."""

from collections.abc import Mapping
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..base.arguments import one_of
from ..editing.extending import Extension
from ..embeddings.features import features_of_texts
from ..model.model import Model
from .architecture import Side
from .safetensors_file import Change, Rows, Table

_BY_FREQUENCY = "+frequency"
_GROWTH = {"mean": 1.0, "first": 0.5, "last": 2.0}  # Of a piece's weight over the one before.
STARTS = tuple(name + end for end in ("", _BY_FREQUENCY) for name in (*_GROWTH, "features", "average"))
DEFAULT_STARTS = {Side.INPUT: "last", Side.OUTPUT: "first+frequency", Side.TIED: "mean+frequency"}

_MOST_ROWS_FITTED = 16_384
_MOST_ROWS_FOR_A_FEATURE = 16
_RIDGE = 1e-3
_FREQUENCY_STEP = 0.45  # A step along the fitted direction moved SmolLM2's logits by about two.
_LONGEST_DIRECTION = 0.1  # Of the rows' spread. It is longer only where the fit found nothing.


class _Blend(NamedTuple):
    old_ids: list[int]
    weights: list[float]


def chosen_starts(input_rows: str | None, output_rows: str | None, is_tied: bool) -> dict[Side, str]:
    given = {"input_rows": input_rows, "output_rows": output_rows}
    names = {one_of(option, name, STARTS) for option, name in given.items() if name is not None}
    if is_tied and len(names) > 1:
        raise ValueError("This model's input and output share their rows. Give only `input_rows` or `output_rows`.")
    tied = names.pop() if names else DEFAULT_STARTS[Side.TIED]
    output = output_rows or DEFAULT_STARTS[Side.OUTPUT]
    return {
        Side.INPUT: input_rows or DEFAULT_STARTS[Side.INPUT],
        Side.OUTPUT: output,
        Side.TIED: tied,
        Side.BIAS: (tied if is_tied else output).removesuffix(_BY_FREQUENCY),
    }


class NewRows:
    def __init__(self, original: Model, extension: Extension) -> None:
        self._original = original
        self._extension = extension
        self._new_ids = list(extension.pieces)

    def change_of(self, table: Table, start: str, length: int, moved_ids: Mapping[int, int]) -> Change:
        fitted_ids = self._fitted_ids(table)
        sample = np.nan_to_num(table.rows(fitted_ids), posinf=0, neginf=0)
        average = sample.mean(axis=0, dtype=np.float64).astype(np.float32)
        rows = np.tile(average, (len(self._new_ids), 1))
        for row, (old_ids, weights) in zip(rows, self._blends(start.removesuffix(_BY_FREQUENCY)), strict=True):
            if old_ids and max(old_ids) < table.length:
                blended = np.average(table.rows(old_ids), axis=0, weights=weights)
                row[:] = blended if np.isfinite(blended).all() else average
        if start.endswith(_BY_FREQUENCY):
            log_uses = np.log1p(self._extension.uses[self._new_ids])
            steps = _FREQUENCY_STEP * (log_uses - log_uses.mean())
            rows += np.outer(steps, _towards_frequent(sample - average, fitted_ids)).astype(np.float32)
        old_rows = np.arange(length)
        old_rows[list(moved_ids.values())] = list(moved_ids)
        return Change(old_rows, np.array(self._new_ids, np.int64), rows, average)

    def _fitted_ids(self, table: Table) -> list[int]:
        """Return an even sample of the ids that merges made, as special and padding rows may be untrained."""
        ids = sorted(set(self._original.vocabulary.ids.values()) - self._original.base_ids())
        ids = [token_id for token_id in ids if token_id < table.length] or list(range(table.length))
        return ids[:: len(ids) // _MOST_ROWS_FITTED + 1]

    def _blends(self, start: str) -> list[_Blend]:
        if start == "features":
            return self._by_features
        if start == "average":
            return [_Blend([], [])] * len(self._new_ids)
        blends = []
        for pieces in self._extension.pieces.values():
            heaviest = len(pieces) - 1 if _GROWTH[start] > 1 else 0
            blends.append(_Blend(pieces, [_GROWTH[start] ** (index - heaviest) for index in range(len(pieces))]))
        return blends

    @cached_property
    def _by_features(self) -> list[_Blend]:
        """Blend the old tokens that share a feature with the new one. A rarer feature says more, and weighs more."""
        old_tokens = self._original.vocabulary.ordinary_tokens
        table = features_of_texts([*old_tokens, *self._extension.model.vocabulary.tokens_of(self._new_ids)])
        old_features = table.indices[: table.bounds[len(old_tokens)]]
        owners = np.repeat(np.arange(len(old_tokens)), np.diff(table.bounds[: len(old_tokens) + 1]))
        by_feature = owners[np.argsort(old_features, kind="stable")]
        counts = np.bincount(old_features, minlength=len(table.names))
        starts = np.cumsum(counts) - counts
        blends = []
        for number, pieces in enumerate(self._extension.pieces.values(), start=len(old_tokens)):
            blend = _Blend([], [])
            for feature in table.indices[table.bounds[number] : table.bounds[number + 1]]:
                if 0 < counts[feature] <= _MOST_ROWS_FOR_A_FEATURE:
                    blend.old_ids.extend(by_feature[starts[feature] : starts[feature] + counts[feature]].tolist())
                    blend.weights.extend([1 / counts[feature]] * counts[feature])
            blends.append(blend if blend.old_ids else _Blend(pieces, [1.0] * len(pieces)))
        return blends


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
