"""Encoding a corpus, beside the peers, with one model and equal output."""

from functools import partial
from itertools import product

from . import encoders
from .data import path_of
from .harness import Race, Result, header, row


def run(race: Race) -> None:
    header("corpus", "pattern", "from", "ours", "gigatoken", "tokie", "our speed over the best's")
    for corpus, pattern, source in product(race.corpora("en", "mix", "linux200"), ("gpt4o", "gpt2"), encoders.SOURCES):
        model = encoders.model_of(corpus, pretokenizer=pattern)
        tools = [encoders.ours, encoders.gigatoken]
        if source != "JSON Lines":
            tools.append(encoders.tokie)
        cases = {tool.__name__: partial(tool, corpus=corpus, model=model, source=source) for tool in tools}
        results = race(cases, "ours", "gigatoken")
        cells = [_cell(corpus, results.get(name), results["ours"]) for name in ("ours", "gigatoken", "tokie")]
        own = results.pop("ours")
        best = min(peer.seconds for peer in results.values())
        row(f"`{corpus}`", f"`{pattern}`", source, *cells, f"{best / own.seconds:.2f}×")


def _cell(corpus: str, result: Result | None, own: Result) -> str:
    if result is None:
        return "cannot"
    speed = result.speed(path_of(corpus).stat().st_size)
    return speed if result.output == own.output else f"{speed}, other ids"
