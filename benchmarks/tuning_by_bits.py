"""What `tune --by bits` picks, beside flat BPE, on a tenth of the lines that tuning never saw."""

from statistics import mean

from complex_tokenization import BPETokenizer
from complex_tokenization.evaluation import evaluate
from complex_tokenization.tuning import tune

from .harness import Race, header, row
from .structure import split
from .unigram import CORPORA, SIZE


def run(race: Race) -> None:
    header("corpus", "winner", "tokens", "bits per byte")
    changes = []
    for corpus in race.corpora(*CORPORA):
        training, held_out = split(corpus)
        flat = BPETokenizer("utf8")
        flat.train(training, vocab_size=SIZE, min_frequency=1)
        tuned = tune(training, SIZE, by="bits")
        base, own = evaluate([flat, tuned.tokenizer], {corpus: held_out}, lm_text=training).rows
        changes.append([own[key] / base[key] - 1 for key in ("tokens", "bits_per_byte")])
        row(f"`{corpus}`", tuned.winner.recipe, *(f"{each:+.1%}" for each in changes[-1]))
    row("mean", "", *(f"{mean(column):+.1%}" for column in zip(*changes, strict=True)))
