"""A training step of GPT-2 with composed embeddings, beside the same with plain ones."""

import os
from functools import partial

from complex_tokenization import BPETokenizer
from complex_tokenization.embeddings import compose

from .clock import Clock
from .data import IDS_TABLE, documents
from .harness import Race, header, row

VOCAB_SIZE = 32_768
WIDTH = 512
BATCH = (16, 256)
LAYERS = 2  # More would hide the cost.
STEPS = 2


def steps(is_tied: bool, is_composed: bool, clock: Clock) -> None:
    import torch
    from transformers import GPT2Config, GPT2LMHeadModel

    shape = {"n_embd": WIDTH, "n_layer": LAYERS, "n_head": 8, "bos_token_id": 0, "eos_token_id": 0}
    model = GPT2LMHeadModel(GPT2Config(vocab_size=VOCAB_SIZE, tie_word_embeddings=is_tied, **shape))
    if is_composed:
        tokenizer = BPETokenizer()
        tokenizer.train(documents("mix"), vocab_size=VOCAB_SIZE)
        compose(model, tokenizer)
    optimizer = torch.optim.AdamW(model.parameters(), fused=True)  # As transformers' Trainer has it.
    ids = torch.randint(VOCAB_SIZE, BATCH)

    def step() -> None:
        model(ids, labels=ids).loss.backward()
        optimizer.step()
        optimizer.zero_grad()

    step()
    with clock.timing():
        for _ in range(STEPS):
            step()


def run(race: Race) -> None:
    os.environ["CTOK_IDS"] = str(IDS_TABLE)
    header("embeddings", "plain", "composed", "slower by")
    for is_tied in (True, False):
        cases = {"plain": partial(steps, is_tied, False), "composed": partial(steps, is_tied, True)}
        plain, composed = race(cases).values()
        cells = (each.cell(f"{each.seconds / STEPS:.1f} s") for each in (plain, composed))
        row("tied" if is_tied else "untied", *cells, f"{composed.seconds / plain.seconds - 1:.1%}")
