"""The native trainer beside the reference, with identical merges."""

from functools import partial

from .clock import Clock
from .data import path_of
from .harness import Race, digest, header, row

SIZES = [(5_000, 50), (30_000, 100), (100_000, 150), (270_000, 200)]


def train(clock: Clock, engine: str, characters: int, merges: int) -> str:
    from complex_tokenization import BPETokenizer

    with path_of("en").open(encoding="utf-8") as file:
        texts = file.read(characters).split("\n")
    with clock.timing():
        learned = BPETokenizer(engine=engine).train(texts, merges)
    return digest(learned)


def run(race: Race) -> None:
    header("characters of `en`", "merges", "reference", "native", "faster by")
    for characters, merges in SIZES:
        engines = ("reference", "native")
        results = race(
            {name: partial(train, engine=name, characters=characters, merges=merges) for name in engines}, *engines
        )
        slow, fast = results.values()
        row(f"{characters:,}", merges, slow.cell(), fast.cell(), f"{slow.seconds / fast.seconds:.0f}×")
