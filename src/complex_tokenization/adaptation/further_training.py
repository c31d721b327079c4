"""Going on from an adapted folder in the user's own training loop."""

import os
from typing import Any, TypeVar

import msgspec

from ..api.tokenizer import Tokenizer
from ..base.errors import import_extra
from ..interop.protocol import ReadOptions
from ..interop.side_files import json_of
from ..interop.sources import located
from .new_rows import ID_MAP, features_of_rows

Module = TypeVar("Module")


class _IdMap(msgspec.Struct):
    old_ids: list[int | None] = []
    trainable_ids: list[int] = []


def train_only_new_rows(model: Module, source: str | os.PathLike[str] | None = None) -> Module:
    """Freeze an adapted model but for the rows that `adapt` fits, in place, and return it.

    Those rows are composed, as by `embeddings.compose`, and only they have optimizer state. Make the optimizer after
    this call. A checkpoint loads as an ordinary model, and `embeddings.fold` makes this one ordinary again.

    Args:
        model: a model of transformers that was loaded from the folder that `adapt` wrote.
        source: that folder or its hub name, if the model came from elsewhere, such as a later checkpoint.
    """
    import_extra("torch", "lm")
    from ..embeddings.layers import attach

    loaded: Any = model
    source = source or getattr(loaded, "name_or_path", None)
    if not source:
        raise ValueError("This model does not say where it came from. Pass the adapted folder as `source`.")
    folder = located(source, ReadOptions()).folder
    id_map = json_of(folder, ID_MAP, _IdMap) if folder else _IdMap()
    ids = id_map.trainable_ids or [token_id for token_id, old_id in enumerate(id_map.old_ids) if old_id is None]
    if not ids:
        raise ValueError(f"{source} has no {ID_MAP} that names new tokens. Pass the adapted folder as `source`.")
    tokenizer = Tokenizer.from_pretrained(source)
    if not 0 <= min(ids) <= max(ids) < tokenizer.vocab_size:
        raise ValueError(f"The {ID_MAP} of {source} names ids that its tokenizer lacks. Adapt the model again.")
    attach(loaded, features_of_rows(tokenizer, ids), tokenizer.vocab_size, ids)
    return model
