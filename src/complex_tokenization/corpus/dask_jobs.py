"""Mapping over a reader's tasks through Dask. Each task is a pure function, so Dask may run it again anywhere."""

import logging
import pickle
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from functools import cached_property
from itertools import chain
from queue import Empty, SimpleQueue
from typing import Any, Generic, TypeVar

from ..base import batched, import_extra, progress_bar, warn
from ..models import CountSettings
from ..reading.jobs import Task, jobs_of, size_of, tasks_of
from ..reading.reader import Inputs
from ..reading.sections import Needs, Skipped
from .corpus import LONGEST_JOB, Counts, needs_of

_SMALLEST_TASK = 1 << 20
_LARGEST_TASK = 1 << 28
_TASKS_PER_THREAD = 4
_ADDED_AT_ONCE = 4
_PATIENCE_SECONDS = 10

Value = TypeVar("Value")


@contextmanager
def dask_client(address: str | None) -> Iterator[Any]:
    """The client of a command, which has its process to itself."""
    if address is None:
        yield None
        return
    distributed = import_extra("distributed", "dask")
    logging.getLogger("distributed.client").disabled = True  # It prints tracebacks of errors that we report.
    try:
        client = distributed.Client(address, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise OSError(f"No Dask scheduler answers at {address} ({error}). Start one with `dask scheduler`.") from None
    with client:
        yield client


def submit_all(client: Any, work: Callable[..., Any], tasks: Sequence[Task], *columns: Any) -> list[Any]:
    for section in chain.from_iterable(tasks):
        if section.file.size is None:
            raise ValueError(f"Dask's workers cannot read {section.file.name}. Save it where they all see it.")
    return [client.submit(work, *arguments, pure=False) for arguments in zip(tasks, *columns, strict=False)]


class Shared(Generic[Value]):
    """A value that all tasks on a worker use. It travels as bytes, since Dask retries a failed transfer for ever."""

    def __init__(self, pickled: bytes) -> None:
        self._pickled = pickled

    def __reduce__(self) -> tuple[Any, ...]:
        return Shared, (self._pickled,)

    @cached_property
    def value(self) -> Value:
        value: Value = pickle.loads(self._pickled)
        return value


def shared(client: Any, value: object) -> Any:
    """Return the future of a `Shared`. Unlike scattered data, it survives the death of every worker that has it."""
    try:
        pickled = import_extra("cloudpickle", "dask").dumps(value)
    except (pickle.PicklingError, TypeError) as error:
        raise ValueError(f"The model cannot be sent to Dask's workers ({error}). Run the job without them.") from None
    return client.submit(Shared, pickled, pure=False)


def wait_for(client: Any, futures: list[Any], tasks: Sequence[Task], progress: bool) -> None:
    """Raise the first error that a task meets. The list is emptied, so that Dask can free what has been used."""
    sizes = {future.key: size_of(task) for future, task in zip(futures, tasks, strict=True)}
    running = {future.key: future for future in futures}
    futures.clear()
    ended: SimpleQueue[Any] = SimpleQueue()
    for future in running.values():
        future.add_done_callback(ended.put)
    try:
        with progress_bar(progress, "Reading", "B", sum(sizes.values())) as advance:
            while running:
                key = _next_ended(client, ended).key
                future = running.pop(key)
                if future.status != "finished":
                    result_of(future)
                advance(sizes[key])
    finally:
        # An error's traceback would keep them alive. Cancelling them instead can cost the client its connection.
        for future in running.values():
            future.release()


def _next_ended(client: Any, ended: SimpleQueue[Any]) -> Any:
    has_warned = False
    while True:
        with suppress(Empty):
            return ended.get(timeout=_PATIENCE_SECONDS)
        if client.status == "closed":
            raise OSError("The Dask scheduler is gone. Start it again, and run the job again.")
        if not has_warned and client.status == "running" and not client.nthreads():
            warn("The Dask cluster has no worker. The job goes on once `dask worker` starts one.")
            has_warned = True


def result_of(future: Any) -> Any:
    distributed = import_extra("distributed", "dask")
    try:
        return future.result()
    except (distributed.KilledWorker, CancelledError) as error:
        reason = " ".join(str(error).split()).rstrip(".")
        raise OSError(f"The Dask cluster failed ({reason}). Check its logs and its workers' memory.") from None


def count_with_dask(client: Any, inputs: Inputs, settings: CountSettings, progress: bool) -> Counts:
    threads = max(sum(client.nthreads().values()), 1)
    share = (inputs.size or 0) // (_TASKS_PER_THREAD * threads)
    size = min(max(share, _SMALLEST_TASK), _LARGEST_TASK)
    keeps_documents = any(settings.splits.values())  # Then a worker must see each whole.
    tasks = list(tasks_of(inputs.sections, size, Needs() if keeps_documents else needs_of(settings))) or [[]]
    counted = submit_all(client, _count, tasks, [settings] * len(tasks))
    total = _sum_of(client, counted)
    wait_for(client, counted, tasks, progress)
    result: tuple[Counts, Skipped] = result_of(total)
    counts, skipped = result
    inputs.end_pass(skipped)
    return counts


def _sum_of(client: Any, futures: list[Any]) -> Any:
    """Only neighbours are added, which keeps the first-seen order."""
    sums = [client.submit(_add, *batch, pure=False) for batch in batched(futures, _ADDED_AT_ONCE)]
    return sums[0] if len(sums) == 1 else _sum_of(client, sums)


def _count(task: Task, settings: CountSettings) -> tuple[Counts, Skipped]:
    counts = Counts(settings)
    skipped = Skipped()
    counts.add_jobs(jobs_of(task, needs_of(settings), skipped, lambda size: None, LONGEST_JOB), threads=1)
    return counts, skipped


def _add(*results: tuple[Counts, Skipped]) -> tuple[Counts, Skipped]:
    first, _ = results[0]
    total = Counts(first.settings)
    all_skipped = Skipped()
    for counts, skipped in results:
        total.add(counts)
        all_skipped.add(skipped.count, skipped.first)
    return total, all_skipped
