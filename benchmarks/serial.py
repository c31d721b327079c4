"""How much of each job only one thread at a time can do, which bounds what more cores can give."""

import shutil
import time
from collections.abc import Callable, Iterator
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any
from unittest.mock import patch

from complex_tokenization import Reader
from complex_tokenization.reading.jobs import jobs_of
from complex_tokenization.shards.job import TaskWriter

from . import encoders
from .clock import Clock
from .data import FOLDER, converted, in_parts
from .harness import Race, header, row

SOURCES = {
    "JSON Lines": partial(converted, extension=".jsonl"),
    "Parquet": partial(converted, extension=".parquet"),
    "32 gzip files": partial(in_parts, extension=".jsonl.gz"),
    "32 zstd files": partial(in_parts, extension=".jsonl.zst"),
}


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
    """Run the job on one thread, and return the shares of its reading, and of its joining or writing."""
    tokenizer = encoders.loaded("ours", model)
    encoders.import_reader_of(next(path.iterdir()) if path.is_dir() else path)
    shutil.rmtree(FOLDER / "shards", ignore_errors=True)
    reading = SerialReading()
    rest = Stopwatch()
    with (
        patch("complex_tokenization.reading.reader.jobs_of", reading.jobs_of),
        patch("complex_tokenization.shards.job.jobs_of", reading.jobs_of),
        patch.multiple(TaskWriter, write=rest.around(TaskWriter.write), finish=rest.around(TaskWriter.finish)),
        clock.timing(),
    ):
        if job == "count":
            counts = tokenizer.count(Reader(path), threads=1).counts
            rest.seconds = counts.words(tokenizer.model.phase.pretokenizer).seconds_joining
        else:
            tokenizer.encode_to_shards(Reader(path), FOLDER / "shards", end_of_text=False, threads=1)
    return reading.seconds / clock.seconds, rest.seconds / clock.seconds


def run(race: Race) -> None:
    header("corpus", "job", "from", "on one thread", "reading", "joining or writing")
    for corpus, job, source in product(race.corpora("mix", "linux200"), ("count", "encode to shards"), SOURCES):
        case = partial(serial_shares, job=job, path=SOURCES[source](corpus), model=encoders.model_of(corpus))
        [result] = race({job: case}).values()
        assert isinstance(result.output, tuple)
        row(f"`{corpus}`", job, source, result.cell(), *(f"{share:.1%}" for share in result.output))
