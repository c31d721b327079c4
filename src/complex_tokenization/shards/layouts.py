"""The layouts: how one shard lies in its files. They know nothing of jobs, folders and manifests."""

import io
import struct
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from tokenize import TokenError
from typing import Any, BinaryIO, NamedTuple, Protocol

import numpy as np
from numpy.typing import DTypeLike, NDArray

Ids = NDArray[Any]
Bounds = NDArray[np.int64]  # Document i is ids[bounds[i] : bounds[i + 1]].


class Writer(Protocol):
    def write(self, ids: Ids, bounds: Bounds) -> None:
        """Add ids of the shard's dtype, and documents by their bounds in the shard. The ids may run ahead of them."""

    def finish(self, documents: int, tokens: int) -> None:
        """Write what needs the totals."""


class Stored(NamedTuple):
    """One shard, which has at least one document. Both arrays are mapped, so opening it reads next to nothing."""

    ids: Ids
    cuts: Bounds  # Where each document but the first begins.
    per_id: int = 1  # How much an id counts for in those, as some layouts count bytes.

    @property
    def documents(self) -> int:
        return len(self.cuts) + 1

    def document(self, index: int) -> Ids:
        start = int(self.cuts[index - 1]) // self.per_id if index > 0 else 0
        end = int(self.cuts[index]) // self.per_id if index < len(self.cuts) else None
        return self.ids[start:end]

    def bounds(self) -> Bounds:
        return np.concatenate([[0], self.cuts // self.per_id, [len(self.ids)]])


@dataclass(frozen=True)
class Layout:
    """The writer is given open files, and the loader paths, one for each suffix. Both get a little-endian dtype."""

    name: str
    suffixes: tuple[str, ...]  # The first is that of the ids. That file appears last.
    dtypes: tuple[str, ...]  # The smallest first.
    writer: Callable[[Sequence[BinaryIO], np.dtype[Any]], Writer]
    load: Callable[[Sequence[Path], np.dtype[Any]], Stored]  # It raises ValueError for files that do not agree.
    usual_size: int = 1_000_000_000  # Of a shard's input. Trainers open all files at once, so they want few.
    most_tokens: int = 2**62  # In one shard.
    least_tokens: int = 1 << 22  # Enough for any trainer's batch. A shard with fewer may be joined to another.

    def dtype_for(self, vocab_size: int) -> str:
        for dtype in self.dtypes:
            if vocab_size - 1 <= np.iinfo(dtype).max:
                return dtype
        raise ValueError(f"The {self.name} layout cannot hold a vocabulary of {vocab_size:,} tokens. Choose another.")

    def check_room(self, tokens: int) -> None:
        if tokens > self.most_tokens:
            raise ValueError(
                f"A shard of the {self.name} layout holds at most {self.most_tokens:,} tokens, not {tokens:,}. "
                "Choose a smaller shard size."
            )


def mapped(path: Path, dtype: DTypeLike, offset: int = 0) -> NDArray[Any]:
    """Map a file from an offset to its end."""
    if path.stat().st_size == offset:  # An empty range cannot be mapped.
        return np.frombuffer(b"", dtype)
    return np.asarray(np.memmap(path, dtype, "r", offset))  # A plain view is sliced several times as fast.


def require(holds: object, otherwise: str) -> None:
    if not holds:
        raise ValueError(otherwise)


_BOUND = np.dtype("<i8")


class BoundsWriter:
    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        _write_header(file, _BOUND, 1)
        file.write(np.zeros(1, _BOUND).data)

    def write(self, bounds: Bounds) -> None:
        self._file.write(bounds[1:].astype(_BOUND).data)

    def finish(self, documents: int) -> None:
        _write_header(self._file, _BOUND, documents + 1)


def with_bounds(ids: Ids, bounds_path: Path) -> Stored:
    bounds = _mapped_list(bounds_path)
    require(len(bounds) > 1 and bounds[0] == 0 and bounds[-1] == len(ids), "its bounds do not fit its ids")
    return Stored(ids, bounds[1:-1])


class _NpyWriter:
    def __init__(self, files: Sequence[BinaryIO], dtype: np.dtype[Any]) -> None:
        self._ids_file, bounds_file = files
        self._dtype = dtype
        self._bounds = BoundsWriter(bounds_file)
        _write_header(self._ids_file, dtype, 0)

    def write(self, ids: Ids, bounds: Bounds) -> None:
        self._ids_file.write(ids.data)
        self._bounds.write(bounds)

    def finish(self, documents: int, tokens: int) -> None:
        _write_header(self._ids_file, self._dtype, tokens)
        self._bounds.finish(documents)


def _write_header(file: BinaryIO, dtype: np.dtype[Any], length: int) -> None:
    """NumPy pads a header so that it keeps its size as the array grows."""
    header = {"descr": dtype.str, "fortran_order": False, "shape": (length,)}
    file.seek(0)
    np.lib.format.write_array_header_1_0(file, header)


def _mapped_list(path: Path) -> NDArray[Any]:
    try:
        array = np.load(path, mmap_mode="r")
    except (EOFError, IndexError, TokenError) as error:  # NumPy's other ways to refuse a header.
        raise ValueError(error) from None
    require(array.ndim == 1, "its bounds do not fit its ids")
    return np.asarray(array)


def _load_npy(paths: Sequence[Path], dtype: np.dtype[Any]) -> Stored:
    ids_path, bounds_path = paths
    return with_bounds(_mapped_list(ids_path), bounds_path)


NPY = Layout(
    "npy",
    (".ids.npy", ".bounds.npy"),
    ("uint16", "uint32"),
    _NpyWriter,
    _load_npy,
    usual_size=64_000_000,
    least_tokens=0,
)


_MAGIC_AND_VERSION = {"uint16": (20240520, 1), "uint32": (20240801, 7)}
_HEADER_BYTES = 1024
_MOST_TOKENS = 2**31 - 1


def _llmc_header(dtype: np.dtype[Any], tokens: int) -> bytes:
    numbers = np.array([*_MAGIC_AND_VERSION[dtype.name], tokens], "<i4")
    return numbers.tobytes().ljust(_HEADER_BYTES, b"\0")


class _LlmcWriter:
    def __init__(self, files: Sequence[BinaryIO], dtype: np.dtype[Any]) -> None:
        self._ids_file, bounds_file = files
        self._dtype = dtype
        self._bounds = BoundsWriter(bounds_file)
        self._ids_file.write(_llmc_header(dtype, 0))

    def write(self, ids: Ids, bounds: Bounds) -> None:
        self._ids_file.write(ids.data)
        self._bounds.write(bounds)

    def finish(self, documents: int, tokens: int) -> None:
        self._ids_file.seek(0)
        self._ids_file.write(_llmc_header(self._dtype, tokens))
        self._bounds.finish(documents)


def _load_llmc(paths: Sequence[Path], dtype: np.dtype[Any]) -> Stored:
    ids_path, bounds_path = paths
    with ids_path.open("rb") as file:
        header = file.read(_HEADER_BYTES)
    require(len(header) == _HEADER_BYTES, "its header is cut off")
    ids = mapped(ids_path, dtype, _HEADER_BYTES)
    require(len(ids) <= _MOST_TOKENS and header == _llmc_header(dtype, len(ids)), "its header does not fit its ids")
    return with_bounds(ids, bounds_path)


LLMC = Layout(
    "llmc", (".bin", ".bounds.npy"), tuple(_MAGIC_AND_VERSION), _LlmcWriter, _load_llmc, most_tokens=_MOST_TOKENS
)


_END = np.dtype("<i8")


def _metadata(dtype: np.dtype[Any], tokens: int) -> bytes:
    """A tokenizer's name and the size of an id, then the count for programs, and the count for people."""
    return f"complex_tokenization|{dtype.itemsize}\n{tokens}\n{tokens:,} tokens".encode()


class _DatatroveWriter:
    def __init__(self, files: Sequence[BinaryIO], dtype: np.dtype[Any]) -> None:
        self._ids_file, self._index_file, self._metadata_file = files
        self._dtype = dtype

    def write(self, ids: Ids, bounds: Bounds) -> None:
        self._ids_file.write(ids.data)
        self._index_file.write(bounds[1:].astype(_END).data)

    def finish(self, documents: int, tokens: int) -> None:
        self._metadata_file.write(_metadata(self._dtype, tokens))


def _load_datatrove(paths: Sequence[Path], dtype: np.dtype[Any]) -> Stored:
    ids_path, index_path, metadata_path = paths
    ids = mapped(ids_path, dtype)
    ends = mapped(index_path, _END)
    require(len(ends) > 0 and ends[-1] == len(ids), "its index does not fit its ids")
    # Users may put another name there, as nanotron holds it against its own setting.
    sizes = metadata_path.read_bytes().rpartition(b"|")[2]
    require(sizes.split()[:2] == [b"%d" % dtype.itemsize, b"%d" % len(ids)], "its metadata does not fit its ids")
    return Stored(ids, ends[:-1])


DATATROVE = Layout(
    "datatrove", (".ds", ".ds.index", ".ds.metadata"), ("uint16", "uint32"), _DatatroveWriter, _load_datatrove
)


_HEADER = struct.Struct("<9sQBQQ")
_TYPE_CODES = {"uint16": 8, "int32": 4}
_LENGTH = np.dtype("<i4")
_PLACE = np.dtype("<i8")
_AT_ONCE = 1 << 20  # Documents.


def _megatron_header(dtype: np.dtype[Any], documents: int) -> bytes:
    return _HEADER.pack(b"MMIDIDX\0\0", 1, _TYPE_CODES[dtype.name], documents, documents + 1)


class _MegatronWriter:
    """The index has all lengths, then all starts in bytes, then the sequence at which each document begins."""

    def __init__(self, files: Sequence[BinaryIO], dtype: np.dtype[Any]) -> None:
        self._ids_file, self._index_file = files
        self._dtype = dtype
        self._index_file.write(_megatron_header(dtype, 0))

    def write(self, ids: Ids, bounds: Bounds) -> None:
        lengths = np.diff(bounds)
        if lengths.max(initial=0) > np.iinfo(_LENGTH).max:
            raise ValueError("A sequence of the megatron layout has under 2^31 tokens. Choose a smaller shard size.")
        self._ids_file.write(ids.data)
        self._index_file.write(lengths.astype(_LENGTH).data)

    def finish(self, documents: int, tokens: int) -> None:
        done = 0
        for lengths in self._written_lengths(documents):
            ends = done + np.cumsum(lengths, dtype=_PLACE)
            self._append((ends - lengths) * self._dtype.itemsize)
            done = int(ends[-1])
        for first in range(0, documents + 1, _AT_ONCE):
            self._append(np.arange(first, min(first + _AT_ONCE, documents + 1)))
        self._index_file.seek(0)
        self._index_file.write(_megatron_header(self._dtype, documents))

    def _written_lengths(self, documents: int) -> Iterator[NDArray[Any]]:
        """They are read back, so that memory does not grow with a shard."""
        for first in range(0, documents, _AT_ONCE):
            self._index_file.seek(_HEADER.size + first * _LENGTH.itemsize)
            count = min(_AT_ONCE, documents - first)
            yield np.frombuffer(self._index_file.read(count * _LENGTH.itemsize), _LENGTH)

    def _append(self, places: NDArray[Any]) -> None:
        self._index_file.seek(0, io.SEEK_END)
        self._index_file.write(places.astype(_PLACE).data)


def _load_megatron(paths: Sequence[Path], dtype: np.dtype[Any]) -> Stored:
    ids_path, index_path = paths
    ids = mapped(ids_path, dtype)
    index = mapped(index_path, np.uint8)
    each_document = _LENGTH.itemsize + 2 * _PLACE.itemsize
    documents, left_over = divmod(len(index) - _HEADER.size - _PLACE.itemsize, each_document)
    is_whole = documents > 0 and not left_over
    require(
        is_whole and index[: _HEADER.size].tobytes() == _megatron_header(dtype, documents), "its index is not whole"
    )
    lengths = np.frombuffer(index, _LENGTH, documents, _HEADER.size)
    starts = np.frombuffer(index, _PLACE, documents, _HEADER.size + lengths.nbytes)
    end = int(starts[-1]) + int(lengths[-1]) * dtype.itemsize
    require(starts[0] == 0 and end == ids.nbytes, "its index does not fit its ids")
    return Stored(ids, starts[1:], dtype.itemsize)


MEGATRON = Layout("megatron", (".bin", ".idx"), tuple(_TYPE_CODES), _MegatronWriter, _load_megatron)


LAYOUTS = {layout.name: layout for layout in [NPY, MEGATRON, DATATROVE, LLMC]}
