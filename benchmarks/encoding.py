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
MAIN_SOURCES = ("memory", "text", "JSON Lines")
PEERS = {
    "gigatoken": (encoders.gigatoken, encoders.SOURCES),
    "tokenizers 1.0": (encoders.tokenizers, ("memory", "text")),
    "tokie": (encoders.tokie, ("memory", "text", "small files")),
}


def run(race: Race) -> None:
    _table(race, _main_cases(race))
    print()
    _table(race, _other_cases(race))


def _main_cases(race: Race) -> Iterator[tuple[str, str, Path, str]]:
    for corpus, pattern, source in product(race.corpora(*CORPORA), ("gpt4o", "gpt2"), MAIN_SOURCES):
        yield corpus, f"ours, `{pattern}`", encoders.model_of(corpus, pretokenizer=pattern), source


def _other_cases(race: Race) -> Iterator[tuple[str, str, Path, str]]:
    for corpus, source in product(race.corpora(*CORPORA), ("Parquet", "gzip", "zstd", "small files", "memory, again")):
        if source != "small files" or corpus == "linux200":
            yield corpus, "ours, `gpt4o`", encoders.model_of(corpus, pretokenizer="gpt4o"), source
    for corpus, family in product(race.corpora("en", "mix"), ("Llama 3", "Qwen 2", "Mistral")):
        yield corpus, family, model_of_family(family, for_peers=True), "text"


def _table(race: Race, cases: Iterator[tuple[str, str, Path, str]]) -> None:
    header("corpus", "model", "from", "ours", *PEERS, "our speed over the best's")
    for corpus, title, model, source in cases:
        kind = source.removesuffix(", again")
        tools = {"ours": encoders.ours} | {name: tool for name, (tool, sources) in PEERS.items() if kind in sources}
        job = encoders.Job(corpus, model, kind, is_warm=kind != source)
        results = race({name: partial(tool, job=job) for name, tool in tools.items()}, "ours", "gigatoken")
        cells = [_cell(corpus, results.get(name), results["ours"]) for name in ("ours", *PEERS)]
        own = results.pop("ours")
        best = min(peer.seconds for peer in results.values())
        row(f"`{corpus}`", title, source, *cells, f"{best / own.seconds:.2f}×")


def _cell(corpus: str, result: Result | None, own: Result) -> str:
    if result is None:
        return "cannot"
    speed = result.speed(path_of(corpus).stat().st_size)
    return speed if result.output == own.output else f"{speed}, other ids"
