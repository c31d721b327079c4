"""Encoding a corpus into shards, so that a killed job can go on."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np

from ..base.progress import progress_bar
from ..corpus import dask_jobs
from ..encoding.engines import codec_for
from ..model.model import Model
from ..reading.batches import Batch, Block, blocks_of, documents_in
from ..reading.faults import Skipped
from ..reading.inputs import Inputs
from ..reading.sections import Section
from . import files as shard_files
from .files import Manifest, ModelName, Shard, ShardWriter
from .folder import Done, ShardFolder, locked
from .plan import first_plan_of, plan_of

Tasks = dict[int, list[Section]]  # By number.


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
        return "uint16" if len(self.model.vocabulary) <= 1 << 16 else "uint32"

    def run(self, inputs: Inputs, model_file: str | None, threads: int, progress: bool, client: Any) -> Manifest:
        tasks = dict(enumerate(inputs.tasks(self.size)))
        settings: list[object] = [sorted(self.allowed), self.end_of_text, self.size]
        folder = ShardFolder(self.folder, plan_of(self.model, inputs.sections, settings))
        same_plans = {folder.plan, first_plan_of(self.model, inputs.sections, settings) or folder.plan}
        is_stream = inputs.size is None  # It may give other text each time.
        with locked(self.folder):
            manifest = folder.begin(() if is_stream else same_plans)
            if manifest is not None:
                tasks = _damaged_tasks(tasks, folder, manifest)
            if client is None:
                results = self._run_here(tasks, folder, threads, progress)
            else:
                results = self._run_with_dask(tasks, folder, client, progress)
            inputs.skipped = Skipped()
            for done in results:
                inputs.skipped.add(done.skipped.count, done.skipped.first)
            if manifest is None:
                manifest = self._manifest(results, folder.plan, model_file)
            elif _damaged_tasks(tasks, folder, manifest):
                raise ValueError(f"The text no longer gives the shards that {self.folder} lists. Use another folder.")
            folder.finish(manifest)
        inputs.skipped.warn()
        return manifest

    def _run_here(self, tasks: Tasks, folder: ShardFolder, threads: int, progress: bool) -> list[Done]:
        worker = TaskWorker(self, folder, threads)
        size = sum(section.size for task in tasks.values() for section in task)
        with progress_bar(progress, "Encoding", "B", size or None) as advance:
            return [worker.run(task, number, advance) for number, task in tasks.items()]

    def _run_with_dask(self, tasks: Tasks, folder: ShardFolder, client: Any, progress: bool) -> list[Done]:
        worker = dask_jobs.shared(client, TaskWorker(self, folder, 1))
        sections = list(tasks.values())
        futures = dask_jobs.submit_all(client, _run_task, sections, tasks, [worker] * len(tasks))
        dask_jobs.wait_for(client, list(futures), sections, progress)
        return list(map(dask_jobs.result_of, futures))

    def _manifest(self, results: list[Done], plan: str, model_file: str | None) -> Manifest:
        shards = [shard for done in results for shard in done.shards]
        return Manifest(
            format=shard_files.FORMAT,
            version=shard_files.VERSION,
            model=ModelName(model_file, len(self.model.vocabulary), shard_files.vocabulary_digest(self.model)),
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

    def run(self, task: list[Section], number: int, advance: Callable[[int], object]) -> Done:
        self._folder.check_held()
        kept = self._folder.whole_shards(number)
        note = self._folder.note_of(number)
        if note is not None and note.shards == kept:
            advance(sum(section.size for section in task))
            return note
        done = Done(kept)
        batches = (batch for section in task for batch in section.batches(done.skipped, advance))
        unwritten = _after(sum(shard.documents for shard in kept), batches)
        self._write(blocks_of(unwritten), number, done.shards)
        self._folder.write_note(number, done)
        return done

    def _write(self, blocks: Iterable[Block], number: int, shards: list[Shard]) -> None:
        job = self._job
        with ExitStack() as drafts:
            writer = None
            for block in blocks:
                ids, bounds = self._codec.encode_block(block, job.allowed, self._threads)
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


def _run_task(task: list[Section], number: int, worker: dask_jobs.Shared[TaskWorker]) -> Done:
    return worker.value.run(task, number, lambda size: None)


def _after(count: int, batches: Iterable[Batch]) -> Iterator[Batch]:
    """Pass over so many documents."""
    for batch in batches:
        if count == 0:
            yield batch
        else:
            documents = documents_in(batch)
            yield documents[count:]
            count = max(count - len(documents), 0)
