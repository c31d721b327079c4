"""Finding the files that a user means."""

import errno
import glob
import json
import os
import posixpath
import re
import stat
from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import Path

from ..base import WEB, redacted, split_chain, warn
from .files import File, file_system_of, forget_listings, version_in
from .sections import FORMAT_OF_EXTENSION, Options

_HIDDEN = re.compile(r"\..*|_SUCCESS|Thumbs\.db|desktop\.ini|__MACOSX|__pycache__", re.DOTALL)
_MEDIA = {".png", ".jpg", ".jpeg", ".gif", ".webp", ".ico", ".mp3", ".wav", ".flac", ".ogg", ".mp4", ".ttf", ".woff2"}
_ABOUT_THE_DATA = re.compile(
    r"(?i:readme|licen[cs]e|copying|notice|citation|changelog)(?i:\.(txt|md|rst|cff))?"
    r"|(README|LICEN[CS]E)[-_.].*|(dataset_infos?|dataset-metadata|datapackage)\.json"
)
_TRAINING_SPLIT = re.compile(r"(?<![^/._-])train(ing)?(?![^/._0-9-])")
_HELD_OUT_SPLIT = re.compile(r"(?<![^/._-])(test|testing|dev|val|valid|validation|eval)(?![^/._0-9-])")
_NAME_A_SPLIT = "and test rows must not get into training. Name each split that you want, as in"


def find_files(sources: list[str], options: Options) -> Iterator[list[File]]:
    """Yield for each source its file, or in name order those of its folder or glob."""
    forget_listings(sources)
    for source in sources:
        found = _remote_files(source) if "://" in source else _local_files(source)
        if isinstance(found, File):
            yield [found]
        elif files := _corpus_among(_with_saved_datasets(found), options):
            _refuse_several_splits(files, options)
            yield files
        else:
            raise FileNotFoundError(errno.ENOENT, "No file to read there", redacted(source))


def _is_shown(path: str, pattern: str) -> bool:
    """As in a shell, a glob finds what is hidden only where it asks for that."""
    asked = list(filter(_HIDDEN.fullmatch, pattern.split("/")))
    hidden = filter(_HIDDEN.fullmatch, path.split("/"))
    return all(name in asked or any(fnmatchcase(name, each) for each in asked) for name in hidden)


def _local_files(source: str) -> File | list[File]:
    if source == "-":
        return File.named("standard input", source, None)
    is_glob = glob.has_magic(source) and not os.path.lexists(source)
    matches = glob.glob(source, recursive=True) if is_glob else [source]  # noqa: PTH207 (Path takes no absolute one.)
    prefix = "" if Path(source).anchor else f"{Path.cwd()}{os.sep}"
    pattern = _with_slashes(source)
    files = []
    shown = [each for each in matches if _is_shown(_with_slashes(each), pattern)]
    for name in sorted({_with_slashes(name).removeprefix("./") for each in shown for name in _names_at(each)}):
        status = os.stat(name)  # noqa: PTH116 (A Path for each file would double the time.)
        size = status.st_size if stat.S_ISREG(status.st_mode) else None
        files.append(File.named(name, prefix + name, size, str(status.st_mtime_ns)))
    if is_glob or Path(source).is_dir():
        return [file for file in files if file.size is not None]  # A pipe or a socket is read only when it is named.
    return files[0]


def _with_slashes(name: str) -> str:
    """Names are sorted and taken apart in one form, so that Windows reads the same files in the same order."""
    return name.replace(os.sep, "/")


def _names_at(name: str) -> Iterator[str]:
    path = Path(name)
    if not path.is_dir():
        yield str(path)
        return
    for entry in [each for each in os.scandir(path) if not _HIDDEN.fullmatch(each.name)]:
        if not entry.is_dir():
            yield entry.path
        elif not path.resolve().is_relative_to(Path(entry).resolve()):  # A link to a folder above would never end.
            yield from _names_at(entry.path)


def _remote_files(url: str) -> File | list[File]:
    cache, own, container = split_chain(url)
    is_on_the_web = own.startswith(WEB)
    files = []
    with file_system_of(url) as (system, path):
        is_glob = "*" in path.partition("?")[0] if is_on_the_web else glob.has_magic(path)
        found = system.glob(path, detail=True) if is_glob else {path: system.info(path)}
        for match, details in list(found.items()):
            if details["type"] == "directory" or (match.endswith("/") and details.get("mimetype") == "text/html"):
                del found[match]
                found |= system.find(match, detail=True)
        for match, details in sorted(found.items()):
            is_link_to_index = is_on_the_web and match != path and match.rpartition("/")[2][:1] in ("", "?")
            if _is_shown(match, path) and not is_link_to_index:
                if is_on_the_web and "url" not in details:  # An index page gives only names.
                    details = system.info(match)
                name = system.unstrip_protocol(match)
                files.append(File.named(redacted(name), cache + name + container, details["size"], version_in(details)))
    return files[0] if path in found and not is_glob else files


def _with_saved_datasets(files: list[File]) -> list[File]:
    """Of a folder that `save_to_disk` of `datasets` wrote, keep the Arrow files that it lists, in its order."""
    by_name = {file.name: file for file in files}
    listed: dict[str, list[str]] = {}
    for file in [file for file in files if file.extension == ".json"]:
        folder, name = posixpath.split(file.name)
        if name == "dataset_dict.json":
            splits = _paths_in(file, "splits")
            if len(splits) > 1:
                raise ValueError(f"{file.name} lists several splits, {_NAME_A_SPLIT} {' or '.join(splits)}.")
            listed[folder] = []
        elif name == "state.json" and posixpath.join(folder, "dataset_info.json") in by_name:
            listed[folder] = _paths_in(file, "_data_files")
    names = dict.fromkeys(each for name in by_name for each in listed.get(name.rpartition("/")[0], [name]))
    for name in names.keys() - by_name.keys():
        raise FileNotFoundError(errno.ENOENT, "Its saved dataset lists it, but it is missing. Save that again", name)
    return [by_name[name] for name in names]


def _paths_in(file: File, key: str) -> list[str]:
    try:
        items = json.loads(b"".join(file.chunks()))[key]
        names = [item["filename"] if isinstance(item, dict) else item for item in items]
        return [posixpath.join(posixpath.dirname(file.name), name) for name in names]
    except (ValueError, LookupError, TypeError, RecursionError):
        raise ValueError(f"{file.name} is not as `save_to_disk` writes it. Save it again, or name its files.") from None


def _corpus_among(files: list[File], options: Options) -> list[File]:
    """Among data alone, a README or a licence does not belong to the corpus. Among source code, it does."""
    about = {file.name: file for file in files if _ABOUT_THE_DATA.fullmatch(file.name.rpartition("/")[2])}
    kinds = {file.extension: file for file in files if file.name not in about and file.extension not in _MEDIA}
    is_data = options.format or kinds.keys() <= FORMAT_OF_EXTENSION.keys()
    is_data = is_data and any(options.format_of(file) != "text" for file in kinds.values())
    left_out = {name for name, file in about.items() if is_data or file.extension == ".json"}
    left_out |= {file.name for file in files if file.extension in _MEDIA}
    if left_out:
        warn(f"Left out {len(left_out)} file(s) such as {min(left_out)}. Name one to read it.")
    return [file for file in files if file.name not in left_out]


def _refuse_several_splits(files: list[File], options: Options) -> None:
    """Only data has splits: train.py beside test.py is source code."""
    names = [file.name for file in files if file.extension in (".txt", ".raw", "") or options.format_of(file) != "text"]
    start = posixpath.commonprefix(names).rfind("/") + 1
    training = [found for name in names if "train" in name and (found := _TRAINING_SPLIT.search(name, start))]
    for name in names if training else ():
        if _HELD_OUT_SPLIT.search(name, start) and not _TRAINING_SPLIT.search(name, start):
            example = glob.escape(training[0].string[: training[0].end()]) + "*"
            raise ValueError(f"{training[0].string} and {name} are of different splits, {_NAME_A_SPLIT} '{example}'.")
