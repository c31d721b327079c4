"""Encoding under the rules of refined models, beside replay of a model of the same size and settings."""

from functools import partial
from itertools import product

from . import encoders
from .harness import Race, header, row

MODELS = {"BPE": {}, "Boundless BPE": {"variant": "BoundlessBPETokenizer"}}


def run(race: Race) -> None:
    header("corpus", "parent", "replay", "fewest", "unigram", "fewest over replay", "unigram over fewest")
    for corpus, name in product(race.corpora("en", "mix"), MODELS):
        models = {rule: encoders.model_of(corpus, refined=rule, **MODELS[name]) for rule in ("", "fewest", "unigram")}
        jobs = {rule or "replay": encoders.Job(corpus, model) for rule, model in models.items()}
        replay, fewest, unigram = race({rule: partial(encoders.ours, job=job) for rule, job in jobs.items()}).values()
        ratios = (f"{slower.seconds / own.seconds:.2f}" for own, slower in ((fewest, replay), (unigram, fewest)))
        row(f"`{corpus}`", name, replay.cell(), fewest.cell(), unigram.cell(), *ratios)
