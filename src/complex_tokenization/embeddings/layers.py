"""Token layers whose rows are composed from features.

A layer keeps its own `forward`, as some scale their rows, and only `weight` becomes a property. A state dict has the
composed rows under that name too, so any checkpoint also loads as an ordinary model.
"""

from collections.abc import Sequence
from functools import cache, partial
from typing import Any, cast

import numpy as np
import torch
from torch import Tensor, nn
from torch.distributed.fsdp import FSDPModule
from torch.distributed.tensor import DTensor, Replicate

from .features import Features, rows_fit

# The own vector is stored this many times too large, so an optimizer's step moves it that much less, and what tokens
# share is learned first. A power of two keeps every weight exact.
_OWN_DAMPING = 4
_PARAMETERS = ("own", "features")


class Composition(nn.Module):
    """A row is its own vector, plus the sum of its features' vectors over the square root of their number."""

    def __init__(self, own: nn.Parameter, table: Features) -> None:
        super().__init__()
        self.own = own
        self.features = nn.Parameter(own.new_zeros(len(table.names), own.shape[1]), own.requires_grad)
        # While a tied model runs, its two layers share the table, so that it is built once.
        self.is_sharing = False
        self.shared_rows: Tensor | None = None
        # The pairs of a token and a feature are listed twice: by token, and by feature. A padding row has no feature.
        counts = np.pad(np.diff(table.bounds), (0, len(own) - len(table)))
        token_counts = np.bincount(table.indices, minlength=len(table.names))
        tokens = np.repeat(np.arange(len(own)), counts)
        self.feature_counts = _buffer(counts, own.device)
        self.features_by_token = _buffer(table.indices, own.device)
        self.token_starts = _buffer(np.cumsum(counts) - counts, own.device)
        self.tokens_by_feature = _buffer(tokens[np.argsort(table.indices, kind="stable")], own.device)
        self.feature_starts = _buffer(np.cumsum(token_counts) - token_counts, own.device)
        with torch.no_grad():
            own.copy_(self.stored_own(own))

    def stored_own(self, rows: Tensor) -> Tensor:
        """Return the value of `own` that gives these rows while the features' vectors are zero."""
        return rows / _laid_out_as(rows, self._own_scales().to(rows.device, rows.dtype))

    def _own_scales(self) -> Tensor:
        return torch.where(self.feature_counts > 0, 1 / _OWN_DAMPING, 1.0)[:, None]

    def forward(self) -> Tensor:
        if self.shared_rows is not None:
            return self.shared_rows
        features = _whole(self.features)
        sums: Tensor = _SumsByToken.apply(  # type: ignore[no-untyped-call]
            features, self.features_by_token, self.token_starts, self.tokens_by_feature, self.feature_starts
        )
        scales = self.feature_counts.clamp(min=1).rsqrt()[:, None].to(self.own.dtype)
        rows = sums.mul_(scales).addcmul_(_whole(self.own), self._own_scales().to(self.own.dtype))
        rows = _laid_out_as(self.own, rows)
        if self.is_sharing:
            self.shared_rows = rows
        return rows

    def loading(self, table: Tensor) -> Tensor:
        """Return those rows of a table being loaded that are composed."""
        return table

    def folded(self) -> nn.Parameter:
        with torch.no_grad():
            self.own.copy_(self())
        return self.own


class _CompositionOfSome(Composition):
    """Only the rows of `ids` are composed. The others are no parameter, so that no optimizer can move them."""

    def __init__(self, weight: nn.Parameter, table: Features, ids: Sequence[int]) -> None:
        super().__init__(nn.Parameter(weight.detach()[list(ids)]), table)
        self.ids = _buffer(np.array(ids), weight.device)
        self.frozen = nn.Buffer(weight.detach(), persistent=False)

    def forward(self) -> Tensor:
        return self.frozen.index_copy(0, self.ids, _whole(super().forward()))

    def loading(self, table: Tensor) -> Tensor:
        self.frozen.copy_(table)
        return self.frozen[self.ids]

    def folded(self) -> nn.Parameter:
        return nn.Parameter(self().detach(), requires_grad=False)


def _buffer(array: np.ndarray, device: torch.device) -> Tensor:
    """Only integers, which casting the model leaves alone. They follow from the tokenizer, so are not saved."""
    return nn.Buffer(torch.tensor(array, dtype=torch.int64, device=device), persistent=False)


def _whole(tensor: Tensor) -> Tensor:
    """FSDP2 keeps parameters in shards between passes, and any row may need features from any shard."""
    if not isinstance(tensor, DTensor):
        return tensor
    on_device = cast(DTensor, tensor.to(tensor.device_mesh.device_type))  # It may have been offloaded.
    return on_device.full_tensor()


def _laid_out_as(model: Tensor, whole: Tensor) -> Tensor:
    if not isinstance(model, DTensor):
        return whole
    mesh = model.device_mesh
    copies = DTensor.from_local(whole, mesh, [Replicate()] * mesh.ndim)
    return copies.redistribute(placements=model.placements).to(model.device)


class _SumsByToken(torch.autograd.Function):
    """The gradient of a sum by token is a sum by feature. embedding_bag's own would sort the pairs at every step."""

    @staticmethod
    def forward(
        context: Any, features: Tensor, by_token: Tensor, token_starts: Tensor, by_feature: Tensor, starts: Tensor
    ) -> Tensor:
        context.save_for_backward(by_feature, starts)
        return nn.functional.embedding_bag(by_token, features, token_starts, mode="sum")

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        by_feature, starts = context.saved_tensors
        return nn.functional.embedding_bag(by_feature, gradient, starts, mode="sum"), None, None, None, None


class _ComposedLayer:
    plain_class: type
    composition: Composition
    is_tied: bool  # To the input embedding, which then saves and loads for both.
    composition_hooks: list[Any]

    @property
    def weight(self) -> Any:
        return self.composition()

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


def _token_layers(model: Any) -> list[Any]:
    """Return the layers with a row for each token: the input embedding, and the output layer if there is one."""
    if isinstance(model, nn.Embedding):
        return [model]
    if not hasattr(model, "get_input_embeddings"):
        raise TypeError(f"{type(model).__name__} is no model of transformers, so pass its embedding layer instead.")
    embedding = model.get_input_embeddings()
    head = model.get_output_embeddings() if hasattr(model, "get_output_embeddings") else None
    if not isinstance(embedding, nn.Embedding) or not isinstance(head, nn.Linear | None):
        types = f"{type(embedding).__name__} and {type(head).__name__}"
        raise TypeError(f"The token layers are {types}. Compose a plain Embedding and Linear, before any wrapping.")
    return [embedding] if head is None else [embedding, head]


def attach(model: Any, table: Features, vocab_size: int, ids: Sequence[int] | None = None) -> None:
    """With `ids`, `table` has the features of just those, and all else in the model is frozen."""
    layers = _token_layers(model)
    if any(isinstance(layer, _ComposedLayer) for layer in layers):
        raise ValueError("This model is composed already. Train it as it is, or fold it first.")
    for layer in layers:
        if not rows_fit(len(layer.weight), vocab_size):
            sizes = f"{type(model).__name__} has {len(layer.weight):,} tokens, and the tokenizer {vocab_size:,}"
            raise ValueError(f"{sizes}. Pass its own tokenizer, or call resize_token_embeddings({vocab_size}) first.")
    first_weight = layers[0].weight
    if _is_sharded(model):
        raise ValueError("This model is sharded already. Compose it first, and shard it then.")
    _refuse_adapters(model)
    if getattr(layers[0], "sparse", False) or getattr(layers[0], "max_norm", None) is not None:
        raise ValueError("An embedding with sparse=True or a max_norm cannot be composed. Make it without them.")
    tied_names = [name for name, each in model.named_parameters(remove_duplicate=False) if each is first_weight]
    if len(tied_names) > sum(layer.weight is first_weight for layer in layers):
        raise ValueError(f"The token embedding is shared by {', '.join(tied_names)}. Use a causal or a masked model.")
    composition_of = Composition if ids is None else partial(_CompositionOfSome, ids=ids)
    if ids is not None:
        model.requires_grad_(False)
    for layer in layers:
        own = layer.weight
        layer.is_tied = layer is not layers[0] and own is first_weight
        del layer.weight
        layer.composition = layers[0].composition if layer.is_tied else composition_of(own, table)
        layer.__class__ = _composed_class(layer.__class__)
        layer.composition_hooks = [layer.register_state_dict_post_hook(_save_rows)]
        layer.composition_hooks.append(layer.register_load_state_dict_pre_hook(_load_rows))
    if layers[-1].is_tied:
        before = model.register_forward_pre_hook(partial(_set_sharing, layers[0].composition, True))
        after = model.register_forward_hook(partial(_set_sharing, layers[0].composition, False), always_call=True)
        layers[0].composition_hooks += [before, after]
    # PEFT may call the model's `forward` past its hooks, and run copies of the token layers. So another part checks.
    parts = [part for part in model.children() if part not in layers and not isinstance(part, nn.ModuleList)]
    if model is not layers[0] and parts:
        layers[0].composition_hooks.append(parts[0].register_forward_pre_hook(partial(_refuse_adapters, model)))


def _refuse_adapters(model: Any, *_: Any) -> None:
    if getattr(model, "peft_config", None):
        problem = "PEFT cannot save or merge composed rows"
        raise ValueError(f"{problem}. Train without PEFT, and call `fold` before using it.")


def _is_sharded(model: Any) -> bool:
    has_shards = any(isinstance(parameter, DTensor) for parameter in model.parameters())
    return has_shards or any(isinstance(module, FSDPModule) for module in model.modules())


def detach(model: Any) -> None:
    layers = _token_layers(model)
    if not isinstance(layers[0], _ComposedLayer):
        raise ValueError("This model is not composed, so there is nothing to fold. Its weights are ordinary already.")
    if _is_sharded(model):
        raise ValueError("A sharded model cannot be folded. Save it: its checkpoint loads as an ordinary model.")
    for layer in layers:
        own = layers[0].weight if layer.is_tied else layer.composition.folded()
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
    if rows is not None and not layer.is_tied:
        rows = composition.loading(rows)
    if layer.is_tied:
        state[own_key] = composition.own
        state[features_key] = composition.features
    elif rows is not None and own_key not in state:  # An ordinary model's.
        state[own_key] = composition.stored_own(rows)
        state[features_key] = torch.zeros_like(composition.features)
