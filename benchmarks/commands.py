"""The commands that users type, as whole processes."""

import shutil
import subprocess
import sys
from functools import partial
from pathlib import Path

from . import encoders, trainers
from .clock import Clock
from .data import FOLDER, converted, path_of
from .harness import Race, header, row

SAME_JOB = ("--units", "utf8", "--pretokenizer", "gpt2", "--documents", "line", "--min-frequency", "1")


def timed(clock: Clock, arguments: list[object]) -> None:
    shutil.rmtree(FOLDER / "shards", ignore_errors=True)
    with clock.timing():
        subprocess.run([sys.executable, *map(str, arguments)], check=True, capture_output=True)


def train(corpus: str, *options: str) -> list[object]:
    size = ("--vocab-size", trainers.VOCAB_SIZE)
    return ["-m", "complex_tokenization", "train", path_of(corpus), *options, *size, "-o", FOLDER / "trained.json"]


def gigabpe(corpus: str) -> list[object]:
    arguments = f"[{str(path_of(corpus))!r}], {trainers.VOCAB_SIZE}, pretokenizer='bytelevel'"
    return ["-c", f"import gigabpe; gigabpe.train_bpe({arguments})"]


def encode(path: Path, model: Path) -> list[object]:
    return ["-m", "complex_tokenization", "encode", model, path, "--no-end-of-text", "-o", FOLDER / "shards"]


def gigatoken(path: Path, model: Path) -> list[object]:
    """It has no shards, so NumPy saves its ids in 16 bits and its documents' lengths."""
    steps = [
        "import awkward, gigatoken, numpy, os, pathlib",
        f"tokenizer = gigatoken.Tokenizer.from_json(pathlib.Path({str(encoders.standard(model))!r}).read_bytes())",
        f"ids = tokenizer.encode_files(gigatoken.JsonlFileSource([{str(path)!r}]))",
        f"os.mkdir({str(FOLDER / 'shards')!r})",
        f"numpy.save({str(FOLDER / 'shards' / 'ids')!r}, awkward.to_numpy(awkward.flatten(ids)).astype('u2'))",
        f"numpy.save({str(FOLDER / 'shards' / 'lengths')!r}, awkward.to_numpy(awkward.num(ids)))",
    ]
    return ["-c", "; ".join(steps)]


def run(race: Race) -> None:
    header("corpus", "command", "its time", "peer", "its time", "our speed over its")
    for corpus in race.corpora("en", "mix", "linux200"):
        records, model = converted(corpus, ".jsonl"), encoders.model_of(corpus)
        training = {"`ctok train`, on bytes": train(corpus, *SAME_JOB), "`ctok train`, by default": train(corpus)}
        encoding = {"`ctok encode`, JSON Lines to shards": encode(records, model)}
        for ours, peer, program in (
            (training, "gigabpe", gigabpe(corpus)),
            (encoding, "gigatoken", gigatoken(records, model)),
        ):
            results = race({name: partial(timed, arguments=each) for name, each in (ours | {peer: program}).items()})
            for name in ours:
                ratio = results[peer].seconds / results[name].seconds
                row(f"`{corpus}`", name, results[name].cell(), peer, results[peer].cell(), f"{ratio:.1f}×")
