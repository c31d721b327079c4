"""Finding the files that a user means, and opening them."""

from __future__ import annotations

import errno
import glob
import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path, PurePosixPath
from typing import Any

from .remote import is_on_the_web, opened, remote_errors

STANDARD_INPUT = "-"
FORMATS = ("text", "jsonl", "parquet")

ZSTD = "compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd"
_DECOMPRESSORS = {".gz": "gzip", ".xz": "lzma", ".bz2": "bz2", ".zst": ZSTD, ".zstd": ZSTD}
_FORMATS = {".jsonl": "jsonl", ".ndjson": "jsonl", ".json": "jsonl", ".parquet": "parquet", ".txt": "text"}


@dataclass(frozen=True)
class File:
    name: str  # As the user knows it.
    location: str  # An absolute path, a URL or "-", so that another process finds it too.
    size: int | None  # None for a stream, which can be read only once, and only here.
    version: str = ""  # Changes when the file does, where its file system tells.

    @property
    def decompressor(self) -> str | None:
        return _DECOMPRESSORS.get(self._suffixes[-1])

    @property
    def extension(self) -> str:
        return self._suffixes[-2 if self.decompressor else -1]

    @property
    def format(self) -> str:
        return _FORMATS.get(self.extension, "text")

    @property
    def _suffixes(self) -> list[str]:
        name = self.name.partition("?")[0] if is_on_the_web(self.name) else self.name
        return ["", "", *PurePosixPath(name.lower()).suffixes]

    @contextmanager
    def open(self, seeks: bool = False) -> Iterator[tuple[Any, Any]]:
        """Give the content, and under it the file as it is stored. Unless it `seeks`, a web file is only streamed."""
        with ExitStack() as stack:
            if self.location == STANDARD_INPUT:
                stored: Any = sys.stdin.buffer
            elif "://" in self.location:
                stored = stack.enter_context(opened(self.location, self.name, seeks))
            else:
                stored = stack.enter_context(Path(self.location).open("rb"))
            module = self.decompressor
            yield stack.enter_context(import_module(module).open(stored, "rb")) if module else stored, stored


def find_files(source: str | os.PathLike[str]) -> list[File]:
    """Return a file, or in name order those of a folder or a glob."""
    name = os.fspath(source)
    if name == STANDARD_INPUT:
        return [File("standard input", name, None)]
    if "://" in name:
        with remote_errors(name):
            files = _remote_files(name)
    elif os.path.lexists(name) or not glob.has_magic(name):
        files = _local_files(Path(name))
    else:
        matches = sorted(glob.glob(name, recursive=True))  # noqa: PTH207 (Path.glob takes no absolute pattern.)
        files = list(dict.fromkeys(file for match in matches for file in _local_files(Path(match))))
    if not files:
        raise FileNotFoundError(errno.ENOENT, "No file to read there", name)
    return files


def _local_files(path: Path) -> list[File]:
    def file_at(path: Path) -> File:
        status = path.stat()
        return File(
            str(path), str(path.absolute()), status.st_size if path.is_file() else None, str(status.st_mtime_ns)
        )

    def refuse(error: OSError) -> None:
        raise error

    if not path.is_dir():
        return [file_at(path)]
    paths: list[Path] = []
    for folder, folders, names in os.walk(path, onerror=refuse, followlinks=True):
        here = Path(folder).resolve()
        # A link back to a folder above would never end.
        folders[:] = (name for name in folders if _is_shown(name) and not here.is_relative_to((here / name).resolve()))
        paths += (Path(folder, name) for name in names if _is_shown(name))
    return _data_files([file_at(each) for each in sorted(paths, key=str) if each.is_file() or not each.exists()])


def _remote_files(url: str) -> list[File]:
    system, path = import_module("fsspec").core.url_to_fs(url)
    chain = url[url.index("::") :] if "::" in url else ""

    def file_at(path: str, details: dict[str, Any]) -> File:
        location = system.unstrip_protocol(path) + chain
        version = next((details[key] for key in ("ETag", "etag", "mtime", "LastModified") if key in details), "")
        return File(location.removesuffix(chain), location, details.get("size"), str(version))

    if glob.has_magic(path) and not (is_on_the_web(url) and "*" not in path):
        found = system.glob(path, detail=True)
        return [file_at(name, found[name]) for name in sorted(found) if found[name]["type"] != "directory"]
    if (details := system.info(path))["type"] != "directory":
        return [file_at(path, details)]
    found = system.find(path, detail=True)
    shown = (name for name in sorted(found) if all(map(_is_shown, name.removeprefix(path).split("/"))))
    return _data_files([file_at(name, found[name]) for name in shown])


def _is_shown(name: str) -> bool:
    return not name.startswith(".") and name not in ("_SUCCESS", "Thumbs.db", "desktop.ini", "__MACOSX", "__pycache__")


def _data_files(files: list[File]) -> list[File]:
    """In a folder of JSON Lines or Parquet, a README or a licence is not part of the corpus."""
    if not any(file.format != "text" and file.extension != ".json" for file in files):
        return files
    if others := [file.name for file in files if file.extension not in _FORMATS]:
        warnings.warn(f"Left out {len(others)} file(s) such as {others[0]}. Name a file to have it read.", stacklevel=2)
    return [file for file in files if file.extension in _FORMATS]
