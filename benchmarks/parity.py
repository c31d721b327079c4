"""Parity-aware BPE beside plain BPE, on the half of the parallel lines that it did not see."""

import time
import warnings
from itertools import chain

from complex_tokenization import BPETokenizer, Reader
from complex_tokenization.evaluation.metrics import gini

from .data import SOURCES, documents
from .harness import Race, header, row
from .trainers import VOCAB_SIZE

LANGUAGES = ("en", "he", "hi", "ta", "th", "zh", "ja", "ko")


def run(race: Race) -> None:
    corpora = {name: list(documents(name)) for name in LANGUAGES} | {"ar": list(documents("ar-vocalized"))}
    folder = SOURCES / "corpora" / "parallel"
    lines = {name: list(Reader(folder / f"{name}.txt.xz", documents="line")) for name in corpora}
    header("training", *LANGUAGES, "Gini", "all these lines", "the corpora", "time", "warnings")
    baseline = None
    for title, names, ordinary_merges in [
        ("plain BPE", LANGUAGES, None),
        ("parity", LANGUAGES, 0),
        ("parity after 8,192 ordinary merges", LANGUAGES, 8192),
        ("parity, with `ar-vocalized` for `ar` too", (*LANGUAGES, "ar"), 0),
    ]:
        tokenizer, start = BPETokenizer(), time.perf_counter()
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            if ordinary_merges is None:
                tokenizer.train(
                    chain.from_iterable(corpora[name] for name in names), vocab_size=VOCAB_SIZE, min_frequency=1
                )
            else:
                texts = {name: corpora[name] for name in names}, {name: lines[name][::2] for name in names}
                tokenizer.train_with_parity(
                    *texts, vocab_size=VOCAB_SIZE, min_frequency=1, ordinary_merges=ordinary_merges
                )
        seconds = time.perf_counter() - start
        costs = [len(tokenizer.encode_to_numpy(lines[name][1::2])[0]) / len(lines[name][1::2]) for name in LANGUAGES]
        totals = sum(costs), sum(len(tokenizer.encode_to_numpy(corpora[name])[0]) for name in LANGUAGES)
        baseline = baseline or totals
        changes = (f"{total / base - 1:+.1%}" for total, base in zip(totals, baseline, strict=True))
        warned = ", ".join(str(each.message).split("'")[1] for each in caught)
        row(title, *(f"{cost:.1f}" for cost in costs), f"{gini(costs):.4f}", *changes, f"{seconds:.1f} s", warned)
