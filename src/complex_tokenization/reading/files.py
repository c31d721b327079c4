"""Finding the files that a user means."""

from __future__ import annotations

import errno
import os
from fnmatch import fnmatchcase
from pathlib import PurePosixPath

from .file_systems import LocalFiles, RemoteFiles, is_shown
from .opening import STANDARD_INPUT, File
from .options import Options
from .saved_datasets import with_datasets_in_order
from .selection import corpus_of_folder, without_descriptions

__all__ = ["File", "Location", "find_files"]

Location = str | os.PathLike[str]


def find_files(source: Location, options: Options | None = None) -> list[File]:
    """Return a file, or in name order those of a folder or a glob."""
    name = os.fspath(source)
    if name == STANDARD_INPUT:
        return [File.named("standard input", name, None)]
    options = options or Options()
    system = RemoteFiles(name) if "://" in name else LocalFiles(name)
    files = _files_of_glob(system, options) if system.is_glob else _files_at(system.path, system, options)
    if not files:
        raise FileNotFoundError(errno.ENOENT, "No file to read there", name)
    return files


def _files_at(path: str, system: LocalFiles | RemoteFiles, options: Options) -> list[File]:
    if not system.is_folder(path):
        return [system.file_at(path)]
    files = with_datasets_in_order(system.files_under(path))
    return corpus_of_folder(files, options)


def _files_of_glob(system: LocalFiles | RemoteFiles, options: Options) -> list[File]:
    named_hidden = [segment for segment in system.path.split("/") if not is_shown(segment)]
    folders: set[PurePosixPath] = set()
    files = []
    for match in sorted(system.matches()):
        path = PurePosixPath(match)
        if not all(_is_wanted(segment, named_hidden) for segment in path.parts):
            continue
        if folders and not folders.isdisjoint(path.parents):
            continue  # It came with its folder.
        if system.is_folder(match):
            folders.add(path)
        files += _files_at(match, system, options)
    return without_descriptions(list(dict.fromkeys(files)), options)


def _is_wanted(name: str, named_hidden: list[str]) -> bool:
    """As in a shell, a glob finds what is hidden only where it asks for that."""
    return is_shown(name) or any(fnmatchcase(name, pattern) for pattern in named_hidden)
