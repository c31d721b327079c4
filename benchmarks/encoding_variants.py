"""Encoding with the other variants, beside BPE in our encoder and in tiktoken."""

from functools import partial

from . import encoders
from .data import path_of
from .harness import Race, header, row
from .variants import VARIANTS


def run(race: Race) -> None:
    header("corpus", "model", "speed", "over our BPE's")
    for corpus in race.corpora("en", "mix"):
        models = {"BPE": {}, **VARIANTS}
        cases = {
            name: partial(encoders.ours, job=encoders.Job(corpus, encoders.model_of(corpus, **settings)))
            for name, settings in models.items()
        }
        for call in encoders.TIKTOKEN_CALLS:
            cases[call] = partial(encoders.tiktoken, corpus=corpus, model=encoders.model_of(corpus), call=call)
        results = race(cases, "BPE", *encoders.TIKTOKEN_CALLS)
        fastest_call = min(encoders.TIKTOKEN_CALLS, key=lambda call: results[call].seconds)
        shown = {name: results[name] for name in models}
        shown[f"BPE in tiktoken, by {fastest_call}"] = results[fastest_call]
        for name, result in shown.items():
            speed = result.speed(path_of(corpus).stat().st_size)
            row(f"`{corpus}`", name, speed, f"{results['BPE'].seconds / result.seconds:.0%}")
