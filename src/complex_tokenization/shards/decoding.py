"""Text from stored ids: from a folder of shards, or from lines of ids."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from ..base.batches import each_job, texts_in
from ..base.errors import warn
from ..encoding.codec import Codec
from ..encoding.stream import StreamDecoder
from ..reading.reader import Inputs, Reader
from ..reading.sections import Needs, Options
from .manifest import MANIFEST, PLAN, digests_of, read_manifest

_IDS_AT_ONCE = 1 << 18


class Decoded(NamedTuple):
    """A document's text, or some of a long one."""

    text: str
    is_last: bool = True


def decoded_lines(source: str, encoding: str, codec: Codec, skip_special: bool) -> Iterator[Iterator[Decoded]]:
    """Yield texts as soon as their ids have come. A batch gives those before a bad line, and then its error."""

    def decoded(line: str, place: str) -> Decoded:
        try:
            return Decoded(codec.join(_ids_in(line), skip_special).decode(errors="replace"))  # type: ignore[arg-type]
        except ValueError as error:
            raise ValueError(f"{place}: {error}") from None

    reader = Reader(source, documents="line", encoding=encoding, format="text")
    for file in reader.files:
        done = 0
        with Inputs([file], reader.options).jobs(Needs(offered=["encoding"])) as jobs:
            for lines in (texts_in(block.parse()) for job in each_job(jobs) for block in job):
                yield (decoded(line, f"{file.name}, line {number}") for number, line in enumerate(lines, done + 1))
                done += len(lines)


def _ids_in(line: str) -> list[int]:
    try:
        return list(map(int, line.split()))
    except ValueError:
        raise ValueError(f"Expected ids between spaces, as `ctok encode` writes them, not {line[:40]!r}.") from None


def holds_shards(path: Path) -> bool:
    if not path.is_dir():
        return False
    from .folder import files_of_ids  # It imports NumPy, which lines of ids do not need.

    return (path / MANIFEST).exists() or (path / PLAN).exists() or bool(files_of_ids(path))


def decoded_shards(folder: Path, encoding: str, codec: Codec, skip_special: bool) -> Iterator[Decoded]:
    """Yield the documents without the tokens that were put around them, if the ids are this model's."""
    from .folder import ShardFolder

    if Options(encoding=encoding) != Options():
        warn(f"`encoding` has no effect on {folder}, which holds shards.")
    manifest = read_manifest(folder)
    if manifest.model.vocabulary_sha256 not in digests_of(codec.model):
        raise ValueError(f"{folder} was encoded with another model ({manifest.model.file}). Pass that one.")
    stream = StreamDecoder(codec.model, skip_special)
    number = 1
    is_first = True
    for stored, is_last in ShardFolder.of(manifest, folder).in_order(manifest.shards):
        start = int(is_first and manifest.start_of_text is not None)
        ids = stored[start : len(stored) - int(is_last and manifest.end_of_text is not None)]
        try:
            if is_first and is_last and len(ids) <= _IDS_AT_ONCE:
                yield Decoded(codec.join(ids.tolist(), skip_special).decode(errors="replace"))
            else:
                for first in range(0, len(ids), _IDS_AT_ONCE):
                    yield Decoded(stream.steps(ids[first : first + _IDS_AT_ONCE].tolist()), is_last=False)
                yield Decoded(stream.flush() if is_last else "", is_last)
        except ValueError as error:
            raise ValueError(f"{folder}, document {number}: {error}") from None
        number += is_last
        is_first = is_last
