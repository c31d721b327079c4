"""Fitting the rows of a masked model, by its own loss: some tokens are hidden, and it has to tell which they were."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..api.tokenizer import Tokenizer
from .frozen_model import FrozenModel
from .windows import Window, batches_of

JUDGED_SHARE = 0.15  # Of the tokens, as in BERT's own training.
TRAINED_SHARE = 0.3  # Each step then teaches twice as many rows.

_FREQUENT_TOKENS = 5000
_TOKENS_AT_ONCE = 2048


class MaskedModel(FrozenModel):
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
