"""The most likely tokens of a row of logits."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from ..base import _native, items_of, whole_number


class TopLogprobs(NamedTuple):
    top: list[tuple[int, float]]  # (id, logprob), by descending logit and then ascending id.
    logprob: float | None  # The selected token's.
    logsumexp: float


def top_logprobs(logits: Any, count: int, selected: int | Sequence[int] | None = None) -> Any:
    """Return a `TopLogprobs` with the best `count` of a row. For a matrix, return one for each row.

    `selected` is an id, or for a matrix one for each row. Contiguous float32 and float64 are read where they lie.

    Examples:
        >>> top, logprob, logsumexp = top_logprobs([1.0, 3.0, 3.0, float("-inf")], count=2, selected=0)
        >>> [token_id for token_id, _ in top]
        [1, 2]
    """
    import numpy as np

    count = whole_number("count", count)
    if hasattr(logits, "detach"):  # A torch tensor. NumPy lacks some of its short types.
        logits = (logits.float() if logits.element_size() < 4 else logits).detach().cpu()
    array = np.asarray(logits)
    if array.dtype.kind not in "fiu" or array.ndim not in (1, 2):
        raise TypeError(f"logits must be a row or a matrix of numbers, not {array.dtype} of shape {array.shape}.")
    if not array.shape[-1]:
        raise ValueError("logits has an empty row. Give a logit for each token.")
    array = np.require(array, np.float32 if array.dtype in (np.float16, np.float32) else np.float64, ["C", "A"])
    if array.ndim == 1:
        return _of_row(array, count, selected)
    each = [None] * len(array) if selected is None else list(items_of("selected", selected))  # type: ignore[arg-type]
    if len(each) != len(array):
        raise ValueError(f"selected needs an id for each of the {len(array)} rows, and has {len(each)}.")
    return [_of_row(row, count, token_id) for row, token_id in zip(array, each, strict=True)]


def _of_row(row: Any, count: int, selected: object) -> TopLogprobs:
    top, highest, log_sum = _native.top_logprobs(row, count)
    logit = None if selected is None else float(row[whole_number("selected", selected, 0, len(row) - 1)])
    return TopLogprobs(top, None if logit is None else logit - highest - log_sum, highest + log_sum)
