"""The table of composed rows, as a torch module."""

from __future__ import annotations

from typing import Any, cast

import numpy as np
import torch
from torch import Tensor, nn
from torch.distributed.tensor import DTensor, Replicate

from .feature_table import Features

# The own vector is stored this many times too large, so an optimizer's step moves it that much less, and what tokens
# share is learned first. A power of two keeps every weight exact.
OWN_DAMPING = 4


class Composition(nn.Module):
    """A row is its own vector, plus the sum of its features' vectors over the square root of their number."""

    features_by_token: Tensor
    token_starts: Tensor
    tokens_by_feature: Tensor
    feature_starts: Tensor
    feature_counts: Tensor

    def __init__(self, own: nn.Parameter, table: Features) -> None:
        super().__init__()
        self.own = own
        self.features = nn.Parameter(own.new_zeros(len(table.names), own.shape[1]), own.requires_grad)
        # While a tied model runs, its two layers share the table, so that it is built once.
        self.is_sharing = False
        self.shared_rows: Tensor | None = None
        for name, array in _incidence(table, len(own)).items():
            # Only integers, which casting the model leaves alone. They follow from the tokenizer, so are not saved.
            self.register_buffer(name, torch.from_numpy(array).to(own.device), persistent=False)
        with torch.no_grad():
            own.copy_(self.stored_own(own))

    def stored_own(self, rows: Tensor) -> Tensor:
        """Return the value of `own` that gives these rows while the features' vectors are zero."""
        return rows / _laid_out_as(rows, self._own_scales().to(rows.device, rows.dtype))

    def _own_scales(self) -> Tensor:
        return torch.where(self.feature_counts > 0, 1 / OWN_DAMPING, 1.0)[:, None]

    def forward(self) -> Tensor:
        if self.shared_rows is not None:
            return self.shared_rows
        rows: Tensor = _ComposedRows.apply(  # type: ignore[no-untyped-call]
            _whole(self.own),
            _whole(self.features),
            self._own_scales().to(self.own.dtype),
            self.feature_counts.clamp(min=1).rsqrt()[:, None].to(self.own.dtype),
            self.features_by_token,
            self.token_starts,
            self.tokens_by_feature,
            self.feature_starts,
        )
        rows = _laid_out_as(self.own, rows)
        if self.is_sharing:
            self.shared_rows = rows
        return rows


def _whole(tensor: Tensor) -> Tensor:
    """FSDP2 keeps parameters in shards between passes, and any row may need features from any shard."""
    if not isinstance(tensor, DTensor):
        return tensor
    on_device = cast(DTensor, tensor.to(tensor.device_mesh.device_type))  # It may have been offloaded.
    return on_device.full_tensor()


def _laid_out_as(model: Tensor, whole: Tensor) -> Tensor:
    if not isinstance(model, DTensor):
        return whole
    mesh = model.device_mesh
    copies = DTensor.from_local(whole, mesh, [Replicate()] * mesh.ndim)
    return copies.redistribute(placements=model.placements).to(model.device)


def _incidence(table: Features, rows: int) -> dict[str, Any]:
    """List the pairs of a token and a feature twice: by token, and by feature. A padding row has no feature."""
    counts = np.pad(np.diff(table.bounds), (0, rows - len(table)))
    token_counts = np.bincount(table.indices, minlength=len(table.names))
    tokens = np.repeat(np.arange(rows), counts)
    return {
        "feature_counts": counts,
        "features_by_token": table.indices.astype(np.int64),
        "token_starts": np.cumsum(counts) - counts,
        "tokens_by_feature": tokens[np.argsort(table.indices, kind="stable")],
        "feature_starts": np.cumsum(token_counts) - token_counts,
    }


class _ComposedRows(torch.autograd.Function):
    """The gradient of a sum by token is a sum by feature. embedding_bag's own would sort the pairs at every step."""

    @staticmethod
    def forward(
        context: Any,
        own: Tensor,
        features: Tensor,
        own_scales: Tensor,
        scales: Tensor,
        features_by_token: Tensor,
        token_starts: Tensor,
        tokens_by_feature: Tensor,
        feature_starts: Tensor,
    ) -> Tensor:
        context.save_for_backward(own_scales, scales, tokens_by_feature, feature_starts)
        sums = nn.functional.embedding_bag(features_by_token, features, token_starts, mode="sum")
        return sums.mul_(scales).addcmul_(own, own_scales)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        own_scales, scales, tokens_by_feature, feature_starts = context.saved_tensors
        by_feature = nn.functional.embedding_bag(tokens_by_feature, gradient * scales, feature_starts, mode="sum")
        return gradient * own_scales, by_feature, None, None, None, None, None, None
