"""Encoding a corpus into shards, so that a killed job can go on."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..base.progress import progress_bar
from ..corpus import dask_jobs
from ..encoding.framing import Framing
from ..encoding.native import NativeCodec
from ..model.model import Model
from ..reading.batches import Batch, documents_in
from ..reading.faults import Skipped
from ..reading.inputs import Inputs, Task, size_of_task
from ..reading.small_files import batches_of
from .files import ShardFiles
from .folder import Done, ShardFolder, locked
from .layouts import LAYOUTS
from .manifest import DEFAULT_LAYOUT, FORMAT, Manifest, ModelName, Shard, task_of, vocabulary_digest
from .plan import first_plan_of, plan_of
from .writing import TaskWriter

Tasks = dict[int, Task]  # By number.


@dataclass(frozen=True)
class ShardJob:
    """A task is about `size` stored bytes. It begins a new shard after each `size` tokens, as archives need."""

    model: Model
    folder: Path
    framing: Framing
    size: int
    layout: str = DEFAULT_LAYOUT

    def run(self, inputs: Inputs, model_file: str | None, threads: int, progress: bool, client: Any) -> Manifest:
        files = self._files()
        tasks = dict(enumerate(inputs.tasks(self.size)))
        plan = plan_of(self.model, inputs.sections, self._settings())
        same_plans = self._plans_to_resume(plan, inputs)
        folder = ShardFolder(files, plan)
        with locked(self.folder):
            manifest = folder.begin(same_plans)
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
                manifest = self._manifest(results, folder, model_file)
            elif _damaged_tasks(tasks, folder, manifest):
                raise ValueError(f"The text no longer gives the shards that {self.folder} lists. Use another folder.")
            folder.finish(manifest)
        inputs.skipped.warn()
        return manifest

    def _files(self) -> ShardFiles:
        """Refuse what the layout cannot hold, before any work is done."""
        layout = LAYOUTS[self.layout]
        layout.check_room(self.size)
        dtype = layout.dtype_for(len(self.model.vocabulary))
        return ShardFiles(self.folder, layout, dtype)

    @property
    def _version(self) -> int:
        """The lowest that can describe these shards, so that older releases read what they can."""
        return 1 if self.layout == DEFAULT_LAYOUT and self.framing.start_of_text is None else 2

    def _settings(self) -> list[object]:
        settings: list[object] = [sorted(self.framing.specials), self.framing.end_of_text, self.size]
        if self._version > 1:
            settings += [self.layout, self.framing.start_of_text]
        return settings

    def _plans_to_resume(self, plan: str, inputs: Inputs) -> list[str]:
        if inputs.size is None:  # A stream may give other text each time.
            return []
        first_plan = first_plan_of(self.model, inputs.sections, self._settings())
        return [plan, first_plan] if first_plan else [plan]

    def _run_here(self, tasks: Tasks, folder: ShardFolder, threads: int, progress: bool) -> list[Done]:
        worker = TaskWorker(self, folder, threads)
        size = sum(map(size_of_task, tasks.values()))
        with progress_bar(progress, "Encoding", "B", size or None) as advance:
            return [worker.run(task, number, advance) for number, task in tasks.items()]

    def _run_with_dask(self, tasks: Tasks, folder: ShardFolder, client: Any, progress: bool) -> list[Done]:
        worker = dask_jobs.shared(client, TaskWorker(self, folder, 1))
        numbers = list(tasks)
        in_order = list(tasks.values())
        futures = dask_jobs.submit_all(client, _run_task, in_order, numbers, [worker] * len(tasks))
        dask_jobs.wait_for(client, list(futures), in_order, progress)
        return list(map(dask_jobs.result_of, futures))

    def _manifest(self, results: list[Done], folder: ShardFolder, model_file: str | None) -> Manifest:
        shards = [shard for done in results for shard in done.shards]
        return Manifest(
            format=FORMAT,
            version=self._version,
            model=ModelName(model_file, len(self.model.vocabulary), vocabulary_digest(self.model)),
            dtype=folder.files.dtype,
            end_of_text=self.framing.end_of_text,
            plan=folder.plan,
            documents=sum(shard.documents for shard in shards),
            tokens=sum(shard.tokens for shard in shards),
            skipped=sum(done.skipped.count for done in results),
            shards=shards,
            layout=self.layout,
            start_of_text=self.framing.start_of_text,
        )


def _damaged_tasks(tasks: Tasks, folder: ShardFolder, manifest: Manifest) -> Tasks:
    """Return the tasks whose shards are not as the manifest lists them."""
    listed: dict[int, list[Shard]] = {}
    for shard in manifest.shards:
        listed.setdefault(task_of(shard.name), []).append(shard)
    return {number: task for number, task in tasks.items() if folder.whole_shards(number) != listed.get(number, [])}


class TaskWorker:
    """Runs tasks of one job. It builds the encoder once, on first use."""

    def __init__(self, job: ShardJob, folder: ShardFolder, threads: int) -> None:
        self._job = job
        self._folder = folder
        self._threads = threads
        self._codec = NativeCodec(job.model)

    def __reduce__(self) -> tuple[Any, ...]:
        return TaskWorker, (self._job, self._folder, self._threads)

    def run(self, task: Task, number: int, advance: Callable[[int], object]) -> Done:
        self._folder.check_held()
        kept = self._folder.whole_shards(number)
        note = self._folder.note_of(number)
        if note is not None and note.shards == kept:
            advance(size_of_task(task))
            return note
        done = Done(kept)
        written = sum(shard.documents for shard in kept)
        unwritten = _after(written, batches_of(task, done.skipped, advance))
        with ExitStack() as drafts:
            writer = TaskWriter(self._folder, number, done.shards, self._job.size, drafts)
            self._codec.stream_arrays(unwritten, self._job.framing, self._threads, writer.write)
            writer.finish()
        self._folder.write_note(number, done)
        return done


def _run_task(task: Task, number: int, worker: dask_jobs.Shared[TaskWorker]) -> Done:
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
