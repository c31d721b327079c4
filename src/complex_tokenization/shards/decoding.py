"""Text from stored ids: from a folder of shards, or from lines of ids."""

import warnings
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from ..base.batches import batched
from ..model.model import Model
from ..reading.batches import documents_in
from ..reading.blocks import encoding_name
from ..reading.faults import Skipped
from ..reading.options import Options
from ..reading.sections import sections_of
from .manifest import MANIFEST, PLAN, read_manifest, vocabulary_digest
from .reader import Shards

Decode = Callable[[list[int]], str]
_Stored = list[str] | list[list[int]]  # Documents, as lines or as ids.

_DOCUMENTS_AT_ONCE = 64


def decoded_batches(source: str, model: Model, encoding: str, decode: Decode) -> Iterator[Iterator[str]]:
    """Yield texts as soon as their ids have come. A batch gives those before a bad document, and then its error."""
    for place, batches in _stored_in(source, model, encoding_name(encoding)):
        done = 0
        for batch in batches:
            yield _decoded(batch, decode, place, done)
            done += len(batch)


def documents_to_decode(folder: Path, model: Model) -> Iterator[list[int]]:
    """Yield each document's ids without the tokens that were put around it, if they are this model's."""
    manifest = read_manifest(folder)
    if manifest.model.vocabulary_sha256 != vocabulary_digest(model):
        raise ValueError(f"{folder} was encoded with another model ({manifest.model.file}). Pass that one.")
    for stored in Shards(folder):
        ids = stored.tolist()
        if manifest.start_of_text is not None:
            del ids[:1]
        if manifest.end_of_text is not None:
            del ids[-1:]
        yield ids


def _stored_in(source: str, model: Model, encoding: str) -> Iterator[tuple[str, Iterable[_Stored]]]:
    """Yield the batches of each file or folder, with the words that an error puts before a document's number."""
    if _holds_shards(Path(source)):
        if encoding != Options.encoding:
            warnings.warn(f"--encoding has no effect on {source}, which holds shards.", stacklevel=2)
        documents = documents_to_decode(Path(source), model)
        yield f"{source}, document", batched(documents, _DOCUMENTS_AT_ONCE)
        return
    for section in sections_of(source, Options(encoding=encoding, format="text")):
        batches = section.batches(Skipped(), offered=["encoding"])
        yield f"{section.file.name}, line", map(documents_in, batches)


def _holds_shards(path: Path) -> bool:
    if not path.is_dir():
        return False
    from .files import has_files_of_ids  # It imports NumPy, which lines of ids do not need.

    return (path / MANIFEST).exists() or (path / PLAN).exists() or has_files_of_ids(path)


def _decoded(batch: _Stored, decode: Decode, place: str, done: int) -> Iterator[str]:
    number = done
    for document in batch:
        number += 1
        try:
            ids = _ids_in(document) if isinstance(document, str) else document
            text = decode(ids)
        except ValueError as error:
            raise ValueError(f"{place} {number}: {error}") from None
        yield text


def _ids_in(line: str) -> list[int]:
    try:
        return list(map(int, line.split()))
    except ValueError:
        raise ValueError(f"Expected ids between spaces, as `ctok encode` writes them, not {line[:40]!r}.") from None
