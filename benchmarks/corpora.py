"""Counting and encoding from files: memory on a large one, and each format's speed."""

import pickle
import shutil
from functools import partial
from pathlib import Path

from .clock import Clock
from .data import FOLDER, converted, path_of
from .encoders import model_of
from .harness import Race, digest, header, row


def count(clock: Clock, path: Path, documents: str) -> str:
    from complex_tokenization import Reader, Tokenizer

    if path.suffix == ".parquet":
        import pyarrow.parquet  # noqa: F401  (Its import is not timed.)
    with clock.timing():
        corpus = Tokenizer().count(Reader(path, documents=documents))
    return digest(pickle.dumps(corpus))


def encode(clock: Clock, path: Path, documents: str, model: Path) -> object:
    import numpy  # noqa: F401  (Its import is not timed.)

    from complex_tokenization import Reader, Tokenizer

    with clock.timing():
        manifest = Tokenizer.load(model).encode_to_shards(
            Reader(path, documents=documents), FOLDER / "shards", end_of_text=False
        )
    shutil.rmtree(FOLDER / "shards")
    return manifest["tokens"]


def encode_to_memory(clock: Clock, path: Path, documents: str, model: Path) -> object:
    import numpy  # noqa: F401  (Its import is not timed.)

    from complex_tokenization import Reader, Tokenizer

    with clock.timing():
        ids, _ = Tokenizer.load(model).encode_to_numpy(Reader(path, documents=documents))
    return len(ids)


def run(race: Race) -> None:
    shutil.rmtree(FOLDER / "shards", ignore_errors=True)
    header("corpus", "job", "format", "cost", "speed", "share of plain text's")
    for corpus in race.corpora("mix", "en", "linux"):
        paths = {"text": path_of(corpus)}
        if corpus != "linux":
            paths |= {"JSON Lines": converted(corpus, ".jsonl"), "Parquet": converted(corpus, ".parquet")}
        model = model_of("linux200" if corpus == "linux" else corpus)
        jobs = {"count": count, "encode to shards": partial(encode, model=model)}
        if corpus == "linux":
            jobs["encode to memory"] = partial(encode_to_memory, model=model)
        for title, job in jobs.items():
            kind_of_text = "file" if corpus == "linux" else "line"  # The other formats have a line in each record.
            cases = {
                name: partial(job, path=path, documents=kind_of_text if name == "text" else "file")
                for name, path in paths.items()
            }
            results = race(cases, *paths)
            for name, result in results.items():
                speed, share = (
                    paths["text"].stat().st_size / 1e6 / result.seconds,
                    results["text"].seconds / result.seconds,
                )
                row(f"`{corpus}`", title, name, result, f"{speed:.0f} MB/s", f"{share:.0%}")
