"""How much of each job only one thread at a time can do, which bounds what more cores can give."""

import os
import shutil
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any
from unittest.mock import patch

from complex_tokenization import Reader, Tokenizer
from complex_tokenization.encoding.codec import Framing, NativeCodec
from complex_tokenization.reading.jobs import jobs_of
from complex_tokenization.reading.sections import Needs
from complex_tokenization.shards.job import TaskWriter

from . import encoders
from .clock import Clock
from .data import FOLDER
from .harness import Race, header, row

JOBS = [
    *(("encode", source) for source in ("text", "JSON Lines", "Parquet", "gzip", "zstd")),
    *((job, "text") for job in ("encode to shards", "print ids", "count", "train on bytes")),
]


class Stopwatch:
    def __init__(self) -> None:
        self.seconds = 0.0

    def around(self, function: Callable[..., Any]) -> Callable[..., Any]:
        def timed(*arguments: Any, **options: Any) -> Any:
            before = self.seconds  # Timed calls may be nested.
            start = time.perf_counter()
            result = function(*arguments, **options)
            self.seconds = before + time.perf_counter() - start
            return result

        return timed

    def around_each(self, iterator: Iterator[Any]) -> Iterator[Any]:
        return iter(partial(self.around(next), iterator, None), None)


class SerialReading:
    """Handing out the tasks, and reading the longest of them. Tasks are read side by side, and any thread parses."""

    def __init__(self) -> None:
        self._handing_out = Stopwatch()
        self._tasks: list[Stopwatch] = []

    def jobs_of(self, *arguments: Any) -> Iterator[Any]:
        for task in self._handing_out.around_each(jobs_of(*arguments)):
            self._tasks.append(Stopwatch())
            yield self._tasks[-1].around_each(task)

    @property
    def seconds(self) -> float:
        return self._handing_out.seconds + max(task.seconds for task in self._tasks)


def serial_shares(clock: Clock, job: str, path: Path, model: Path) -> tuple[float, float]:
    """Run the job on one thread, and return the shares of its reading, and of its writing or merging."""
    tokenizer = encoders.loaded("ours", model)
    encoders.import_reader_of(path)
    shutil.rmtree(FOLDER / "shards", ignore_errors=True)
    reader = Reader(path).by_line()
    reading = SerialReading()
    rest = Stopwatch()

    def print_ids() -> None:
        codec = NativeCodec(tokenizer.model)
        with Path(os.devnull).open("wb") as nowhere, reader.jobs(Needs()) as jobs:
            codec.stream_lines(jobs, Framing(frozenset()), 1, rest.around(nowhere.write))

    def train() -> None:
        untrained = Tokenizer("utf8")
        rest.around(untrained.train)(
            untrained.count(reader, threads=1), vocab_size=encoders.VOCAB_SIZE, min_frequency=1
        )

    jobs = {
        "encode": lambda: tokenizer.encode_to_numpy(reader, threads=1),
        "encode to shards": lambda: tokenizer.encode_to_shards(reader, FOLDER / "shards", end_of_text=False, threads=1),
        "print ids": print_ids,
        "count": lambda: tokenizer.count(reader, threads=1),
        "train on bytes": train,
    }
    with (
        patch("complex_tokenization.reading.reader.jobs_of", reading.jobs_of),
        patch("complex_tokenization.shards.job.jobs_of", reading.jobs_of),
        patch.multiple(TaskWriter, write=rest.around(TaskWriter.write), finish=rest.around(TaskWriter.finish)),
        clock.timing(),
    ):
        jobs[job]()
    return reading.seconds / clock.seconds, rest.seconds / clock.seconds


def run(race: Race) -> None:
    header("corpus", "job", "from", "on one thread", "reading", "writing or merging")
    for corpus in race.corpora("mix", "linux200"):
        for job, source in JOBS:
            path = encoders.path_to(corpus, source)
            [result] = race({job: partial(serial_shares, job=job, path=path, model=encoders.corpus.model)}).values()
            assert isinstance(result.output, tuple)
            shares = (f"{share:.1%}" if share else "" for share in result.output)
            row(f"`{corpus}`", job, source, result.cell(), *shares)
