"""Encoding a corpus into shards, so that a killed job can go on."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np

from ..encoding.engines import codec_for
from ..formats import shard_files
from ..formats.shard_files import Manifest, ModelName, Shard, ShardWriter
from ..model import Model
from ..progress import progress_bar
from ..reading.faults import Skipped
from ..reading.lines import documents_in
from ..reading.pieces import Piece
from ..reading.reader import Reader
from . import cluster
from .counts import gathered
from .shard_folder import Done, ShardFolder, locked
from .shard_plan import first_plan_of, plan_of

Tasks = dict[int, list[Piece]]  # By number.


@dataclass(frozen=True)
class ShardJob:
    """A task is about `size` stored bytes. It begins a new shard after each `size` tokens, as archives need."""

    model: Model
    folder: Path
    allowed: frozenset[str]
    end_of_text: int | None
    size: int

    @property
    def dtype(self) -> Literal["uint16", "uint32"]:
        return "uint16" if len(self.model.tokens) <= 1 << 16 else "uint32"

    def run(self, reader: Reader, model_file: str | None, threads: int, progress: bool, client: Any) -> Manifest:
        tasks = dict(enumerate(reader._tasks(self.size)))
        settings: list[object] = [sorted(self.allowed), self.end_of_text, self.size]
        folder = ShardFolder(self.folder, plan_of(self.model, reader._pieces, settings))
        same_plans = {folder.plan, first_plan_of(self.model, reader._pieces, settings) or folder.plan}
        is_stream = reader._size is None  # It may give other text each time.
        with locked(self.folder):
            manifest = folder.begin(() if is_stream else same_plans)
            if manifest is not None:
                tasks = _damaged_tasks(tasks, folder, manifest)
            if client is None:
                results = self._run_here(tasks, folder, threads, progress)
            else:
                results = self._run_on_cluster(tasks, folder, client, progress)
            reader._skipped = Skipped()
            for done in results:
                reader._skipped.add(done.skipped.count, done.skipped.first)
            if manifest is None:
                manifest = self._manifest(results, folder.plan, model_file)
            elif _damaged_tasks(tasks, folder, manifest):
                raise ValueError(f"The text no longer gives the shards that {self.folder} lists. Use another folder.")
            folder.finish(manifest)
        reader._skipped.warn()
        return manifest

    def _run_here(self, tasks: Tasks, folder: ShardFolder, threads: int, progress: bool) -> list[Done]:
        worker = TaskWorker(self, folder, threads)
        size = sum(piece.size for task in tasks.values() for piece in task)
        with progress_bar(progress, "Encoding", "B", size or None) as advance:
            return [worker.run(task, number, advance) for number, task in tasks.items()]

    def _run_on_cluster(self, tasks: Tasks, folder: ShardFolder, client: Any, progress: bool) -> list[Done]:
        worker = cluster.shared(client, TaskWorker(self, folder, 1))
        pieces = list(tasks.values())
        futures = cluster.submit_all(client, _run_task, pieces, tasks, [worker] * len(tasks))
        cluster.wait_for(client, list(futures), pieces, progress)
        return list(map(cluster.result_of, futures))

    def _manifest(self, results: list[Done], plan: str, model_file: str | None) -> Manifest:
        shards = [shard for done in results for shard in done.shards]
        return Manifest(
            format=shard_files.FORMAT,
            version=shard_files.VERSION,
            model=ModelName(model_file, len(self.model.tokens), shard_files.vocabulary_digest(self.model)),
            dtype=self.dtype,
            end_of_text=self.end_of_text,
            plan=plan,
            documents=sum(shard.documents for shard in shards),
            tokens=sum(shard.tokens for shard in shards),
            skipped=sum(done.skipped.count for done in results),
            shards=shards,
        )


def _damaged_tasks(tasks: Tasks, folder: ShardFolder, manifest: Manifest) -> Tasks:
    """Return the tasks whose shards are not as the manifest lists them."""
    listed: dict[int, list[Shard]] = {}
    for shard in manifest.shards:
        listed.setdefault(shard_files.task_of(shard.name), []).append(shard)
    return {number: task for number, task in tasks.items() if folder.whole_shards(number) != listed.get(number, [])}


class TaskWorker:
    """Runs tasks of one job. It builds the encoder once, on first use."""

    def __init__(self, job: ShardJob, folder: ShardFolder, threads: int) -> None:
        self._job, self._folder, self._threads = job, folder, threads
        self._codec = codec_for(job.model, "native")

    def __reduce__(self) -> tuple[Any, ...]:
        return TaskWorker, (self._job, self._folder, self._threads)

    def run(self, task: list[Piece], number: int, advance: Callable[[int], object]) -> Done:
        self._folder.check_held()
        kept = self._folder.whole_shards(number)
        note = self._folder.note_of(number)
        if note is not None and note.shards == kept:
            advance(sum(piece.size for piece in task))
            return note
        done = Done(kept)
        documents = (documents_in(batch) for piece in task for batch in piece.batches(done.skipped, advance))
        unwritten = _after(sum(shard.documents for shard in kept), gathered(documents))
        self._write(unwritten, number, done.shards)
        self._folder.write_note(number, done)
        return done

    def _write(self, batches: Iterable[tuple[str, ...]], number: int, shards: list[Shard]) -> None:
        job = self._job
        with ExitStack() as drafts:
            writer = None
            for texts in batches:
                ids, bounds = self._codec.encode_to_numpy(texts, job.allowed, self._threads)
                if job.end_of_text is not None:
                    ids = np.insert(ids, bounds[1:], job.end_of_text)
                    bounds = bounds + np.arange(len(bounds))
                while len(bounds) > 1:
                    if writer is None:
                        writer = ShardWriter(drafts, job.folder, shard_files.shard_name(number, len(shards)), job.dtype)
                        self._folder.check_held()
                        shards.append(writer.shard)
                    # Cut by documents and not by batches, so that a second run cuts in the same place.
                    room = job.size - writer.shard.tokens
                    last = min(int(np.searchsorted(bounds, bounds[0] + room)), len(bounds) - 1)
                    writer.write(ids[bounds[0] : bounds[last]], bounds[1 : last + 1] - bounds[0])
                    bounds = bounds[last:]
                    if writer.shard.tokens >= job.size:
                        writer.write_headers()
                        drafts.close()
                        writer = None
            if writer:
                writer.write_headers()


def _run_task(task: list[Piece], number: int, worker: cluster.Shared[TaskWorker]) -> Done:
    return worker.value.run(task, number, lambda size: None)


def _after(documents: int, batches: Iterable[tuple[str, ...]]) -> Iterator[tuple[str, ...]]:
    for batch in batches:
        yield batch[documents:]
        documents = max(documents - len(batch), 0)
