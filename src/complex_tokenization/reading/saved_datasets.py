"""The folders that `save_to_disk` of Hugging Face's `datasets` writes."""

import errno
import posixpath
from typing import TypeVar

import msgspec

from .opening import File
from .selection import warn_of_left_out

_STATE = "state.json"
_INFO = "dataset_info.json"
_SPLITS = "dataset_dict.json"

_Record = TypeVar("_Record")


class _DataFile(msgspec.Struct):
    filename: str


class _State(msgspec.Struct):
    data_files: list[_DataFile] = msgspec.field(name="_data_files")


class _Splits(msgspec.Struct):
    splits: list[str]


def with_datasets_in_order(files: list[File]) -> list[File]:
    """Put the Arrow files that each saved dataset lists, in its order, in the place of its whole folder."""
    by_name = {file.name: file for file in files}
    saved = _saved_datasets(by_name)
    if not saved:
        return files
    ordered: dict[File, None] = {}
    for file in files:
        folder = _outermost_folder(file.name, saved)
        in_its_place = [file] if folder is None else saved[folder]
        ordered.update(dict.fromkeys(in_its_place))
    warn_of_left_out([file for file in files if file not in ordered and not _is_bookkeeping(file)])
    return list(ordered)


def _saved_datasets(by_name: dict[str, File]) -> dict[str, list[File]]:
    """Return the data files of each folder. A folder's name is empty or ends in a slash."""
    saved = {}
    for name, file in by_name.items():
        if not name.endswith((_STATE, _SPLITS)):
            continue
        base_name = posixpath.basename(name)
        folder = name.removesuffix(base_name)
        if base_name == _STATE and folder + _INFO in by_name:
            saved[folder] = _data_files(folder, by_name)
        elif base_name == _SPLITS:
            saved[folder] = []
            for split in _read(file, _Splits).splits:
                saved[folder] += _data_files(f"{folder}{split}/", by_name)
    return saved


def _data_files(folder: str, by_name: dict[str, File]) -> list[File]:
    state = _read(_listed(folder + _STATE, by_name), _State)
    return [_listed(folder + each.filename, by_name) for each in state.data_files]


def _listed(name: str, by_name: dict[str, File]) -> File:
    if name not in by_name:
        raise FileNotFoundError(errno.ENOENT, "Its saved dataset lists it, but it is missing. Save that again", name)
    return by_name[name]


def _read(file: File, kind: type[_Record]) -> _Record:
    with file.open() as (content, _):
        try:
            return msgspec.json.decode(content.read(), type=kind)
        except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
            message = f"{file.name} is not as `save_to_disk` writes it ({error})"
            raise ValueError(f"{message}. Save the dataset again, or name its files.") from None


def _outermost_folder(name: str, saved: dict[str, list[File]]) -> str | None:
    return min((folder for folder in saved if name.startswith(folder)), key=len, default=None)


def _is_bookkeeping(file: File) -> bool:
    is_cache = file.base_name.startswith("cache-") and file.extension == ".arrow"  # What `map` leaves there.
    return is_cache or file.base_name in (_STATE, _INFO, _SPLITS)
