"""A folder of shards: loading them, and the plan and the notes from which a killed job goes on."""

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import pairwise
from pathlib import Path

import msgspec
import numpy as np

from ..base import remove_drafts, replacing
from .layouts import LAYOUTS, WITH_MASK, Ids, Layout, Stored, require
from .manifest import MANIFEST, PLAN, Manifest, Shard, ends_of, read_manifest

_SHARD_NAME = re.compile(r"[0-9]{5,}(-[0-9]{4,})+")
_NOTE_NAME = re.compile(r"\.[0-9]{5,}\.done")
_DIGEST = re.compile(r"[0-9a-f]{64}")


class ShardFolder:
    def __init__(self, path: Path, layout: Layout, dtype: str) -> None:
        self.path = path
        self.layout = layout
        self.dtype = np.dtype(dtype).newbyteorder("<")
        self.plan = ""  # The digest of the job that has begun in it.

    @classmethod
    def of(cls, manifest: Manifest, path: Path) -> "ShardFolder":
        file = path / MANIFEST
        layout = WITH_MASK if manifest.chat else LAYOUTS.get(manifest.layout)
        if layout is None:
            raise ValueError(f"{file} names the unknown layout {manifest.layout!r}. Upgrade complex_tokenization.")
        if manifest.dtype not in layout.dtypes:
            raise ValueError(f"{file} is damaged (its dtype is {manifest.dtype!r}). Encode into another folder.")
        return cls(path, layout, manifest.dtype)

    def paths_of(self, name: str) -> list[Path]:
        return [self.path / f"{name}{suffix}" for suffix in self.layout.suffixes]

    def load(self, shard: Shard | str, check_all: bool = True) -> Stored:
        """Load this very shard, or any of this name. Without `check_all`, only the first and last bound are read."""
        name = shard if isinstance(shard, str) else shard.name
        try:
            stored = self.layout.load(self.paths_of(name), self.dtype)
            require(not check_all or stored.is_in_order(), "its bounds are out of order")
            sizes = (len(stored.cuts) + 1, len(stored.ids))
            require(isinstance(shard, str) or sizes == (shard.documents, shard.tokens), "it is not the manifest's")
        except (ValueError, FileNotFoundError) as error:
            remedy = "Run the command that wrote it again, to have it made anew."
            raise ValueError(f"The shard {self.path / name} is missing or damaged ({error}). {remedy}") from None
        return stored

    def has_whole(self, shard: Shard | str) -> bool:
        try:
            self.load(shard)
        except ValueError:
            return False
        return True

    def in_order(self, shards: list[Shard]) -> Iterator[tuple[Ids, bool]]:
        """Yield what each shard has of each document, and whether the document ends with that."""
        for shard in shards:
            stored = self.load(shard)
            for number, (start, end) in enumerate(pairwise(stored.bounds().tolist()), start=1):
                yield stored.ids[start:end], number < shard.documents or not shard.continues

    def begin(self, plan: str, can_resume: bool, force: bool) -> Manifest | None:
        """Refuse a folder with files that are in this job's way. Return the job's manifest, if it has one already."""
        self.plan = plan
        manifest = None
        with suppress(ValueError):
            manifest = read_manifest(self.path)
        plans = {self._plan_in_force()} - {None}
        if (self.path / MANIFEST).exists():
            plans.add(manifest.plan if manifest else None)
        if not can_resume or plans != {plan}:
            if not force:
                self._check_is_free()
            # In this order, so that a worker which outlived an earlier job either misses its plan or loses its draft.
            _remove(self.path / PLAN)
            remove_drafts(self.path)
            _remove(self.path / MANIFEST, *self._notes(), *self._named_like_shards())
            manifest = None
        with replacing(self.path / PLAN) as file:
            file.write(plan.encode())
        remove_drafts(self.path)
        return manifest

    def finish(self, manifest: Manifest) -> None:
        """Remove the shards that were joined into others, write the manifest, and leave no trace of the job."""
        all_ends = [ends_of(shard.name) for shard in manifest.shards]
        joined = [(first, last) for first, last in all_ends if first != last]
        for name in set(self._named_like_shards().values()):
            start, end = ends_of(name)
            if start == end and any(first <= start <= last for first, last in joined):
                _remove(*self.paths_of(name))
        with replacing(self.path / MANIFEST) as file:
            file.write(msgspec.json.format(msgspec.json.encode(manifest)) + b"\n")
        remove_drafts(self.path)
        _remove(*self._notes(), self.path / PLAN)

    def check_held(self) -> None:
        """Call this with a draft open, before it becomes a file."""
        if self._plan_in_force() != self.plan:
            remedy = "All workers must share that folder, and nothing else may change it."
            raise ValueError(f"{self.path} is not the folder that this job began in. {remedy}")

    def note_path(self, task: int) -> Path:
        return self.path / f".{task:05}.done"

    def _check_is_free(self) -> None:
        """A job that ended before its first shard leaves nothing of worth. Its plan shows that the rest is ours."""
        paths = [self.path / MANIFEST, *files_of_ids(self.path)]
        if not _DIGEST.fullmatch(self._plan_in_force() or ""):
            paths += [self.path / PLAN, *self._notes(), *self._named_like_shards()]
        if found := next(filter(Path.exists, paths), None):
            raise ValueError(
                f"{self.path} holds {found.name}, which may be your own, or of another model, text or options. Choose "
                f"another folder, or pass `force=True` to replace {MANIFEST} and all files named like shards."
            )

    def _named_like_shards(self) -> dict[Path, str]:
        """Return the files of any layout, each with its shard's name."""
        suffixes = {suffix for layout in (*LAYOUTS.values(), WITH_MASK) for suffix in layout.suffixes}
        names = {path: path.name.removesuffix(suffix) for suffix in suffixes for path in self.path.glob(f"*{suffix}")}
        return {path: name for path, name in names.items() if _SHARD_NAME.fullmatch(name)}

    def _notes(self) -> list[Path]:
        return [path for path in self.path.iterdir() if _NOTE_NAME.fullmatch(path.name)]

    def _plan_in_force(self) -> str | None:
        try:
            return (self.path / PLAN).read_text(encoding="ascii", errors="replace")
        except FileNotFoundError:
            return None


def files_of_ids(folder: Path) -> list[Path]:
    """In any layout, and by any name, as a trainer may take all that end alike."""
    return [path for layout in LAYOUTS.values() for path in folder.glob(f"*{layout.suffixes[0]}")]


def _remove(*paths: Path) -> None:
    for path in paths:
        path.unlink(missing_ok=True)
