"""A transformers model's files: which to rewrite, which to carry over, and which would be stale."""

import json
import re
import shutil
from collections.abc import Iterator, Mapping
from math import gcd, prod
from pathlib import Path, PurePosixPath
from typing import Self

import msgspec
import numpy as np
from numpy.typing import NDArray

from ..interop.side_files import Fields, json_of, model_configuration
from ..interop.sources import Folder, LocalFolder
from .architecture import Architecture, Side, UnadaptableError, named_ids_in, renumbered
from .safetensors_file import Change, SafetensorsFile

_CONFIGURATION = "config.json"
_GENERATION = "generation_config.json"
_WEIGHTS = "model.safetensors"
_INDEX = "model.safetensors.index.json"
_ADAPTER = "adapter_config.json"
_LARGEST_PADDING = 128

_ANY_WEIGHTS = re.compile(r".*\.(?:safetensors|h5|msgpack|ckpt|ot)|(?:\w*model|consolidated)\b.*\.(?:bin|pth?)")
_STALE = re.compile(
    rf"{_ANY_WEIGHTS.pattern}|.*\.(?:gguf|onnx\w*|onnx\.data|tflite|mlmodel|nemo|index(?:\.\w+)?\.json)"
    r"|params\.json|optimizer\.\w+"
    # The old tokenizer's files. The new one writes its chat templates again.
    r"|tokenizer(?:_config)?\.json|tekken\.json|.*\.model(?:\.v\w+)?|.*\.tiktoken|vocab\.(?:json|txt)|merges\.txt"
    r"|special_tokens_map\.json|added_tokens\.json|complex_tokenization\.json|tokenization_complex\.py"
    r"|chat_template\.jinja|additional_chat_templates"
)
_MODULE_FOLDER = re.compile(r"\d+_\w+")  # A later layer of sentence-transformers, whose weights stay good.
_VARIANT = re.compile(r"model\.(\w+)(?:-\d+-of-\d+)?\.safetensors")
ONLY_THE_TOKENIZER = "To adapt the tokenizer alone, name its file."


class _Index(msgspec.Struct):
    weight_map: dict[str, str]


class Checkpoint:
    @classmethod
    def in_folder(cls, folder: Folder, token_count: int) -> Self | None:
        """Return None if there is only a tokenizer."""
        if folder.file(_ADAPTER):
            remedy = "Merge it into its base with merge_and_unload, save that in a new folder with its tokenizer"
            problem = f"{folder} holds a PEFT adapter, which would not fit the adapted model"
            raise ValueError(f"{problem}. {remedy}, and adapt that folder.")
        if folder.file(_CONFIGURATION) and (folder.file(_WEIGHTS) or folder.file(_INDEX)):
            return cls(folder, token_count)
        if found := next(filter(_ANY_WEIGHTS.fullmatch, folder.names_in("")), None):
            raise ValueError(f"{folder} has {found}, {_why_unread(folder, found)} {ONLY_THE_TOKENIZER}")
        return None

    def __init__(self, folder: Folder, token_count: int) -> None:
        self.folder = folder
        names = [_WEIGHTS] if folder.file(_WEIGHTS) else json_of(folder, _INDEX, _Index).weight_map.values()
        self._files = {name: self._opened(name) for name in sorted(set(names))}
        file_of = {name: file for file in self._files.values() for name in file.entries}
        shapes = {name: file.entries[name].shape for name, file in file_of.items()}
        try:
            self._architecture = Architecture(json_of(folder, _CONFIGURATION, Fields), shapes, token_count)
        except UnadaptableError as reason:
            raise ValueError(f"The model in {folder} cannot be adapted: {reason} {ONLY_THE_TOKENIZER}") from None
        self.tables = {file_of[name].table(name): side for name, side in self._architecture.sides.items()}
        self.is_tied = Side.TIED in self.tables.values()
        self.is_quantized = bool(self._architecture.fields.get("quantization_config"))
        self.is_whisper = model_configuration(folder).model_type == "whisper"
        self.length = self._architecture.length
        self.parameter_count = sum(map(prod, shapes.values()))
        self._generation: Fields = json_of(folder, _GENERATION, Fields)

    def _opened(self, name: str) -> SafetensorsFile:
        path = self.folder.file(name) if Path(name).name == name else None
        if path is None:
            raise FileNotFoundError(f"{self.folder} lacks {name}, which its {_INDEX} names. Fetch it again.")
        return SafetensorsFile(path)

    def named_ids(self, add: int) -> set[int]:
        """Return the ids that the configurations name. One past the last row counts if new tokens could reach it."""
        ids: set[int] = set()
        for token_id in sorted(named_ids_in([self._architecture.fields, self._generation])):
            if token_id < max(self.length, max(ids, default=0) + 1) + add:
                ids.add(token_id)
        return ids

    def ids_to_keep(self) -> set[int]:
        """For trimming. Some models count positions from the padding id, so a low one must not move."""
        pad_id = self._architecture.fields.get("pad_token_id")
        is_low = isinstance(pad_id, int) and pad_id < _LARGEST_PADDING
        return self.named_ids(0).union(range(pad_id) if is_low else ())  # type: ignore[arg-type]

    def old_rows_for(self, old_size: int, new_size: int, moved_ids: Mapping[int, int]) -> NDArray[np.int64]:
        """Return where each row of a grown table comes from. Rows that were padded to a round number stay so."""
        multiple = gcd(self.length, _LARGEST_PADDING) if self.length > old_size else 1
        old_rows = np.arange(self.length if new_size <= max(self.length, old_size) else new_size + -new_size % multiple)
        old_rows[list(moved_ids.values())] = list(moved_ids)
        return old_rows

    def write(self, folder: Path, changes: Mapping[str, Change], moved_ids: Mapping[int, int]) -> "Checkpoint":
        for name, path in list(self._carried("")):
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, folder / name)
        for name, file in self._files.items():
            file.copy_to(folder / name, changes)
        length = len(next(iter(changes.values())).old_ids)
        if _WEIGHTS not in self._files:
            write_json(folder / _INDEX, self._index(length))
        # An id that the file leaves to the class's default may move too.
        moved = {name: value for name, value in self._architecture.fields.items() if name.endswith("_token_id")}
        defaults = {name: value for name, value in moved.items() if renumbered(value, moved_ids, True) != value}
        write_json(folder / _CONFIGURATION, renumbered(defaults | self._architecture.resized(length), moved_ids))
        if moved_ids and self._generation:
            write_json(folder / _GENERATION, renumbered(self._generation, moved_ids))
        written = Checkpoint(LocalFolder(folder), length)
        if {table.name: table.length for table in written.tables} != dict.fromkeys(changes, length):
            raise ValueError(f"transformers would not load the model of {self.folder} with {length:,} rows.")
        return written

    def _carried(self, subfolder: str) -> Iterator[tuple[str, Path]]:
        """A subfolder with weights or a tokenizer is another copy of the model, such as onnx/, and stays behind."""
        names = [name for name in self.folder.names_in(subfolder) if not name.startswith(".")]
        stale = [] if _MODULE_FOLDER.fullmatch(subfolder) else list(filter(_STALE.fullmatch, names))
        if subfolder and stale:
            return
        wanted = [str(PurePosixPath(subfolder, name)) for name in names if name not in stale]
        for name in wanted:
            path = self.folder.file(name)
            if path and not path.is_dir():
                yield name, path
            elif not (path and path.is_symlink()):  # A link to a folder could lead in a circle.
                yield from self._carried(name)

    def _index(self, length: int) -> Fields:
        index: Fields = json_of(self.folder, _INDEX, Fields)
        metadata = index.get("metadata")
        per_row = {"total_size": sum(table.row_bytes for table in self.tables)}
        per_row["total_parameters"] = sum(table.width for table in self.tables)
        for key, size in per_row.items():
            if isinstance(metadata, dict) and isinstance(metadata.get(key), int):
                metadata[key] += (length - self.length) * size
        return index


def _why_unread(folder: Folder, name: str) -> str:
    if not folder.file(_CONFIGURATION):
        return f"but no {_CONFIGURATION} to say what model that is. Put the model's own beside it."
    if re.fullmatch(r"model-\d+-of-\d+\.safetensors", name):
        return f"but no {_INDEX} to list such shards. Fetch it again."
    variant = _VARIANT.fullmatch(name)
    option = f' with variant="{variant[1]}"' if variant else ""
    return (
        f"and this rewrites {_WEIGHTS}. Load the model in transformers{option}, and save it and its tokenizer with "
        "save_pretrained."
    )


def write_json(path: Path, fields: Fields) -> None:
    path.write_text(json.dumps(fields, indent=2, ensure_ascii=False) + "\n", encoding="utf-8", newline="\n")
