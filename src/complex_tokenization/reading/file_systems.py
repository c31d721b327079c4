"""Listing local files and those behind a URL, through the same methods."""

import glob
import os
import stat
from collections.abc import Iterator
from operator import attrgetter
from pathlib import Path
from typing import Any

from .opening import File
from .remote import Url, is_on_the_web, remote_errors, version_in

_HIDDEN = ("_SUCCESS", "Thumbs.db", "desktop.ini", "__MACOSX", "__pycache__")


def is_shown(name: str) -> bool:
    return not name.startswith(".") and name not in _HIDDEN


class LocalFiles:
    def __init__(self, path: str) -> None:
        self.path = path
        self.is_glob = glob.has_magic(path) and not os.path.lexists(path)

    def matches(self) -> list[str]:
        return glob.glob(self.path, recursive=True)  # noqa: PTH207 (Path.glob takes no absolute pattern.)

    def is_folder(self, path: str) -> bool:
        return Path(path).is_dir()

    def file_at(self, path: str) -> File:
        return _local_file(str(Path(path)), str(Path(path).absolute()))

    def files_under(self, path: str) -> list[File]:
        files = sorted(_files_under(Path(path)), key=attrgetter("name"))
        return [file for file in files if file.size is not None]  # A pipe or a socket is read only when it is named.


def _files_under(top: Path) -> Iterator[File]:
    unlisted = [top]
    while unlisted:
        folder = unlisted.pop()
        real_folder = folder.resolve()
        name_start = str(folder / "_")[:-1]
        location_start = str(folder.absolute() / "_")[:-1]
        with os.scandir(folder) as entries:
            for entry in entries:
                name = entry.name
                if not is_shown(name):
                    continue
                if not entry.is_dir():
                    yield _local_file(name_start + name, location_start + name)
                # A link back to a folder above would never end.
                elif not real_folder.is_relative_to((real_folder / name).resolve()):
                    unlisted.append(folder / name)


def _local_file(name: str, location: str) -> File:
    status = os.stat(name)  # noqa: PTH116 (A Path for each file would double the time.)
    size = status.st_size if stat.S_ISREG(status.st_mode) else None
    return File.named(name, location, size, str(status.st_mtime_ns))


class RemoteFiles:
    def __init__(self, url: str) -> None:
        self._name = url
        self._url = Url.parse(url)
        self._details: dict[str, dict[str, Any]] = {}
        with remote_errors(url):
            self._system, self.path = self._url.file_system()
            self._system.invalidate_cache()
        self._is_on_the_web = is_on_the_web(self.path)
        self.is_glob = "*" in self.path if self._is_on_the_web else glob.has_magic(self.path)

    def matches(self) -> list[str]:
        with remote_errors(self._name):
            self._details = self._system.glob(self.path, detail=True)
        return list(self._details)

    def is_folder(self, path: str) -> bool:
        if path not in self._details:
            self._look_up(path)
        details = self._details[path]
        is_index_page = path.endswith("/") and details.get("mimetype") == "text/html"
        return details["type"] == "directory" or is_index_page

    def file_at(self, path: str) -> File:
        if self._is_on_the_web and "url" not in self._details[path]:  # An index page gives only names.
            self._look_up(path)
        details = self._details[path]
        name = self._system.unstrip_protocol(path)
        return File.named(name, self._url.around(name), details.get("size"), version_in(details))

    def files_under(self, path: str) -> list[File]:
        with remote_errors(self._name):
            found = self._system.find(path, detail=True)
        self._details.update(found)
        files = []
        for name in sorted(found):
            segments = name.removeprefix(path).split("/")
            # An index page links to itself, in other orders.
            is_own_link = self._is_on_the_web and segments[-1][:1] in ("", "?")
            if all(map(is_shown, segments)) and not is_own_link:
                files.append(self.file_at(name))
        return files

    def _look_up(self, path: str) -> None:
        with remote_errors(self._name):
            self._details[path] = self._system.info(path)
