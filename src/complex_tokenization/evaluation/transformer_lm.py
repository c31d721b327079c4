"""The settings of the small transformer that judges tokenizers."""

from dataclasses import dataclass
from math import isfinite
from numbers import Real

from ..base.arguments import whole_number
from ..base.public import public_in

HEADS = 4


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
            raise ValueError(f"width must be a multiple of {HEADS}, the number of heads, not {self.width}.")
        for name in ("learning_rate", "decay_passes"):
            value = getattr(self, name)
            if not isinstance(value, Real) or not isfinite(value) or value <= 0:
                raise ValueError(f"{name} must be a number above 0, not {value!r}.")
