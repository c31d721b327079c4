"""Encoding a corpus into shards, so that a killed job can go on.

A task is about `size` stored bytes. It begins a new shard after each `size` tokens, as archives need.
"""

import hashlib
import os
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from threading import Event
from typing import TYPE_CHECKING, Any

import msgspec
import numpy as np

from ..base import Advance, locked, progress_bar, replacing, warn, without_user
from ..base.arguments import flag, one_of, thread_count, whole_number
from ..corpus import dask_jobs
from ..corpus.texts import files_of
from ..encoding.codec import Framing, NativeCodec, needs_of
from ..models import Model
from ..reading.jobs import Task, jobs_of, size_of, tasks_of
from ..reading.reader import Inputs
from ..reading.sections import Needs, Options, Skipped
from ..storage.model_file import content_digest
from .folder import ShardFolder
from .layouts import LAYOUTS, WITH_MASK, Bounds, Ids, Mask
from .manifest import ChatSummary, Manifest, ModelName, Shard, ends_of, vocabulary_digest

if TYPE_CHECKING:
    from ..chats.encoder import ChatEncoder

_TOKENS_BEFORE_WRITEBACK = 1 << 20
_IDS_AT_ONCE = 1 << 22
_TASKS_FOR_A_WRITER = 4  # With fewer, too many threads would idle during the last ones.


@dataclass
class _Done:
    """What one task made. Its note holds this."""

    shards: list[Shard]
    skipped: Skipped


class ShardJob:
    """What to write, and where. Each of Dask's workers gets a copy. Without a framing, it takes conversations."""

    def __init__(self, model: Model, framing: Framing | None, path: Path, layout_name: str, size: int | None) -> None:
        layout = LAYOUTS[one_of("layout", layout_name, LAYOUTS)]
        self.is_chat = framing is None
        if self.is_chat and layout.name != WITH_MASK.name:
            raise ValueError(f"The {layout.name} layout cannot hold a loss mask. With `chat=True`, leave `layout` out.")
        layout = WITH_MASK if self.is_chat else layout
        self.options = Options()
        self.model = model
        self.framing = framing or Framing(frozenset())
        self.size = layout.usual_size if size is None else whole_number("shard_size", size, 1)
        if self.size > layout.most_tokens:
            raise ValueError(f"A {layout.name} shard holds at most {layout.most_tokens:,} tokens. Lower `shard_size`.")
        self.folder = ShardFolder(path.absolute(), layout, layout.dtype_for(len(model.vocabulary)))

    def run(
        self, texts: Inputs, *, model_name: str | None, progress: bool, threads: int | None, client: Any, force: bool
    ) -> dict[str, Any]:
        if threads is not None and client is not None:
            warn("`threads` has no effect with `client`, whose workers do the encoding.")
        inputs = files_of(texts)
        threads = thread_count(threads)
        force = flag("force", force)
        folder = self.folder
        self.options = inputs.options
        needs = self._encoder[1]
        inputs.check_serves(needs)
        tasks = dict(enumerate(tasks_of(inputs.sections, self.size, needs)))
        with locked(folder.path / ".ctok.lock", folder.path):  # Other programs have a .lock of their own.
            can_resume = inputs.size is not None  # A stream may give other text each time.
            manifest = folder.begin(self._plan(inputs, tasks), can_resume, force)
            if manifest:
                damaged = [ends_of(shard.name) for shard in manifest.shards if not folder.has_whole(shard)]
                numbers = {number for first, last in damaged for number in range(first[0], last[0] + 1)}
                tasks = {number: task for number, task in tasks.items() if number in numbers}
            written = []
            skipped = Skipped()
            for done in self._run_all(tasks, threads, progress, client):
                written += done.shards
                skipped.add(done.skipped.count, done.skipped.first)
            inputs.end_pass(skipped)
            if manifest:
                for first, last in damaged:
                    parts = [shard for shard in written if first <= ends_of(shard.name)[0] <= last]
                    if len(parts) > 1:
                        _joined(parts, folder)
            else:
                manifest = self._manifest(_without_tiny_shards(written, folder, self.size), skipped.count, model_name)
            if not all(map(folder.has_whole, manifest.shards)):
                raise ValueError(f"The text no longer gives the shards that {folder.path} holds. Use another folder.")
            folder.finish(manifest)
        return dict(msgspec.to_builtins(manifest))

    def _plan(self, inputs: Inputs, tasks: dict[int, Task]) -> str:
        """It depends on what the files are, and not on the names that they were given by."""
        specials, start_of_text, end_of_text = self.framing
        settings = [inputs.options, sorted(specials), start_of_text, end_of_text, self.size, self.folder.layout.name]
        settings += [self.model.roles] if self.is_chat else []
        digest = hashlib.sha256(msgspec.json.encode([content_digest(self.model), *settings]))
        for number, task in tasks.items():
            for section in task:
                file = section.file
                # A password could be guessed from a digest of it.
                location = without_user(file.location) if "://" in file.location else os.path.realpath(file.location)
                identity = [os.fsencode(location), file.size, file.version, file.compression]
                digest.update(msgspec.json.encode([number, *identity, section.options.format_of(file), section.start]))
        return digest.hexdigest()

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_encoder"}

    @cached_property
    def _encoder(self) -> "tuple[NativeCodec | ChatEncoder, Needs]":
        """Each of Dask's workers builds it once."""
        if self.is_chat:
            from ..chats.encoder import ChatEncoder  # It imports Jinja.

            chats = ChatEncoder(self.model, self.options)
            return chats, chats.needs
        codec = NativeCodec(self.model)
        return codec, needs_of(codec, self.framing.specials)

    def _run_all(self, tasks: dict[int, Task], threads: int, progress: bool, client: Any) -> list[_Done]:
        in_order = list(tasks.values())
        if client is None:
            with progress_bar(progress, "Encoding", "B", sum(map(size_of, in_order)) or None) as advance:
                return self._run_here(tasks, threads, advance)
        job = dask_jobs.shared(client, self)
        futures = dask_jobs.submit_all(client, _run_task, in_order, list(tasks), [job] * len(tasks))
        dask_jobs.wait_for(client, list(futures), in_order, progress)
        return list(map(dask_jobs.result_of, futures))

    def _run_here(self, tasks: dict[int, Task], threads: int, advance: Advance) -> list[_Done]:
        """A task has one writer, so where there are many, several run side by side.

        Only the caller's thread can be interrupted while it waits, so it keeps the pipes and the network.
        """
        is_on_disk = all(section.file.is_on_disk for task in tasks.values() for section in task)
        writers = min(threads, len(tasks) // _TASKS_FOR_A_WRITER) if is_on_disk and not self.is_chat else 1
        writers = max((count for count in range(1, writers + 1) if threads % count == 0), default=1)
        if writers == 1:
            return [self.run_task(task, number, threads, advance) for number, task in tasks.items()]
        has_ended = Event()

        def advance_unless_ended(size: int) -> None:
            if has_ended.is_set():
                raise CancelledError
            advance(size)

        run = partial(self.run_task, threads=threads // writers, advance=advance_unless_ended)
        with ThreadPoolExecutor(writers) as pool:
            try:
                return list(pool.map(run, tasks.values(), tasks))
            finally:
                has_ended.set()

    def run_task(self, task: Task, number: int, threads: int, advance: Advance) -> _Done:
        folder = self.folder
        folder.check_held()
        with suppress(FileNotFoundError, msgspec.DecodeError):
            done = msgspec.json.decode(folder.note_path(number).read_bytes(), type=_Done)
            if all(map(folder.has_whole, done.shards)):
                advance(size_of(task))
                return done
        # A record stays whole if the layout allows, while a text file may be of any length.
        most_tokens = folder.layout.most_tokens - 2 * folder.layout.least_tokens  # A tiny shard may join on each side.
        if any(section.options.is_one_document(section.file) for section in task):
            most_tokens = min(most_tokens, self.size * 5 // 4)
        codec, needs = self._encoder
        skipped = Skipped()
        with ExitStack() as drafts:
            writer = TaskWriter(folder, number, min(self.size, most_tokens), most_tokens, drafts)
            jobs = jobs_of(task, needs, skipped, advance)
            if isinstance(codec, NativeCodec):
                codec.stream_arrays(jobs, self.framing, threads, writer.write)
            else:
                for ids, bounds, mask in codec.encoded(jobs, threads):
                    writer.write(ids, bounds, mask)
            writer.finish()
        done = _Done(writer.shards, skipped)
        with replacing(folder.note_path(number)) as file:
            folder.check_held()
            file.write(msgspec.json.encode(done))
        return done

    def _manifest(self, shards: list[Shard], skipped: int, model_name: str | None) -> Manifest:
        return Manifest(
            model=ModelName(model_name, len(self.model.vocabulary), vocabulary_digest(self.model.vocabulary.tokens)),
            layout=self.folder.layout.name,
            dtype=self.folder.dtype.name,
            start_of_text=self.framing.start_of_text,
            end_of_text=self.framing.end_of_text,
            plan=self.folder.plan,
            documents=sum(shard.documents - shard.continues for shard in shards),
            tokens=sum(shard.tokens for shard in shards),
            skipped=skipped,
            shards=shards,
            unknown_tokens=self._count_unknown(shards),
            chat=_chat_summary(shards, self.folder) if self.is_chat else msgspec.UNSET,
        )

    def _count_unknown(self, shards: list[Shard]) -> int | msgspec.UnsetType:
        unknown_id = self.model.vocabulary.unknown_id
        if unknown_id is None:
            return msgspec.UNSET
        all_ids = (self.folder.load(shard).ids for shard in shards)
        blocks = (ids[start : start + _IDS_AT_ONCE] for ids in all_ids for start in range(0, len(ids), _IDS_AT_ONCE))
        return sum(int(np.count_nonzero(block == unknown_id)) for block in blocks)


def _chat_summary(shards: list[Shard], folder: ShardFolder) -> ChatSummary:
    trained_tokens = 0
    lengths = []
    for stored in map(folder.load, shards):
        trained_tokens += int(np.count_nonzero(stored.mask))  # type: ignore[arg-type]
        lengths.append(np.diff(stored.bounds()))
    shares = {"shortest": 0, "median": 0.5, "99%": 0.99, "longest": 1}
    joined = np.concatenate(lengths) if lengths else np.zeros(1, np.int64)
    found = np.quantile(joined, np.array(list(shares.values())), method="higher")
    return ChatSummary(trained_tokens, dict(zip(shares, found.tolist(), strict=True)))


def _run_task(task: Task, number: int, job: dask_jobs.Shared[ShardJob]) -> _Done:
    return job.value.run_task(task, number, threads=1, advance=lambda size: None)


class _ShardWriter:
    """A shard's files appear when `drafts` closes: only whole, and that of the ids last. Without, it only counts."""

    def __init__(self, folder: ShardFolder, name: str, drafts: ExitStack | None) -> None:
        self.shard = Shard(name, documents=0, tokens=0)
        self._layout = folder.layout
        self._dtype = folder.dtype
        self._files = [drafts.enter_context(replacing(path)) for path in folder.paths_of(name)] if drafts else []
        self._last_end = 0
        self._tokens_sent = 0
        self._write_headers()

    def write(self, ids: Ids, ends: Bounds, mask: Mask | None = None) -> None:
        """Add ids, and the ends of the documents among them, which count from the shard's first id."""
        bounds = np.concatenate([[self._last_end], ends])
        if self._files:
            self._files[0].write(ids.astype(self._dtype, copy=False).data)
            self._files[1].write(self._layout.index_entries(bounds).data)
            if mask is not None:
                self._files[2].write(mask.data)
        self._last_end = int(bounds[-1])
        self.shard.documents += len(ends)
        self.shard.tokens += len(ids)
        if self.shard.tokens >= self._tokens_sent + _TOKENS_BEFORE_WRITEBACK and hasattr(os, "posix_fadvise"):
            # Let the disk work while we encode. Otherwise all threads would wait for it at the shard's end.
            self._tokens_sent = self.shard.tokens
            for file in self._files:
                os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)

    def finish(self) -> None:
        if self.shard.tokens > self._last_end:
            self.shard.continues = True
            self.write(np.empty(0, self._dtype), np.array([self.shard.tokens], np.int64))
        if self._files:
            self._layout.finish_index(self._files[1], self._dtype, self.shard.documents)
            self._write_headers()

    def _write_headers(self) -> None:
        headers = self._layout.headers(self._dtype, self.shard.documents, self.shard.tokens)
        for file, header in zip(self._files, headers, strict=False):
            file.seek(0)
            file.write(header)


class TaskWriter:
    """A shard ends with the document that brings it to `size` tokens, or in the middle of one at `most_tokens`.

    That does not depend on the batches, so a second run cuts in the same places, and keeps the shards that are there.
    """

    def __init__(self, folder: ShardFolder, task: int, size: int, most_tokens: int, drafts: ExitStack) -> None:
        self.shards: list[Shard] = []
        self._folder = folder
        self._task = task
        self._size = size
        self._most_tokens = most_tokens
        self._drafts = drafts
        self._open: _ShardWriter | None = None

    def write(self, ids: Ids, bounds: Bounds, mask: Mask | None = None) -> None:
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
            writer.write(ids[start:stop], ends[:count] - origin, None if mask is None else mask[start:stop])
            if ends_in_time or stop < len(ids):
                self.finish()
            start = stop
            ends = ends[count:]

    def finish(self) -> None:
        if self._open:
            self._open.finish()
            self._open = None
            self._drafts.close()

    def _begin(self) -> _ShardWriter:
        name = f"{self._task:05}-{len(self.shards):04}"
        self._open = _ShardWriter(self._folder, name, None if self._folder.has_whole(name) else self._drafts)
        self._folder.check_held()
        self.shards.append(self._open.shard)
        return self._open


def _without_tiny_shards(shards: list[Shard], folder: ShardFolder, size: int) -> list[Shard]:
    """Join tiny shards to their neighbours, as a trainer may need a whole batch from each.

    Tasks are planned by their bytes, so only their results show which has few tokens.
    """
    largest = max((shard.tokens for shard in shards), default=0)
    least = min(folder.layout.least_tokens, max(size // 16, largest // 4))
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
    return [group[0] if len(group) == 1 else _joined(group, folder) for group in groups]


def _joined(shards: list[Shard], folder: ShardFolder) -> Shard:
    """Write one shard with the ids of these. They stay until the folder is finished."""
    with ExitStack() as drafts:
        # Its name sorts where they did, and says what to join again if it is damaged.
        writer = _ShardWriter(folder, f"{shards[0].name}-{shards[-1].name}", drafts)
        for shard in shards:
            stored = folder.load(shard)
            ends = stored.bounds()[1 : -1 if shard.continues else None] + writer.shard.tokens
            for start in range(0, shard.tokens, _IDS_AT_ONCE):
                writer.write(stored.ids[start : start + _IDS_AT_ONCE], np.empty(0, np.int64))
            writer.write(stored.ids[:0], ends)
        writer.finish()
    return writer.shard
