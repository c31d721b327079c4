"""Documents as readers give them, and as the native counter and encoder take them."""

from collections.abc import Iterable, Iterator

from ..base.batches import batched

# What one read gives: documents, or valid UTF-8 with a document on each line, which never becomes Python strings.
Batch = list[str] | bytes
# Enough of those for one native call: each item is a document, or such lines.
Block = tuple[str | bytes, ...]

BLOCK_LENGTH = 4_000_000
_COST_OF_A_DOCUMENT = 16  # So that endless empty documents end a block too.


def documents_in(batch: Batch) -> list[str]:
    if isinstance(batch, list):
        return batch
    if b"\r" in batch:
        batch = batch.replace(b"\r\n", b"\n")
    lines = batch.decode().split("\n")
    return lines if lines[-1] else lines[:-1]


def blocks_of(batches: Iterable[Batch]) -> Iterator[Block]:
    """Gather enough at a time to keep the threads busy."""
    return map(as_one_block, batched(batches, BLOCK_LENGTH, _length_of))


def as_one_block(batches: Iterable[Batch]) -> Block:
    items: list[str | bytes] = []
    for batch in batches:
        items += [batch] if isinstance(batch, bytes) else batch
    return tuple(items)


def documents_of_block(block: Block) -> tuple[str, ...]:
    documents: list[str] = []
    for item in block:
        documents += documents_in(item) if isinstance(item, bytes) else [item]
    return tuple(documents)


def _length_of(batch: Batch) -> int:
    if isinstance(batch, bytes):
        return len(batch) + _COST_OF_A_DOCUMENT
    return sum(map(len, batch)) + _COST_OF_A_DOCUMENT * len(batch)
