"""Files behind fsspec, with the errors and the methods of local ones."""

from __future__ import annotations

import io
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from datetime import datetime
from importlib import import_module
from typing import Any

# What each file system calls that which changes with a file.
_VERSION_KEYS = (
    *("ETag", "etag", "mtime", "LastModified", "Last-Modified", "last_modified", "updated", "modified", "modify"),
    *("modificationTime", "Content-MD5", "Digest", "blob_id", "sha", "hex", "CRC", "created"),
)
_CACHES = ("simplecache", "filecache", "blockcache")


@dataclass(frozen=True)
class Url:
    """In simplecache::zip://a.txt::s3://b.zip, a cache comes before the file's own URL, and a container after it."""

    before: tuple[str, ...]
    own: str
    after: tuple[str, ...]

    @classmethod
    def parse(cls, url: str) -> Url:
        links = url.split("::")
        own = 0
        while own < len(links) - 1 and links[own].removesuffix("://") in _CACHES:
            own += 1
        return cls(tuple(links[:own]), links[own], tuple(links[own + 1 :]))

    def around(self, own: str) -> str:
        return "::".join([*self.before, own, *self.after])

    def file_system(self) -> tuple[Any, str]:
        """Return where the file itself is, past any cache, and its path there."""
        system, path = import_module("fsspec").core.url_to_fs("::".join([self.own, *self.after]))
        return system, path


@dataclass(frozen=True)
class _NameInCache:
    """A cache never asks whether its copy is stale, so each version gets a name of its own."""

    version: str

    def __call__(self, path: str) -> str:
        import hashlib

        return hashlib.sha256(f"{path} {self.version}".encode()).hexdigest()


def is_on_the_web(url: str) -> bool:
    return url.startswith(("http://", "https://"))


def version_in(details: dict[str, Any]) -> str:
    for key in _VERSION_KEYS:
        value = details.get(key)
        if key == "created" and isinstance(value, datetime):  # memory:// gives a number when it lists a folder.
            value = value.timestamp()
        if value is not None:
            return str(value)
    return ""


def watcher(url: str, name: str) -> Callable[[], tuple[int | None, str]]:
    """Return a function that asks for the size and the version that the file has now."""
    with remote_errors(name):
        system, path = Url.parse(url).file_system()

    def state() -> tuple[int | None, str]:
        with remote_errors(name):
            system.invalidate_cache(path)
            details = system.info(path)
        return details.get("size"), version_in(details)

    return state


@contextmanager
def remote_errors(url: str) -> Iterator[None]:
    try:
        yield
    except (ImportError, MemoryError):
        raise
    except Exception as error:  # Each file system has errors of its own.
        cause = error.__cause__ or error
        reason = f"{type(cause).__name__}: {cause}"
        remedy = "Check the URL, and your access"
        if "range requests" in reason or "Cannot seek streaming" in reason:
            remedy = "Its server sends no ranges, so put simplecache:: before the URL to download it whole"
        raise ConnectionError(f"{url} cannot be read ({reason}). {remedy}.") from None


@contextmanager
def opened(url: str, name: str, version: str, seeks: bool) -> Iterator[io.BufferedReader]:
    options = _open_options(Url.parse(url), version, seeks)
    with ExitStack() as stack:
        with remote_errors(name):
            file = stack.enter_context(import_module("fsspec").open(url, expand=False, **options))
        yield io.BufferedReader(_Raw(file, name))


def _open_options(url: Url, version: str, seeks: bool) -> dict[str, Any]:
    """Return fsspec's options, by protocol."""
    options: dict[str, Any] = {}
    for cache in url.before:
        options[cache.removesuffix("://")] = {"cache_mapper": _NameInCache(version)}
    if is_on_the_web(url.own):
        # By default, aiohttp would end a request after five minutes.
        timeout = import_module("aiohttp").ClientTimeout(total=None, sock_connect=30, sock_read=300)
        web: dict[str, Any] = {"client_kwargs": {"timeout": timeout}}
        if not seeks and not url.before:
            web["block_size"] = 0  # One request, as many servers cannot send a range.
        options[url.own.partition("://")[0]] = web
    return options


class _Raw(io.RawIOBase):
    def __init__(self, file: Any, name: str) -> None:
        self._file = file
        self._name = name

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        with remote_errors(self._name):
            data = self._file.read(len(buffer))
        buffer[: len(data)] = data
        return len(data)

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        with remote_errors(self._name):
            self._file.seek(offset, whence)
        return self.tell()

    def tell(self) -> int:
        return int(self._file.tell())
