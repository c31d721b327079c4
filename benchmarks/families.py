"""Open models beside a model of ours of the same size. `make makers` fetches their files."""

import shutil
from functools import cache, partial
from pathlib import Path

from complex_tokenization import Tokenizer

from . import encoders
from .clock import Clock
from .data import FOLDER, ROOT, path_of
from .harness import Race, header, row

MAKERS = ROOT / "build" / "makers"
SOURCES = {
    "Llama 2": (MAKERS / "llama.cpp/models/ggml-vocab-llama-spm.gguf", None),
    "Llama 3": (MAKERS / "llama_models/llama3/tokenizer.model", "llama3"),
    "Llama 4": (MAKERS / "llama_models/llama4/tokenizer.model", "llama4"),
    "Qwen 2": (MAKERS / "dashscope/resources/qwen.tiktoken", "qwen2"),
    "Qwen 3.5": (MAKERS / "llama.cpp/models/ggml-vocab-qwen35.gguf", None),
    "Mistral": (MAKERS / "mistral_common/data/mistral_instruct_tokenizer_241114.model.v7", None),
    "Tekken": (MAKERS / "mistral_common/data/tekken_240911.json", None),
    "Gemma 4": (MAKERS / "llama.cpp/models/ggml-vocab-gemma-4.gguf", None),
    "Phi 3": (MAKERS / "llama.cpp/models/ggml-vocab-phi-3.gguf", None),
    "OLMo": (MAKERS / "olmo_data/tokenizers/allenai_gpt-neox-olmo-dolma-v1_5.json", None),
    "SmolLM": ("HuggingFaceTB/SmolLM2-135M-Instruct", None),
    "RoBERTa": ("FacebookAI/roberta-base", None),
}


@cache
def model_of_family(name: str, for_peers: bool = False) -> Path:
    source, family = SOURCES[name]
    tokenizer = Tokenizer.from_pretrained(source, family=family)
    FOLDER.mkdir(parents=True, exist_ok=True)
    path = FOLDER / f"{name}.json"
    tokenizer.save(path)
    if for_peers:
        tokenizer.to_huggingface().save(str(encoders.standard(path)))
    if for_peers and name == "Mistral":
        shutil.copy(source, path.with_suffix(".model"))
    return path


def load(model: Path, clock: Clock) -> None:
    with clock.timing():
        Tokenizer.load(model).encode("word")


def run(race: Race) -> None:
    corpora = race.corpora("en", "mix")
    header("family", "tokens", "load", *(f"`{corpus}`: speed, and over ours" for corpus in corpora))
    for name in SOURCES:
        imported = model_of_family(name)
        vocab_size = Tokenizer.load(imported).vocab_size
        models = {"imported": imported, "ours": encoders.model_of("mix", vocab_size=vocab_size)}
        cells = []
        for corpus in corpora:
            if (name, corpus) == ("SmolLM", "mix"):
                cells.append("it lacks a byte of the text")
                continue
            cases = {key: partial(encoders.ours, job=encoders.Job(corpus, model)) for key, model in models.items()}
            theirs, ours = race(cases).values()
            cells.append(f"{theirs.speed(path_of(corpus).stat().st_size)}, {ours.seconds / theirs.seconds:.0%}")
        [loading] = race({"load": partial(load, imported)}).values()
        row(name, f"{vocab_size:,}", f"{loading.seconds:.2f} s", *cells)
