"""Inputs that are slow or huge in a careless tokenizer. benchmarks/ measures how time and memory grow."""

import os
import signal
import threading
import time
from random import Random

import pytest

from complex_tokenization import Tokenizer
from complex_tokenization.base import _native
from tests.support import VARIANTS, each_variant, trained


def random_letters(count):
    return Random(0).randbytes(count).translate(b"ACGT" * 64).decode()


@each_variant
@pytest.mark.parametrize(
    "make_texts",
    [
        lambda: ["山川の水" * 500 + str(number) for number in range(2000)],
        lambda: [random_letters(1_000_000)],
        lambda: ["กข" * 40_000],
    ],
    ids=["unspaced", "letters", "endless"],
)
def test_long_words_are_trained_on_whole(variant, make_texts):
    texts = make_texts()
    tokenizer = trained(VARIANTS[variant](), texts, 300)
    ids, _ = tokenizer.encode_to_numpy(texts)
    assert len(ids) == tokenizer.stats[-1]["total_tokens"] < len("".join(texts)) / 3
    assert tokenizer.decode(ids) == "".join(texts)


@each_variant
@pytest.mark.parametrize("units", ["utf8_characters", "utf8_clusters"])
def test_long_runs_round_trip(variant, units):
    texts = ["ש" * 200_000, "7" * 200_000, " " * 2_000_000 + "x", "ב" + "\u05b8" * 200_000]
    tokenizer = trained(VARIANTS[variant](units=units), [text[:50] for text in texts], 40)
    for text in texts:
        assert tokenizer.decode(tokenizer.encode(text)) == text


def test_the_cache_stays_under_its_bound():
    tokenizer = trained(Tokenizer(), ["字" * 100], 5)
    for number in range(10_000):
        tokenizer.encode("字" * 5000 + chr(0x4E00 + number))
    assert 0 < tokenizer.codec.encoder.bytes_held <= _native.MAX_CACHE_BYTES

    text = Random(0).randbytes(20_000_000).translate(b"abcdefghijklmn  " * 16).decode()
    documents = [text[start : start + 1000] for start in range(0, len(text), 1000)]
    ids, _ = tokenizer.encode_to_numpy(documents, threads=1)
    assert ids.astype("uint8").tobytes() == text.encode()
    assert 0 < tokenizer.codec.encoder.bytes_held <= _native.MAX_CACHE_BYTES


def seconds_from_interrupt_to_exception(work):
    sent = []

    def interrupt():
        sent.append(time.monotonic())
        os.kill(os.getpid(), signal.SIGINT)

    def work_until_interrupted():
        threading.Timer(0.4, interrupt).start()
        while True:
            work()

    previous = signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job ignores it.
    try:
        with pytest.raises(KeyboardInterrupt):
            work_until_interrupted()
    finally:
        signal.signal(signal.SIGINT, previous)
    return time.monotonic() - sent[0]


def test_ctrl_c_stops_long_calls_and_leaves_the_tokenizer_usable():
    text = random_letters(40_000_000)
    tokenizer = trained(Tokenizer(), [text[:100_000]], 500)
    for work in (
        lambda: tokenizer.encode(text),
        lambda: tokenizer.encode_to_numpy([text[:70_000], text, text], threads=2),
        lambda: tokenizer.train([text], 1_000_000),
    ):
        assert seconds_from_interrupt_to_exception(work) < 1
        assert tokenizer.decode(tokenizer.encode(text[:999])) == text[:999]
    assert tokenizer.train(["xy"], len(tokenizer.get_merges()) + 1)[-1] == ("x", "y")
