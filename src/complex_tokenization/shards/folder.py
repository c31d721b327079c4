"""A job's hold on its folder: the lock, the plan, and the notes from which a killed job goes on."""

from __future__ import annotations

import errno
import fcntl
import os
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import msgspec

from ..base.atomic import remove_drafts, replacing
from ..reading.sections import Skipped
from .files import ShardFiles, has_files_of_ids
from .manifest import MANIFEST, PLAN, Manifest, Shard, read_manifest

_SHARD_NAME = re.compile(r"[0-9]{5,}(-[0-9]{4,})+")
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

    def begin(self, can_resume: bool) -> Manifest | None:
        """Refuse a folder that holds the shards of another plan. Return the manifest, if there is one."""
        manifest = read_manifest(self.path) if (self.path / MANIFEST).exists() else None
        is_used = manifest is not None or has_files_of_ids(self.path)
        earlier_plan = manifest.plan if manifest else self._plan_in_force()
        if is_used and not (can_resume and earlier_plan == self.plan):
            raise ValueError(
                f"{self.path} holds shards that may be of another model, text or options. "
                "Choose another folder, or delete this one."
            )
        # In this order, so that a worker which outlived an earlier job either sees the new plan or loses its draft.
        with replacing(self.path / PLAN) as file:
            file.write(self.plan.encode())
        remove_drafts(self.path)
        if not is_used:
            self._remove(_NOTES)
            self._remove_shards_but([])
        return manifest

    def finish(self, manifest: Manifest) -> None:
        self._remove_shards_but(manifest.shards)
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

    def _remove_shards_but(self, kept: list[Shard]) -> None:
        paths = {path for shard in kept for path in self.files.paths_of(shard.name)}
        for suffix in self.files.layout.suffixes:
            for path in set(self.path.glob(f"*{suffix}")) - paths:
                if _SHARD_NAME.fullmatch(path.name.removesuffix(suffix)):
                    path.unlink(missing_ok=True)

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
