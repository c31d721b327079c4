"""Batches are read, encoded and handed on at the same time, and still in order."""

import signal
import subprocess
import sys
import threading
from functools import partial
from random import Random

import pytest

from complex_tokenization import BPETokenizer, Tokenizer
from complex_tokenization.base import _native
from complex_tokenization.base.batches import Block
from complex_tokenization.encoding.codec import Framing
from tests.support import on_engine, sample_lines, trained

PLAIN = Framing(frozenset())
each_thread_count = pytest.mark.parametrize("threads", [1, 2, 9])


def jobs_of(batches):
    return ([Block.parsed(sum(map(len, batch)) if isinstance(batch, list) else len(batch), batch)] for batch in batches)


def test_workers_read_and_parse_at_the_same_time():
    """Neither wait ends unless two threads are in it."""
    reading = threading.Barrier(2, timeout=60)
    parsing = threading.Barrier(2, timeout=60)

    def parse():
        parsing.wait()
        return ["b"]

    def stream():
        reading.wait()
        yield [Block.parsed(1, ["a"])]

    lines = []
    entries = [stream(), stream(), iter([[Block(1, parse)], [Block(1, parse)]])]
    Tokenizer().codec.stream_lines(iter(entries), PLAIN, 2, lines.append)
    assert b"".join(lines) == b"97\n97\n98\n98\n"


@each_thread_count
def test_later_streams_wait_for_the_first_and_hold_little(threads):
    read = []
    ahead = []

    def stream():
        for _ in range(300):
            read.append(None)
            yield [Block.parsed(1, ["a"])]

    streams = (stream() for _ in range(5))
    Tokenizer().codec.stream_lines(streams, PLAIN, threads, lambda lines: ahead.append(len(read) - len(ahead)))
    assert len(ahead) == 1500
    assert max(ahead) <= 5 * 16 * threads


@each_thread_count
def test_batches_of_any_size_come_out_in_order(threads):
    tokenizer = trained(BPETokenizer(), sample_lines(), 300)
    random = Random(0)
    batches = [random.choices([*sample_lines(), ""], k=random.choice([0, 1, 2, 300])) for _ in range(200)]
    mixed = [
        batch if number % 2 else "".join(f"{text}\n" for text in batch).encode() for number, batch in enumerate(batches)
    ]
    texts = [text for batch in batches for text in batch]
    expected = tokenizer.encode_to_numpy(texts, threads=1)
    codec = tokenizer.codec
    streams = [iter(list(jobs_of(mixed[start : start + 7]))) for start in range(7, len(mixed), 7)]
    arrays = codec.encoder.encode_jobs(
        iter([*jobs_of(mixed[:7]), *streams]), codec.model.stages(frozenset()).native, threads
    )
    for got, wanted in zip(arrays, expected, strict=True):
        assert got.tolist() == wanted.tolist()
    lines = []
    codec.stream_lines(jobs_of(mixed), PLAIN, threads, lines.append)
    assert b"".join(lines).decode() == "".join(" ".join(map(str, ids)) + "\n" for ids in tokenizer.encode_batch(texts))


@each_thread_count
def test_results_come_while_the_reader_waits_for_them(threads):
    answered = threading.Semaphore(0)

    def batches():
        for _ in range(50):
            yield ["a"]
            assert answered.acquire(timeout=60)

    Tokenizer().codec.stream_lines(jobs_of(batches()), PLAIN, threads, lambda lines: answered.release())


@each_thread_count
def test_reading_keeps_only_a_little_ahead(threads):
    ahead = []
    taken = []

    def batches():
        for number in range(500):
            ahead.append(number - len(taken))
            yield ["word " * (100_000 if number % 100 == 0 else 1)]

    Tokenizer().codec.stream_arrays(jobs_of(batches()), PLAIN, threads, lambda ids, bounds: taken.append(len(ids)))
    assert len(taken) == 500
    assert max(ahead) <= 16 * threads


@each_thread_count
@pytest.mark.parametrize("faults", [("read",), ("encode", "read"), ("take", "encode", "read")])
def test_the_first_error_comes_after_all_before_it(threads, faults):
    """The faults lie in batches 20, 21 and 22."""
    places = {fault: 20 + index for index, fault in enumerate(faults)}
    taken = []

    def batches():
        for number in range(places["read"]):
            yield ["\ud800" if number == places.get("encode") else "a" * 5000]
        raise ValueError("read")

    def take(lines):
        if len(taken) == places.get("take"):
            raise ValueError("take")
        taken.append(lines)

    tokenizer = Tokenizer()
    with pytest.raises(ValueError, match={"encode": "lone surrogate"}.get(faults[0], faults[0])):
        tokenizer.codec.stream_lines(jobs_of(batches()), PLAIN, threads, take)
    assert len(taken) == 20
    assert tokenizer.encode("a") == [97]


@pytest.mark.skipif(sys.platform == "win32", reason="Windows cannot send these signals to one process")
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_the_command_while_a_helper_is_stuck_on_a_full_pipe(tmp_path, number):
    Tokenizer().save(tmp_path / "model.json")
    command = [sys.executable, "-m", "complex_tokenization", "encode", tmp_path / "model.json", "--threads", "2"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    heed_signal = partial(signal.signal, number, signal.SIG_DFL)  # A background job ignores Ctrl-C.
    with subprocess.Popen(command, preexec_fn=heed_signal, **pipes) as process:
        process.stdin.write(b"a " * 500_000 + b"\n")
        assert process.stdout.read(2) == b"97"
        process.send_signal(number)
        try:
            assert process.wait(30) == 128 + number
        finally:
            process.kill()


@pytest.mark.parametrize("word_length", [6, 24])
def test_a_full_cache_changes_no_id_and_stays_in_its_bound(word_length):
    random = Random(0)
    letters = bytes(ord("a") + byte % 26 for byte in range(256))
    words = random.randbytes(4_000_000 + word_length * 150_000).translate(letters).decode()
    common = " the teacher and the children"
    texts = [f"{common} {words[start : start + word_length]}" for start in range(0, len(words), word_length)]
    tokenizer = trained(BPETokenizer(), sample_lines(), 300)
    encoder = tokenizer.codec.encoder
    held = []
    for first in range(0, len(texts), 10_000):
        ids, bounds = tokenizer.encode_to_numpy(texts[first : first + 10_000], threads=1)
        assert ids[bounds[-2] :].tolist() == on_engine(tokenizer, "reference").encode(texts[first + len(bounds) - 2])
        held.append(encoder.bytes_held)
    assert min(held) > 0
    assert max(held) <= _native.MAX_CACHE_BYTES
    assert held != sorted(held)  # It did make room.
