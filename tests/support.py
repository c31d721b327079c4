"""What the tests share: variants, random text, and the outside data."""

import lzma
import os
import pickle
import subprocess
import sys
import threading
import warnings
from contextlib import contextmanager
from dataclasses import replace
from functools import cache, partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from complex_tokenization import (
    BNETokenizer,
    BoundlessBPETokenizer,
    BPETokenizer,
    Node,
    Reader,
    SuperBPETokenizer,
    Tokenizer,
    Tree,
)
from complex_tokenization.base.batches import each_job, texts_in
from complex_tokenization.reading.jobs import jobs_of, tasks_of
from complex_tokenization.reading.sections import Needs, Skipped

ROOT = Path(__file__).parent.parent
DATA = Path(os.environ.get("CTOK_TEST_DATA", ROOT.parent / "shared"))
MAKERS = ROOT / "build" / "makers"
SAMPLE = ROOT / "examples" / "sample.txt"
SMALL_IDS = ROOT / "tests" / "data" / "ids.txt"
STORED = ROOT / "tests" / "data" / "stored"
GPT2, SMOLLM = "openai-community/gpt2", "HuggingFaceTB/SmolLM2-135M-Instruct"
XLMR, T5 = "FacebookAI/xlm-roberta-base", "google-t5/t5-small"
BERT, MBERT = "google-bert/bert-base-uncased", "google-bert/bert-base-multilingual-cased"
MINILM = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
CTOK = [sys.executable, "-m", "complex_tokenization"]

UNITS = ["utf8", "utf8_characters", "utf8_clusters", "characters"]
VARIANTS = {
    "bpe": BPETokenizer,
    "bne": BNETokenizer,
    "boundless": BoundlessBPETokenizer,
    "super": SuperBPETokenizer,
    "super-parts": partial(SuperBPETokenizer, whole_words=False),
}
CORPORA = ["ar-vocalized", "en", "he-pointed", "he", "hi", "ja", "ko", "signwriting", "ta", "th", "zh-classical", "zh"]
LANGUAGES = "am ar bn bo el en he hi ja ka km ko my ru si ta te th vi zh".split()  # noqa: SIM905

each_variant = pytest.mark.parametrize("variant", VARIANTS)
each_units = pytest.mark.parametrize("units", UNITS)
needs_unix = pytest.mark.skipif(sys.platform == "win32", reason="needs what only Unix has")


def data_file(name):
    if not (DATA / name).exists():
        pytest.skip(f"needs {name} in the test data folder (CTOK_TEST_DATA)")
    return DATA / name


@cache
def corpus(name):
    return lzma.decompress(data_file(f"corpora/{name}.txt.xz").read_bytes()).decode().split("\n")[:-1]


def parallel(name):
    return corpus(f"parallel/{name}")


@cache
def hub_file(model, name="tokenizer.json"):
    hub = pytest.importorskip("huggingface_hub")
    try:
        return hub.hf_hub_download(model, name)
    except Exception as error:
        pytest.skip(f"needs {model} from the hub: {type(error).__name__}")


def makers_file(name):
    if not (MAKERS / name).exists():
        pytest.skip(f"needs {name}, which `make makers` fetches")
    return MAKERS / name


def sample_lines():
    return SAMPLE.read_text(encoding="utf-8").splitlines()


def trained(tokenizer, *arguments, **options):
    """Train, and let the text run out of candidates without a warning."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Training stopped|Nothing was learned")
        tokenizer.train(*arguments, **options)
    return tokenizer


def with_model(tokenizer, **changes):
    tokenizer.model = replace(tokenizer.model, **changes)
    return tokenizer


def on_engine(tokenizer, engine):
    """Return a tokenizer of its own for the same model."""
    return Tokenizer.of(tokenizer.model, engine)


def marks_under_their_letter(cluster):
    """A stored pickle names this function."""
    letter, *marks = (Node(character.encode()) for character in cluster)
    return Tree(letter, marks)


def random_texts(random, alphabet, count=6, length=24):
    return ["".join(random.choices(alphabet, k=random.randint(0, length))) for _ in range(random.randint(1, count))]


def lines_of(sources, **options):
    return Reader(sources, documents="line", **options)


def texts_of_task(task, skipped=None, needs=Needs()):  # noqa: B008
    jobs = each_job(jobs_of(task, needs, skipped or Skipped(), int))
    return [text for job in jobs for block in job for text in texts_in(block.parse())]


def by_tasks(reader, size):
    """Read as Dask's workers do."""
    tasks = pickle.loads(pickle.dumps(list(tasks_of(reader.sections, size, Needs()))))
    return [text for task in tasks for text in texts_of_task(task)]


def saved_bytes(tokenizer, folder):
    tokenizer.save(folder / "saved.json")
    return (folder / "saved.json").read_bytes()


def files_in(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


@contextmanager
def serving(folder):
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def ctok(*arguments, input=b"", check=True, **options):
    command = [*CTOK, *map(str, arguments)]
    result = subprocess.run(command, input=input, capture_output=True, timeout=300, **options)
    assert b"Traceback" not in result.stderr, result.stderr.decode()
    assert (result.returncode == 0) == check, result.stderr.decode()
    return result


def assert_engines_agree(make, texts, unseen, *size, **options):
    native, reference = (trained(make(engine=name), texts, *size, **options) for name in ("native", "reference"))
    assert native.get_merges() == reference.get_merges(), texts
    assert native.stats == reference.stats, texts
    assert native.get_vocab() == reference.get_vocab()
    assert native.encode_batch([*texts, *unseen]) == reference.encode_batch([*texts, *unseen]), (texts, unseen)
    if native.stats:
        weights = texts.values() if isinstance(texts, dict) else [1] * len(texts)
        lengths = (len(ids) * weight for ids, weight in zip(native.encode_batch(texts), weights, strict=True))
        assert sum(lengths) == native.stats[-1]["total_tokens"]
    return native
