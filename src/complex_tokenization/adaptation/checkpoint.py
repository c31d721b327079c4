"""A transformers model's files: its configuration, and the tensors that have a row for each id."""

from __future__ import annotations

import json
import re
import shutil
from collections.abc import Iterator, Mapping
from enum import Enum
from pathlib import Path
from typing import Any

import msgspec

from ..interop.folders import Folder
from ..interop.side_files.configuration import Fields, json_of
from .safetensors_file import Change, SafetensorsFile, Table

_CONFIGURATION = "config.json"
_GENERATION = "generation_config.json"
_WEIGHTS = "model.safetensors"
_INDEX = "model.safetensors.index.json"
_OTHER_WEIGHTS = ("pytorch_model.bin", "pytorch_model.bin.index.json", "consolidated.safetensors")
_COPIED = (_GENERATION, "preprocessor_config.json", "processor_config.json", "LICENSE", "LICENSE.txt", "NOTICE")

_INPUT = re.compile(
    r"(?:^|\.)(?:embed_tokens\w*|wte|embed_in|word_embeddings|tok_embeddings|embeddings?|shared)\.weight"
)
_OUTPUT = re.compile(r"(?:^|\.)(?:lm_head(?:\.decoder)?|embed_out|output|output_layer|proj_out|ff_out)\.(weight|bias)")
_IN_A_LAYER = re.compile(r"\.\d+\.")
_NAMES_IDS = re.compile(r"\w*(?:token_ids?|token_index|_tokens|words_ids|decoder_ids|sequence_bias)")
_NAMES_A_COUNT = re.compile(r"(?:max|min|num|n)_\w*|\w*_(?:num|max|soft)_\w*")
_LARGEST_PADDING = 128


class Side(Enum):
    INPUT = "input"
    OUTPUT = "output"
    TIED = "tied"
    BIAS = "bias"


class _Index(msgspec.Struct):
    weight_map: dict[str, str]


class Checkpoint:
    @classmethod
    def in_folder(cls, folder: Folder | None) -> Checkpoint | None:
        """Return None if there is only a tokenizer."""
        if folder is None or folder.file(_CONFIGURATION) is None:
            return None
        if folder.file(_WEIGHTS):
            return cls(folder, [_WEIGHTS])
        if folder.file(_INDEX):
            return cls(folder, sorted(set(json_of(folder, _INDEX, _Index).weight_map.values())))
        if other := next(filter(folder.file, _OTHER_WEIGHTS), None):
            raise ValueError(
                f"{folder} has its weights as {other}, and this rewrites {_WEIGHTS}. Load the model in transformers, "
                "and save it with save_pretrained."
            )
        return None

    def __init__(self, folder: Folder, names: list[str]) -> None:
        self._folder = folder
        self._configuration: Fields = json_of(folder, _CONFIGURATION, Fields)
        self._files = {name: self._opened(name) for name in names}
        text = self._configuration.get("text_config")
        self._of_text: Fields = text if isinstance(text, dict) else self._configuration
        self.tables = dict(self._tables())
        self.length = next(iter(self.tables)).length

    def _opened(self, name: str) -> SafetensorsFile:
        path = self._folder.file(name) if Path(name).name == name else None
        if path is None:
            raise FileNotFoundError(f"{self._folder} lacks {name}, which its {_INDEX} names. Fetch it again.")
        return SafetensorsFile(path)

    def _tables(self) -> Iterator[tuple[Table, Side]]:
        outside = {name: file for file in self._files.values() for name in file.entries if not _IN_A_LAYER.search(name)}
        shapes = {name: file.entries[name].shape for name, file in outside.items()}
        inputs = [name for name in shapes if _INPUT.search(name) and len(shapes[name]) == 2]
        length = self._of_text.get("vocab_size") or max((shapes[name][0] for name in inputs), default=0)
        inputs = [name for name in inputs if shapes[name][0] == length]
        outputs = {
            name: found[1] for name in shapes if (found := _OUTPUT.search(name)) and shapes[name][:1] == [length]
        }
        others = [name for name in shapes if length in shapes[name] and name not in (*inputs, *outputs)]
        unknown = [name for name in others if not re.search(r"wpe|position|norm|ln_", name)]
        if unknown or not inputs:
            problem = f"{unknown[0]} may have a row for each id" if unknown else f"no embeddings have {length} rows"
            raise ValueError(f"The weights of {self._folder} are of a kind that this cannot adapt: {problem}.")
        is_tied = "weight" not in outputs.values() or self._of_text.get("tie_word_embeddings") is True
        for name in inputs:
            yield outside[name].table(name), Side.TIED if is_tied else Side.INPUT
        for name, kind in outputs.items():
            weight_side = Side.TIED if is_tied else Side.OUTPUT
            yield outside[name].table(name), Side.BIAS if kind == "bias" else weight_side

    @property
    def is_tied(self) -> bool:
        return Side.TIED in self.tables.values()

    def named_ids(self) -> set[int]:
        """Return the token ids that the configurations name."""
        found = {*_ids_in(self._configuration), *_ids_in(json_of(self._folder, _GENERATION, Fields))}
        return {token_id for token_id in found if 0 <= token_id < self.length}

    def length_for(self, old_size: int, new_size: int) -> int:
        """Rows that were padded to a round number stay so."""
        if new_size <= max(self.length, old_size):
            return max(self.length, new_size) if new_size > old_size else self.length
        multiple = min(self.length & -self.length, _LARGEST_PADDING) if self.length > old_size else 1
        return new_size + -new_size % multiple

    def write(self, folder: Path, changes: Mapping[str, Change]) -> None:
        for name, file in self._files.items():
            file.copy_to(folder / name, changes)
        length = next(iter(changes.values())).length
        if _WEIGHTS not in self._files:
            _write_json(folder / _INDEX, self._index(length))
        _write_json(folder / _CONFIGURATION, self._resized(length))
        code = [name for name in self._folder.names_in("") if name.endswith(".py")] if self._has_code else []
        for name in (*_COPIED, *code):
            if path := self._folder.file(name):
                shutil.copyfile(path, folder / name)

    @property
    def _has_code(self) -> bool:
        return "auto_map" in self._configuration

    def _index(self, length: int) -> Fields:
        index: Fields = json_of(self._folder, _INDEX, Fields)
        more_rows = length - self.length
        growth = {
            "total_size": sum(more_rows * table.row_bytes for table in self.tables),
            "total_parameters": sum(more_rows * table.width for table in self.tables),
        }
        metadata = index.get("metadata")
        for key, more in growth.items():
            if isinstance(metadata, dict) and isinstance(metadata.get(key), int):
                metadata[key] += more
        return index

    def _resized(self, length: int) -> Fields:
        def resized(fields: Fields) -> Fields:
            sizes = [key for key, value in fields.items() if key.startswith("vocab_size") and value == self.length]
            return fields | dict.fromkeys(sizes, length)

        of_text = resized(self._of_text) | {"vocab_size": length}
        if self._of_text is self._configuration:
            return of_text
        return resized(self._configuration) | {"text_config": of_text}


def _ids_in(value: Any, is_named: bool = False) -> Iterator[int]:
    if isinstance(value, dict):
        for key, each in value.items():
            yield from _ids_in(each, bool(_NAMES_IDS.fullmatch(key)) and not _NAMES_A_COUNT.fullmatch(key))
    elif isinstance(value, list):
        for each in value:
            yield from _ids_in(each, is_named)
    elif is_named and type(value) is int:
        yield value


def _write_json(path: Path, fields: Fields) -> None:
    path.write_text(json.dumps(fields, indent=2, ensure_ascii=False) + "\n", encoding="utf-8")
