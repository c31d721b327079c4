"""What a script costs in time: each corpus with its script, beside itself without."""

from functools import partial

from .clock import Clock
from .data import FOLDER, IDS_TABLE, documents, path_of
from .harness import Race, header, row
from .trainers import VOCAB_SIZE

SCRIPTS = {"he-pointed": "hebrew", "zh": "han", "ko": "hangul", "signwriting": "signwriting"}


def train(clock: Clock, corpus: str, script: str | None) -> None:
    from complex_tokenization import BPETokenizer
    from complex_tokenization.scripts import Han

    with clock.timing():  # Reading Han's table counts.
        tokenizer = BPETokenizer(scripts=[Han(IDS_TABLE) if script == "han" else script] if script else [])
        tokenizer.train(documents(corpus), vocab_size=VOCAB_SIZE, min_frequency=1)
    tokenizer.save(FOLDER / f"{corpus}-{script}.json")


def encode(clock: Clock, corpus: str, script: str | None) -> None:
    import numpy  # noqa: F401  (Its import is not timed.)

    from complex_tokenization import Tokenizer

    tokenizer, texts = Tokenizer.load(FOLDER / f"{corpus}-{script}.json"), list(documents(corpus))
    tokenizer.encode(" ")
    with clock.timing():
        tokenizer.encode_to_numpy(texts)


def run(race: Race) -> None:
    header("corpus", "script", "job", "with it", "without", "times the time")
    for corpus in race.corpora(*SCRIPTS):
        path_of(corpus)
        script = SCRIPTS[corpus]
        for title, job in {"training": train, "encoding, first pass": encode}.items():
            cases = {str(each): partial(job, corpus=corpus, script=each) for each in (script, None)}
            own, plain = race(cases).values()
            row(f"`{corpus}`", script, title, own.cell(), plain.cell(), f"{own.seconds / plain.seconds:.1f}")
