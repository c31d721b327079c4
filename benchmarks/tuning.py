"""Tuned models beside flat BPE, on a tenth of the lines that tuning never saw."""

from statistics import mean

from complex_tokenization import BPETokenizer
from complex_tokenization.evaluation import evaluate
from complex_tokenization.tuning import tune

from .data import SOURCES, path_of
from .harness import Race, header, row
from .structure import split

VOCAB_SIZE = 8192
COLUMNS = ("winner", "tokens", "bits per byte")


def run(race: Race) -> None:
    header("corpus", "size", *(f"{name}{column}" for name in ("", "exportable: ") for column in COLUMNS))
    changes = []
    for corpus in race.corpora(*sorted(path.name.partition(".")[0] for path in (SOURCES / "corpora").glob("*.txt.xz"))):
        training, held_out = split(corpus)
        flat = BPETokenizer("utf8")
        flat.train(training, vocab_size=VOCAB_SIZE, min_frequency=1)
        free, exportable = (tune(training, VOCAB_SIZE, exportable=each) for each in (False, True))
        base, *rows = evaluate([flat, free.tokenizer, exportable.tokenizer], {corpus: held_out}, lm_text=training).rows
        changes.append([own[key] / base[key] - 1 for own in rows for key in ("tokens", "bits_per_byte")])
        size = f"{path_of(corpus).stat().st_size / 1e6:.1f} MB"
        cells = [f"{each:+.1%}" for each in changes[-1]]
        row(f"`{corpus}`", size, free.winner.recipe, *cells[:2], exportable.winner.recipe, *cells[2:])
    means = [f"{mean(column):+.1%}" for column in zip(*changes, strict=True)]
    row("mean", "", "", *means[:2], "", *means[2:])
