"""Files behind fsspec, with the errors and the methods of local ones."""

import io
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from importlib import import_module
from typing import Any


def is_on_the_web(url: str) -> bool:
    return url.startswith(("http://", "https://"))


@contextmanager
def remote_errors(url: str) -> Iterator[None]:
    try:
        yield
    except (ImportError, MemoryError):
        raise
    except Exception as error:  # Each file system has errors of its own.
        cause = error.__cause__ or error
        reason = f"{type(cause).__name__}: {cause}"
        raise ConnectionError(f"{url} cannot be read ({reason}). Check the URL, and your access.") from None


@contextmanager
def opened(url: str, name: str, seeks: bool) -> Iterator[io.BufferedReader]:
    options = {}
    if is_on_the_web(url) and not seeks:
        # One request, as many servers cannot send a range. By default, aiohttp would end it after five minutes.
        timeout = import_module("aiohttp").ClientTimeout(total=None, sock_connect=30, sock_read=300)
        options = {"block_size": 0, "client_kwargs": {"timeout": timeout}}
    with ExitStack() as stack:
        with remote_errors(name):
            file = stack.enter_context(import_module("fsspec").open(url, expand=False, **options))
        yield io.BufferedReader(_Raw(file, name))


class _Raw(io.RawIOBase):
    def __init__(self, file: Any, name: str) -> None:
        self._file, self._name = file, name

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
