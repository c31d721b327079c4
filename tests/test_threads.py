"""The threaded paths. ThreadSanitizer runs these."""

import threading
from concurrent.futures import ThreadPoolExecutor
from random import Random

import pytest

from complex_tokenization import BPETokenizer
from tests.support import VARIANTS, each_variant, on_engine, sample_lines, trained

WORDS = " ".join(sample_lines()).split()
TEXTS = [" ".join(Random(seed).choices(WORDS, k=seed % 200)) for seed in range(400)]


@each_variant
@pytest.mark.parametrize("refined", [False, True])
def test_one_tokenizer_encodes_from_many_threads(variant, refined):
    tokenizer = trained(VARIANTS[variant](scripts=["hangul", "hebrew"]), TEXTS, 300, threads=4)
    if refined:
        tokenizer = tokenizer.refined(TEXTS, 500, rule="fewest", threads=4)
    expected = on_engine(tokenizer, "native").encode_batch(TEXTS, threads=1)
    start = threading.Barrier(6)  # So that they also race to build the encoder.

    def work(number):
        start.wait()
        ids = tokenizer.encode_batch(TEXTS, threads=3) if number % 2 else list(map(tokenizer.encode, TEXTS))
        return ids, list(map(tokenizer.decode, ids))

    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(work, range(6))) == [(expected, TEXTS)] * 6


def test_many_threads_train_on_one_corpus():
    corpus = BPETokenizer().count(TEXTS, threads=4)
    with ThreadPoolExecutor(4) as pool:
        merges = list(pool.map(lambda _: BPETokenizer().train(corpus, 200), range(4)))
    assert merges == [BPETokenizer().train(TEXTS, 200, threads=1)] * 4


def test_the_first_error_wins_whatever_the_threads():
    texts = [*TEXTS, "a\ud800", *TEXTS, "\udc00"]
    for call in (lambda: BPETokenizer().count(texts, threads=4), lambda: BPETokenizer().encode_batch(texts, threads=4)):
        with pytest.raises(ValueError, match="D800"):
            call()
