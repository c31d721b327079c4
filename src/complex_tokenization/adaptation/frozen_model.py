"""A model of any architecture as two frozen halves: from ids to the last states, and from those to logits.

Its own tables are never changed and get no gradient. A change to some of their rows is added on the way.
"""

from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from .windows import Window

_LARGEST_GRADIENT = 3  # Of one token's input, in medians of its batch.


class FrozenModel:
    """`ids` are those of the fitted rows. `slots` has each id's place among them, or -1."""

    def __init__(self, model: Any, ids: Sequence[int], start_id: int) -> None:
        self._model = model.requires_grad_(False)
        self._start_id = start_id
        self.embedding = model.get_input_embeddings()
        self.head = model.get_output_embeddings()
        if not isinstance(self.embedding, nn.Embedding) or not isinstance(self.head, nn.Linear):
            raise ValueError(f"{type(model).__name__} has no plain embedding and output layer. Leave `fit` out.")
        self.is_tied = self.head.weight is self.embedding.weight
        self.device = model.device
        self.ids = torch.tensor(ids, device=self.device)
        self.slots = torch.full((len(self.head.weight),), -1, device=self.device)
        self.slots[self.ids] = torch.arange(len(ids), device=self.device)
        # Some architectures scale their embeddings, and scale or cap their logits. The scales are measured.
        self._cap = getattr(model.config.get_text_config(), "final_logit_softcapping", None)
        self._input_scale = _ratio(self.embedding(self.ids), self.embedding.weight[self.ids])
        self.logit_scale = self._measured_logit_scale()

    def _measured_logit_scale(self) -> float:
        plain: list[Tensor] = []
        with self.head.register_forward_hook(lambda _, __, output: plain.append(output.clone())):
            logits = self._model(self.ids[None, :1], use_cache=False).logits.float()
        if self._cap:
            logits = self._cap * torch.atanh(logits / self._cap)
        return _ratio(logits, plain[0][..., : logits.shape[-1]])

    def tensor(self, array: np.ndarray) -> Tensor:
        return torch.from_numpy(array).to(self.device)

    def targets_of(self, windows: Iterable[Window]) -> Tensor:
        return self.tensor(np.concatenate([window.targets for window in windows]))

    def prepared(self, window: Window, random: np.random.Generator) -> Window:
        """Return it as one step of training is to see it."""
        return window

    def inputs_of(self, windows: Sequence[Window]) -> tuple[dict[str, Any], np.ndarray]:
        """Also return where each target is predicted. The padding comes last, where a causal model does not see it."""
        lengths = np.array([len(window.ids) for window in windows])
        ids = np.full((len(windows), lengths.max()), self._start_id)
        for row, window in zip(ids, windows, strict=True):
            row[1 : len(window.ids)] = window.ids[:-1]
        return {"input_ids": ids}, np.arange(lengths.max()) < lengths[:, None]

    def states(self, windows: Sequence[Window], input_change: Tensor | None = None) -> Tensor:
        """Return the state from which each target of the windows is predicted. The output layer does not run."""
        inputs, is_target = self.inputs_of(windows)
        found = []

        def with_change(_: nn.Module, arguments: tuple[Tensor, ...], rows: Tensor) -> Tensor:
            assert input_change is not None
            slots = self.slots[arguments[0]]
            changes = nn.functional.embedding(slots.clamp(min=0), input_change) * (slots >= 0)[..., None]
            if changes.requires_grad:
                changes.register_hook(_clipped)  # type: ignore[no-untyped-call]
            return rows + (self._input_scale * changes).to(rows.dtype)

        def take_states(_: nn.Module, arguments: tuple[Tensor, ...]) -> Tensor:
            found.append(arguments[0])
            return arguments[0][:, :0]

        with ExitStack() as hooks:
            hooks.enter_context(self.head.register_forward_pre_hook(take_states))
            if input_change is not None:
                hooks.enter_context(self.embedding.register_forward_hook(with_change))
            self._model(**{name: self.tensor(each) for name, each in inputs.items()}, use_cache=False)
        return found[0][self.tensor(is_target)].float()

    def logits(self, states: Tensor, ids: Tensor, change: Tensor | None = None) -> Tensor:
        """Return the logits of these ids alone, with `change` added to their rows."""
        rows = self.head.weight[ids].float()
        bias = None if self.head.bias is None else self.head.bias[ids].float()
        logits = self.logit_scale * nn.functional.linear(states, rows if change is None else rows + change, bias)
        return self._cap * torch.tanh(logits / self._cap) if self._cap else logits


def _clipped(gradients: Tensor) -> Tensor:
    """A model makes an attention sink of some unfamiliar rows, and near those the gradient is enormous."""
    norms = gradients.norm(dim=-1, keepdim=True)
    limit = _LARGEST_GRADIENT * norms[norms > 0].median().nan_to_num(1)
    factors: Tensor = (limit / norms).clamp(max=1)
    return gradients * factors


def _ratio(scaled: Tensor, plain: Tensor) -> float:
    return float((scaled.float() / plain.float()).nanmedian().nan_to_num(1))
