"""Grouping a stream into batches."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

Item = TypeVar("Item")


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
