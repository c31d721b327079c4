"""A job's hold on its folder: the lock, the plan, and the notes from which a killed job goes on."""

from __future__ import annotations

import errno
import fcntl
import os
import warnings
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import msgspec

from ..base.atomic import remove_drafts, replacing
from ..reading.faults import Skipped
from .files import ShardFiles, has_files_of_ids
from .manifest import MANIFEST, PLAN, Manifest, Shard, read_manifest, shard_name

_LOCK = ".lock"
_NOTES = ".[0-9]*.done"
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

    def begin(self, same_plans: Collection[str]) -> Manifest | None:
        """Refuse a folder that holds the shards of a plan not among these. Return the manifest, if there is one."""
        manifest = read_manifest(self.path) if (self.path / MANIFEST).exists() else None
        is_used = manifest is not None or has_files_of_ids(self.path)
        earlier_plan = manifest.plan if manifest else self._plan_in_force()
        if is_used and earlier_plan not in same_plans:
            raise ValueError(
                f"{self.path} holds shards that may be of another model, text or options. "
                "Choose another folder, or delete this one."
            )
        # In this order, so that a worker which outlived an earlier job either sees the new plan or loses its draft.
        with replacing(self.path / PLAN) as file:
            file.write(self.plan.encode())
        remove_drafts(self.path)
        if not is_used:
            left_over = [f"[0-9]*-[0-9]*{suffix}" for suffix in self.files.layout.suffixes]
            self._remove(_NOTES, *left_over)
        return manifest

    def finish(self, manifest: Manifest) -> None:
        with replacing(self.path / MANIFEST) as file:
            file.write(msgspec.json.format(msgspec.json.encode(manifest)) + b"\n")
        remove_drafts(self.path)
        self._remove(_NOTES, PLAN)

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

    def whole_shards(self, task: int) -> list[Shard]:
        """Return the task's shards, up to the first one that is missing or damaged."""
        shards: list[Shard] = []
        while True:
            name = shard_name(task, len(shards))
            try:
                stored = self.files.load(name)
            except ValueError:
                return shards
            shards.append(Shard(name, documents=stored.documents, tokens=len(stored.ids)))

    def _note_path(self, task: int) -> Path:
        return self.path / f".{task:05}.done"

    def _plan_in_force(self) -> str | None:
        try:
            return (self.path / PLAN).read_text()
        except FileNotFoundError:
            return None

    def _remove(self, *patterns: str) -> None:
        for pattern in patterns:
            for path in self.path.glob(pattern):
                path.unlink(missing_ok=True)
