"""A shard as llm.c reads it. That file does not say where documents end, so their bounds lie beside it."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from .layout import Bounds, Ids, Layout, Stored, mapped, require
from .npy import BoundsWriter, with_bounds

_MAGIC_AND_VERSION = {"uint16": (20240520, 1), "uint32": (20240801, 7)}
_HEADER_BYTES = 1024
_MOST_TOKENS = 2**31 - 1


def _header(dtype: np.dtype[Any], tokens: int) -> bytes:
    numbers = np.array([*_MAGIC_AND_VERSION[dtype.name], tokens], "<i4")
    return numbers.tobytes().ljust(_HEADER_BYTES, b"\0")


class _Writer:
    def __init__(self, files: Sequence[BinaryIO], dtype: np.dtype[Any]) -> None:
        self._ids_file, bounds_file = files
        self._dtype = dtype
        self._bounds = BoundsWriter(bounds_file)
        self._ids_file.write(_header(dtype, 0))

    def write(self, ids: Ids, bounds: Bounds) -> None:
        self._ids_file.write(ids.data)
        self._bounds.write(bounds)

    def finish(self, documents: int, tokens: int) -> None:
        self._ids_file.seek(0)
        self._ids_file.write(_header(self._dtype, tokens))
        self._bounds.finish(documents)


def _load(paths: Sequence[Path], dtype: np.dtype[Any]) -> Stored:
    ids_path, bounds_path = paths
    with ids_path.open("rb") as file:
        header = file.read(_HEADER_BYTES)
    require(len(header) == _HEADER_BYTES, "its header is cut off")
    ids = mapped(ids_path, dtype, _HEADER_BYTES)
    require(len(ids) <= _MOST_TOKENS and header == _header(dtype, len(ids)), "its header does not fit its ids")
    return with_bounds(ids, bounds_path)


LLMC = Layout("llmc", (".bin", ".bounds.npy"), tuple(_MAGIC_AND_VERSION), _Writer, _load, most_tokens=_MOST_TOKENS)
