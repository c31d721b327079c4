"""`ctok adapt --fit` as users type it, on one core. The written folder is judged in plain transformers."""

import resource
import shutil
import subprocess
import sys
from collections.abc import Sequence
from itertools import islice
from math import log
from pathlib import Path
from typing import Any

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from complex_tokenization import Tokenizer

from .adaptation import SOURCE, START_ID, parallel, size, tokens
from .data import FOLDER, documents, path_of
from .harness import Race, header, row

FIT = 100_000
CASES = {  # The source, the corpus, the tokens to add, and those to fit on.
    "hi": (SOURCE, "hi", 4000, 200_000),
    "ta": (SOURCE, "ta", 4000, FIT),
    "he": (SOURCE, "he", 4000, FIT),
    "linux": (SOURCE, "linux", 2000, FIT),
    "hi-360M": ("HuggingFaceTB/SmolLM2-360M-Instruct", "hi", 4000, 50_000),
}
QUESTIONS = (
    "What is the capital of India?",
    "Write a short poem about rain.",
    "How do I reverse a list in Python?",
    "Tell me about the history of Jerusalem.",
    "What languages are spoken in Sri Lanka?",
    "Give me three tips for sleeping well.",
    "Hello!",
    "Explain what a kernel driver does.",
)
SAMPLED = 100


def loaded(source: str | Path) -> tuple[Any, Tokenizer]:
    return AutoModelForCausalLM.from_pretrained(source, dtype=torch.float32), Tokenizer.from_pretrained(source)


@torch.inference_mode()
def bits(model: Any, tokenizer: Tokenizer, texts: Sequence[str]) -> float:
    encoded = sorted(([START_ID, *ids] for ids in tokenizer.encode_batch(texts)), key=len)
    nats = 0.0
    while encoded:
        count = max(400 // len(encoded[-1]), 1)
        ids = torch.nn.utils.rnn.pad_sequence(list(map(torch.tensor, encoded[-count:])), True, -100)
        logits = model(ids[:, :-1].clamp(min=0), use_cache=False).logits
        nats += torch.nn.functional.cross_entropy(logits.flatten(0, 1), ids[:, 1:].flatten(), reduction="sum").item()
        del encoded[-count:]
    return nats / log(2) / size(list(texts))


def texts_of(corpus: str) -> tuple[Path, list[str]]:
    """Return the file to adapt on, and texts from outside it. For `linux`, those are an eighth and parts of another."""
    if corpus != "linux":
        return path_of(corpus), parallel(corpus)
    path = FOLDER / "linux-eighth.txt"
    path.write_text("".join(islice(documents(corpus), 0, None, 8)), encoding="utf-8")
    unseen = islice(documents(corpus), 4, None, 136)
    return path, ["".join(document[:500].splitlines(keepends=True)[:-1]) or document[:500] for document in unseen]


def sampled(model: Any, tokenizer: Tokenizer, lines: list[str]) -> str:
    """Return the characters a step, the samples that are valid UTF-8, and the share of repeated 12-character runs.

    A sample may end within a character. Repeats are counted in the first 90 characters, which all samples have.
    """
    prompts = [[START_ID, *ids] for ids in tokenizer.encode_batch(lines)]
    longest = max(map(len, prompts))
    inputs = torch.tensor([[START_ID] * (longest - len(ids)) + ids for ids in prompts])
    mask = torch.tensor([[0] * (longest - len(ids)) + [1] * len(ids) for ids in prompts])
    torch.manual_seed(0)
    outputs = model.generate(
        inputs, attention_mask=mask, do_sample=True, min_new_tokens=SAMPLED, max_new_tokens=SAMPLED
    )
    texts = [tokenizer.decode(ids).removesuffix("\ufffd") for ids in outputs[:, longest:].tolist()]
    runs = [[text[start : start + 12] for start in range(min(len(text), 90) - 11)] for text in texts]
    repeated = 1 - sum(len(set(each)) for each in runs) / sum(map(len, runs))
    valid = sum("\ufffd" not in text for text in texts)
    print(*map(repr, texts[:3]), sep="\n", file=sys.stderr)
    return f"{sum(map(len, texts)) / len(texts) / SAMPLED:.2f}, {valid} of {len(texts)}, {repeated:.1%}"


def replies(model: Any, source: str | Path) -> list[str]:
    tokenizer = AutoTokenizer.from_pretrained(source, padding_side="left")
    chats = [[{"role": "user", "content": question}] for question in QUESTIONS]
    inputs = tokenizer.apply_chat_template(chats, add_generation_prompt=True, padding=True, return_tensors="pt")
    outputs = model.generate(**inputs, do_sample=False, max_new_tokens=48)
    return list(tokenizer.batch_decode(outputs[:, inputs["input_ids"].shape[1] :], skip_special_tokens=True))


def fitted(name: str, source: str, path: Path, add: int, fit: int) -> tuple[Path, float]:
    """Return the folder and the processor's minutes. The command's own summary goes to standard error."""
    folder = FOLDER / f"adapted-{name}-{fit}"
    shutil.rmtree(folder, ignore_errors=True)
    options = ["--add", add, "--fit", fit, "--threads", 1, "-o", folder]
    start = _seconds_of_children()
    command = [sys.executable, "-m", "complex_tokenization", "adapt", source, path, *map(str, options)]
    subprocess.run(command, stdout=sys.stderr, check=True)
    return folder, (_seconds_of_children() - start) / 60


def _seconds_of_children() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def run(race: Race) -> None:
    header(
        *("case", "minutes", "tokens", "bits: original", "unfitted", "fitted", "English ids", "English bits"),
        *("same replies", "samples: original", "fitted"),
    )
    english = parallel("en")
    for name in race.corpora(*CASES):
        source, corpus, add, fit = CASES[name]
        path, lines = texts_of(corpus)
        folder, minutes = fitted(name, source, path, add, fit)
        (original, old), (model, new) = loaded(source), loaded(folder)
        unfitted = loaded(fitted(name, source, path, add, 0)[0])
        judged = lines[:: 20 if source == SOURCE else 60]
        figures = bits(original, old, judged), bits(*unfitted, judged), bits(model, new, judged)
        english_sample = english[:: 10 if source == SOURCE else 40]
        changed = sum(a != b for a, b in zip(old.encode_batch(english), new.encode_batch(english), strict=True))
        cells = [
            f"{minutes:.1f}",
            f"{tokens(new, lines) / tokens(old, lines):.1%}",
            *(f"{each:.3f}" for each in figures),
            f"{changed} lines changed" if changed else "same",
            f"{bits(model, new, english_sample) / bits(original, old, english_sample) - 1:+.2%}",
        ]
        if source == SOURCE:
            same = sum(a == b for a, b in zip(replies(original, source), replies(model, folder), strict=True))
            cells.append(f"{same} of {len(QUESTIONS)}")
        if source == SOURCE and corpus != "linux":
            prompts = [line for line in lines[7::10] if 8 <= len(line.split()) <= 11][:20]
            cells += [sampled(original, old, prompts), sampled(model, new, prompts)]
        row(f"`{name}`", *cells)
