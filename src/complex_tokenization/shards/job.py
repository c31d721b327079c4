"""Encoding a corpus into shards, so that a killed job can go on."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec

from ..base.progress import progress_bar
from ..base.urls import without_user
from ..corpus import dask_jobs
from ..encoding.codec import Framing, NativeCodec, needs_of
from ..model.model import Model
from ..reading.jobs import Task, jobs_of, size_of, tasks_of
from ..reading.reader import Inputs
from ..reading.sections import Skipped
from ..storage.model_file import content_digest
from .files import ShardFiles
from .folder import Done, ShardFolder, locked
from .layouts import LAYOUTS
from .manifest import DEFAULT_LAYOUT, FORMAT, VERSION, Manifest, ModelName, Shard, ends_of, vocabulary_digest
from .writing import TaskWriter, joined, without_tiny_shards


def plan_of(model: Model, tasks: list[Task], settings: list[object]) -> str:
    """It depends on what the files are, and not on the names that they were given by."""
    digest = hashlib.sha256(msgspec.json.encode([content_digest(model), *settings]))
    for number, task in enumerate(tasks):
        for section in task:
            file = section.file
            # A password could be guessed from a digest of it.
            location = without_user(file.location) if "://" in file.location else os.path.realpath(file.location)
            identity = [os.fsencode(location), file.size, file.version, file.compression]
            digest.update(msgspec.json.encode([number, *identity, section.options.format_of(file), section.start]))
    return digest.hexdigest()


Tasks = dict[int, Task]  # By number.


@dataclass(frozen=True)
class ShardJob:
    """A task is about `size` stored bytes. It begins a new shard after each `size` tokens, as archives need."""

    model: Model
    folder: Path
    framing: Framing
    size: int
    layout: str = DEFAULT_LAYOUT

    def run(
        self, inputs: Inputs, model_file: str | None, threads: int, progress: bool, client: Any, force: bool
    ) -> Manifest:
        files = self._files()
        needs = needs_of(NativeCodec(self.model), self.framing.specials)
        planned = list(tasks_of(inputs.sections, self.size, needs))
        framing = [sorted(self.framing.specials), self.framing.start_of_text, self.framing.end_of_text]
        folder = ShardFolder(files, plan_of(self.model, planned, [inputs.options, *framing, self.size, self.layout]))
        with locked(self.folder):
            can_resume = inputs.size is not None  # A stream may give other text each time.
            manifest = folder.begin(can_resume, force)
            damaged = [shard for shard in manifest.shards if not files.is_whole(shard)] if manifest else []
            numbers = _tasks_behind(damaged) if manifest else range(len(planned))
            tasks = {number: planned[number] for number in numbers if number < len(planned)}
            if client is None:
                results = self._run_here(tasks, folder, threads, progress)
            else:
                results = self._run_with_dask(tasks, folder, client, progress)
            skipped = Skipped()
            for done in results:
                skipped.add(done.skipped.count, done.skipped.first)
            inputs.end_pass(skipped)
            written = [shard for done in results for shard in done.shards]
            if manifest is None:
                manifest = self._manifest(without_tiny_shards(written, files, self.size), skipped, folder, model_file)
            _join_again(damaged, written, files)
            if not all(map(files.is_whole, manifest.shards)):
                raise ValueError(f"The text no longer gives the shards that {self.folder} holds. Use another folder.")
            folder.finish(manifest)
        return manifest

    def _files(self) -> ShardFiles:
        """Refuse what the layout cannot hold, before any work is done."""
        layout = LAYOUTS[self.layout]
        layout.check_room(self.size)
        dtype = layout.dtype_for(len(self.model.vocabulary))
        return ShardFiles(self.folder, layout, dtype)

    def _run_here(self, tasks: Tasks, folder: ShardFolder, threads: int, progress: bool) -> list[Done]:
        worker = TaskWorker(self, folder, threads)
        size = sum(map(size_of, tasks.values()))
        with progress_bar(progress, "Encoding", "B", size or None) as advance:
            return [worker.run(task, number, advance) for number, task in tasks.items()]

    def _run_with_dask(self, tasks: Tasks, folder: ShardFolder, client: Any, progress: bool) -> list[Done]:
        worker = dask_jobs.shared(client, TaskWorker(self, folder, 1))
        numbers = list(tasks)
        in_order = list(tasks.values())
        futures = dask_jobs.submit_all(client, _run_task, in_order, numbers, [worker] * len(tasks))
        dask_jobs.wait_for(client, list(futures), in_order, progress)
        return list(map(dask_jobs.result_of, futures))

    def _manifest(self, shards: list[Shard], skipped: Skipped, folder: ShardFolder, model_file: str | None) -> Manifest:
        return Manifest(
            format=FORMAT,
            version=VERSION,
            model=ModelName(model_file, len(self.model.vocabulary), vocabulary_digest(self.model.vocabulary.tokens)),
            dtype=folder.files.dtype,
            end_of_text=self.framing.end_of_text,
            plan=folder.plan,
            documents=sum(shard.documents - shard.continues for shard in shards),
            tokens=sum(shard.tokens for shard in shards),
            skipped=skipped.count,
            shards=shards,
            layout=self.layout,
            start_of_text=self.framing.start_of_text,
        )


def _tasks_behind(shards: list[Shard]) -> list[int]:
    ends = [ends_of(shard.name) for shard in shards]
    return sorted({number for first, last in ends for number in range(first[0], last[0] + 1)})


def _join_again(damaged: list[Shard], written: list[Shard], files: ShardFiles) -> None:
    for shard in damaged:
        first, last = ends_of(shard.name)
        parts = [each for each in written if first <= ends_of(each.name)[0] <= last]
        if len(parts) > 1:
            joined(parts, files)


class TaskWorker:
    """Runs tasks of one job. It builds the encoder once, on first use."""

    def __init__(self, job: ShardJob, folder: ShardFolder, threads: int) -> None:
        self._job = job
        self._folder = folder
        self._threads = threads
        self._codec = NativeCodec(job.model)
        self._needs = needs_of(self._codec, job.framing.specials)

    def __reduce__(self) -> tuple[Any, ...]:
        return TaskWorker, (self._job, self._folder, self._threads)

    def run(self, task: Task, number: int, advance: Callable[[int], object]) -> Done:
        self._folder.check_held()
        note = self._folder.note_of(number)
        if note is not None and all(map(self._folder.files.is_whole, note.shards)):
            advance(size_of(task))
            return note
        skipped = Skipped()
        with ExitStack() as drafts:
            writer = TaskWriter(self._folder, number, self._job.size, self._most_tokens(task), drafts)
            jobs = jobs_of(task, self._needs, skipped, advance)
            self._codec.stream_arrays(jobs, self._job.framing, self._threads, writer.write)
            writer.finish()
        done = Done(writer.shards, skipped)
        self._folder.write_note(number, done)
        return done

    def _most_tokens(self, task: Task) -> int:
        """A record stays whole if the layout allows, while a text file may be of any length."""
        layout = self._folder.files.layout
        most = layout.most_tokens - 2 * layout.least_tokens  # A tiny shard may still join it on each side.
        has_text_files = any(section.options.is_one_document(section.file) for section in task)
        return min(most, self._job.size * 5 // 4) if has_text_files else most


def _run_task(task: Task, number: int, worker: dask_jobs.Shared[TaskWorker]) -> Done:
    return worker.value.run(task, number, lambda size: None)
