"""Each tool's way from text to ids and back, with one model."""

import hashlib
import os
import subprocess
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache, partial
from importlib import import_module
from itertools import chain
from pathlib import Path
from typing import Any

from .clock import Clock
from .data import FOLDER, ROOT, as_folder, converted, documents, path_of
from .harness import digest
from .trainers import VOCAB_SIZE

SENTENCES = 20_000
_EXTENSIONS = {"JSON Lines": ".jsonl", "Parquet": ".parquet", "gzip": ".jsonl.gz", "zstd": ".jsonl.zst"}
_READERS = {".parquet": ["pyarrow.parquet"], ".gz": ["zlib_ng.zlib_ng"], ".zst": ["backports.zstd"]}
SOURCES = ("memory", "lines", "a whole file", "small files", *_EXTENSIONS)
TOKENIZERS_1 = ROOT / "build" / "tokenizers-1"
TIKTOKEN_CALLS = ("a loop", "its batch call", "a loop on each core")


@cache
def model_of(
    corpus: str, variant: str = "BPETokenizer", refined: str = "", vocab_size: int = VOCAB_SIZE, **settings: Any
) -> Path:
    """Train on the corpus, and for plain BPE write the peers' file beside ours. `refined` names a rule."""
    import complex_tokenization

    path = FOLDER / f"{corpus}-{variant}{refined}-{vocab_size}-{digest(settings)}.json"
    tokenizer = getattr(complex_tokenization, variant)(**settings)
    tokenizer.train(documents(corpus), vocab_size=vocab_size * (2 if refined else 1), min_frequency=1)
    if refined:
        tokenizer = tokenizer.refined(documents(corpus), vocab_size, rule=refined)
    tokenizer.save(path)
    if variant == "BPETokenizer" and not refined and "scripts" not in settings:
        tokenizer.to_huggingface().save(str(standard(path)))
    return path


def standard(model: Path) -> Path:
    return model.with_suffix(".tokenizer.json")


def ids_digest(ids: Any) -> str:
    import numpy as np

    return hashlib.sha256(np.ascontiguousarray(ids, np.uint32)).hexdigest()[:16]


def loaded(tool: str, model: Path) -> Any:
    import numpy  # noqa: F401  (Its import is not timed.)

    from complex_tokenization import Tokenizer

    tokenizer = Tokenizer.load(model) if tool == "ours" else Tokenizer.load(model).to_tiktoken()
    tokenizer.decode(tokenizer.encode(" "))
    return tokenizer


def path_to(corpus: str, source: str) -> Path:
    if source in _EXTENSIONS:
        return converted(corpus, _EXTENSIONS[source])
    return as_folder(corpus) if source == "small files" else path_of(corpus)


def import_reader_of(path: Path) -> None:
    """No import is timed. The peers' readers are part of their one module."""
    names = ["reading.reader", "models.safe_cuts", *(["reading.arrow"] if path.suffix == ".parquet" else [])]
    modules = [f"complex_tokenization.{name}" for name in names]
    for module in modules + _READERS.get(path.suffix, []):
        import_module(module)


@dataclass(frozen=True)
class Job:
    corpus: str
    model: Path
    source: str = "memory"
    is_warm: bool = False  # Whether the same call has run once before.

    def timed(self, clock: Clock, from_memory: Callable[[list[str]], Any], from_files: Callable[[Path], Any]) -> Any:
        if self.source == "memory":
            encode = partial(from_memory, list(documents(self.corpus)))
        else:
            encode = partial(from_files, path_to(self.corpus, self.source))
        if self.is_warm:
            encode()
        with clock.timing():
            return encode()


def _listed(path: Path) -> list[str]:
    return sorted(entry.path for entry in os.scandir(path)) if path.is_dir() else [str(path)]


def ours(clock: Clock, job: Job) -> str:
    import numpy  # noqa: F401  (Its import is not timed.)

    from complex_tokenization import Reader, Tokenizer

    def from_files(path: Path) -> Any:
        return tokenizer.encode_to_numpy(Reader(path, documents="line" if job.source == "lines" else "file"))

    import_reader_of(path_to(job.corpus, job.source))
    with clock.loading():
        tokenizer = Tokenizer.load(job.model)
        tokenizer.encode(" ")
    ids, _ = job.timed(clock, tokenizer.encode_to_numpy, from_files)
    return ids_digest(ids)


def gigatoken(clock: Clock, job: Job) -> str:
    import awkward
    from gigatoken import JsonlFileSource, ParquetFileSource, TextFileSource, Tokenizer

    lines = partial(TextFileSource, separator="\n")
    kinds = {
        "lines": lines,
        "a whole file": TextFileSource,
        "small files": TextFileSource,
        "Parquet": ParquetFileSource,
    }
    files_of = kinds.get(job.source, JsonlFileSource)
    with clock.loading():
        if job.model.with_suffix(".model").exists():
            tokenizer = Tokenizer.from_sentencepiece(job.model.with_suffix(".model"))
        else:
            tokenizer = Tokenizer.from_json(standard(job.model).read_bytes())
        tokenizer.encode_batch([" "])
    ids = job.timed(clock, tokenizer.encode_batch, lambda path: tokenizer.encode_files(files_of(_listed(path))))
    return ids_digest(awkward.to_numpy(awkward.flatten(ids)))


def tokenizers(clock: Clock, job: Job) -> str:
    """Version 1.0, which cannot be installed beside transformers. It reads no files, so Python does."""
    import numpy as np

    if not TOKENIZERS_1.exists():
        raise SystemExit(f"{TOKENIZERS_1} is missing. `make benchmark` installs it.")
    sys.path.insert(0, str(TOKENIZERS_1))
    from tokenizers import Tokenizer

    with clock.loading():
        tokenizer = Tokenizer.from_file(standard(job.model)).compile()
        encode = partial(tokenizer.encode_batch, add_special_tokens=False, encode_special_tokens=True)
        encode([" "])
    encodings = job.timed(clock, encode, lambda path: encode(path.read_bytes().decode().split("\n")))
    return ids_digest(np.fromiter(chain.from_iterable(each.ids for each in encodings), np.uint32))


def tokie(clock: Clock, job: Job) -> str:
    from tokie import Tokenizer

    def from_files(path: Path) -> Any:
        return tokenizer.encode_files(_listed(path), separator=b"" if path.is_dir() else b"\n")

    with clock.loading():
        tokenizer = Tokenizer.from_json(str(standard(job.model)))
        tokenizer.encode_batch_flat([" "])
    ids, _ = job.timed(clock, tokenizer.encode_batch_flat, from_files)
    return ids_digest(ids)


def tiktoken(clock: Clock, corpus: str, model: Path, call: str) -> str:
    """Which call is its fastest depends on the documents' length, so all of TIKTOKEN_CALLS are raced."""
    tokenizer, texts = loaded("tiktoken", model), list(documents(corpus))
    cores = len(os.sched_getaffinity(0))

    def encode_each(share: list[str]) -> list[list[int]]:
        return list(map(tokenizer.encode_ordinary, share))

    with clock.timing():
        if call == "a loop":
            ids = encode_each(texts)
        elif call == "its batch call":
            ids = tokenizer.encode_ordinary_batch(texts, num_threads=cores)
        else:
            shares = (texts[start : start + 1000] for start in range(0, len(texts), 1000))
            with ThreadPoolExecutor(cores) as threads:
                ids = list(chain.from_iterable(threads.map(encode_each, shares)))
    return ids_digest(list(chain.from_iterable(ids)))


def _sentences(corpus: str) -> list[str]:
    lines = list(documents(corpus))
    return [line[:60] for line in lines[:: max(len(lines) // SENTENCES, 1)][:SENTENCES]]


def encode_sentences(clock: Clock, tool: str, corpus: str, model: Path) -> str:
    tokenizer, sentences = loaded(tool, model), _sentences(corpus)
    encode = tokenizer.encode if tool == "ours" else tokenizer.encode_ordinary
    with clock.timing():
        ids = list(map(encode, sentences))
    return digest(ids)


def decode_sentences(clock: Clock, tool: str, corpus: str, model: Path) -> str:
    tokenizer, ids = loaded(tool, model), loaded("ours", model).encode_batch(_sentences(corpus))
    with clock.timing():
        sentences = list(map(tokenizer.decode, ids))
    return digest(sentences)


def decode_corpus(clock: Clock, tool: str, corpus: str, model: Path) -> str:
    tokenizer, ids = loaded(tool, model), loaded("ours", model).encode_to_numpy(documents(corpus))[0].tolist()
    with clock.timing():
        text = tokenizer.decode(ids)
    return digest(text.encode())


def start_up(clock: Clock, tool: str, model: Path) -> bytes:
    """Start Python, import, load, and encode a word."""
    programs = {
        "ours": f"from complex_tokenization import Tokenizer; print(Tokenizer.load({str(model)!r}).encode('word'))",
        "tokenizers": "from tokenizers import Tokenizer; "
        f"print(Tokenizer.from_file({str(standard(model))!r}).encode('word').ids)",
    }
    with clock.timing():
        return subprocess.check_output([sys.executable, "-c", programs[tool]])
