"""Mapping over a reader's tasks through Dask. Each task is a pure function, so Dask may run it again anywhere."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from ..extras import import_extra
from ..progress import progress_bar
from ..reading.faults import Skipped
from ..reading.pieces import Piece
from ..reading.reader import Reader
from ..recipe import Recipe
from .counts import Corpus

_SMALLEST_TASK, _LARGEST_TASK = 1 << 20, 1 << 28
_ADDED_AT_ONCE = 4


@contextmanager
def connected(address: str | None) -> Iterator[Any]:
    if address is None:
        yield None
        return
    distributed = import_extra("distributed", "dask")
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


def finished(futures: list[Any], tasks: Sequence[list[Piece]], progress: bool) -> Iterator[Any]:
    """Yield each future when it is done. The list is emptied, so that Dask can free what has been used."""
    sizes = {future.key: sum(piece.size for piece in task) for future, task in zip(futures, tasks, strict=True)}
    waiting = import_extra("distributed", "dask").as_completed(futures, loop=futures and futures[0].client.loop)
    futures.clear()
    with progress_bar(progress, "Reading", "B", sum(sizes.values())) as advance:
        for future in waiting:
            if future.status == "error":
                result_of(future)
            advance(sizes[future.key])
            yield future


def result_of(future: Any) -> Any:
    from concurrent.futures import CancelledError

    distributed = import_extra("distributed", "dask")
    try:
        return future.result()
    except (distributed.KilledWorker, CancelledError) as error:
        raise OSError(f"The Dask cluster failed ({error}). Check its logs and its workers' memory.") from None


def count_on_cluster(client: Any, reader: Reader, recipe: Recipe, progress: bool) -> Corpus:
    share = (reader._size or 0) // (4 * max(sum(client.nthreads().values()), 1))
    tasks = reader._tasks(min(max(share, _SMALLEST_TASK), _LARGEST_TASK)) or [[]]
    sums = leaves = submit_all(client, _count, tasks, [recipe] * len(tasks))
    while len(sums) > 1 or sums is leaves:  # Only neighbours are added, which keeps the first-seen order.
        starts = range(0, len(sums), _ADDED_AT_ONCE)
        sums = [client.submit(_add, *sums[start : start + _ADDED_AT_ONCE], pure=False) for start in starts]
    for _ in finished(leaves, tasks, progress):
        pass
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
