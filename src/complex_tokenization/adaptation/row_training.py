"""Training some rows of a frozen model. docs/guides/fitting.md has what each part of the method gave."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import log
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from ..base import Advance, progress_bar
from ..embeddings.features import Features
from ..embeddings.layers import Composition
from ..evaluation.ngram import NgramModel
from .frozen_model import FrozenModel
from .windows import Window, batches_of, chosen, first_of, token_count

Batches = Sequence[Sequence[Window]]

RATE = 0.136  # In units of the table's own spread, and over the cube root of the number of steps.

_LOWER_RATES = (RATE / 3, RATE / 9, RATE / 27)
_TRIAL_STEPS = 20
_OWN_RATE = 8  # Times that of the features. A composition damps the own vector by 4.
_STEPS = 400  # A longer fit takes larger batches.
_SMALLEST_BATCH = 256
_LARGEST_BATCH = 2048
_LOGIT_SPREAD = 0.2  # No direction of a row moves its logit by more than this times the rate, in one step.
_FREQUENT_ROWS = 4096  # Of the frozen ones. Their logits are always computed.
_SAMPLED_ROWS = 2048  # These stand in for all other frozen ones.
_TEACHER_TOKENS = 4_000_000
TEACHER_SHARE = 0.7
_KEPT_WEIGHT = 2.0
_KEPT_SHARE = 0.15  # Of the tokens, at most, for kept text that has to run through the model again.
_WEIGHT_OF_A_START = 0.1
_MOST_BROKEN_WEIGHT = 20
_BROKEN_SHARE = 0.03  # In a text with this share of broken tokens, they are needed, and weigh as any other.


def batch_size(tokens: int) -> int:
    return min(max(tokens // _STEPS, _SMALLEST_BATCH), _LARGEST_BATCH)


class Changes(NamedTuple):
    """What to add to the fitted rows, and how many tokens of the new text that took."""

    input: np.ndarray
    output: np.ndarray
    tokens: int


class _Change(nn.Module):
    """What is added to one table's fitted rows. It is composed, in a basis in which every step is of like effect.

    `moments` are the second moments of the states that the rows are multiplied with. An input table has none.
    """

    def __init__(self, table: Tensor, features: Features, moments: Tensor | None) -> None:
        super().__init__()
        sample = table[:: len(table) // _FREQUENT_ROWS + 1].float().nan_to_num()
        spread = sample.var(dim=0).mean().sqrt().item()
        width = table.shape[1]
        self.composition = Composition(nn.Parameter(torch.zeros(len(features), width, device=table.device)), features)
        self._basis = spread * torch.eye(width, device=table.device)
        if moments is not None:
            # The states are hundreds of times larger in some directions than in most, and those would set the rate.
            squares, directions = torch.linalg.eigh(moments)
            damping = (1 + squares.clamp(min=0) * (spread / _LOGIT_SPREAD) ** 2).rsqrt()
            self._basis = spread * (directions * damping).T

    def forward(self) -> Tensor:
        change: Tensor = self.composition() @ self._basis
        return change


class _KeptStates:
    """The text to keep runs through the model once. After that, only the fitted rows' logits for it can change."""

    def __init__(self, model: FrozenModel, batches: Batches) -> None:
        self._model = model
        self.states = torch.cat([model.states(batch) for batch in batches])
        self._slots = model.slots[model.targets_of(window for batch in batches for window in batch)]
        frozen_ids = torch.split((model.slots < 0).nonzero()[:, 0], _FREQUENT_ROWS)
        sums = [model.logits(self.states, ids).logsumexp(1) for ids in frozen_ids]
        self._frozen_logits = torch.stack(sums).logsumexp(0)

    def loss(self, change: Tensor, count: int) -> Tensor:
        """All frozen rows are one class, the last."""
        drawn = torch.randint(len(self.states), (count,), device=self._model.device)
        fitted = self._model.logits(self.states[drawn], self._model.ids, change)
        logits = torch.cat([fitted, self._frozen_logits[drawn, None]], dim=1)
        return nn.functional.cross_entropy(logits, self._slots[drawn] % logits.shape[1])


class _Objective:
    """The next-token loss, without the logits of most frozen rows, and with a teacher for the fitted ones.

    One target teaches one row. A trigram model of the whole text says what else could have come, and so teaches all.

    A broken token holds a part of a character. Where none belongs, its probability counts many times, as a model that
    samples one seldom goes on to complete it.
    """

    def __init__(self, model: FrozenModel, windows: Sequence[Window], broken_ids: Sequence[int] = ()) -> None:
        self._model = model
        self._fitted_ids = model.ids.cpu().numpy()
        self._teacher = NgramModel(*_with_bounds(windows), len(model.slots), order=3)
        counts = torch.bincount(model.targets_of(windows), minlength=len(model.slots))
        self._is_broken = torch.zeros_like(counts, dtype=torch.bool)
        self._is_broken[list(broken_ids)] = True
        share = (counts[self._is_broken].sum() / counts.sum()).item()
        self._broken_logit = log(max(_BROKEN_SHARE / max(share, _BROKEN_SHARE / _MOST_BROKEN_WEIGHT), 1))
        is_frequent = counts > counts.topk(min(_FREQUENT_ROWS, len(counts))).values[-1]
        self._is_always_listed = is_frequent | self._is_broken

    def __call__(self, batch: Sequence[Window], states: Tensor, change: Tensor) -> Tensor:
        """Return the sum over the batch's tokens."""
        model = self._model
        targets = model.targets_of(batch)
        is_fitted = model.slots[targets] >= 0
        lengths = [len(window.targets) for window in batch]
        weights = model.tensor(np.repeat([np.float32(window.weight) for window in batch], lengths))
        is_kept = model.tensor(np.repeat([window.is_kept for window in batch], lengths))

        fitted = model.logits(states, model.ids, change) + self._penalties(targets, model.ids)
        frozen_target, frozen_total = self._frozen_logits(states, targets)
        fitted_target = fitted.gather(1, model.slots[targets].clamp(min=0)[:, None])[:, 0]
        is_start = torch.zeros_like(is_kept)
        if batch[0].hidden is None:  # The teacher reads from left to right.
            taught = self._teacher.probabilities_among(self._fitted_ids, *_with_bounds(batch))
            taught_logit = (model.tensor(taught) * fitted).sum(1)
            fitted_target = torch.lerp(fitted_target, taught_logit, TEACHER_SHARE * ~is_kept)
            is_start[np.cumsum([0, *lengths[:-1]])] = True

        # The loss has two parts: whether a fitted token comes, and which token it is.
        fitted_total = fitted.logsumexp(1)
        own_total = torch.where(is_fitted, fitted_total, frozen_total)
        whether = torch.logaddexp(fitted_total, frozen_total) - own_total
        which = own_total - torch.where(is_fitted, fitted_target, frozen_target)
        # Nothing tells the language at a text's start, so this must not make the new one the model's first choice.
        whether = whether * torch.where(is_start & ~is_kept, _WEIGHT_OF_A_START, 1.0)
        return (weights * (whether + which)).sum()

    def _penalties(self, targets: Tensor, ids: Tensor) -> Tensor:
        return self._broken_logit * (~self._is_broken[targets, None] & self._is_broken[ids])

    def _frozen_logits(self, states: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
        """Return each target's logit, if it is frozen, and an estimate of the logarithm of all frozen rows' sum."""
        model = self._model
        is_frozen = model.slots < 0
        is_listed = self._is_always_listed.index_fill(0, targets, True) & is_frozen
        listed_ids = is_listed.nonzero()[:, 0]
        other_ids = (is_frozen & ~is_listed).nonzero()[:, 0]
        sampled_ids = other_ids[torch.randperm(len(other_ids), device=model.device)[:_SAMPLED_ROWS]]
        sampled = model.logits(states, sampled_ids) + log(max(len(other_ids) / _SAMPLED_ROWS, 1))
        listed = model.logits(states, listed_ids) + self._penalties(targets, listed_ids)
        logits = torch.cat([listed, sampled], dim=1)
        columns = (is_listed.cumsum(0) - 1).clamp(min=0)
        return logits.gather(1, columns[targets, None])[:, 0], logits.logsumexp(1)


def _moments_of(states: Tensor) -> Tensor:
    return states.T @ states / len(states)


def _with_bounds(windows: Sequence[Window]) -> tuple[np.ndarray, np.ndarray]:
    return np.concatenate([window.ids for window in windows]), np.cumsum([0, *(len(each.ids) for each in windows)])


def trained_changes(
    model: FrozenModel,
    features: Features,
    windows: Sequence[Window],
    kept: Sequence[Window],
    tokens: int,
    random: np.random.Generator,
    progress: bool,
    broken_ids: Sequence[int] = (),
    rate: float | None = None,
) -> Changes:
    """Train on about this many tokens of `windows`, and hold the model to `kept`. `features` has each fitted row's."""
    size = batch_size(tokens)
    is_fitted = (model.slots >= 0).cpu().numpy()
    passes = chosen(windows, is_fitted, tokens, random)
    # Where kept text has fitted tokens, as between languages of one script, its states change too.
    changing = first_of([each for each in kept if is_fitted[each.ids].any()], int(_KEPT_SHARE * tokens / len(passes)))
    batches = [batch for drawn in passes for batch in batches_of([*drawn, *changing], size, random)]
    batches = [[model.prepared(window, random) for window in batch] for batch in batches]
    kept = [model.prepared(window, random) for window in kept]
    shuffled = [windows[index] for index in random.permutation(len(windows))]
    objective = _Objective(model, first_of(shuffled, _TEACHER_TOKENS), broken_ids)
    kept_states = _KeptStates(model, batches_of(kept, size, random))

    new_states = torch.cat([model.states(batch) for batch in batches[: _LARGEST_BATCH // size]])
    moments = model.logit_scale**2 * (_moments_of(new_states) + _moments_of(kept_states.states)) / 2
    if not moments.isfinite().all():
        raise ValueError("The model gives numbers that are not finite, before any fitting. Check its weights.")
    descent = _Descent(model, features, moments, objective, kept_states, size)
    with progress_bar(progress, "Choosing a rate", "tokens") as advance:
        rate = rate or descent.best_rate(batches, advance)
    with progress_bar(progress, "Fitting", "tokens", sum(map(token_count, batches))) as advance:
        final = [change.cpu().numpy() for change in descent.run(batches, rate, advance)]
    return Changes(final[0], final[-1], sum(map(token_count, passes)))


@dataclass
class _Descent:
    model: FrozenModel
    features: Features
    moments: Tensor
    objective: _Objective
    kept_states: _KeptStates
    size: int  # Of a batch.

    def best_rate(self, batches: Batches, advance: Advance) -> float:
        """Lower the rate while a few steps do better for it. What a model bears is not in its scale."""
        steps = min(_TRIAL_STEPS, len(batches) // 2)

        def loss_after(rate: float) -> float:
            with torch.random.fork_rng(range(torch.cuda.device_count())):  # So each trial draws the same numbers.
                changes = self.run(batches[:steps], rate, advance)
                judged = batches[steps : steps + steps // 2 + 1]
                states = (self.model.states(batch, changes[0]) for batch in judged)
                return sum(self.objective(*each, changes[-1]).item() for each in zip(judged, states, strict=True))

        best, lowest = RATE, loss_after(RATE) if steps else 0
        for rate in _LOWER_RATES if steps else ():
            if not (loss := loss_after(rate)) < lowest:
                break
            best, lowest = rate, loss
        return best

    def run(self, batches: Batches, rate: float, advance: Advance) -> list[Tensor]:
        """Return the change to the input's rows and to the output's, or one to both."""
        model = self.model
        output = _Change(model.head.weight, self.features, self.moments)
        tables = [output] if model.is_tied else [_Change(model.embedding.weight, self.features, None), output]
        target_share = sum(len(each.targets) for batch in batches for each in batch) / sum(map(token_count, batches))
        rate /= len(batches) ** (1 / 3)
        shared = {"params": [table.composition.features for table in tables], "lr": rate}
        own = {"params": [table.composition.own for table in tables], "lr": rate * _OWN_RATE}
        optimizer = torch.optim.Adam([shared, own], fused=True)
        warm_up = max(len(batches) // 30, 1)
        schedule = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda n: min((n + 1) / warm_up, 1 - n / len(batches)))
        for step, batch in enumerate(batches, start=1):
            changes = [table() for table in tables]
            loss = self.objective(batch, model.states(batch, changes[0]), changes[-1]) / (self.size * target_share)
            loss = loss + _KEPT_WEIGHT * self.kept_states.loss(changes[-1], self.size)
            if not loss.isfinite():
                raise ValueError(f"The loss is {loss.item()} at step {step:,}. Check the weights, or leave `fit` out.")
            optimizer.zero_grad()
            loss.backward()  # type: ignore[no-untyped-call]
            optimizer.step()
            schedule.step()
            advance(token_count(batch))
        return [table().detach() for table in tables]
