"""Training the other units and variants, beside our default BPE."""

from functools import partial
from typing import Any

from . import trainers
from .data import path_of
from .harness import Race, header, row

VARIANTS: dict[str, dict[str, Any]] = {
    "BNE, n = 4": {"variant": "BNETokenizer"},
    "Boundless BPE": {"variant": "BoundlessBPETokenizer"},
    "SuperBPE": {"variant": "SuperBPETokenizer"},
    "SuperBPE, parts of words": {"variant": "SuperBPETokenizer", "whole_words": False},
}
MODELS = {
    "mix": {"`utf8_clusters` units": {"units": "utf8_clusters"}, **VARIANTS},
    "linux200": {"Boundless BPE": VARIANTS["Boundless BPE"]},
}


def run(race: Race) -> None:
    header("corpus", "model", "cost", "our default BPE's", "its time over BPE's")
    for corpus in race.corpora(*MODELS):
        path_of(corpus)
        train = partial(trainers.ours, corpus=corpus)
        cases = {name: partial(train, **settings) for name, settings in MODELS[corpus].items()}
        results = race({**cases, "BPE": train})
        for name in cases:
            ratio = results[name].seconds / results["BPE"].seconds
            row(f"`{corpus}`", name, results[name], results["BPE"], f"{ratio:.1f}")
