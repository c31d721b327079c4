"""Documents as readers give them, and as the native counter and encoder take them."""

from .._native import Documents

# What one read gives. Bytes are valid UTF-8 with a document on each line. Only a list ever was Python strings.
Batch = list[str] | bytes | Documents


def documents_in(batch: Batch) -> list[str]:
    if isinstance(batch, list):
        return batch
    if isinstance(batch, Documents):
        return batch.texts()
    if b"\r" in batch:
        batch = batch.replace(b"\r\n", b"\n")
    lines = batch.decode().split("\n")
    return lines if lines[-1] else lines[:-1]


def length_of(batch: Batch) -> int:
    if isinstance(batch, Documents):
        return batch.total_bytes
    return len(batch) if isinstance(batch, bytes) else sum(map(len, batch))
