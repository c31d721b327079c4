"""Conversations to shards, packing, and the stand-in for AutoTokenizer, beside what users run today."""

import json
import shutil
from functools import partial
from pathlib import Path
from random import Random
from typing import Any

import numpy as np

from complex_tokenization import Reader, Shards, Tokenizer

from .clock import Clock
from .data import FOLDER, documents
from .harness import Race, digest, header, row

SMOLLM, GPT2 = "HuggingFaceTB/SmolLM2-135M-Instruct", "openai-community/gpt2"
CONVERSATIONS = 20_000
CALLS = {  # The texts in a call, how many calls, and their options.
    "batches of 1,000, with truncation": (1000, 40, {"truncation": True, "max_length": 512}),
    "padded tensors of 32 rows": (
        32,
        1250,
        {"truncation": True, "max_length": 512, "padding": True, "return_tensors": "pt"},
    ),
    "one short text": (1, 20_000, {}),
}


def conversations_of(corpus: str) -> Path:
    """One to four exchanges, each with a line of the corpus as its question, and one to six as its answer."""
    path = FOLDER / f"{corpus}-chats.jsonl"
    lacking = Tokenizer.from_pretrained(SMOLLM).model.vocabulary.lacking_bytes
    lines = [line for line in documents(corpus) if lacking.isdisjoint(line.encode())]
    random = Random(0)
    with path.open("w", encoding="utf-8") as file:
        for _ in range(CONVERSATIONS):
            turns = [("user", 1), ("assistant", random.randint(1, 6))] * random.randint(1, 4)
            messages = [{"role": role, "content": "\n".join(random.choices(lines, k=count))} for role, count in turns]
            print(json.dumps({"messages": messages}, ensure_ascii=False), file=file)
    return path


def to_shards(clock: Clock, path: Path) -> str:
    tokenizer = Tokenizer.from_pretrained(SMOLLM)
    shutil.rmtree(FOLDER / "chats", ignore_errors=True)
    with clock.timing():
        tokenizer.encode_to_shards(Reader(path), FOLDER / "chats", chat=True)
    return digest(list(map(len, Shards(FOLDER / "chats"))))


def by_map(clock: Clock, path: Path) -> str:
    """Its fastest form: batched, on a data set that is loaded already, and with no mask."""
    import datasets
    from transformers import PreTrainedTokenizerFast

    datasets.disable_caching()
    datasets.disable_progress_bars()
    tokenizer = PreTrainedTokenizerFast.from_pretrained(SMOLLM, model_max_length=10**9)
    chats = datasets.Dataset.from_json(str(path), cache_dir=str(FOLDER / "datasets"))
    with clock.timing():
        encoded = chats.map(
            lambda batch: {"ids": tokenizer.apply_chat_template(batch["messages"], return_dict=False)},
            batched=True,
            num_proc=2,
            remove_columns="messages",
        )
    return digest(list(map(len, encoded["ids"])))


def _tokenizer_of(tool: str) -> Any:
    if tool == "fastokens":
        import fastokens

        fastokens.patch_transformers()
    from transformers import AutoTokenizer

    loaded = AutoTokenizer.from_pretrained(GPT2, pad_token="<|endoftext|>")
    if tool == "gigatoken":
        import gigatoken

        return gigatoken.Tokenizer(loaded).as_hf()
    if tool == "ours":
        from complex_tokenization.transformers import ComplexTokenizer

        return ComplexTokenizer.from_tokenizer(loaded)
    return loaded


def calls(clock: Clock, tool: str, job: str) -> str:
    import torch  # noqa: F401

    size, count, options = CALLS[job]
    lines = Random(0).sample(list(documents("mix")), size * count)
    batches = (
        [line[:60] for line in lines] if size == 1 else [lines[at : at + size] for at in range(0, len(lines), size)]
    )
    tokenizer = _tokenizer_of(tool)
    tokenizer(["A first call builds what is lazy."])
    with clock.timing():
        for batch in batches:
            last = tokenizer(batch, **options)["input_ids"]
    return digest([np.asarray(each).tolist() for each in last])


def opening(clock: Clock) -> None:
    with clock.timing():
        Shards(FOLDER / "many").split(0.01)[0].packed(2048)[0]


def run(race: Race) -> None:
    header("conversations", "ours", "datasets.map", "our speed over its", "padding at 4,096")
    for corpus in race.corpora("en", "hi"):
        path = conversations_of(corpus)
        cases = {"ours": partial(to_shards, path=path), "map": partial(by_map, path=path)}
        own, other = race(cases, *cases).values()
        padding = Shards(FOLDER / "chats").packed(4096, long_conversations="skip").padding
        title = f"`{corpus}`, {path.stat().st_size / 1e6:.0f} MB"
        row(title, own.cell(), other.cell(), f"{other.seconds / own.seconds:.1f}×", f"{padding:.2%}")
    if not race.corpora("mix"):
        return
    print()
    tools = ("ours", "fastokens", "gigatoken", "AutoTokenizer")
    header("calls on `mix`", *tools, "our speed over the fastest's")
    for job in CALLS:
        cases = {tool: partial(calls, tool=tool, job=job) for tool in tools}
        own, *others = race(cases, *cases).values()
        row(
            job, *(each.cell() for each in (own, *others)), f"{min(each.seconds for each in others) / own.seconds:.1f}×"
        )
    lengths = np.random.default_rng(0).lognormal(3, 1, 10_000_000).astype(int) + 1
    (FOLDER / "many.txt").write_bytes(b"\n".join(b"a" * length for length in lengths.tolist()))
    Tokenizer(eos_token="<end>").encode_to_shards(
        Reader(FOLDER / "many.txt", documents="line"), FOLDER / "many", force=True
    )
    print(f"\nOpening, splitting and packing ten million documents: {race({'ours': opening})['ours']}")
