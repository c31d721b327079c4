"""A training step of GPT-2 with composed embeddings, beside the same with plain ones."""

import ctypes
import os
import time
from collections.abc import Callable
from statistics import median

from complex_tokenization import BPETokenizer
from complex_tokenization.embeddings import Features, compose, features

from .data import IDS_TABLE, documents
from .harness import Race, header, row

VOCAB_SIZE = 32_768
WIDTH = 512
BATCH = (16, 256)
LAYERS = 2  # More would hide the cost.


def keep_freed_memory() -> None:
    """Otherwise most of a step goes to faulting its logits in again, which hides the cost and varies widely."""
    trim_threshold, most_maps = -1, -4  # glibc's numbers for these settings.
    ctypes.CDLL(None).mallopt(trim_threshold, -1)
    ctypes.CDLL(None).mallopt(most_maps, 0)


def timed_step(is_tied: bool, table: Features | None) -> Callable[[], float]:
    import torch
    from transformers import GPT2Config, GPT2LMHeadModel

    shape = {"n_embd": WIDTH, "n_layer": LAYERS, "n_head": 8, "bos_token_id": 0, "eos_token_id": 0}
    model = GPT2LMHeadModel(GPT2Config(vocab_size=VOCAB_SIZE, tie_word_embeddings=is_tied, **shape))
    if table is not None:
        compose(model, table)
    optimizer = torch.optim.AdamW(model.parameters(), fused=True)  # As transformers' Trainer has it.
    ids = torch.randint(VOCAB_SIZE, BATCH)

    def step() -> float:
        start = time.perf_counter()
        model(ids, labels=ids).loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        return time.perf_counter() - start

    step()
    return step


def run(race: Race) -> None:
    """The two models take turns in one process, so that the machine's drift meets both."""
    os.environ["CTOK_IDS"] = str(IDS_TABLE)
    keep_freed_memory()
    tokenizer = BPETokenizer()
    tokenizer.train(documents("mix"), vocab_size=VOCAB_SIZE, min_frequency=1)
    table = features(tokenizer)
    header("embeddings", "plain", "composed", "slower by")
    for is_tied in (True, False):
        steps = [timed_step(is_tied, None), timed_step(is_tied, table)]
        turns = [[step() for step in steps] for _ in range(2 * race.rounds - 1)]
        seconds = (f"{median(column):.1f} s" for column in zip(*turns, strict=True))
        slowdown = median(composed / plain for plain, composed in turns) - 1
        row("tied" if is_tied else "untied", *seconds, f"{slowdown:.1%}")
