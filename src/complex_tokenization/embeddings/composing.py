"""Giving a model composed embeddings, and taking them away again. torch is imported only when it is needed."""

from typing import Any, TypeVar

from ..api.tokenizer import Tokenizer
from ..base.errors import import_extra
from .features import Features, features

Module = TypeVar("Module")


def compose(model: Module, tok: Tokenizer | Features) -> Module:
    """Make the model build its token rows from the tokens' features, in place, and return it.

    The features' vectors start at zero, so the model's output is unchanged until it is trained. Make the optimizer
    after this call, so that it has those vectors.

    Args:
        model: a model of transformers with token embeddings, or a `torch.nn.Embedding`.
        tok: the model's tokenizer, or what `features` gave for it.
    """
    token_layers = _token_layers(model)
    from . import layers

    if any(map(layers.is_composed, token_layers)):
        raise ValueError("This model is composed already. Train it as it is, or fold it first.")
    table = tok if isinstance(tok, Features) else features(tok)
    for layer in token_layers:
        if not rows_fit(len(layer.weight), len(table)):
            raise ValueError(
                f"{type(model).__name__} has {len(layer.weight):,} tokens, and the tokenizer {len(table):,}. Pass its "
                f"own tokenizer, or give the model {len(table):,} rows first, as with resize_token_embeddings."
            )
    layers.attach(model, token_layers, table)
    return model


def fold(model: Module) -> Module:
    """Turn a composed model's rows into ordinary weights, in place, and return it. Its output stays the same."""
    token_layers = _token_layers(model)
    from . import layers

    if not layers.is_composed(token_layers[0]):
        raise ValueError("This model is not composed, so there is nothing to fold. Its weights are ordinary already.")
    layers.detach(model, token_layers)
    return model


def rows_fit(rows: int, vocab_size: int) -> bool:
    """Models pad their vocabularies to a round size. With many more rows, the tokenizer is another model's."""
    return vocab_size <= rows <= 1.1 * vocab_size + 512


def _token_layers(model: Any) -> list[Any]:
    """Return the layers with a row for each token: the input embedding, and the output layer if there is one."""
    torch = import_extra("torch", "lm")
    if isinstance(model, torch.nn.Embedding):
        return [model]
    if not hasattr(model, "get_input_embeddings"):
        raise TypeError(
            f"`model` must be a model of transformers or a torch.nn.Embedding, not {type(model).__name__}. For a "
            "model of your own, pass its embedding layer."
        )
    embedding = model.get_input_embeddings()
    head = model.get_output_embeddings() if hasattr(model, "get_output_embeddings") else None
    if not isinstance(embedding, torch.nn.Embedding) or not isinstance(head, torch.nn.Linear | None):
        raise TypeError(
            f"{type(model).__name__} has token layers of the types {type(embedding).__name__} and "
            f"{type(head).__name__}. Compose it while they are a plain Embedding and Linear, before any wrapping."
        )
    return [embedding] if head is None else [embedding, head]
