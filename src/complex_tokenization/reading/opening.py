"""A file as it was listed, and opening that very file."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from posixpath import splitext
from typing import Any

from . import remote
from .compression import DECOMPRESSORS, DamagedFileError, decompressed

STANDARD_INPUT = "-"

State = tuple[int | None, str]  # A size and a version.


@dataclass(frozen=True)
class File:
    name: str  # As the user knows it.
    location: str  # An absolute path, a URL or "-", so that another process finds it too.
    size: int | None  # None for a stream, which can be read only once, and only here.
    version: str = ""  # Changes when the file does, where its file system tells.

    @property
    def decompressor(self) -> str | None:
        return DECOMPRESSORS.get(self._suffixes[-1])

    @property
    def extension(self) -> str:
        return self._suffixes[-2 if self.decompressor else -1]

    @property
    def base_name(self) -> str:
        name = self.name.partition("?")[0] if remote.is_on_the_web(self.name) else self.name
        return name.rpartition("/")[2]

    @property
    def _suffixes(self) -> tuple[str, str]:
        """The last two. A `Path` would double the time for a folder of small files."""
        stem, last = splitext(self.base_name.lower())
        return splitext(stem)[1], last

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


def _local_state(stored: Any) -> State:
    status = os.fstat(stored.fileno())
    return status.st_size, str(status.st_mtime_ns)
