"""A file as it was listed, and the bytes of that very file, from a disk or through fsspec."""

import io
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from importlib import import_module
from posixpath import splitext
from typing import Any, NamedTuple, Self

from ..base.urls import WEB, redacted, split_chain
from .compression import COMPRESSIONS, BadFileError, decompressed

BLOCK_BYTES = 1 << 18

# What each file system calls that which changes with a file. On the web, fsspec's `ukey` is only the URL.
_VERSION_KEYS = (
    *("ETag", "etag", "mtime", "LastModified", "Last-Modified", "last_modified", "updated", "modified", "modify"),
    *("modificationTime", "Content-MD5", "Digest", "blob_id", "sha", "hex", "CRC", "created"),
)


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
        compression = COMPRESSIONS.get(extension)
        return cls(name, location, size, version, splitext(stem)[1] if compression else extension, compression)

    def __repr__(self) -> str:
        return f"File({self.name!r})"  # Dask logs the arguments of a task that fails.

    @property
    def is_on_disk(self) -> bool:
        return self.size is not None and "://" not in self.location

    def chunks(self, start: int = 0, end: int | None = None, advance: Callable[[int], object] = int) -> Iterator[bytes]:
        """Yield the content as it comes, so that a pipe is answered line by line, and an archive gives all it can."""
        with self.opened(seeks=end is not None) as stored:
            if start:
                stored.seek(start)
            chunks = _chunks_of(stored, sys.maxsize if end is None else end - start, advance)
            yield from decompressed(chunks, self.compression, BLOCK_BYTES) if self.compression else chunks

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


def _chunks_of(stored: Any, most_bytes: int, advance: Callable[[int], object]) -> Iterator[bytes]:
    read = getattr(stored, "read1", stored.read)
    while most_bytes and (chunk := read(min(BLOCK_BYTES, most_bytes))):
        most_bytes -= len(chunk)
        advance(len(chunk))
        yield chunk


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
            self._file = import_module("fsspec").open(file.location, expand=False, **options).open()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        with _remote_errors(self._name):
            data = self._file.read(len(buffer))
        buffer[: len(data)] = data
        return len(data)

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        with _remote_errors(self._name):
            if (offset, whence) != (0, io.SEEK_CUR):  # That is how `tell` asks, and a stream cannot seek.
                self._file.seek(offset, whence)
            return int(self._file.tell())

    def __exit__(self, *error: object) -> None:
        self._file.close()
