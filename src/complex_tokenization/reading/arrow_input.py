"""A file as pyarrow reads it, with a failing disk or network kept apart from bad content."""

import io
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from ..base.extras import import_extra
from .compression import DamagedFileError
from .opening import File


class ArrowInput:
    """Remembers a failed read, as pyarrow may reword it, and raises OSError for damage too."""

    closed = False

    def __init__(self, content: Any, name: str) -> None:
        self._content = content
        self._name = name
        self._failure: OSError | None = None
        self._position = 0
        self.size: int = content.seek(0, io.SEEK_END)
        self.ran_out = False

    def tell(self) -> int:
        return self._position

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        origins = {io.SEEK_SET: 0, io.SEEK_CUR: self._position, io.SEEK_END: self.size}
        self._position = max(origins[whence] + offset, 0)
        return self._position

    def read(self, size: int) -> bytes:
        left = self.size - self._position
        if left <= 0:
            self.ran_out = size > 0
            return b""
        try:
            self._content.seek(self._position)
            data: bytes = self._content.read(min(size, left))  # A damaged file may ask for any size.
        except OSError as error:
            self._failure = error
            raise
        self._position += len(data)
        return data

    @contextmanager
    def sorting_errors(self) -> Iterator[None]:
        """Raise DamagedFileError for what the content is to blame for, and for nothing else."""
        arrow = import_extra("pyarrow", "parquet")
        try:
            yield
        except MemoryError:
            raise
        except arrow.ArrowNotImplementedError as error:
            problem = f"{self._name} has what this pyarrow cannot read ({error})"
            raise ValueError(f"{problem}. Upgrade pyarrow, or if the file is damaged, fetch it again.") from None
        except (arrow.ArrowException, OSError, EOFError, UnicodeError) as error:
            raise self._failure or DamagedFileError(error) from None


@contextmanager
def arrow_input(content: Any, file: File) -> Iterator[ArrowInput]:
    with ExitStack() as stack:
        if file.size is None or file.decompressor:  # These cannot seek.
            copy = stack.enter_context(tempfile.TemporaryFile())
            shutil.copyfileobj(content, copy)
            content = copy
        yield ArrowInput(content, file.name)
