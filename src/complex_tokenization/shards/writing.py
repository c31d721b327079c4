"""Streaming one task's documents into its shards."""

from __future__ import annotations

import os
from contextlib import ExitStack

import numpy as np

from ..base.atomic import replacing
from .files import ShardFiles
from .folder import ShardFolder
from .layout import Bounds, Ids
from .manifest import Shard, shard_name

_TOKENS_BEFORE_WRITEBACK = 1 << 20


class TaskWriter:
    """Adds to `shards`, and begins a new one after each `size` tokens."""

    def __init__(self, folder: ShardFolder, task: int, shards: list[Shard], size: int, drafts: ExitStack) -> None:
        self._folder = folder
        self._task = task
        self._shards = shards
        self._size = size
        self._drafts = drafts
        self._open: _ShardWriter | None = None

    def write(self, ids: Ids, bounds: Bounds) -> None:
        """Shards are cut by documents and not by batches, so that a second run cuts in the same place."""
        most_tokens = self._folder.files.layout.most_tokens
        while len(bounds) > 1:
            writer = self._open or self._begin()
            tokens_after = bounds[1:] + (writer.shard.tokens - bounds[0])
            to_fill = int(np.searchsorted(tokens_after, self._size)) + 1
            fitting = int(np.searchsorted(tokens_after, most_tokens, side="right"))
            if not fitting and not writer.shard.documents:
                raise ValueError(f"A shard of this layout holds at most {most_tokens:,} tokens. Split the documents.")
            count = min(to_fill, fitting)
            if count:
                writer.write(ids, bounds[: count + 1])
            bounds = bounds[count:]
            if len(bounds) > 1 or writer.shard.tokens >= self._size:
                self.finish()

    def finish(self) -> None:
        if self._open:
            self._open.finish()
            self._open = None
            self._drafts.close()

    def _begin(self) -> _ShardWriter:
        self._open = _ShardWriter(self._folder.files, shard_name(self._task, len(self._shards)), self._drafts)
        self._folder.check_held()
        self._shards.append(self._open.shard)
        return self._open


class _ShardWriter:
    """A shard's files appear when `drafts` closes: only whole, and that of the ids last."""

    def __init__(self, files: ShardFiles, name: str, drafts: ExitStack) -> None:
        self.shard = Shard(name, documents=0, tokens=0)
        self._dtype = files.stored_dtype
        self._opened = [drafts.enter_context(replacing(path)) for path in files.paths_of(name)]
        self._writer = files.layout.writer(self._opened, self._dtype)
        self._tokens_sent = 0

    def write(self, ids: Ids, bounds: Bounds) -> None:
        """Add the documents between these bounds, which need not span all the ids."""
        taken = ids[bounds[0] : bounds[-1]]
        self._writer.write(taken.astype(self._dtype, copy=False), bounds + (self.shard.tokens - bounds[0]))
        self.shard.documents += len(bounds) - 1
        self.shard.tokens += len(taken)
        if self.shard.tokens >= self._tokens_sent + _TOKENS_BEFORE_WRITEBACK:
            self._tokens_sent = self.shard.tokens
            self._start_writeback()

    def finish(self) -> None:
        self._writer.finish(self.shard.documents, self.shard.tokens)

    def _start_writeback(self) -> None:
        """Let the disk work while we encode. Otherwise all threads would wait for it at the shard's end."""
        if hasattr(os, "posix_fadvise"):
            for file in self._opened:
                os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
