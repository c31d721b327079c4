"""Token layers whose `weight` is composed.

A layer keeps its own `forward`, as some scale their rows, and only `weight` becomes a property. A state dict has the
composed rows under that name too, so any checkpoint also loads as an ordinary model.
"""

from __future__ import annotations

from functools import cache
from typing import Any

import torch
from torch import Tensor, nn

from .composition import Composition
from .feature_table import Features

_PARAMETERS = ("own", "features")


class _ComposedLayer:
    plain_class: type
    composition: Composition
    is_tied: bool  # To the input embedding, which then saves and loads for both.
    composition_hooks: list[Any]

    @property
    def weight(self) -> Tensor:
        rows: Tensor = self.composition()
        return rows

    def __setattr__(self, name: str, value: Any) -> None:
        if name == "weight":
            raise ValueError("This layer's weight is composed. Fold the model before you resize it or set its weights.")
        super().__setattr__(name, value)

    def __reduce_ex__(self, protocol: Any) -> tuple[Any, ...]:
        return _blank_layer, (self.plain_class,), vars(self)


@cache
def _composed_class(plain_class: type) -> type:
    return type(f"Composed{plain_class.__name__}", (_ComposedLayer, plain_class), {"plain_class": plain_class})


def _blank_layer(plain_class: type) -> Any:
    return object.__new__(_composed_class(plain_class))


def is_composed(layer: nn.Module) -> bool:
    return isinstance(layer, _ComposedLayer)


def attach(model: Any, layers: list[Any], table: Features) -> None:
    """The first layer is the input embedding."""
    first_weight = layers[0].weight
    if getattr(layers[0], "sparse", False) or getattr(layers[0], "max_norm", None) is not None:
        raise ValueError("An embedding with sparse=True or a max_norm cannot be composed. Make it without them.")
    tied_names = [name for name, each in model.named_parameters(remove_duplicate=False) if each is first_weight]
    if len(tied_names) > sum(layer.weight is first_weight for layer in layers):
        raise ValueError(
            f"The token embedding is shared by {', '.join(tied_names)}. Only its input and output layers can be "
            "composed, so use a causal or a masked model."
        )
    for layer in layers:
        own = layer.weight
        layer.is_tied = layer is not layers[0] and own is first_weight
        del layer.weight
        layer.composition = layers[0].composition if layer.is_tied else Composition(own, table)
        plain_class: type = type(layer)
        layer.__class__ = _composed_class(plain_class)
        layer.composition_hooks = [
            layer.register_state_dict_post_hook(_save_rows),
            layer.register_load_state_dict_pre_hook(_load_rows),
        ]
    if layers[-1].is_tied:
        layers[0].composition_hooks += [
            model.register_forward_pre_hook(_start_sharing),
            model.register_forward_hook(_stop_sharing, always_call=True),
        ]


def detach(layers: list[Any]) -> None:
    for layer in layers:
        own = layer.composition.own
        if not layer.is_tied:
            with torch.no_grad():
                own.copy_(layer.weight)
        for hook in layer.composition_hooks:
            hook.remove()
        layer.__class__ = layer.plain_class
        del layer.composition, layer.composition_hooks, layer.is_tied
        layer.weight = own


def _start_sharing(model: Any, *_: Any) -> None:
    composition = model.get_input_embeddings().composition
    composition.is_sharing = True
    composition.shared_rows = None


def _stop_sharing(model: Any, *_: Any) -> None:
    composition = model.get_input_embeddings().composition
    composition.is_sharing = False
    composition.shared_rows = None


def _save_rows(layer: Any, state: dict[str, Tensor], prefix: str, *_: Any) -> None:
    if layer.is_tied:
        for name in _PARAMETERS:
            del state[f"{prefix}composition.{name}"]
    else:
        with torch.no_grad():
            state[f"{prefix}weight"] = layer.weight


def _load_rows(layer: Any, state: dict[str, Tensor], prefix: str, *_: Any) -> None:
    composition = layer.composition
    own_key, features_key = (f"{prefix}composition.{name}" for name in _PARAMETERS)
    rows = state.pop(f"{prefix}weight", None)
    if layer.is_tied:
        state[own_key] = composition.own
        state[features_key] = composition.features
    elif rows is not None and own_key not in state:  # An ordinary model's.
        state[own_key] = composition.stored_own(rows)
        state[features_key] = torch.zeros_like(composition.features)
