"""The judge's network: pre-norm blocks, attention with linear biases (ALiBi), and tied embeddings."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor, nn

from .transformer_lm import HEADS, TransformerLM

_LOGITS_AT_ONCE = 1 << 21


class Network(nn.Module):
    distance_bias: Tensor

    def __init__(self, symbols: int, settings: TransformerLM) -> None:
        super().__init__()
        self.embedding = nn.Embedding(symbols, settings.width)
        nn.init.normal_(self.embedding.weight, std=0.02)
        self.first_norm = nn.LayerNorm(settings.width, bias=False)
        self.blocks = nn.ModuleList(_Block(settings.width) for _ in range(settings.layers))
        self.last_norm = nn.LayerNorm(settings.width, bias=False)
        self.register_buffer("distance_bias", _distance_bias(settings.context), persistent=False)

    def forward(self, ids: Tensor, rows: Tensor) -> Tensor:
        """Return a state for each place. `rows` is the embedding's weight, which the caller needs for the logits."""
        length = ids.shape[1]
        bias = self.distance_bias[:, :, :length, :length]
        states: Tensor = self.first_norm(nn.functional.embedding(ids, rows))
        for block in self.blocks:
            states = block(states, bias)
        normed: Tensor = self.last_norm(states)
        return normed

    def learn(self, windows: Tensor) -> None:
        """Add the gradient of the mean loss on these rows of ids."""
        rows = self.embedding.weight
        is_mixed = _has_bfloat16(rows.device)
        with torch.autocast(rows.device.type, torch.bfloat16, enabled=is_mixed):
            states = self(windows[:, :-1], rows).flatten(0, 1)
        targets = windows[:, 1:].flatten()
        dtype = torch.bfloat16 if is_mixed else rows.dtype
        with torch.no_grad():
            gradients = _gradients_of_mean_loss(states.to(dtype), rows.to(dtype), targets)
        torch.autograd.backward([states, rows], gradients)


def _has_bfloat16(device: torch.device) -> bool:
    """Mixed precision trains about three times as fast where the hardware has it, and far slower elsewhere."""
    if device.type == "cpu":
        return bool(torch.cpu.get_capabilities().get("avx512_bf16"))
    return device.type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)


def summed_loss(states: Tensor, rows: Tensor, targets: Tensor) -> float:
    chunks = _chunks(states, rows, targets)
    losses = [nn.functional.cross_entropy(some @ rows.T, wanted, reduction="sum") for some, wanted in chunks]
    return float(torch.stack(losses).sum())


def _gradients_of_mean_loss(states: Tensor, rows: Tensor, targets: Tensor) -> list[Tensor]:
    """Cross-entropy's gradient is the probabilities, less one at the target. Written out, it is much quicker."""
    by_state = []
    by_row = torch.zeros_like(rows, dtype=torch.float32)
    for some, wanted in _chunks(states, rows, targets):
        errors = some @ rows.T
        torch.softmax(errors, dim=1, out=errors)
        errors[torch.arange(len(wanted), device=wanted.device), wanted] -= 1
        by_state.append(errors @ rows)
        by_row += errors.T @ some
    return [torch.cat(by_state).float() / len(targets), by_row / len(targets)]


def _chunks(states: Tensor, rows: Tensor, targets: Tensor) -> Iterator[tuple[Tensor, Tensor]]:
    """Take a few places at a time, so that their logits stay in the processor's cache."""
    logits_at_once = _LOGITS_AT_ONCE if states.is_cpu else 256 * _LOGITS_AT_ONCE
    size = max(logits_at_once // len(rows), 64)
    return zip(torch.split(states, size), torch.split(targets, size), strict=True)


class _Block(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.attention_norm = nn.LayerNorm(width, bias=False)
        self.to_heads = nn.Linear(width, 3 * width, bias=False)
        self.from_heads = nn.Linear(width, width, bias=False)
        self.feed_forward_norm = nn.LayerNorm(width, bias=False)
        self.widen = nn.Linear(width, 4 * width, bias=False)
        self.narrow = nn.Linear(4 * width, width, bias=False)
        nn.init.zeros_(self.from_heads.weight)
        nn.init.zeros_(self.narrow.weight)

    def forward(self, states: Tensor, bias: Tensor) -> Any:
        heads = self.to_heads(self.attention_norm(states)).unflatten(2, (3, HEADS, -1))
        queries, keys, values = heads.permute(2, 0, 3, 1, 4)
        # Written out, as torch's fused attention is slow on a processor when the heads are this small.
        scores = (queries * queries.shape[-1] ** -0.5) @ keys.mT + bias
        attended = scores.softmax(-1) @ values
        states = states + self.from_heads(attended.transpose(1, 2).flatten(2))
        return states + self.narrow(self.widen(self.feed_forward_norm(states)).relu())


def _distance_bias(context: int) -> Tensor:
    """Each head sees four times as far as the one before. None sees ahead."""
    places = torch.arange(context)
    distances = places[:, None] - places
    slopes = 0.25 ** torch.arange(HEADS)
    bias = -slopes[:, None, None] * distances
    return bias.masked_fill(distances < 0, -torch.inf)[None]
