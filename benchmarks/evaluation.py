"""`evaluate` beside encoding the same file."""

from functools import partial
from pathlib import Path

from . import encoders
from .clock import Clock
from .data import path_of
from .families import model_of_family
from .harness import Race, header, row


def evaluate(clock: Clock, corpus: str, model: Path) -> None:
    from complex_tokenization import evaluation

    tokenizer = encoders.loaded("ours", model)
    with clock.timing():
        evaluation.evaluate([tokenizer], [path_of(corpus)])


def run(race: Race) -> None:
    header("corpus", "model", "encoding", "evaluating", "times as long")
    for corpus in race.corpora("mix", "linux200"):
        models = {"ours": encoders.model_of(corpus), "Mistral": model_of_family("Mistral")}
        if corpus == "mix":
            models["ours, with two scripts"] = encoders.model_of(corpus, scripts=("hebrew", "hangul"))
        for title, model in models.items():
            encode = partial(encoders.ours, job=encoders.Job(corpus, model, "lines"))
            cases = {"encode": encode, "evaluate": partial(evaluate, corpus=corpus, model=model)}
            encoding, evaluating = race(cases).values()
            row(
                f"`{corpus}`", title, encoding.cell(), evaluating.cell(), f"{evaluating.seconds / encoding.seconds:.1f}"
            )
