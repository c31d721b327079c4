"""Training BPE, beside the peers."""

from functools import partial

from . import trainers
from .data import path_of
from .harness import Case, Race, header, row

# The peers that take minutes on a corpus, or tens of times as long as the best, are left out there.
GPT2_PEERS = {
    "en": [trainers.gigabpe, trainers.gigatoken, trainers.tokenizers, trainers.sentencepiece],
    "mix": [trainers.gigabpe, trainers.gigatoken],
    "linux200": [trainers.gigabpe, trainers.gigatoken],
    "linux": [trainers.gigabpe],
}


def run(race: Race) -> None:
    same_job = "ours, on bytes", "our speed over its", "our share of its memory"
    header("corpus", "pattern", "peer", "its cost", *same_job, "ours, on default units", "that speed over its")
    for corpus in race.corpora(*GPT2_PEERS):
        path_of(corpus)
        peers: dict[str, Case] = {peer.__name__: partial(peer, corpus=corpus) for peer in GPT2_PEERS[corpus]}
        _compare(race, corpus, "gpt2", peers)
    for corpus in race.corpora("en", "mix"):
        rustbpe = partial(trainers.rustbpe, corpus=corpus, pattern=trainers.pattern_of("gpt4o"))
        _compare(race, corpus, "gpt4o", {"rustbpe": rustbpe})


def _compare(race: Race, corpus: str, pattern: str, peers: dict[str, Case]) -> None:
    default = partial(trainers.ours, corpus=corpus, pretokenizer=pattern)
    cases = {"bytes": partial(default, units="utf8"), "default": default, **peers}
    if "rustbpe" in peers:  # With its tie rule too, we must learn its very tokens.
        cases["bytes"] = partial(cases["bytes"], tie_break="lowest_ids")
        results = race(cases, "bytes", "rustbpe")
    else:
        results = race(cases)
    on_bytes, on_default = results["bytes"], results["default"]
    for name in peers:
        peer = results[name]
        same_job = on_bytes, f"{peer.seconds / on_bytes.seconds:.1f}×", f"{on_bytes.peak_mb / peer.peak_mb:.0%}"
        easier_job = on_default, f"{peer.seconds / on_default.seconds:.1f}×"
        row(f"`{corpus}`", f"`{pattern}`", name, peer, *same_job, *easier_job)
