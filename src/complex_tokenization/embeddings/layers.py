"""Token layers whose `weight` is composed.

A layer keeps its own `forward`, as some scale their rows, and only `weight` becomes a property. A state dict has the
composed rows under that name too, so any checkpoint also loads as an ordinary model.
"""

from __future__ import annotations

from functools import cache, partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.distributed.fsdp import FSDPModule
from torch.distributed.tensor import DTensor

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
    if _is_sharded(model):
        raise ValueError("This model is sharded already. Compose it first, and shard it then.")
    _refuse_adapters(model)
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
            model.register_forward_pre_hook(partial(_set_sharing, layers[0].composition, True)),
            model.register_forward_hook(partial(_set_sharing, layers[0].composition, False), always_call=True),
        ]
    # PEFT may call the model's `forward` past its hooks, and run copies of the token layers. So another part checks.
    parts = [part for part in model.children() if part not in layers and not isinstance(part, nn.ModuleList)]
    if model is not layers[0] and parts:
        layers[0].composition_hooks.append(parts[0].register_forward_pre_hook(partial(_refuse_adapters, model)))


def _refuse_adapters(model: Any, *_: Any) -> None:
    if getattr(model, "peft_config", None):
        raise ValueError(
            "PEFT can neither save nor merge composed embeddings. Train the composed model without PEFT, and call "
            "`fold` before you add adapters."
        )


def _is_sharded(model: Any) -> bool:
    has_shards = any(isinstance(parameter, DTensor) for parameter in model.parameters())
    return has_shards or any(isinstance(module, FSDPModule) for module in model.modules())


def detach(model: Any, layers: list[Any]) -> None:
    if _is_sharded(model):
        raise ValueError("A sharded model cannot be folded. Save it: its checkpoint loads as an ordinary model.")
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


def _set_sharing(composition: Composition, is_sharing: bool, *_: Any) -> None:
    composition.is_sharing = is_sharing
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
