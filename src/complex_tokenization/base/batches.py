"""Documents in batches, as the core takes them from files and from memory. See native/binding/job_feed.hpp."""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple, Self, TypeVar

from ._native import Documents

Item = TypeVar("Item")


class Passage(NamedTuple):
    """A document in UTF-8, or what lies between two safe cuts of a long one."""

    text: bytes
    is_first: bool = True
    is_last: bool = True


# Bytes are valid UTF-8 with a document on each line. Only a list ever was Python strings.
Batch = list[str] | bytes | Documents | Passage


def texts_in(batch: Batch) -> list[str]:
    if isinstance(batch, bytes):
        lines = batch.replace(b"\r\n", b"\n").decode().split("\n")
        return lines if lines[-1] else lines[:-1]
    if isinstance(batch, Passage):
        return [batch.text.decode()]
    return batch if isinstance(batch, list) else batch.texts()


class Block(NamedTuple):
    """Some text as it was read. Any worker may parse it, in any order."""

    size: int
    parse: Callable[[], Batch]

    @classmethod
    def parsed(cls, size: int, batch: Batch) -> Self:
        return cls(size, lambda: batch)


# A job is a list of blocks. The workers themselves read an iterator of jobs, one at a time.
Jobs = Iterator[list[Block] | Iterator[list[Block]]]


def each_job(jobs: Jobs) -> Iterator[list[Block]]:
    """Read them all on this thread."""
    for entry in jobs:
        yield from [entry] if isinstance(entry, list) else entry


def batched(items: Iterable[Item], size: int, size_of: Callable[[Item], int] = lambda item: 1) -> Iterator[list[Item]]:
    """End each batch with the item that brings it to `size`."""
    batch: list[Item] = []
    held = 0
    for item in items:
        batch.append(item)
        held += size_of(item)
        if held >= size:
            yield batch
            batch, held = [], 0
    if batch:
        yield batch
