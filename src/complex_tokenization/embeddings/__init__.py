"""Composed embeddings: a token's row is its own vector plus those of its features. The ids stay as they are."""

from typing import TypeVar

from ..api.tokenizer import Tokenizer
from ..base import import_extra
from .features import Features, features

__all__ = ["Features", "compose", "features", "fold"]

Module = TypeVar("Module")


def compose(model: Module, tok: Tokenizer | Features) -> Module:
    """Make the model build its token rows from the tokens' features, in place, and return it.

    The features' vectors start at zero, so the model's output is unchanged until it is trained. Make the optimizer
    after this call, so that it has those vectors.

    Args:
        model: a model of transformers with token embeddings, or a `torch.nn.Embedding`.
        tok: the model's tokenizer, or what `features` gave for it.
    """
    import_extra("torch", "lm")
    from .layers import attach

    table = tok if isinstance(tok, Features) else features(tok)
    attach(model, table, len(table))
    return model


def fold(model: Module) -> Module:
    """Turn a composed model's rows into ordinary weights, in place, and return it. Its output stays the same."""
    import_extra("torch", "lm")
    from .layers import detach

    detach(model)
    return model
