"""Mapping over a reader's tasks through Dask. Each task is a pure function, so Dask may run it again anywhere."""

from __future__ import annotations

import logging
import pickle
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from functools import cached_property
from queue import Empty, SimpleQueue
from typing import Any, Generic, TypeVar

from ..extras import import_extra
from ..progress import progress_bar
from ..reading.faults import Skipped
from ..reading.pieces import Piece
from ..reading.reader import Reader
from ..recipe import Recipe
from .counts import Corpus

_SMALLEST_TASK, _LARGEST_TASK = 1 << 20, 1 << 28
_ADDED_AT_ONCE = 4
_PATIENCE_SECONDS = 10

Value = TypeVar("Value")


@contextmanager
def connected(address: str | None) -> Iterator[Any]:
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


def checked_reader(texts: object) -> Reader:
    if not isinstance(texts, Reader):
        raise TypeError(f"This needs files that can be read again, so pass a Reader, not {type(texts).__name__}.")
    return texts


def submit_all(client: Any, work: Callable[..., Any], tasks: Sequence[list[Piece]], *columns: Any) -> list[Any]:
    for piece in (piece for task in tasks for piece in task if piece.file.size is None):
        raise ValueError(f"Dask's workers cannot read {piece.file.name}. Save it where they all see it.")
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


def wait_for(client: Any, futures: list[Any], tasks: Sequence[list[Piece]], progress: bool) -> None:
    """Raise the first error that a task meets. The list is emptied, so that Dask can free what has been used."""
    sizes = {future.key: sum(piece.size for piece in task) for future, task in zip(futures, tasks, strict=True)}
    running = {future.key: future for future in futures}
    futures.clear()
    ended: SimpleQueue[Any] = SimpleQueue()
    for future in running.values():
        future.add_done_callback(ended.put)
    try:
        with progress_bar(progress, "Reading", "B", sum(sizes.values())) as advance:
            while running:
                future = running.pop(_next_ended(client, ended).key)
                if future.status != "finished":
                    result_of(future)
                advance(sizes[future.key])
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
            warnings.warn(
                "The Dask cluster has no worker. The job goes on once `dask worker` starts one.", stacklevel=2
            )
            has_warned = True


def result_of(future: Any) -> Any:
    distributed = import_extra("distributed", "dask")
    try:
        return future.result()
    except (distributed.KilledWorker, CancelledError) as error:
        reason = " ".join(str(error).split()).rstrip(".")
        raise OSError(f"The Dask cluster failed ({reason}). Check its logs and its workers' memory.") from None


def count_on_cluster(client: Any, reader: Reader, recipe: Recipe, progress: bool) -> Corpus:
    share = (reader._size or 0) // (4 * max(sum(client.nthreads().values()), 1))
    tasks = reader._tasks(min(max(share, _SMALLEST_TASK), _LARGEST_TASK)) or [[]]
    sums = leaves = submit_all(client, _count, tasks, [recipe] * len(tasks))
    while len(sums) > 1 or sums is leaves:  # Only neighbours are added, which keeps the first-seen order.
        starts = range(0, len(sums), _ADDED_AT_ONCE)
        sums = [client.submit(_add, *sums[start : start + _ADDED_AT_ONCE], pure=False) for start in starts]
    wait_for(client, leaves, tasks, progress)
    corpus, reader._skipped = result_of(sums[0])
    reader._skipped.warn()
    assert isinstance(corpus, Corpus)
    return corpus


def _count(task: list[Piece], recipe: Recipe) -> tuple[Corpus, Skipped]:
    skipped = Skipped()
    return Corpus(recipe)._count_batches((batch for piece in task for batch in piece.batches(skipped)), 1), skipped


def _add(*results: tuple[Corpus, Skipped]) -> tuple[Corpus, Skipped]:
    total, all_skipped = Corpus(results[0][0]._recipe), Skipped()
    for corpus, skipped in results:
        total._add(corpus)
        all_skipped.add(skipped.count, skipped.first)
    return total, all_skipped
