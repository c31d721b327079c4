"""Encoding with the fewest tokens, beside replay of a model of the same size and settings."""

from functools import partial
from itertools import product

from . import encoders
from .harness import Race, header, row

MODELS = {"BPE": {}, "Boundless BPE": {"variant": "BoundlessBPETokenizer"}}


def run(race: Race) -> None:
    header("corpus", "model", "refined", "replay", "share of replay's speed")
    for corpus, name in product(race.corpora("en", "mix"), MODELS):
        models = {str(refined): encoders.model_of(corpus, refined=refined, **MODELS[name]) for refined in (True, False)}
        own, other = race(
            {key: partial(encoders.ours, job=encoders.Job(corpus, model)) for key, model in models.items()}
        ).values()
        row(f"`{corpus}`", name, own.cell(), other.cell(), f"{other.seconds / own.seconds:.0%}")
