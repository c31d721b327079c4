"""`top_logprobs` beside NumPy's argpartition with a log-sum-exp, and the n-gram model's time."""

from functools import partial

from .clock import Clock
from .data import documents
from .harness import Race, header, row

SIZE, COUNT, CALLS = 262_144, 20, 300


def select(clock: Clock, tool: str, dtype: str) -> tuple[object, ...]:
    import numpy as np

    from complex_tokenization import top_logprobs

    logits = (4 * np.random.default_rng(0).standard_normal(SIZE)).astype(dtype)

    def with_numpy() -> list[tuple[int, float]]:
        best = np.argpartition(logits, -COUNT)[-COUNT:]
        best = best[np.argsort(-logits[best])]
        shifted = logits - logits[best[0]]
        total = logits[best[0]] + np.log(np.exp(shifted, out=shifted).sum())
        return list(zip(best.tolist(), (logits[best] - total).tolist(), strict=True))

    call = with_numpy if tool == "numpy" else lambda: top_logprobs(logits, COUNT).top
    with clock.timing():
        for _ in range(CALLS):
            top = call()
    return tuple((token_id, round(logprob, 2)) for token_id, logprob in top)


def fit(clock: Clock) -> None:
    from complex_tokenization import Tokenizer
    from complex_tokenization.evaluation import NgramModel

    tokenizer, texts = Tokenizer(), [*documents("en"), *documents("ta")]
    tokenizer.train(texts, vocab_size=8192, min_frequency=1)
    with clock.timing():
        NgramModel(*tokenizer.encode_to_numpy(texts), 8192, order=5)


def run(race: Race) -> None:
    header("logits", "ours", "NumPy", "we are faster by")
    for dtype in ("float32", "float64"):
        results = race({tool: partial(select, tool=tool, dtype=dtype) for tool in ("ours", "numpy")}, "ours", "numpy")
        own, other = results.values()
        cells = (each.cell(f"{each.seconds / CALLS * 1e6:.0f} µs") for each in (own, other))
        row(f"{SIZE:,} {dtype}, the best {COUNT}", *cells, f"{other.seconds / own.seconds:.1f}×")
    print(f"\nAn n-gram model of order 5 on `en` and `ta`: {race({'fit': fit})['fit']}")
