"""From counts to merges, on one thread and on all."""

import os
from functools import partial
from itertools import product

from . import trainers
from .data import path_of
from .harness import Race, header, row


def run(race: Race) -> None:
    cores = len(os.sched_getaffinity(0))
    header("corpus", "units", "one thread", f"{cores} threads", "faster by")
    for corpus, units in product(race.corpora("mix", "zh"), ("utf8", "utf8_characters")):
        path_of(corpus)
        case = partial(trainers.merging, corpus=corpus, units=units)
        one, shared = race(
            {"one": partial(case, threads=1), "all": partial(case, threads=cores)}, "one", "all"
        ).values()
        row(f"`{corpus}`", f"`{units}`", one.cell(), shared.cell(), f"{one.seconds / shared.seconds:.2f}×")
