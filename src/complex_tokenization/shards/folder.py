"""A job's hold on its folder: the lock, the plan, and the notes from which a killed job goes on."""

from __future__ import annotations

import errno
import fcntl
import os
import re
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

import msgspec

from ..base.atomic import remove_drafts, replacing
from ..reading.sections import Skipped
from .files import ShardFiles, files_of_ids
from .layouts import LAYOUTS
from .manifest import MANIFEST, PLAN, Manifest, Shard, ends_of, read_manifest

_SHARD_NAME = re.compile(r"[0-9]{5,}(-[0-9]{4,})+")
_NOTE_NAME = re.compile(r"\.[0-9]{5,}\.done")
_DIGEST = re.compile(r"[0-9a-f]{64}")
_LOCK = ".ctok.lock"  # Other programs have a .lock of their own.
_NO_LOCKS = (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP)


@dataclass
class Done:
    """What one task made."""

    shards: list[Shard] = field(default_factory=list)
    skipped: Skipped = field(default_factory=Skipped)


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Keep other jobs out. The system lets go of the lock when its process ends, however it ends."""
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / _LOCK
    busy = ValueError(f"Another job is writing to {folder}. Wait for it to end, or choose another folder.")
    with path.open("ab") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise busy from None
        except OSError as error:
            if error.errno not in _NO_LOCKS:
                raise
            warnings.warn(f"{folder} is on a file system without locks. Start no other job in it.", stacklevel=2)
        if not path.exists() or not os.path.samestat(path.stat(), os.fstat(file.fileno())):
            raise busy  # Its holder removed the file between our opening and our locking.
        try:
            yield
        finally:
            path.unlink(missing_ok=True)


@dataclass(frozen=True)
class ShardFolder:
    files: ShardFiles
    plan: str  # The digest of the job.

    @property
    def path(self) -> Path:
        return self.files.folder

    def begin(self, can_resume: bool, force: bool) -> Manifest | None:
        """Refuse a folder with files that are in this job's way. Return the job's manifest, if it has one already."""
        manifest = None
        with suppress(ValueError):
            manifest = read_manifest(self.path)
        plans = {self._plan_in_force()} - {None}
        if (self.path / MANIFEST).exists():
            plans.add(manifest.plan if manifest else None)
        if not can_resume or plans != {self.plan}:
            if not force:
                self._check_is_free()
            self._clear()
            manifest = None
        with replacing(self.path / PLAN) as file:
            file.write(self.plan.encode())
        remove_drafts(self.path)
        return manifest

    def finish(self, manifest: Manifest) -> None:
        joined = [ends for shard in manifest.shards if len(set(ends := ends_of(shard.name))) > 1]
        for path, name in self._named_like_shards().items():
            start, end = ends_of(name)
            is_part = start == end and any(first <= start <= last for first, last in joined)
            if is_part and path in self.files.paths_of(name):
                path.unlink(missing_ok=True)
        with replacing(self.path / MANIFEST) as file:
            file.write(msgspec.json.format(msgspec.json.encode(manifest)) + b"\n")
        remove_drafts(self.path)
        _remove([*self._notes(), self.path / PLAN])

    def check_held(self) -> None:
        """Call this with a draft open, before it becomes a file."""
        if self._plan_in_force() != self.plan:
            raise ValueError(
                f"{self.path} is not the folder that this job began in. All workers must share that folder, and "
                "nothing else may change it."
            )

    def note_of(self, task: int) -> Done | None:
        try:
            return msgspec.json.decode(self._note_path(task).read_bytes(), type=Done)
        except (FileNotFoundError, msgspec.DecodeError):
            return None

    def write_note(self, task: int, done: Done) -> None:
        with replacing(self._note_path(task)) as file:
            self.check_held()
            file.write(msgspec.json.encode(done))

    def _check_is_free(self) -> None:
        """A job that ended before its first shard leaves nothing of worth. Its plan shows that the rest is ours."""
        paths = [self.path / MANIFEST, *files_of_ids(self.path)]
        if not _DIGEST.fullmatch(self._plan_in_force() or ""):
            paths += [self.path / PLAN, *self._notes(), *self._named_like_shards()]
        if found := next(filter(Path.exists, paths), None):
            raise ValueError(
                f"{self.path} holds {found.name}, which may be your own, or of another model, text or options. Choose "
                f"another folder, or add --force (force=True) to replace {MANIFEST} and all files named like shards."
            )

    def _clear(self) -> None:
        """In this order, so that a worker which outlived an earlier job either misses its plan or loses its draft."""
        _remove([self.path / PLAN])
        remove_drafts(self.path)
        _remove([self.path / MANIFEST, *self._notes(), *self._named_like_shards()])

    def _named_like_shards(self) -> dict[Path, str]:
        """Return the files of any layout, each with its shard's name."""
        suffixes = {suffix for layout in LAYOUTS.values() for suffix in layout.suffixes}
        names = {path: path.name.removesuffix(suffix) for suffix in suffixes for path in self.path.glob(f"*{suffix}")}
        return {path: name for path, name in names.items() if _SHARD_NAME.fullmatch(name)}

    def _notes(self) -> list[Path]:
        return [path for path in self.path.iterdir() if _NOTE_NAME.fullmatch(path.name)]

    def _note_path(self, task: int) -> Path:
        return self.path / f".{task:05}.done"

    def _plan_in_force(self) -> str | None:
        try:
            return (self.path / PLAN).read_text(errors="replace")
        except FileNotFoundError:
            return None


def _remove(paths: Iterable[Path]) -> None:
    for path in paths:
        path.unlink(missing_ok=True)
