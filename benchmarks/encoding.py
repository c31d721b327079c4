"""Encoding a corpus, beside the peers, with one model and equal output."""

from collections.abc import Iterator
from functools import partial
from itertools import product
from pathlib import Path

from . import encoders
from .data import path_of
from .families import model_of_family
from .harness import Race, Result, header, row

CORPORA = ("en", "mix", "linux200")
MAIN_SOURCES = ("memory", "lines", "a whole file", "JSON Lines", "Parquet")
# The last two are left out where they cannot read the source, or are well behind another peer.
PEERS = {
    "gigatoken": (encoders.gigatoken, CORPORA, encoders.SOURCES),
    "tokenizers 1.0": (encoders.tokenizers, ("en", "mix"), ("memory",)),
    "tokie": (encoders.tokie, ("en",), ("memory", "lines")),
}


def run(race: Race) -> None:
    _table(race, _main_cases(race))
    print()
    _table(race, _other_cases(race))


def _main_cases(race: Race) -> Iterator[tuple[str, str, Path, str]]:
    for corpus in race.corpora(*CORPORA):
        models = {"ours": encoders.model_of(corpus), "Llama 3": model_of_family("Llama 3", for_peers=True)}
        for (title, model), source in product(models.items(), MAIN_SOURCES):
            yield corpus, title, model, source


def _other_cases(race: Race) -> Iterator[tuple[str, str, Path, str]]:
    for corpus, source in product(race.corpora("mix", "linux200"), ("gzip", "zstd")):
        yield corpus, "ours", encoders.model_of(corpus), source
    for corpus in race.corpora("linux200"):
        yield corpus, "ours", encoders.model_of(corpus), "small files"
    for corpus in race.corpora("en"):
        yield corpus, "ours", encoders.model_of(corpus), "memory, again"
    for corpus, family in product(race.corpora("en", "mix"), ("Qwen 2", "Mistral")):
        yield corpus, family, model_of_family(family, for_peers=True), "lines"


def _table(race: Race, cases: Iterator[tuple[str, str, Path, str]]) -> None:
    header("corpus", "model", "from", "ours", *PEERS, "our speed over the best's", "with loading")
    for corpus, title, model, source in cases:
        kind = source.removesuffix(", again")
        peers = {
            name: tool for name, (tool, corpora, sources) in PEERS.items() if corpus in corpora and kind in sources
        }
        job = encoders.Job(corpus, model, kind, is_warm=kind != source)
        tools = {"ours": encoders.ours} | peers
        results = race({name: partial(tool, job=job) for name, tool in tools.items()}, "ours", "gigatoken")
        cells = [_cell(corpus, results.get(name), results["ours"]) for name in ("ours", *PEERS)]
        own = results.pop("ours")
        ratio = min(peer.seconds for peer in results.values()) / own.seconds
        with_loading = min(peer.with_loading for peer in results.values()) / own.with_loading
        row(f"`{corpus}`", title, source, *cells, f"{ratio:.2f}×", f"{with_loading:.2f}×")


def _cell(corpus: str, result: Result | None, own: Result) -> str:
    if result is None:
        return ""
    speed = result.speed(path_of(corpus).stat().st_size)
    return speed if result.output == own.output else f"{speed}, other ids"
