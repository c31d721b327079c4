"""A model of any architecture as two frozen halves: from ids to the last states, and from those to logits.

Its own tables are never changed and get no gradient. A change to some of their rows is added on the way.
"""

from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from ..api.tokenizer import Tokenizer
from .windows import Window, batches_of

_LARGEST_GRADIENT = 3  # Of one token's input, in medians of its batch.
JUDGED_SHARE = 0.15  # Of the tokens that a masked model sees, as in BERT's own training.
TRAINED_SHARE = 0.3  # Each step then teaches twice as many rows.

_FREQUENT_TOKENS = 5000
_TOKENS_AT_ONCE = 2048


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


class MaskedModel(FrozenModel):
    """It is fitted by its own loss: some tokens are hidden, and it has to tell which they were."""

    def __init__(self, model: Any, ids: Sequence[int], tokenizer: Tokenizer) -> None:
        roles = tokenizer.model.roles
        if roles.mask_token not in tokenizer.special_tokens:
            raise ValueError("This tokenizer names no mask token, which fitting needs. Leave `fit` out.")
        super().__init__(model, ids, start_id=tokenizer.special_tokens.get(roles.pad_token or "", 0))
        self._mask_id = tokenizer.special_tokens[roles.mask_token]
        self._before, self._after = roles.ids_around()

    def inputs_of(self, windows: Sequence[Window]) -> tuple[dict[str, Any], np.ndarray]:
        lengths = np.array([len(self._before) + len(window.ids) + len(self._after) for window in windows])
        ids = np.full((len(windows), lengths.max()), self._start_id)
        is_target = np.zeros(ids.shape, np.bool_)
        for row, window in enumerate(windows):
            assert window.hidden is not None
            shown = np.where(window.hidden, self._mask_id, window.ids)
            ids[row, : lengths[row]] = [*self._before, *shown, *self._after]
            is_target[row, len(self._before) + np.flatnonzero(window.hidden)] = True
        return {"input_ids": ids, "attention_mask": np.arange(lengths.max()) < lengths[:, None]}, is_target

    def prepared(self, window: Window, random: np.random.Generator) -> Window:
        return with_hidden(window, TRAINED_SHARE, random)

    def mean_loss(self, windows: Sequence[Window]) -> float:
        """In nats, for a hidden token. The same windows always hide the same ones."""
        random = np.random.default_rng(0)
        hidden = [with_hidden(window, JUDGED_SHARE, random) for window in windows]
        losses: list[Tensor] = []
        with torch.inference_mode():
            for batch in batches_of(hidden, _TOKENS_AT_ONCE, random):
                logits = self.head(self.states(batch).to(self.head.weight.dtype)).float()
                losses.append(torch.nn.functional.cross_entropy(logits, self.targets_of(batch), reduction="none"))
        return torch.cat(losses).mean().item()


def with_hidden(window: Window, share: float, random: np.random.Generator) -> Window:
    count = max(int(share * len(window.ids) + random.random()), 1)
    return window._replace(hidden=random.permutation(len(window.ids)) < count)


def windows_of_old_words(old: Tokenizer, tokens: int, length: int, random: np.random.Generator) -> list[Window]:
    """A masked model writes no text. Its frequent words, at random, still show where new tokens do not belong."""
    vocabulary = old.model.vocabulary
    ids = [token_id for token, token_id in vocabulary.ids.items() if token.startswith(b" ") and len(token) > 2]
    if vocabulary.scores:
        ids.sort(key=lambda token_id: -vocabulary.scores[token_id])
    frequent = ids[:_FREQUENT_TOKENS] or list(vocabulary.ids.values())
    return [Window(random.choice(frequent, length), 1, is_kept=True) for _ in range(tokens // length + 1)]
