"""Encoding a corpus into shards, so that a killed run can go on."""

from __future__ import annotations

import hashlib
import pickle
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import cached_property
from itertools import count, repeat
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from ..encoding.codec import Codec
from ..encoding.engines import codec_for
from ..formats import shard_files
from ..formats.atomic import remove_drafts, replacing
from ..formats.model_file import model_to_json
from ..formats.shard_files import Manifest, ModelName, Shard, ShardWriter
from ..model import Model
from ..progress import progress_bar
from ..reading.faults import Skipped
from ..reading.lines import documents_in
from ..reading.pieces import Piece
from ..reading.reader import Reader
from . import cluster
from .counts import gathered

_PLAN = ".plan"


@dataclass
class _Done:
    shards: list[Shard] = field(default_factory=list)
    skipped: Skipped = field(default_factory=Skipped)


@dataclass(frozen=True)
class ShardJob:
    """A task is about `size` stored bytes. It begins a new shard after each `size` tokens, as archives need."""

    model: Model
    folder: Path
    allowed: frozenset[str]
    end_of_text: int | None
    size: int

    @cached_property
    def _codec(self) -> Codec:
        return codec_for(self.model, "native")

    @property
    def _dtype(self) -> Any:
        return "uint16" if len(self.model.tokens) <= 1 << 16 else "uint32"

    def run(self, reader: Reader, model_file: str | None, threads: int, progress: bool, client: Any) -> Manifest:
        tasks = reader._tasks(self.size)
        plan = self._begin(reader)
        if (self.folder / shard_files.MANIFEST).exists():
            return shard_files.read_manifest(self.folder)
        if client is None:
            with progress_bar(progress, "Encoding", "B", reader._size) as advance:
                results = [self._run_task(task, number, threads, advance) for number, task in enumerate(tasks)]
        else:
            # One future for the job, so that a worker builds the encoder once.
            job = client.submit(pickle.loads, pickle.dumps(self), pure=False)
            futures = cluster.submit_all(client, _run_task, tasks, count(), repeat(job))
            for _ in cluster.finished(list(futures), tasks, progress):
                pass
            results = list(map(cluster.result_of, futures))
        reader._skipped = Skipped()
        for done in results:
            reader._skipped.add(done.skipped.count, done.skipped.first)
        reader._skipped.warn()
        return self._finish([shard for done in results for shard in done.shards], plan, model_file, reader.skipped)

    def _begin(self, reader: Reader) -> str:
        """Make sure that whatever the folder holds comes from this very job, and return the job's digest."""
        inputs = [(piece.file, piece.options) for piece in reader._pieces]
        settings = msgspec.json.encode([inputs, sorted(self.allowed), self.end_of_text, self.size])
        plan = hashlib.sha256(settings + model_to_json(self.model)).hexdigest()
        self.folder.mkdir(parents=True, exist_ok=True)
        if any(self.folder.glob("*.ids.npy")) or (self.folder / shard_files.MANIFEST).exists():
            marker = self.folder / _PLAN
            earlier = marker.read_text() if marker.exists() else shard_files.read_manifest(self.folder).plan
            if earlier != plan or reader._size is None:
                raise ValueError(
                    f"{self.folder} holds shards of another model, text or options, or of a stream that cannot be "
                    "read again. Choose another folder, or delete this one."
                )
        else:
            self._remove_notes()
            with replacing(self.folder / _PLAN) as file:
                file.write(plan.encode())
        return plan

    def _finish(self, shards: list[Shard], plan: str, model_file: str | None, skipped: int) -> Manifest:
        name = ModelName(model_file, len(self.model.tokens), shard_files.vocabulary_digest(self.model))
        totals = sum(shard.documents for shard in shards), sum(shard.tokens for shard in shards), skipped
        manifest = Manifest(
            shard_files.FORMAT, shard_files.VERSION, name, self._dtype, self.end_of_text, plan, *totals, shards
        )
        with replacing(self.folder / shard_files.MANIFEST) as file:
            file.write(msgspec.json.format(msgspec.json.encode(manifest)) + b"\n")
        self._remove_notes()
        return manifest

    def _remove_notes(self) -> None:
        remove_drafts(self.folder)
        for note in (*self.folder.glob(".[0-9]*.done"), self.folder / _PLAN):
            note.unlink(missing_ok=True)

    def _run_task(self, task: list[Piece], number: int, threads: int, advance: Callable[[int], object]) -> _Done:
        if not (self.folder / _PLAN).exists():
            raise ValueError(f"{self.folder} is not the folder that the run began in. All workers must share it.")
        if (note := self.folder / f".{number:05}.done").exists():
            advance(sum(piece.size for piece in task))
            return msgspec.json.decode(note.read_bytes(), type=_Done)
        done = _Done()
        while shard_files.paths_of(self.folder, name := f"{number:05}-{len(done.shards):04}")[0].exists():
            ids, bounds = shard_files.load_shard(self.folder, name)
            done.shards.append(Shard(name, len(bounds) - 1, len(ids)))
        batches = gathered(documents_in(batch) for piece in task for batch in piece.batches(done.skipped, advance))
        self._write(_after(sum(shard.documents for shard in done.shards), batches), number, done.shards, threads)
        with replacing(note) as file:
            file.write(msgspec.json.encode(done))
        return done

    def _write(self, batches: Iterable[tuple[str, ...]], number: int, shards: list[Shard], threads: int) -> None:
        with ExitStack() as drafts:
            writer = None
            for texts in batches:
                ids, bounds = self._codec.encode_to_numpy(texts, self.allowed, threads)
                if self.end_of_text is not None:
                    ids, bounds = np.insert(ids, bounds[1:], self.end_of_text), bounds + np.arange(len(bounds))
                while len(bounds) > 1:
                    if writer is None:
                        writer = ShardWriter(drafts, self.folder, f"{number:05}-{len(shards):04}", self._dtype)
                        shards.append(writer.shard)
                    # Cut by documents and not by batches, so that a second run cuts in the same place.
                    last = min(
                        int(np.searchsorted(bounds, bounds[0] + self.size - writer.shard.tokens)), len(bounds) - 1
                    )
                    writer.write(ids[bounds[0] : bounds[last]], bounds[1 : last + 1] - bounds[0])
                    bounds = bounds[last:]
                    if writer.shard.tokens >= self.size:
                        writer.write_headers()
                        drafts.close()
                        writer = None
            if writer:
                writer.write_headers()


def _run_task(task: list[Piece], number: int, job: ShardJob) -> _Done:
    return job._run_task(task, number, 1, lambda size: None)


def _after(documents: int, batches: Iterable[tuple[str, ...]]) -> Iterator[tuple[str, ...]]:
    for batch in batches:
        yield batch[documents:]
        documents = max(documents - len(batch), 0)
