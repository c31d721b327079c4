"""A shard as datatrove writes one, and as nanotron reads it."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from .layout import Bounds, Ids, Layout, Stored, mapped, require

_END = np.dtype("<i8")


def _metadata(dtype: np.dtype[Any], tokens: int) -> bytes:
    """A tokenizer's name and the size of an id, then the count for programs, and the count for people."""
    return f"complex_tokenization|{dtype.itemsize}\n{tokens}\n{tokens:,} tokens".encode()


class _Writer:
    def __init__(self, files: Sequence[BinaryIO], dtype: np.dtype[Any]) -> None:
        self._ids_file, self._index_file, self._metadata_file = files
        self._dtype = dtype

    def write(self, ids: Ids, bounds: Bounds) -> None:
        self._ids_file.write(ids.data)
        self._index_file.write(bounds[1:].astype(_END).data)

    def finish(self, documents: int, tokens: int) -> None:
        self._metadata_file.write(_metadata(self._dtype, tokens))


def _load(paths: Sequence[Path], dtype: np.dtype[Any]) -> Stored:
    ids_path, index_path, metadata_path = paths
    ids = mapped(ids_path, dtype)
    ends = mapped(index_path, _END)
    require(len(ends) > 0 and ends[-1] == len(ids), "its index does not fit its ids")
    # Users may put another name there, as nanotron holds it against its own setting.
    sizes = metadata_path.read_bytes().rpartition(b"|")[2]
    require(sizes.split()[:2] == [b"%d" % dtype.itemsize, b"%d" % len(ids)], "its metadata does not fit its ids")
    return Stored(ids, ends[:-1])


DATATROVE = Layout("datatrove", (".ds", ".ds.index", ".ds.metadata"), ("uint16", "uint32"), _Writer, _load)
