"""The layouts: how one shard lies in its files. They know nothing of jobs, folders and manifests."""

import io
import struct
from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path
from tokenize import TokenError
from typing import Any, BinaryIO, NamedTuple

import numpy as np
from numpy.typing import NDArray

Ids = NDArray[Any]
Mask = NDArray[np.bool_]  # For each id, whether it is trained on.
Bounds = NDArray[np.int64]  # Document i is ids[bounds[i] : bounds[i + 1]].
DType = np.dtype[Any]  # Always little-endian.

_INT32 = np.dtype("<i4")
_INT64 = np.dtype("<i8")
_DOCUMENTS_AT_ONCE = 1 << 20


class Stored(NamedTuple):
    """One shard, which has at least one document. Both arrays are mapped, so opening it reads next to nothing."""

    ids: Ids
    cuts: Bounds  # Where each document but the first begins.
    per_id: int = 1  # How much an id counts for in those, as some layouts count bytes.
    mask: Mask | None = None

    def span(self, index: int) -> slice:
        """Return where a document lies."""
        start = int(self.cuts[index - 1]) // self.per_id if index > 0 else 0
        end = int(self.cuts[index]) // self.per_id if index < len(self.cuts) else None
        return slice(start, end)

    def bounds(self) -> Bounds:
        return np.concatenate([[0], self.cuts // self.per_id, [len(self.ids)]])

    def is_in_order(self) -> bool:
        cuts = self.cuts
        are_within = not len(cuts) or (cuts[0] >= 0 and cuts[-1] <= len(self.ids) * self.per_id)
        return bool(are_within) and not np.any(cuts[1:] < cuts[:-1])


@dataclass(frozen=True)
class Layout(ABC):
    """Each file begins with a header. The ids follow in the first, and an index of the documents in the second."""

    name: str
    suffixes: tuple[str, ...]
    dtypes: tuple[str, ...] = ("uint16", "uint32")  # The smallest first.
    usual_size: int = 1_000_000_000  # Of a shard's input. Trainers open all files at once, so they want few.
    most_tokens: int = 2**62  # In one shard.
    least_tokens: int = 1 << 22  # Enough for any trainer's batch. A shard with fewer may be joined to another.

    def dtype_for(self, vocab_size: int) -> str:
        for dtype in self.dtypes:
            if vocab_size - 1 <= np.iinfo(dtype).max:
                return dtype
        raise ValueError(f"The {self.name} layout cannot hold a vocabulary of {vocab_size:,} tokens. Choose another.")

    @abstractmethod
    def headers(self, dtype: DType, documents: int, tokens: int) -> list[bytes]:
        """Those of an empty shard are written first, and are overwritten when the totals are known."""

    def index_entries(self, bounds: Bounds) -> NDArray[Any]:
        return bounds[1:].astype(_INT64)

    def finish_index(self, file: BinaryIO, dtype: DType, documents: int) -> None:  # noqa: B027
        """Append what comes after the entries of all documents."""

    @abstractmethod
    def load(self, paths: list[Path], dtype: DType) -> Stored:
        """Raise ValueError for files that do not agree."""


class _Npy(Layout):
    def headers(self, dtype: DType, documents: int, tokens: int) -> list[bytes]:
        return [_npy_header(dtype, tokens), _bounds_header(documents)]

    def load(self, paths: list[Path], dtype: DType) -> Stored:
        return _with_bounds(_mapped_npy(paths[0]), paths[1])


class _NpyWithMask(_Npy):
    def headers(self, dtype: DType, documents: int, tokens: int) -> list[bytes]:
        return [*super().headers(dtype, documents, tokens), _npy_header(np.dtype(np.bool_), tokens)]

    def load(self, paths: list[Path], dtype: DType) -> Stored:
        stored = super().load(paths, dtype)
        mask = _mapped_npy(paths[2])
        require(mask.dtype == np.bool_ and len(mask) == len(stored.ids), "its mask does not fit its ids")
        return stored._replace(mask=mask)


class _Llmc(Layout):
    def headers(self, dtype: DType, documents: int, tokens: int) -> list[bytes]:
        magic, version = (20240520, 1) if dtype.name == "uint16" else (20240801, 7)
        return [struct.pack("<3i", magic, version, tokens).ljust(1024, b"\0"), _bounds_header(documents)]

    def load(self, paths: list[Path], dtype: DType) -> Stored:
        ids_path, bounds_path = paths
        with ids_path.open("rb") as file:
            header = file.read(1024)
        require(len(header) == 1024, "its header is cut off")
        ids = _mapped(ids_path, dtype, len(header))
        fits = len(ids) <= self.most_tokens and header == self.headers(dtype, 0, len(ids))[0]
        require(fits, "its header does not fit its ids")
        return _with_bounds(ids, bounds_path)


class _Datatrove(Layout):
    def headers(self, dtype: DType, documents: int, tokens: int) -> list[bytes]:
        """The metadata is a tokenizer's name and the size of an id, then the count for programs, and for people."""
        return [b"", b"", f"complex_tokenization|{dtype.itemsize}\n{tokens}\n{tokens:,} tokens".encode()]

    def load(self, paths: list[Path], dtype: DType) -> Stored:
        ids_path, index_path, metadata_path = paths
        ids = _mapped(ids_path, dtype)
        ends = _mapped(index_path, _INT64)
        require(len(ends) > 0 and ends[-1] == len(ids), "its index does not fit its ids")
        # Users may put another name there, as nanotron holds it against its own setting.
        sizes = metadata_path.read_bytes().rpartition(b"|")[2]
        require(sizes.split()[:2] == [b"%d" % dtype.itemsize, b"%d" % len(ids)], "its metadata does not fit its ids")
        return Stored(ids, ends[:-1])


class _Megatron(Layout):
    """The index has all lengths, then all starts in bytes, then the sequence at which each document begins."""

    _HEADER = struct.Struct("<9sQBQQ")

    def headers(self, dtype: DType, documents: int, tokens: int) -> list[bytes]:
        type_code = 8 if dtype.name == "uint16" else 4
        return [b"", self._HEADER.pack(b"MMIDIDX\0\0", 1, type_code, documents, documents + 1)]

    def index_entries(self, bounds: Bounds) -> NDArray[Any]:
        lengths = np.diff(bounds)
        if lengths.max(initial=0) > np.iinfo(_INT32).max:
            raise ValueError("A sequence of the megatron layout has under 2^31 tokens. Choose a smaller `shard_size`.")
        return lengths.astype(_INT32)

    def finish_index(self, file: BinaryIO, dtype: DType, documents: int) -> None:
        """The lengths are read back, so that memory does not grow with a shard."""
        tokens = 0
        for first in range(0, documents, _DOCUMENTS_AT_ONCE):
            count = min(_DOCUMENTS_AT_ONCE, documents - first)
            file.seek(self._HEADER.size + first * _INT32.itemsize)
            lengths = np.frombuffer(file.read(count * _INT32.itemsize), _INT32)
            ends = tokens + np.cumsum(lengths, dtype=np.int64)
            file.seek(0, io.SEEK_END)
            file.write(((ends - lengths) * dtype.itemsize).astype(_INT64).data)
            tokens = int(ends[-1])
        for first in range(0, documents + 1, _DOCUMENTS_AT_ONCE):
            file.write(np.arange(first, min(first + _DOCUMENTS_AT_ONCE, documents + 1), dtype=_INT64).data)

    def load(self, paths: list[Path], dtype: DType) -> Stored:
        ids = _mapped(paths[0], dtype)
        index = _mapped(paths[1], np.dtype(np.uint8))
        header = index[: self._HEADER.size].tobytes()
        each_document = _INT32.itemsize + 2 * _INT64.itemsize
        documents, left_over = divmod(len(index) - len(header) - _INT64.itemsize, each_document)
        is_whole = documents > 0 and not left_over and header == self.headers(dtype, documents, len(ids))[1]
        require(is_whole, "its index is not whole")
        lengths = np.frombuffer(index, _INT32, documents, len(header))
        starts = np.frombuffer(index, _INT64, documents, len(header) + lengths.nbytes)
        end = int(starts[-1]) + int(lengths[-1]) * dtype.itemsize
        require(starts[0] == 0 and end == ids.nbytes, "its index does not fit its ids")
        return Stored(ids, starts[1:], dtype.itemsize)


LAYOUTS: dict[str, Layout] = {
    "npy": _Npy("npy", (".ids.npy", ".bounds.npy"), usual_size=64_000_000, least_tokens=0),
    "megatron": _Megatron("megatron", (".bin", ".idx"), dtypes=("uint16", "int32")),
    "datatrove": _Datatrove("datatrove", (".ds", ".ds.index", ".ds.metadata")),
    "llmc": _Llmc("llmc", (".bin", ".bounds.npy"), most_tokens=2**31 - 1),
}
WITH_MASK = _NpyWithMask("npy", (*LAYOUTS["npy"].suffixes, ".mask.npy"), usual_size=64_000_000, least_tokens=0)


def require(holds: object, otherwise: str) -> None:
    if not holds:
        raise ValueError(otherwise)


def _npy_header(dtype: DType, length: int) -> bytes:
    """NumPy pads a header so that it keeps its size as the array grows."""
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(header, {"descr": dtype.str, "fortran_order": False, "shape": (length,)})
    return header.getvalue()


def _bounds_header(documents: int) -> bytes:
    """With the first bound, which is 0."""
    return _npy_header(_INT64, documents + 1) + bytes(_INT64.itemsize)


def _with_bounds(ids: Ids, bounds_path: Path) -> Stored:
    bounds = _mapped_npy(bounds_path)
    require(len(bounds) > 1 and bounds[0] == 0 and bounds[-1] == len(ids), "its bounds do not fit its ids")
    return Stored(ids, bounds[1:-1])


def _mapped(path: Path, dtype: DType, offset: int = 0) -> NDArray[Any]:
    if path.stat().st_size == offset:  # An empty range cannot be mapped.
        return np.frombuffer(b"", dtype)
    return np.asarray(np.memmap(path, dtype, "r", offset))  # A plain view is sliced several times as fast.


def _mapped_npy(path: Path) -> NDArray[Any]:
    """`np.load` maps as much as the header says. If the file is cut off, Windows calls that a lack of memory."""
    with path.open("rb") as file:
        try:
            np.lib.format.read_magic(file)
            shape, _, dtype = np.lib.format.read_array_header_1_0(file)
        except (IndexError, SyntaxError, TokenError, TypeError) as error:  # NumPy's other ways to refuse a header.
            raise ValueError(error) from None
        require(dtype.kind in "biu", "it does not hold integers")
        array = _mapped(path, dtype, file.tell())
    require(array.shape == shape, "its header does not fit its size")
    return array
