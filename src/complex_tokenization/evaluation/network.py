"""The small transformer that judges a tokenizer, and its training."""

import copy
import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from ..base import Advance, batched, progress_bar, warn
from ..embeddings import Features, compose
from .transformer_lm import HEADS, TransformerLM

_LOGITS_AT_ONCE = 1 << 21
_WARM_UP_STEPS = 30
_AVERAGED_PASSES = 0.5  # The weights that are judged are a moving average over about so much of the training.
_STEPS_PER_AVERAGE = 4
_LEAST_GAIN = 0.001  # A pass that lowers the development loss by a smaller share is the last,
_PATIENCE_STEPS = 100  # unless the last gain was so recent that this may be a plateau.
_STRONGEST_DECAY = 0.01  # Of a weight, in one step. It only matters for a text of a few steps.


class Network(nn.Module):
    def __init__(self, symbols: int, settings: TransformerLM) -> None:
        super().__init__()
        self.embedding = nn.Embedding(symbols, settings.width)
        nn.init.normal_(self.embedding.weight, std=0.02)
        self.first_norm = nn.LayerNorm(settings.width, bias=False)
        self.blocks = nn.ModuleList(_Block(settings.width) for _ in range(settings.layers))
        self.last_norm = nn.LayerNorm(settings.width, bias=False)
        self.distance_bias = nn.Buffer(_distance_bias(settings.context), persistent=False)

    def forward(self, ids: Tensor, rows: Tensor) -> Any:
        """Return a state for each position. `rows` is the embedding's weight, which the caller needs for the logits."""
        length = ids.shape[1]
        bias = self.distance_bias[:, :, :length, :length]
        states = self.first_norm(nn.functional.embedding(ids, rows))
        for block in self.blocks:
            states = block(states, bias)
        return self.last_norm(states)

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
    """Take a few positions at a time, so that their logits stay in the processor's cache."""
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
    positions = torch.arange(context)
    distances = positions[:, None] - positions
    slopes = 0.25 ** torch.arange(HEADS)
    bias = -slopes[:, None, None] * distances
    return bias.masked_fill(distances < 0, -torch.inf)[None]


class TrainedTransformer:
    """It predicts each id of a document, and then its end, which is the id `vocab_size`. Texts are ids and bounds."""

    def __init__(self, settings: TransformerLM, vocab_size: int, features: Features | None) -> None:
        self._settings = settings
        self._end = vocab_size
        self._device = _device_of(settings.device)
        self._order = torch.Generator().manual_seed(settings.seed)
        with torch.random.fork_rng(devices=[]):  # The caller's own random numbers stay as they are.
            torch.default_generator.manual_seed(settings.seed)
            self._network = Network(vocab_size + 1, settings)
        if features is not None:
            compose(self._network.embedding, features)
        self._network.to(self._device)
        self.best_pass = 0
        self.development_nats = math.inf

    def fit(self, training: Sequence[Any], development: Sequence[Any], title: str, progress: bool) -> None:
        """Keep the weights of the pass after which the development text was likeliest."""
        stream = self._stream(training)
        settings = self._settings
        steps_per_pass = math.ceil(len(stream) / (settings.context * settings.batch_size))
        last_gain = 0
        with progress_bar(progress, title, "steps", settings.passes * steps_per_pass) as advance:
            for number, average in enumerate(self._passes(stream, steps_per_pass, advance), start=1):
                nats = self._nats(average, self._stream(development), settings.context)
                if math.isnan(nats):
                    raise ValueError(f"Training diverged. Lower `learning_rate` from {settings.learning_rate}.")
                if nats < self.development_nats * (1 - _LEAST_GAIN):
                    last_gain = number
                if nats < self.development_nats:
                    self._network = copy.deepcopy(average)
                    self.development_nats = nats
                    self.best_pass = number
                if (number - last_gain) * steps_per_pass >= _PATIENCE_STEPS:
                    return
        cause = f"The transformer for {title} was still improving after pass {settings.passes}"
        warn(f"{cause}, so its bits per byte are too high. Allow it more `passes`.")

    def nats(self, text: Sequence[Any]) -> float:
        """Windows overlap by half, so that each token but the first few has that much context."""
        return self._nats(self._network, self._stream(text), self._settings.context // 2)

    def _stream(self, text: Sequence[Any]) -> Tensor:
        """Return the documents in a row, with an end before the first and after each."""
        ids, bounds = text
        return torch.from_numpy(np.insert(ids.astype(np.int64), bounds, self._end)).to(self._device)

    def _passes(self, stream: Tensor, steps_per_pass: int, advance: Advance) -> Iterator[Network]:
        """Yield the averaged weights after each pass. They do what a falling rate would, and can stop after any."""
        network = copy.deepcopy(self._network)
        average = copy.deepcopy(network)
        optimizer = _optimizer_for(network, self._settings, steps_per_pass)
        warm_up = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda step: min(1, (step + 1) / _WARM_UP_STEPS))
        steps = 0
        for _ in range(self._settings.passes):
            for batches in batched(self._batches(stream), _STEPS_PER_AVERAGE):
                for windows in batches:
                    network.learn(windows)
                    optimizer.step()
                    optimizer.zero_grad()
                    warm_up.step()
                    advance(1)
                steps += len(batches)
                span = min(_AVERAGED_PASSES * steps_per_pass, steps / 4)  # Early on, old weights are much worse.
                for old, new in zip(average.parameters(), network.parameters(), strict=True):
                    old.detach().lerp_(new.detach(), min(len(batches) / span, 1))
            yield average

    def _batches(self, stream: Tensor) -> Iterator[Tensor]:
        """Cut the stream into windows at other positions in each pass, and shuffle them."""
        context = min(self._settings.context, len(stream) - 1)
        shift = int(torch.randint(context, (), generator=self._order))
        last_start = len(stream) - 1 - context
        starts = torch.arange(-shift, len(stream) - 1, context).clamp(0, last_start)
        shuffled = starts[torch.randperm(len(starts), generator=self._order)]
        for batch in torch.split(shuffled, self._settings.batch_size):
            yield stream[batch[:, None] + torch.arange(context + 1)]

    @torch.no_grad()
    def _nats(self, network: Network, stream: Tensor, stride: int) -> float:
        """Score each id after the first exactly once, in the first window that has it as a target."""
        context = min(self._settings.context, len(stream) - 1)
        last_start = len(stream) - 1 - context
        starts = torch.tensor([*range(0, last_start, stride), last_start])
        new_targets = torch.diff(starts, prepend=torch.tensor([-context]))
        rows = network.embedding.weight
        size = self._settings.batch_size
        total = 0.0
        for batch, new in zip(torch.split(starts, size), torch.split(new_targets, size), strict=True):
            windows = stream[batch[:, None] + torch.arange(context + 1)]
            is_new = (torch.arange(context) >= context - new[:, None]).to(self._device)
            states = network(windows[:, :-1], rows)[is_new]
            chunks = _chunks(states, rows, windows[:, 1:][is_new])
            losses = [nn.functional.cross_entropy(some @ rows.T, wanted, reduction="sum") for some, wanted in chunks]
            total += float(torch.stack(losses).sum())
        return total


def _optimizer_for(network: Network, settings: TransformerLM, steps_per_pass: int) -> torch.optim.AdamW:
    decay_per_step = min(1 / (settings.decay_passes * steps_per_pass), _STRONGEST_DECAY)
    matrices: dict[str, Any] = {"params": [each for each in network.parameters() if each.ndim == 2]}
    norms = {"params": [each for each in network.parameters() if each.ndim == 1], "weight_decay": 0}
    rate = settings.learning_rate
    return torch.optim.AdamW([matrices, norms], rate, (0.9, 0.99), weight_decay=decay_per_step / rate, fused=True)


def _device_of(name: str | None) -> torch.device:
    if name is None:
        return torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")
    try:
        return torch.empty(0, device=name).device
    except (RuntimeError, AssertionError, ImportError) as error:
        reason = str(error).partition("\n")[0].rstrip(".")
        raise ValueError(f"torch has no device {name!r} here ({reason}). Try `device='cpu'`.") from None
