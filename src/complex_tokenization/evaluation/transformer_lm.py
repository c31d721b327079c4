"""The settings of the small transformer that judges tokenizers, and the text that tells it when to stop."""

from dataclasses import dataclass
from math import ceil, isfinite
from numbers import Real

from ..base import parted, passages_of, public_in, whole_number
from .metrics import Text

HEADS = 4

_BLOCK_PASSAGES = 50  # Neighbours share names and topics, so they go to the same side of a split.
_MOST_BLOCK_BYTES = 10_000
_DEVELOPMENT_EVERY = 20  # Blocks.
_MOST_DEVELOPMENT_BYTES = 200_000


@public_in("complex_tokenization.evaluation")
@dataclass(frozen=True, kw_only=True)
class TransformerLM:
    """A small causal transformer, trained anew on each tokenizer's ids. The defaults suit a few megabytes of text.

    Args:
        layers: how many blocks it has.
        width: the size of a token's vector. It is a multiple of 4.
        context: how many tokens it sees.
        passes: the most passes over the text. It stops earlier once the development split gets no better.
        batch_size: how many contexts make a step.
        learning_rate: AdamW's. Lower it for a wider model.
        decay_passes: weight decay, as the passes in which it shrinks a weight by a factor of e. Less is stronger.
        seed: decides the first weights and the order of the text.
        device: a device of torch. By default a GPU, if torch has one.
    """

    layers: int = 2
    width: int = 96
    context: int = 64
    passes: int = 20
    batch_size: int = 16
    learning_rate: float = 5e-3
    decay_passes: float = 2.0
    seed: int = 0
    device: str | None = None

    def __post_init__(self) -> None:
        whole_number("layers", self.layers, 1, 256)
        whole_number("context", self.context, 2, 1 << 16)
        whole_number("passes", self.passes, 1)
        whole_number("batch_size", self.batch_size, 1)
        whole_number("seed", self.seed)
        if whole_number("width", self.width, HEADS, 1 << 16) % HEADS:
            raise ValueError(f"`width` must be a multiple of {HEADS}, the number of heads, not {self.width}.")
        for name in ("learning_rate", "decay_passes"):
            value = getattr(self, name)
            if not isinstance(value, Real) or not isfinite(value) or value <= 0:
                raise ValueError(f"`{name}` must be a number above 0, not {value!r}.")


def split_off_development(text: Text) -> tuple[list[str], list[str]]:
    """Return the text to train on, and evenly spread blocks of the rest."""
    count = sum(1 for document in text.documents for _ in passages_of(document, text.characters))
    if count < 2:
        raise ValueError("The transformer's text is one short line, and some must be set aside. Give it more text.")
    largest_block = min(_BLOCK_PASSAGES, _MOST_BLOCK_BYTES * count // text.bytes)
    block_size = max(min(count // _DEVELOPMENT_EVERY**2, largest_block), 1)
    step = min(max(_DEVELOPMENT_EVERY, text.bytes // _MOST_DEVELOPMENT_BYTES), ceil(count / block_size))
    are_set_aside = (number // block_size % step == step // 2 for number in range(count))
    training: list[str] = []
    development: list[str] = []
    for document in text.documents:
        if not document:  # It has no passage, but its end is there to learn.
            training.append(document)
        for is_set_aside, run in parted(document, text.characters, are_set_aside):
            side = development if is_set_aside else training
            side.append(run)
    return training, development
