"""A file as it was listed, and the content of that very file: from a disk or through fsspec, and decompressed."""

import io
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from importlib import import_module
from posixpath import splitext
from typing import Any, NamedTuple, Self

from ..base import WEB, Advance, redacted, split_chain

BLOCK_BYTES = 1 << 18
ZSTD = "compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd"

_COMPRESSIONS = {".gz": "gzip", ".tgz": "gzip", ".xz": "xz", ".bz2": "bzip2", ".zst": "zstd", ".zstd": "zstd"}
# What each file system calls that which changes with a file. On the web, fsspec's `ukey` is only the URL.
_VERSION_KEYS = (
    *("ETag", "etag", "mtime", "LastModified", "Last-Modified", "last_modified", "updated", "modified", "modify"),
    *("modificationTime", "Content-MD5", "Digest", "blob_id", "sha", "hex", "CRC", "created"),
)


class BadFileError(ValueError):
    """A file cannot be read on, and its content is at fault, not the disk or the network."""

    def __init__(self, problem: str, remedy: str = "", **remedy_by_option: str) -> None:
        super().__init__(problem)
        self.remedy = remedy
        self.remedy_by_option = remedy_by_option


def damage(cause: object) -> BadFileError:
    detail = " ".join(str(cause).split()).rstrip(".")
    problem = f"the file is cut off, damaged, or not what its extension or format says ({detail})"
    return BadFileError(problem, "Fetch it again, or give it the right extension", format="name its real `format`")


class File(NamedTuple):
    """A corpus may have millions, so all here is cheap: no dataclass, and no `Path`."""

    name: str  # As the user knows it, without a URL's secrets.
    location: str  # An absolute path, a URL or "-", so that another process finds it too.
    size: int | None  # None for a stream, which can be read only once, and only here.
    version: str  # Changes when the file does, where its file system tells.
    extension: str  # Under that of its compression.
    compression: str | None

    @classmethod
    def named(cls, name: str, location: str, size: int | None, version: str = "") -> Self:
        stem, extension = splitext(name.lower())
        compression = _COMPRESSIONS.get(extension)
        return cls(name, location, size, version, splitext(stem)[1] if compression else extension, compression)

    def __repr__(self) -> str:
        return f"File({self.name!r})"  # Dask logs the arguments of a task that fails.

    @property
    def is_on_disk(self) -> bool:
        return self.size is not None and "://" not in self.location

    def chunks(self, start: int = 0, end: int | None = None, advance: Advance = int) -> Iterator[bytes]:
        """Yield the content as it comes, so that a pipe is answered line by line, and an archive gives all it can."""
        with self.opened(seeks=end is not None) as stored:
            if start:
                stored.seek(start)
            chunks = _chunks_of(stored, sys.maxsize if end is None else end - start, advance)
            yield from _decompressed(chunks, self.compression) if self.compression else chunks

    @contextmanager
    def opened(self, seeks: bool) -> Iterator[Any]:
        """Give the file as it is stored. Unless it `seeks`, a web file is only streamed."""
        if self.location == "-":
            yield sys.stdin.buffer
            return
        if not self.is_on_disk or (self.size or 0) > BLOCK_BYTES:
            self.check_unchanged()
        with _RemoteFile(self, seeks) if "://" in self.location else io.FileIO(self.location) as stored:
            try:
                yield stored
            except BadFileError:  # What looks like damage may be a file that is being written.
                self.check_unchanged()
                raise
            except OSError as error:
                if error.errno and not error.filename:
                    error.filename = self.name
                raise
        if self.is_on_disk:  # The others are checked together, as a hub throttles listings.
            self.check_unchanged()

    def check_unchanged(self) -> None:
        if self.is_on_disk:
            status = os.stat(self.location)  # noqa: PTH116
            is_same = status.st_size == self.size and str(status.st_mtime_ns) == self.version
        else:  # What fsspec remembers may be older than our listing, so it is not trusted to say no.
            is_same = "://" not in self.location or self._is_as_listed(afresh=False) or self._is_as_listed(afresh=True)
        if not is_same:
            change = "it has another size, time of change or ETag, which copies for workers must keep too"
            raise OSError(f"{self.name} changed after it was listed: {change}. Start anew once nothing writes to it.")

    def _is_as_listed(self, afresh: bool) -> bool:
        forget_listings([self.location] if afresh else [])
        with file_system_of(self.location) as (system, path), suppress(FileNotFoundError):
            details = system.info(path)
            versions = {version_in(details), self.version}
            return details["size"] == self.size and len(versions - {""}) < 2
        return False


def _chunks_of(stored: Any, most_bytes: int, advance: Advance) -> Iterator[bytes]:
    read = getattr(stored, "read1", stored.read)
    while most_bytes and (chunk := read(min(BLOCK_BYTES, most_bytes))):
        most_bytes -= len(chunk)
        advance(len(chunk))
        yield chunk


def _decompressed(chunks: Iterator[bytes], compression: str) -> Iterator[bytes]:
    """The `open` of lzma and of bz2 stops in silence at a damaged later stream, and zlib-ng's loses the last lines."""
    new_decompressor, refusal = _library_for(compression)
    padding = b"\0" if compression in ("gzip", "xz") else b""
    data = next(chunks, b"")
    while True:
        decompressor = new_decompressor()
        while not decompressor.eof:
            try:
                chunk = decompressor.decompress(getattr(decompressor, "unconsumed_tail", b"") + data, BLOCK_BYTES)
            except refusal as error:  # Zstandard has one exception for everything.
                raise (MemoryError() if "Allocation error" in str(error) else damage(error)) from None
            data = b""
            if chunk:
                yield chunk
            elif not decompressor.eof and not (data := next(chunks, b"")):
                raise damage("it ends in the middle of a compressed stream")
        later_chunks = filter(None, (each.lstrip(padding) for each in chunks))
        data = decompressor.unused_data.lstrip(padding) or next(later_chunks, b"")
        if not data:
            return


def _library_for(compression: str) -> tuple[Callable[[], Any], type[Exception]]:
    if compression == "gzip":
        zlib = import_module("zlib_ng.zlib_ng")  # It is about three times as fast as Python's zlib.
        return partial(zlib.decompressobj, wbits=31), zlib.error  # That number asks for gzip's header and checksum.
    if compression == "xz":
        return import_module("lzma").LZMADecompressor, import_module("lzma").LZMAError
    if compression == "bzip2":
        return import_module("bz2").BZ2Decompressor, OSError
    zstd = import_module(ZSTD)
    window = zstd.DecompressionParameter.window_log_max  # The default refuses what `zstd --long=31` writes.
    return partial(zstd.ZstdDecompressor, options={window: window.bounds()[1]}), zstd.ZstdError


def version_in(details: dict[str, Any]) -> str:
    """One file system may give a time as a date or as a number, and an ETag with quotes or without."""
    version = next((details[key] for key in _VERSION_KEYS if details.get(key) is not None), "")
    return str(version.timestamp() if hasattr(version, "timestamp") else version).strip('"')


@contextmanager
def file_system_of(url: str) -> Iterator[tuple[Any, str]]:
    """Give where the file itself is, past any cache, and its path there."""
    _, own, container = split_chain(url)
    with _remote_errors(url):
        yield import_module("fsspec").core.url_to_fs(own + container)


def forget_listings(locations: Iterable[str]) -> None:
    """Call this once for many files. fsspec then lists each of their folders only once more."""
    for url in (each for each in locations if "://" in each):
        with file_system_of(url) as (system, _):
            system.invalidate_cache()


@contextmanager
def _remote_errors(url: str) -> Iterator[None]:
    try:
        yield
    except (ImportError, MemoryError):
        raise
    except Exception as error:  # Each file system has errors of its own.
        reason = f"{type(error.__cause__ or error).__name__}: {error.__cause__ or error}"
        remedy = "Check the URL, and your access"
        if "range requests" in reason or "Cannot seek streaming" in reason:
            remedy = "Its server sends no ranges, so put simplecache:: before the URL to download it whole"
        raise ConnectionError(f"{redacted(url)} cannot be read ({redacted(reason)}). {remedy}.") from None


class _RemoteFile(io.RawIOBase):
    """Whatever goes wrong in it is a ConnectionError, and so is never taken for bad content."""

    def __init__(self, file: File, seeks: bool) -> None:
        cache, own, _ = split_chain(file.location)
        options: dict[str, Any] = {}
        if cache:  # It never asks whether its copy is stale, so each version gets a name of its own.
            sha256 = import_module("hashlib").sha256
            options[cache[:-2]] = {"cache_mapper": lambda path: sha256(f"{path} {file.version}".encode()).hexdigest()}
        if own.startswith(WEB):  # By default, aiohttp would end a request after five minutes.
            timeout = import_module("aiohttp").ClientTimeout(total=None, sock_connect=30, sock_read=300)
            one_request = {} if seeks or cache else {"block_size": 0}  # Many servers cannot send a range.
            options[own.partition(":")[0]] = {"client_kwargs": {"timeout": timeout}, **one_request}
        self._name = file.name
        with _remote_errors(file.name):
            self._opener = import_module("fsspec").open(file.location, expand=False, **options)
            self._file = self._opener.open()

    def read(self, size: int = -1) -> bytes:
        with _remote_errors(self._name):
            return bytes(self._file.read(size))

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        with _remote_errors(self._name):
            self._file.seek(offset, whence)
            return int(self._file.tell())

    def __exit__(self, *error: object) -> None:
        self._opener.close()
