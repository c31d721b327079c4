"""SmolLM2 with 4,000 new tokens, before any training. Each way to start the rows, for the input and the output."""

import lzma
import subprocess
import sys
from math import log
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import torch
from safetensors.torch import save_file
from transformers import LlamaConfig

from complex_tokenization import Tokenizer
from complex_tokenization.adaptation import adapt
from complex_tokenization.adaptation.running import bits_per_byte, loaded_model

from .data import ROOT, SOURCES, documents, path_of
from .harness import Race, header, row

SOURCE = "HuggingFaceTB/SmolLM2-135M-Instruct"
ADDED = 4000
PREDICTED = slice(0, None, 60)  # Of the parallel lines. The ways were developed on others.
INPUTS = ("mean", "last")
OUTPUTS = ("mean", "first", "mean+frequency", "first+frequency")
START_ID = 1


def parallel(language: str) -> list[str]:
    return lzma.decompress((SOURCES / "corpora" / "parallel" / f"{language}.txt.xz").read_bytes()).decode().splitlines()


def tokens(tokenizer: Tokenizer, lines: list[str]) -> int:
    return len(tokenizer.encode_to_numpy(lines)[0])


def size(lines: list[str]) -> int:
    return sum(len(line.encode()) for line in lines)


def bits(model: Any, tokenizer: Tokenizer, lines: list[str]) -> float:
    return bits_per_byte(model, tokenizer, lines[PREDICTED])


def adapted(language: str, **options: Any) -> tuple[Tokenizer, Any]:
    with TemporaryDirectory() as folder:
        result = adapt(SOURCE, documents(language), Path(folder), add=ADDED, **options)
        return result.tokenizer, loaded_model(folder)


@torch.inference_mode()
def bits_apart(model: Any, tables: dict[str, Any], tokenizer: Tokenizer, lines: list[str]) -> dict[str, list[float]]:
    """The model as if it were not tied: for each start of the input, the figure for each start of the output."""
    encoded = tokenizer.encode_batch(lines[PREDICTED])
    targets = torch.tensor(np.concatenate(encoded))
    figures = {}
    for start in INPUTS:
        embedded = (tables[start][[START_ID, *ids[:-1]]][None] for ids in encoded)
        states = torch.cat([model.model(inputs_embeds=each).last_hidden_state[0] for each in embedded])
        nats = (
            torch.nn.functional.cross_entropy(states @ tables[each].T, targets, reduction="sum") for each in OUTPUTS
        )
        figures[start] = [each.item() / log(2) / size(lines[PREDICTED]) for each in nats]
    return figures


def peak_memory() -> str:
    """Adapt Llama 3's tokenizer, with tables of Llama 3 8B's size and one more tensor, in a shard of 5 GB."""
    shapes = {"model.embed_tokens.weight": 128_256, "lm_head.weight": 128_256, "model.layers.0.weight": 350_000}
    with TemporaryDirectory() as folder:
        tensors = {name: torch.full((rows, 4096), 0.01, dtype=torch.bfloat16) for name, rows in shapes.items()}
        save_file(tensors, Path(folder, "model.safetensors"))
        del tensors
        LlamaConfig(vocab_size=128_256).save_pretrained(folder)
        ranks = ROOT / "build" / "makers" / "llama_models" / "llama3" / "tokenizer.model"
        Tokenizer.from_pretrained(ranks, family="llama3").save_pretrained(folder)
        program = (
            "import sys; from complex_tokenization import Reader; from complex_tokenization.adaptation import adapt;"
            f"adapt(sys.argv[1], Reader(sys.argv[2]), sys.argv[1] + '/new', add={ADDED});"
            "print(next(line for line in open('/proc/self/status') if 'VmHWM' in line).split()[1])"
        )
        kilobytes = int(subprocess.check_output([sys.executable, "-c", program, folder, path_of("hi")]))
    return f"Peak memory with the tables of an 8B model: {kilobytes / 1e6:.1f} GB"


def run(race: Race) -> None:
    print(peak_memory(), end="\n\n")
    old, original, english = Tokenizer.from_pretrained(SOURCE), loaded_model(SOURCE), parallel("en")
    english_bits = bits(original, old, english)
    apart = {}
    header(
        *("language", "tokens", "English ids", "English bits", "English tokens with --keep-size"),
        *("bits: original", "resize_token_embeddings", "plain mean", "default"),
    )
    for language in race.corpora("hi", "ta", "he"):
        lines = parallel(language)
        tables = {}
        for start in dict.fromkeys((*INPUTS, *OUTPUTS)):
            tables[start] = adapted(language, input_rows=start)[1].get_input_embeddings().weight.detach()
        new, model = adapted(language)
        apart[language] = bits_apart(model, tables, new, lines)
        same_size, _ = adapted(language, keep=documents("en"), keep_size=True)
        resized = loaded_model(SOURCE)
        torch.manual_seed(0)
        resized.resize_token_embeddings(new.vocab_size)
        figures = bits(original, old, lines), bits(resized, new, lines), apart[language]["mean"][0]
        row(
            f"`{language}`",
            f"{tokens(new, lines) / tokens(old, lines):.1%}",
            "same" if new.encode_batch(english) == old.encode_batch(english) else "changed",
            f"{bits(model, new, english) / english_bits - 1:+.2%}",
            f"{tokens(same_size, english) / tokens(old, english) - 1:+.2%}",
            *(f"{each:.3f}" for each in (*figures, bits(model, new, lines))),
        )
    print()
    header("language", "input", *(f"output `{each}`" for each in OUTPUTS))
    for language, by_input in apart.items():
        for start, by_output in by_input.items():
            row(f"`{language}`", f"`{start}`", *(f"{each:.3f}" for each in by_output))
