"""Single calls, which run on one thread in every tool, and start-up."""

from functools import partial

from . import encoders
from .harness import Race, header, row


def run(race: Race) -> None:
    header("corpus", "job", "ours", "peer", "its time", "our speed over its")
    sentences = f"{encoders.SENTENCES:,} short sentences, a call each"
    for corpus in race.corpora("en", "mix"):
        model = encoders.model_of(corpus)
        for title, job, peer in [
            (f"encode {sentences}", partial(encoders.encode_sentences, corpus=corpus), "tiktoken"),
            (f"decode {sentences}", partial(encoders.decode_sentences, corpus=corpus), "tiktoken"),
            ("decode all in one call", partial(encoders.decode_corpus, corpus=corpus), "tiktoken"),
            ("start Python, load, and encode a word", encoders.start_up, "tokenizers"),
        ]:
            cases = {tool: partial(job, tool=tool, model=model) for tool in ("ours", peer)}
            own, other = race(cases, *cases).values()
            own_time, other_time = (each.cell(f"{1000 * each.seconds:.0f} ms") for each in (own, other))
            row(f"`{corpus}`", title, own_time, peer, other_time, f"{other.seconds / own.seconds:.1f}×")
