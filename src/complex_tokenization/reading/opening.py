"""A file as it was listed, and opening that very file."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from posixpath import splitext
from typing import Any, NamedTuple

from . import remote
from .compression import DECOMPRESSORS, DamagedFileError, decompressed

STANDARD_INPUT = "-"

State = tuple[int | None, str]  # A size and a version.


class File(NamedTuple):
    """A corpus may have millions, so all here is cheap: no dataclass, and no `Path`."""

    name: str  # As the user knows it.
    location: str  # An absolute path, a URL or "-", so that another process finds it too.
    size: int | None  # None for a stream, which can be read only once, and only here.
    version: str  # Changes when the file does, where its file system tells.
    extension: str  # Under that of a decompressor.
    decompressor: str | None

    @classmethod
    def named(cls, name: str, location: str, size: int | None, version: str = "") -> File:
        stem, extension = splitext(_base_name(name).lower())
        decompressor = DECOMPRESSORS.get(extension)
        if decompressor:
            extension = splitext(stem)[1]
        return cls(name, location, size, version, extension, decompressor)

    @property
    def base_name(self) -> str:
        return _base_name(self.name)

    @contextmanager
    def open(self, seeks: bool = False) -> Iterator[tuple[Any, Any]]:
        """Give the content, and under it the file as it is stored. Unless it `seeks`, a web file is only streamed."""
        with ExitStack() as stack:
            stored = self._stored(stack, seeks and not self.decompressor)
            try:
                content = decompressed(stored, self.decompressor) if self.decompressor else stored
                yield content, stored
            except DamagedFileError as error:
                raise ValueError(f"{self.name} is cut off or damaged ({error}). Fetch it again.") from None
            except OSError as error:
                if error.errno and not error.filename:
                    error.filename = self.name
                raise

    def _stored(self, stack: ExitStack, seeks: bool) -> Any:
        if self.location == STANDARD_INPUT:
            return sys.stdin.buffer
        if "://" in self.location:
            stack.enter_context(self._unchanged(remote.watcher(self.location, self.name)))
            return stack.enter_context(remote.opened(self.location, self.name, self.version, seeks))
        stored = stack.enter_context(Path(self.location).open("rb"))  # noqa: SIM115
        if self.size is not None:
            stack.enter_context(self._unchanged(partial(_local_state, stored)))
        return stored

    @contextmanager
    def _unchanged(self, state: Callable[[], State]) -> Iterator[None]:
        self._check(*state())
        try:
            yield
        except ValueError:  # What looks like bad content may be a file that is being written.
            self._check(*state())
            raise
        self._check(*state())

    def _check(self, size: int | None, version: str) -> None:
        if size is not None and self.size is not None and size != self.size:
            change = f"it had {self.size:,} bytes, and now has {size:,}"
        elif version and self.version and version.strip('"') != self.version.strip('"'):  # Some listings quote ETags.
            change = "it has another time of change or ETag, which copies for workers must keep too"
        else:
            return
        raise OSError(f"{self.name} changed after it was listed: {change}. Start anew once nothing writes to it.")


def one_of_each_extension(files: Iterable[File]) -> Iterable[File]:
    return {file.extension: file for file in files}.values()


def _base_name(name: str) -> str:
    if "?" in name and remote.is_on_the_web(name):
        name = name.partition("?")[0]
    return name.rpartition("/")[2]


def _local_state(stored: Any) -> State:
    status = os.fstat(stored.fileno())
    return status.st_size, str(status.st_mtime_ns)
