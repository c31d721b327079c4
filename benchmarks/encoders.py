"""Each tool's way from text to ids and back, with one model."""

import hashlib
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from itertools import chain
from pathlib import Path
from typing import Any

from .clock import Clock
from .data import FOLDER, as_folder, converted, documents, path_of
from .harness import digest
from .trainers import VOCAB_SIZE

SENTENCES = 20_000
SOURCES = ("memory", "text", "JSON Lines")
TIKTOKEN_CALLS = ("a loop", "its batch call", "a loop on each core")


@cache
def model_of(
    corpus: str, variant: str = "BPETokenizer", refined: bool = False, vocab_size: int = VOCAB_SIZE, **settings: Any
) -> Path:
    """Train on the corpus, and for plain BPE write the peers' file beside ours."""
    import complex_tokenization

    path = FOLDER / f"{corpus}-{variant}{'-refined' * refined}-{vocab_size}-{digest(settings)}.json"
    tokenizer = getattr(complex_tokenization, variant)(**settings)
    tokenizer.train(documents(corpus), vocab_size=vocab_size * (1 + refined))
    if refined:
        tokenizer = tokenizer.refined(documents(corpus), vocab_size)
    tokenizer.save(path)
    if variant == "BPETokenizer" and not refined:
        tokenizer.to_huggingface().save(str(_standard(path)))
    return path


def _standard(model: Path) -> Path:
    return model.with_suffix(".tokenizer.json")


def _ids_digest(ids: Any) -> str:
    import numpy as np

    return hashlib.sha256(np.ascontiguousarray(ids, np.uint32)).hexdigest()[:16]


def _loaded(tool: str, model: Path) -> Any:
    import numpy  # noqa: F401  (Its import is not timed.)

    from complex_tokenization import Tokenizer

    tokenizer = Tokenizer.load(model) if tool == "ours" else Tokenizer.load(model).to_tiktoken()
    tokenizer.decode(tokenizer.encode(" "))
    return tokenizer


def _files(corpus: str, source: str) -> tuple[Path, str]:
    """Return the file or folder to read, and what ends a document in text: LF, or nothing but the file's end."""
    if source == "JSON Lines":
        return converted(corpus, ".jsonl"), ""
    return (as_folder(corpus), "") if corpus.startswith("linux") else (path_of(corpus), "\n")


def _listed(path: Path) -> list[str]:
    return sorted(entry.path for entry in os.scandir(path)) if path.is_dir() else [str(path)]


def ours(clock: Clock, corpus: str, model: Path, source: str = "memory") -> str:
    from complex_tokenization import Reader

    tokenizer = _loaded("ours", model)
    if source == "memory":
        texts = list(documents(corpus))
        with clock.timing():
            ids, _ = tokenizer.encode_to_numpy(texts)
    else:
        path, _ = _files(corpus, source)
        with clock.timing():
            ids, _ = tokenizer.encode_to_numpy(Reader(path, documents="file" if path.is_dir() else "line"))
    return _ids_digest(ids)


def gigatoken(clock: Clock, corpus: str, model: Path, source: str) -> str:
    import awkward
    from gigatoken import JsonlFileSource, TextFileSource, Tokenizer

    tokenizer = Tokenizer.from_json(_standard(model).read_bytes())
    tokenizer.encode_batch([" "])
    if source == "memory":
        texts = list(documents(corpus))
        with clock.timing():
            ids = tokenizer.encode_batch(texts)
    else:
        path, separator = _files(corpus, source)
        with clock.timing():
            paths = _listed(path)
            files = JsonlFileSource(paths) if source == "JSON Lines" else TextFileSource(paths, separator or None)
            ids = tokenizer.encode_files(files)
    return _ids_digest(awkward.to_numpy(awkward.flatten(ids)))


def tokie(clock: Clock, corpus: str, model: Path, source: str) -> str:
    from tokie import Tokenizer

    tokenizer = Tokenizer.from_json(str(_standard(model)))
    tokenizer.encode_batch_flat([" "])
    if source == "memory":
        texts = list(documents(corpus))
        with clock.timing():
            ids, _ = tokenizer.encode_batch_flat(texts)
    else:
        path, separator = _files(corpus, source)
        with clock.timing():
            ids, _ = tokenizer.encode_files(_listed(path), separator=separator.encode())
    return _ids_digest(ids)


def tiktoken(clock: Clock, corpus: str, model: Path, call: str) -> str:
    """Which call is its fastest depends on the documents' length, so all of TIKTOKEN_CALLS are raced."""
    tokenizer, texts = _loaded("tiktoken", model), list(documents(corpus))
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
    return _ids_digest(list(chain.from_iterable(ids)))


def _sentences(corpus: str) -> list[str]:
    lines = list(documents(corpus))
    return [line[:60] for line in lines[:: max(len(lines) // SENTENCES, 1)][:SENTENCES]]


def encode_sentences(clock: Clock, tool: str, corpus: str, model: Path) -> str:
    tokenizer, sentences = _loaded(tool, model), _sentences(corpus)
    encode = tokenizer.encode if tool == "ours" else tokenizer.encode_ordinary
    with clock.timing():
        ids = list(map(encode, sentences))
    return digest(ids)


def decode_sentences(clock: Clock, tool: str, corpus: str, model: Path) -> str:
    tokenizer, ids = _loaded(tool, model), _loaded("ours", model).encode_batch(_sentences(corpus))
    with clock.timing():
        sentences = list(map(tokenizer.decode, ids))
    return digest(sentences)


def decode_corpus(clock: Clock, tool: str, corpus: str, model: Path) -> str:
    tokenizer, ids = _loaded(tool, model), _loaded("ours", model).encode_to_numpy(documents(corpus))[0].tolist()
    with clock.timing():
        text = tokenizer.decode(ids)
    return digest(text.encode())


def start_up(clock: Clock, tool: str, model: Path) -> bytes:
    """Start Python, import, load, and encode a word."""
    programs = {
        "ours": f"from complex_tokenization import Tokenizer; print(Tokenizer.load({str(model)!r}).encode('word'))",
        "tokenizers": "from tokenizers import Tokenizer; "
        f"print(Tokenizer.from_file({str(_standard(model))!r}).encode('word').ids)",
    }
    with clock.timing():
        return subprocess.check_output([sys.executable, "-c", programs[tool]])
