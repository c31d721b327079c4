"""Streaming documents into shards, and joining the tiny ones."""

from __future__ import annotations

import os
from contextlib import ExitStack

import numpy as np

from ..base.atomic import replacing
from .files import ShardFiles
from .folder import ShardFolder
from .layouts import Bounds, Ids
from .manifest import Shard, joined_name, shard_name

_TOKENS_BEFORE_WRITEBACK = 1 << 20


class TaskWriter:
    """A shard ends with the document that brings it to `size` tokens, or in the middle of one at `most_tokens`.

    That does not depend on the batches, so a second run cuts in the same places, and keeps the shards that are there.
    """

    def __init__(self, folder: ShardFolder, task: int, size: int, most_tokens: int, drafts: ExitStack) -> None:
        self.shards: list[Shard] = []
        self._folder = folder
        self._task = task
        self._size = min(size, most_tokens)
        self._most_tokens = most_tokens
        self._drafts = drafts
        self._open: ShardWriter | None = None

    def write(self, ids: Ids, bounds: Bounds) -> None:
        """The ids after the last bound are of a document that goes on."""
        start = 0
        ends = bounds[1:]
        while start < len(ids) or len(ends):
            writer = self._open or self._begin()
            origin = start - writer.shard.tokens  # Where the shard would begin among these ids.
            before_full = int(np.searchsorted(ends, origin + self._size))
            limit = origin + self._most_tokens
            ends_in_time = before_full < len(ends) and ends[before_full] <= limit
            stop = int(ends[before_full]) if ends_in_time else min(len(ids), limit)
            count = before_full + int(ends_in_time)
            writer.write(ids[start:stop], ends[:count] - origin)
            if ends_in_time or stop < len(ids):
                self.finish()
            start = stop
            ends = ends[count:]

    def finish(self) -> None:
        if self._open:
            self._open.finish()
            self._open = None
            self._drafts.close()

    def _begin(self) -> ShardWriter:
        name = shard_name(self._task, len(self.shards))
        is_there = self._folder.files.is_whole(name)
        self._open = ShardWriter(self._folder.files, name, None if is_there else self._drafts)
        self._folder.check_held()
        self.shards.append(self._open.shard)
        return self._open


class ShardWriter:
    """A shard's files appear when `drafts` closes: only whole, and that of the ids last. Without, it only counts."""

    def __init__(self, files: ShardFiles, name: str, drafts: ExitStack | None) -> None:
        self.shard = Shard(name, documents=0, tokens=0)
        self._dtype = files.stored_dtype
        self._opened = [drafts.enter_context(replacing(path)) for path in files.paths_of(name)] if drafts else []
        self._writer = files.layout.writer(self._opened, self._dtype) if drafts else None
        self._last_end = 0
        self._tokens_sent = 0

    def write(self, ids: Ids, ends: Bounds) -> None:
        """Add ids, and the ends of the documents among them, which count from the shard's first id."""
        bounds = np.concatenate([[self._last_end], ends])
        if self._writer:
            self._writer.write(ids.astype(self._dtype, copy=False), bounds)
        self._last_end = int(bounds[-1])
        self.shard.documents += len(ends)
        self.shard.tokens += len(ids)
        if self.shard.tokens >= self._tokens_sent + _TOKENS_BEFORE_WRITEBACK:
            self._tokens_sent = self.shard.tokens
            self._start_writeback()

    def finish(self) -> None:
        if self.shard.tokens > self._last_end:
            self.shard.continues = True
            self.write(np.empty(0, self._dtype), np.array([self.shard.tokens], np.int64))
        if self._writer:
            self._writer.finish(self.shard.documents, self.shard.tokens)

    def _start_writeback(self) -> None:
        """Let the disk work while we encode. Otherwise all threads would wait for it at the shard's end."""
        if hasattr(os, "posix_fadvise"):
            for file in self._opened:
                os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


# Joining tiny shards to their neighbours, as a trainer may need a whole batch from each.
#
# Tasks are planned by their bytes, so only their results show which has few tokens.


_IDS_AT_ONCE = 1 << 22


def without_tiny_shards(shards: list[Shard], files: ShardFiles, size: int) -> list[Shard]:
    largest = max((shard.tokens for shard in shards), default=0)
    least = min(files.layout.least_tokens, max(size // 16, largest // 4))
    groups: list[list[Shard]] = []
    held = least
    for shard in shards:
        if held >= least:
            groups.append([])
            held = 0
        groups[-1].append(shard)
        held += shard.tokens
    if len(groups) > 1 and held < least:
        groups[-2:] = [groups[-2] + groups[-1]]
    return [group[0] if len(group) == 1 else joined(group, files) for group in groups]


def joined(shards: list[Shard], files: ShardFiles) -> Shard:
    """Write one shard with the ids of these. They stay until the folder is finished."""
    with ExitStack() as drafts:
        writer = ShardWriter(files, joined_name(shards[0].name, shards[-1].name), drafts)
        for shard in shards:
            stored = files.load_listed(shard)
            ends = stored.bounds()[1 : -1 if shard.continues else None] + writer.shard.tokens
            for start in range(0, shard.tokens, _IDS_AT_ONCE):
                writer.write(stored.ids[start : start + _IDS_AT_ONCE], np.empty(0, np.int64))
            writer.write(stored.ids[:0], ends)
        writer.finish()
    return writer.shard
