"""Writing a file so that it is either whole or untouched, and keeping other jobs out of a folder."""

import errno
import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from .errors import warn

_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_FOLDER_DRAFT = ".ctok-draft"


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Open a draft that takes the place of `path` if the block ends well. A path that cannot work fails at once."""
    target = Path(path)
    if target.exists() and not target.is_file() and not target.is_dir():  # A device or a pipe cannot be replaced.
        with target.open("wb") as file:
            yield file
        return
    with replacing_path(path) as draft, draft.open("r+b") as file:
        yield file
        file.flush()
        os.fsync(file.fileno())


@contextmanager
def replacing_path(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Likewise, for a writer that opens the draft itself."""
    target = Path(path)
    if target.is_dir():
        raise IsADirectoryError(errno.EISDIR, "Is a folder, so add a file name", str(path))
    if target.exists() and not target.is_file():
        raise OSError(errno.EINVAL, "Is a device or a pipe, so name a file", str(path))
    target = target.resolve()
    draft = target.with_name(f".{os.urandom(8).hex()}.draft")
    try:
        draft.touch(exist_ok=False)
        yield draft
        if target.exists():
            draft.chmod(target.stat().st_mode)
        draft.replace(target)
    except OSError as error:
        if error.filename == str(draft) or (error.filename is None and error.errno in _NO_ROOM):
            error.filename = str(path)  # The draft's name would tell the user nothing.
        raise
    finally:
        if draft.exists():
            draft.unlink()


def remove_drafts(folder: Path) -> None:
    """Clear away what a killed process left."""
    for draft in folder.glob(f".{'[0-9a-f]' * 16}.draft"):
        draft.unlink(missing_ok=True)


@contextmanager
def new_folder(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Make a draft folder whose files appear at `path` if the block ends well. Only an empty folder may be there.

    Such a folder is filled and never replaced, as it may be the working folder or a mounted volume.
    """
    target = Path(path).resolve()
    inside = target / _FOLDER_DRAFT
    if target.exists() and (not target.is_dir() or any(each != inside for each in target.iterdir())):
        raise FileExistsError(errno.EEXIST, "Is there already. Choose a new name, or an empty folder", str(path))
    beside = target.parent / f".{target.name}{_FOLDER_DRAFT}"
    if target.exists() and beside.exists():  # From a job that began before the folder was there.
        with _claimed(beside, target):
            pass
    with _claimed(inside if target.exists() else beside, target) as draft:
        yield draft
        if draft.parent == beside:
            draft.replace(target)
        else:
            for each in list(draft.iterdir()):
                each.replace(target / each.name)


@contextmanager
def _claimed(folder: Path, target: Path) -> Iterator[Path]:
    """Give an empty draft within a locked folder, which is removed afterwards."""
    import shutil

    if folder.is_symlink():
        raise FileExistsError(errno.EEXIST, "Is a link, so remove it", str(folder))
    draft = folder / "files"
    with ExitStack() as after_unlocking, locked(folder / "lock", target) as before_unlocking:
        after_unlocking.callback(_remove_if_empty, folder)
        before_unlocking.callback(shutil.rmtree, draft, ignore_errors=True)
        shutil.rmtree(draft, ignore_errors=True)
        draft.mkdir()
        yield draft


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()


def locked(lock: Path, target: Path) -> ExitStack:
    """Keep other jobs out of `target`. The system's lock ends with its process, while a soft lock could outlive it."""
    from filelock import FileLock

    lock.parent.mkdir(parents=True, exist_ok=True)
    held = ExitStack()
    try:
        held.enter_context(FileLock(lock, blocking=False, fallback_to_soft=False))
    except TimeoutError:
        raise OSError(errno.EBUSY, "Another job is writing it. Wait, or choose another folder", str(target)) from None
    except OSError as error:
        if error.errno not in (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP):
            raise
        warn(f"{target} is on a file system without locks. Start no other job in it.")
    if sys.platform != "win32":  # There an open file cannot be removed, and filelock does it afterwards.
        held.callback(lock.unlink, missing_ok=True)
    return held
