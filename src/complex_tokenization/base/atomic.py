"""Writing a file so that it is either whole or untouched."""

import errno
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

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
            error.filename = str(path)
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
    import shutil

    target = Path(path).resolve()
    inside = target / _FOLDER_DRAFT
    if target.exists() and (not target.is_dir() or any(each != inside for each in target.iterdir())):
        raise FileExistsError(errno.EEXIST, "Is there already. Choose a new name, or an empty folder", str(path))
    beside = target.parent / f".{target.name}{_FOLDER_DRAFT}"
    draft = inside if target.exists() else beside
    try:
        if draft != beside and beside.exists():
            with _claimed(beside):
                shutil.rmtree(beside)
        with _claimed(draft):
            try:
                yield draft
                if draft == beside:
                    draft.replace(target)
                else:
                    for each in list(draft.iterdir()):
                        each.replace(target / each.name)
            finally:
                shutil.rmtree(draft, ignore_errors=True)
    except OSError as error:
        is_ours = str(error.filename).startswith((str(beside), str(inside)))
        if is_ours or (error.filename is None and error.errno in _NO_ROOM):
            error.filename = str(path)
        raise


@contextmanager
def _claimed(draft: Path) -> Iterator[None]:
    """Keep other jobs out, and clear away what a killed one left. Its lock ended with it."""
    import fcntl
    import shutil

    draft.mkdir(parents=True, exist_ok=True)
    handle = os.open(draft, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    try:
        try:
            fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError as error:
            if isinstance(error, BlockingIOError):  # Any other error means a file system without locks.
                raise OSError(errno.EBUSY, "Another job is writing it. Choose another name", str(draft)) from None
        for each in list(draft.iterdir()):
            (shutil.rmtree if each.is_dir() else os.unlink)(each)
        yield
    finally:
        os.close(handle)
