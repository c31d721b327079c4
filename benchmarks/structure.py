"""What each script and setting is worth: held-out tokens against flat BPE."""

from random import Random
from typing import Any

from complex_tokenization import BPETokenizer
from complex_tokenization.scripts import Han, Hangul, Hebrew, SignWriting

from .data import IDS_TABLE, documents
from .harness import Race, header, row

SIZES = (1_000, 8_192, 32_768)


def split(corpus: str) -> tuple[list[str], list[str]]:
    """Return nine tenths of the lines, and a tenth that is held out."""
    lines = list(documents(corpus))
    Random(0).shuffle(lines)
    return lines[len(lines) // 10 :], lines[: len(lines) // 10]


def held_out_tokens(corpus: str, **settings: Any) -> list[int]:
    training, held_out = split(corpus)
    tokenizer = BPETokenizer(**settings)
    tokenizer.train(training, vocab_size=max(SIZES), min_frequency=1)
    return [len(tokenizer.truncated(size).encode_to_numpy(held_out)[0]) for size in SIZES]


def run(race: Race) -> None:
    han = [
        *(Han(IDS_TABLE, rare_below=count) for count in (1, 2, 20, None)),
        *(Han(IDS_TABLE, rare_below=count, shape="sequence") for count in (2, None)),
        *(Han(IDS_TABLE, rare_below=count, depth=None) for count in (2, None)),
    ]
    scripts: dict[str, list[Any]] = {
        "he-pointed": [Hebrew("traditional"), Hebrew("nfc")],
        "zh": han,
        "ko": [Hangul("sequence"), Hangul("tree")],
        "signwriting": [SignWriting("sequence"), SignWriting("tree")],
    }
    header("corpus", "script", *(f"at {size:,}" for size in SIZES))
    for corpus in race.corpora(*scripts):
        flat = held_out_tokens(corpus, units="utf8")
        for script in (None, *scripts[corpus]):
            counts = held_out_tokens(corpus, scripts=[script] if script else [])
            changes = (f"{count / base - 1:+.1%}" for count, base in zip(counts, flat, strict=True))
            row(f"`{corpus}`", f"`{script}`" if script else "none", *changes)
