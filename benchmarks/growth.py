"""What ten times the input costs."""

from functools import partial
from random import Random

from .clock import Clock
from .data import path_of
from .harness import Race, header, row

SHAPES = ("prose", "unspaced text", "one endless word", "one connected document")
CHARACTERS = 8_000_000


def texts_of(shape: str, characters: int) -> list[str]:
    if shape == "one endless word":
        return ["".join(Random(0).choices("ACGT", k=characters))]
    if shape == "unspaced text":
        text = "".join(path_of(name).read_text(encoding="utf-8") for name in ("zh", "zh-classical", "ja", "th"))
    else:
        text = path_of("en").read_text(encoding="utf-8")
    lines = text.split("\n")
    Random(0).shuffle(lines)  # So that a tenth is a sample of the whole.
    lines = lines[: len(lines) * characters // CHARACTERS]
    return ["\n".join(lines)] if shape == "one connected document" else lines


def measure(clock: Clock, job: str, shape: str, characters: int) -> int:
    import numpy  # noqa: F401  (Its import is not timed.)

    from complex_tokenization import Tokenizer

    tokenizer = Tokenizer(connected=shape == "one connected document")
    texts = texts_of(shape, characters)
    if job == "train":
        with clock.timing():
            tokenizer.train(texts, 2000, threads=1)
    else:
        tokenizer.train(texts_of(shape, CHARACTERS // 20), 2000)
        tokenizer.encode("")
        with clock.timing():
            tokenizer.encode_to_numpy(texts, threads=1)
    return sum(len(text.encode()) for text in texts)


def run(race: Race) -> None:
    header("input", "job", "a tenth", "all", "time grows", "added memory grows")
    for shape in SHAPES:
        for job in ("train", "encode"):
            sizes = {"tenth": CHARACTERS // 10, "all": CHARACTERS}
            small, large = race(
                {name: partial(measure, job=job, shape=shape, characters=size) for name, size in sizes.items()}
            ).values()
            cells = (f"{each.output / 1e6:.1f} MB in {each.cell()}" for each in (small, large))
            memory = f"{large.added_mb / max(small.added_mb, 1):.1f}×, to {large.added_mb:.0f} MB"
            row(shape, job, *cells, f"{large.seconds / small.seconds:.1f}×", memory)
