"""A folder of token shards: its manifest, and its NumPy files. docs/formats.md describes it."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Iterator
from contextlib import ExitStack
from itertools import pairwise
from pathlib import Path
from tokenize import TokenError
from typing import Annotated, Any, BinaryIO, Literal

import msgspec
import numpy as np
from numpy.typing import NDArray

from ..base.atomic import replacing
from ..base.records import Record
from ..model.model import Model

FORMAT = "complex_tokenization.shards"
VERSION = 1
MANIFEST = "manifest.json"
PLAN = ".plan"  # It is there while a job is unfinished.

_REPAIR = "Run the command that wrote it again, to have it made anew."


class Shard(Record):
    name: Annotated[str, msgspec.Meta(pattern=r"^[0-9]+-[0-9]+\Z")]
    documents: int
    tokens: int


class ModelName(Record):
    file: str | None
    vocab_size: int
    vocabulary_sha256: str


class Manifest(Record):
    format: str
    version: int
    model: ModelName
    dtype: Literal["uint16", "uint32"]
    end_of_text: int | None
    plan: str
    documents: int
    tokens: int
    skipped: int
    shards: list[Shard]


def vocabulary_digest(model: Model) -> str:
    """It names what the ids mean, and does not depend on how a release writes a model file."""
    return hashlib.sha256(
        b"".join(len(token).to_bytes(4, "little") + token for token in model.vocabulary.tokens)
    ).hexdigest()


def shard_name(task: int, number: int) -> str:
    return f"{task:05}-{number:04}"


def task_of(name: str) -> int:
    return int(name.partition("-")[0])


def paths_of(folder: Path, name: str) -> tuple[Path, Path]:
    return folder / f"{name}.ids.npy", folder / f"{name}.bounds.npy"


def read_manifest(folder: Path) -> Manifest:
    if not (path := folder / MANIFEST).exists():
        if (folder / PLAN).exists():
            raise ValueError(f"{folder} has no {MANIFEST} yet. If `ctok encode` was stopped, run it again to finish.")
        raise ValueError(f"{folder} has no {MANIFEST}. Restore it, or encode the text into another folder.")
    try:
        fields = msgspec.json.decode(path.read_bytes(), type=dict)
        if (fields.get("format"), fields.get("version")) == (FORMAT, VERSION):
            return msgspec.convert(fields, Manifest)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise ValueError(f"{path} is damaged ({error}). Encode the text into another folder.") from None
    raise ValueError(
        f"{path} is not version {VERSION} of {FORMAT}. If it is a later one, upgrade complex_tokenization."
    )


class ShardWriter:
    """Streams documents into one shard. Its ids file appears last, and only whole."""

    def __init__(self, drafts: ExitStack, folder: Path, name: str, dtype: str) -> None:
        self.shard = Shard(name, 0, 0)
        self._ids, self._bounds = (drafts.enter_context(replacing(path)) for path in paths_of(folder, name))
        self._dtype = np.dtype(dtype).newbyteorder("<")
        self.write_headers()
        self._bounds.write(bytes(8))

    def write(self, ids: NDArray[Any], ends: NDArray[np.int64]) -> None:
        self._ids.write(ids.astype(self._dtype).data)
        self._bounds.write((ends + self.shard.tokens).astype("<i8").data)
        self.shard.documents += len(ends)
        self.shard.tokens += len(ids)

    def write_headers(self) -> None:
        """NumPy pads a header so that it keeps its size as the array grows."""
        _write_header(self._ids, self._dtype.str, self.shard.tokens)
        _write_header(self._bounds, "<i8", self.shard.documents + 1)


def _write_header(file: BinaryIO, dtype: str, length: int) -> None:
    file.seek(0)
    np.lib.format.write_array_header_1_0(file, {"descr": dtype, "fortran_order": False, "shape": (length,)})


def load_shard(folder: Path, name: str) -> tuple[NDArray[Any], NDArray[np.int64]]:
    ids_path, bounds_path = paths_of(folder, name)
    try:
        ids, bounds = np.load(ids_path, mmap_mode="r"), np.load(bounds_path, mmap_mode="r")
        if ids.ndim != 1 or bounds.ndim != 1 or bounds[0] != 0 or bounds[-1] != len(ids) or (np.diff(bounds) < 0).any():
            raise ValueError("its bounds do not fit its ids")
    except (ValueError, EOFError, IndexError, FileNotFoundError, TokenError) as error:
        raise ValueError(f"The shard {folder / name} is missing or damaged ({error}). {_REPAIR}") from None
    return ids, bounds


def read_documents(folder: str | os.PathLike[str], model: Model) -> Iterator[list[int]]:
    """Yield each document's ids, without the end-of-text token."""
    manifest = read_manifest(Path(folder))
    if manifest.model.vocabulary_sha256 != vocabulary_digest(model):
        raise ValueError(f"{folder} was encoded with another model ({manifest.model.file}). Pass that one.")
    for shard in manifest.shards:
        ids, bounds = load_shard(Path(folder), shard.name)
        if (len(ids), len(bounds)) != (shard.tokens, shard.documents + 1):
            raise ValueError(f"The shard {Path(folder, shard.name)} is not the manifest's. {_REPAIR}")
        ids = np.asarray(ids)
        for start, end in pairwise(bounds.tolist()):
            yield ids[start : end - (manifest.end_of_text is not None)].tolist()
