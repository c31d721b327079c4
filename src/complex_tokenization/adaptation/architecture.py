"""Which tensors and configuration fields follow the vocabulary.

transformers is the authority: we build the model at two sizes on the meta device, which holds no numbers, and see what
differs. Only tensors that it does not load, such as those of a model with code of its own, are told by their shapes.
"""

import json
import re
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from copy import deepcopy
from enum import Enum
from math import prod
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from ..base import import_extra
from ..interop.side_files import Fields

Shape = tuple[int, ...]
KeyPath = tuple[str, ...]  # The keys that lead to a field.

_NEAR = 0.1  # Two sizes that differ by a smaller share are taken for those of one vocabulary.
_TRIAL_GROWTH = 128
_MOST_LAYERS = 2_000  # A damaged number would take for ever to build.
_TASKS = ("SEQ_TO_SEQ_CAUSAL_LM", "SPEECH_SEQ_2_SEQ", "IMAGE_TEXT_TO_TEXT", "MASKED_LM", "CAUSAL_LM")
_INPUT_NAME = re.compile(r"(?:embed(?!_out)\w*|wte|shared)\.weight$")
_OF_IDS = re.compile(r"\w*(?:token_(?:ids?|index)|_tokens|_to_id|(?:words|decoder)_ids|sequence_bias|vocabulary_map)")
_OF_A_COUNT = re.compile(r"(?:max|min|num|n)_\w*|\w*_(?:num|max|soft)_\w*")
_UNQUANTIZED = "If the model is quantized, adapt it before it is quantized."


class Side(Enum):
    INPUT = "input"
    OUTPUT = "output"
    TIED = "tied"
    BIAS = "bias"


class UnadaptableError(ValueError):
    """Its message is the reason alone."""


class Architecture:
    """`sides` has each stored tensor with a row for each id, and `length` is how many rows they have."""

    def __init__(self, fields: Fields, stored: Mapping[str, Shape], token_count: int) -> None:
        self._written = fields
        self._stored = stored
        model = _meta_model(fields)
        self.fields: Fields = fields if model is None else model.config.to_dict()  # With the class's defaults.
        self.length, self._paths = _size_fields(self.fields, token_count)
        # An older file may keep the size under another key than today's class does.
        self._paths += [path for path, size in _numbers_in(fields) if "vocab" in path[-1] and size == self.length]
        names = {} if model is None else _names_in(model, stored)
        self.sides = {} if model is None else self._loaded_tables(model, names)
        self._add_other_tables([name for name in stored if name not in names], has_own_code=model is None)
        if not {Side.INPUT, Side.TIED}.intersection(self.sides.values()):
            raise UnadaptableError(f"no embeddings have {self.length:,} rows.")

    def resized(self, length: int) -> Fields:
        """Return the configuration as it was written, but for the vocabulary's size."""
        fields = deepcopy(self._written)
        for *parents, key in self._paths:
            section = fields
            for parent in parents:
                section = section.get(parent) or {}  # What the class derives from other fields stays unwritten.
            section[key] = length
        return fields

    def _loaded_tables(self, model: Any, names: Mapping[str, str]) -> dict[str, Side]:
        tensors = model.state_dict(keep_vars=True)
        larger = _meta_model(self.resized(self.length + _TRIAL_GROWTH)).state_dict()
        tied_groups: dict[int, list[str]] = {}
        for name, tensor in tensors.items():
            if tensor.shape == larger[name].shape:
                continue
            if (row_count(tensor.shape), row_count(larger[name].shape)) != (self.length, self.length + _TRIAL_GROWTH):
                raise UnadaptableError(f"{name} follows the vocabulary, but has not exactly one row for each id.")
            tied_groups.setdefault(id(tensor), []).append(name)
        sides = {}
        for group in tied_groups.values():
            shape = tuple(tensors[group[0]].shape)
            group_sides = {_side_of(model, name, shape) for name in group}
            copies = [name for name in names if names[name] in group]
            if not copies and group_sides != {Side.BIAS}:
                raise UnadaptableError(f"the weights lack {group[0]}. {_UNQUANTIZED}")
            for name in copies:
                if self._stored[name] != shape:
                    raise UnadaptableError(f"{name} has the shape {self._stored[name]}, not {shape}. {_UNQUANTIZED}")
                sides[name] = Side.TIED if len(group_sides) > 1 else next(iter(group_sides))
        return sides

    def _add_other_tables(self, others: list[str], has_own_code: bool) -> None:
        """Other programs may load these, as servers do with the tables of multi-token prediction."""
        numbers = (path for path, value in _numbers_in(self.fields) if value == self.length)
        is_ambiguous = any(path not in self._paths and re.search("size|dim", path[-1]) for path in numbers)
        for name in others:
            shape = self._stored[name]
            if not any(_is_near(size, self.length) for size in shape):
                continue
            if is_ambiguous or row_count(shape) != self.length or len(shape) > 2:
                raise UnadaptableError(f"{name} may have a row for each id, and transformers does not know it.")
            kind = Side.INPUT if _INPUT_NAME.search(name) else Side.OUTPUT
            self.sides[name] = Side.BIAS if prod(shape) == self.length else kind
        ties = {value for path, value in _numbers_in(self.fields) if path[-1] == "tie_word_embeddings"}
        has_head = bool({Side.OUTPUT, Side.TIED}.intersection(self.sides.values()))
        if has_own_code and not has_head and (ties == {False} or "quantization_config" in self.fields):
            raise UnadaptableError(f"no output layer has {self.length:,} rows. {_UNQUANTIZED}")
        if not has_head or (has_own_code and ties == {True}):
            self.sides |= {name: Side.TIED for name, side in self.sides.items() if side is not Side.BIAS}


def row_count(shape: Shape) -> int:
    """A bias may be stored as one row."""
    return next((size for size in shape if size != 1), 1)


def named_ids_in(value: Any, is_named: bool = False) -> Iterator[int]:
    """Yield the token ids that a configuration names."""
    if isinstance(value, dict):
        for key, each in value.items():
            yield from named_ids_in(each, is_named or _names_ids(str(key)))
    elif isinstance(value, list | tuple):
        for each in value:
            yield from named_ids_in(each, is_named)
    elif is_named and type(value) is int and value >= 0:
        yield value


def renumbered(value: Any, moved_ids: Mapping[int, int], is_named: bool = False) -> Any:
    """Return a configuration with these ids moved."""
    if isinstance(value, dict):
        return {key: renumbered(each, moved_ids, is_named or _names_ids(key)) for key, each in value.items()}
    if isinstance(value, list):
        return [renumbered(each, moved_ids, is_named) for each in value]
    return moved_ids.get(value, value) if is_named and type(value) is int else value


def _names_ids(key: str) -> bool:
    return bool(_OF_IDS.fullmatch(key)) and not _OF_A_COUNT.fullmatch(key)


@contextmanager
def quiet_transformers() -> Iterator[Any]:
    """Its remarks would be about models that the user never sees."""
    transformers = import_extra("transformers", "lm")
    verbosity = transformers.logging.get_verbosity()
    transformers.logging.set_verbosity_error()
    try:
        with warnings.catch_warnings(action="ignore"):
            yield transformers
    finally:
        transformers.logging.set_verbosity(verbosity)


def _meta_model(fields: Fields) -> Any:
    """Return None for a model that only its own code can build, which we never run."""
    layers = (count for path, count in _numbers_in(fields) if re.fullmatch(r"n(?:um)?_\w*layers?", path[-1]))
    if max(layers, default=0) > _MOST_LAYERS:
        raise UnadaptableError(f"its config.json names more than {_MOST_LAYERS:,} layers.")
    torch = import_extra("torch", "lm")
    with quiet_transformers() as transformers, torch.device("meta"):
        kind = str(fields.get("model_type"))
        classes = fields.get("architectures") or []
        is_known = kind in transformers.CONFIG_MAPPING
        try:
            model_class = getattr(transformers, classes[0], None) if classes and is_known else None
            if model_class is None and "auto_map" in fields:
                return None
            if is_known:
                configuration = _configuration_of(transformers, fields)
                mappings = [getattr(transformers, f"MODEL_FOR_{task}_MAPPING") for task in _TASKS]
                mappings.append(transformers.MODEL_MAPPING)
                usual_classes = (each[type(configuration)] for each in mappings if type(configuration) in each)
                return (model_class or next(usual_classes))(configuration)
        except Exception as error:  # Each architecture fails in its own way.
            reason = " ".join(str(error).split()) or type(error).__name__
            raise UnadaptableError(f"transformers cannot build it from its config.json ({reason}).") from None
    raise UnadaptableError(f"transformers {transformers.__version__} has no model_type {kind}. Try a newer release.")


def _configuration_of(transformers: Any, fields: Fields) -> Any:
    """Only from a file does it read all that it writes. The attention that the file names may not be installed."""
    with TemporaryDirectory() as folder:
        Path(folder, "config.json").write_text(json.dumps(fields), encoding="utf-8")
        return transformers.AutoConfig.from_pretrained(folder, trust_remote_code=False, attn_implementation="eager")


def _names_in(model: Any, stored: Mapping[str, Shape]) -> dict[str, str]:
    """Return the model's name for each stored tensor that it loads, by the rules of `from_pretrained`."""
    loading = import_extra("transformers.core_model_loading", "lm")
    steps = import_extra("transformers.conversion_mapping", "lm").get_model_conversion_mapping(model)
    renamings = [step for step in steps if isinstance(step, loading.WeightRenaming)]
    converters = [step for step in steps if isinstance(step, loading.WeightConverter)]
    tensors = model.state_dict()
    names = {}
    for name in sorted(stored, key=loading.dot_natural_key):
        renamed, _ = loading.rename_source_key(name, renamings, converters, model.base_model_prefix, tensors)
        if renamed in tensors or name in tensors:
            names[name] = renamed if renamed in tensors else name
    return names


def _side_of(model: Any, name: str, shape: Shape) -> Side:
    if prod(shape) == row_count(shape):
        return Side.BIAS
    module = model.get_submodule(name.rpartition(".")[0])
    return Side.OUTPUT if isinstance(module, import_extra("torch", "lm").nn.Linear) else Side.INPUT


def _size_fields(fields: Fields, token_count: int) -> tuple[int, list[KeyPath]]:
    """Return the size of the text's vocabulary, and the fields that hold it. A model may have others, as for sounds."""
    sizes = {path: value for path, value in _numbers_in(fields) if "vocab" in path[-1]}
    candidates = (size for size in sizes.values() if size >= (1 - _NEAR) * token_count)
    length = min(candidates, key=lambda size: abs(size - token_count), default=None)
    if length is None:
        raise UnadaptableError(f"its config.json has no vocabulary for the tokenizer's {token_count:,} tokens.")
    paths = [path for path, size in sizes.items() if _is_near(size, length)]
    for path in paths:
        if sizes[path] != length or "offset" in path[-1]:
            cause = f"its {'.'.join(path)} is {sizes[path]:,} beside a vocabulary of {length:,}"
            raise UnadaptableError(f"{cause}, so new ids would lack a row or mean something other than text.")
    return length, paths


def _numbers_in(fields: Fields) -> Iterator[tuple[KeyPath, int]]:
    for key, value in fields.items():
        if isinstance(value, dict) and key != "vocabulary_map":
            yield from (((str(key), *path), number) for path, number in _numbers_in(value))
        elif isinstance(value, int):
            yield (str(key),), value


def _is_near(size: int, length: int) -> bool:
    return abs(size - length) <= _NEAR * length
