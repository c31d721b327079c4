"""How much of each job runs on one thread, which bounds what more cores can give."""

import os
import shutil
from collections import deque
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path

from complex_tokenization import Reader, Tokenizer
from complex_tokenization.reading.reader import inputs_of

from . import encoders
from .clock import Clock
from .data import FOLDER
from .harness import Race, header, row

JOBS = [
    *(("encode", source) for source in ("text", "JSON Lines", "Parquet", "gzip", "zstd")),
    *((job, "text") for job in ("encode to shards", "print ids", "count", "train on bytes")),
]


def do(clock: Clock, job: str, path: Path, model: Path, threads: int) -> None:
    from complex_tokenization.cli import app

    tokenizer = encoders.loaded("ours", model)
    encoders.import_reader_of(path)
    shutil.rmtree(FOLDER / "shards", ignore_errors=True)
    reader = Reader(path)
    jobs = {
        "read": lambda: deque(inputs_of(reader).batches(), maxlen=0),
        "encode": lambda: tokenizer.encode_to_numpy(reader, threads=threads),
        "encode to shards": lambda: tokenizer.encode_to_shards(reader, FOLDER / "shards", threads=threads),
        "print ids": lambda: app(["encode", str(model), str(path), f"--threads={threads}"], standalone_mode=False),
        "count": lambda: tokenizer.count(reader, threads=threads),
        "train on bytes": lambda: Tokenizer("utf8").train(reader, vocab_size=encoders.VOCAB_SIZE, threads=threads),
    }
    with Path(os.devnull).open("w") as nowhere, redirect_stdout(nowhere), clock.timing():
        jobs[job]()


def run(race: Race) -> None:
    header("corpus", "job", "from", "one thread", "two", "reading alone", "serial share, at most")
    for corpus in race.corpora("mix", "linux200"):
        for job, source in JOBS:
            case = partial(do, path=encoders.path_to(corpus, source), model=encoders.model_of(corpus))
            cases = {f"{threads}": partial(case, job=job, threads=threads) for threads in (1, 2)}
            one, two, reading = race(cases | {"read": partial(case, job="read", threads=1)}).values()
            serial = 2 * two.seconds / one.seconds - 1  # Amdahl's law, solved for two threads.
            shares = (f"{share:.0%}" for share in (reading.seconds / one.seconds, serial))
            row(f"`{corpus}`", job, source, one.cell(), two.cell(), *shares)
