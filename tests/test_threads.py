"""The threaded paths. ThreadSanitizer runs these."""

import threading
from concurrent.futures import ThreadPoolExecutor
from random import Random

import pytest

from complex_tokenization import BPETokenizer, Reader
from tests.support import VARIANTS, each_variant, files_in, on_engine, sample_lines, trained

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


@each_variant
@pytest.mark.parametrize("units", ["utf8", "utf8_characters"])
def test_merging_is_shared_out_and_gives_what_one_thread_does(variant, units, monkeypatch):
    monkeypatch.setattr("complex_tokenization.training.data.LEAST_PART", 2)
    alone, shared = (trained(VARIANTS[variant](units=units), TEXTS, 150, threads=threads) for threads in (1, 4))
    for tokenizer, threads in ((alone, 1), (shared, 3)):  # This replays the merges first.
        tokenizer.train(TEXTS[::2], 250, threads=threads)
    assert shared.get_merges() == alone.get_merges()
    assert shared.stats == alone.stats


def test_tasks_with_writers_of_their_own_give_the_same_shards(tmp_path):
    tokenizer = trained(BPETokenizer(), TEXTS, 100)
    (tmp_path / "text").write_text("\n".join(TEXTS), encoding="utf-8")
    reader = Reader(tmp_path / "text", documents="line")
    for threads in (1, 2, 6):
        options = {"end_of_text": False, "shard_size": reader.size // 13, "threads": threads}
        assert len(tokenizer.encode_to_shards(reader, tmp_path / str(threads), **options)["shards"]) > 12
        assert files_in(tmp_path / str(threads)) == files_in(tmp_path / "1")


def test_a_writers_failure_ends_the_others_and_the_earliest_is_told(tmp_path):
    lines = [text.encode() for text in TEXTS]
    lines[150] = lines[200] = b"\xff"
    (tmp_path / "text").write_bytes(b"\n".join(lines))
    reader = Reader(tmp_path / "text", documents="line")
    threads_before = threading.active_count()
    with pytest.raises(ValueError, match="line 151:"):
        BPETokenizer().encode_to_shards(reader, tmp_path / "shards", end_of_text=False, shard_size=9000, threads=4)
    assert threading.active_count() == threads_before
    assert not list((tmp_path / "shards").glob("*.draft"))


def test_the_first_error_wins_whatever_the_threads():
    texts = [*TEXTS, "a\ud800", *TEXTS, "\udc00"]
    for call in (lambda: BPETokenizer().count(texts, threads=4), lambda: BPETokenizer().encode_batch(texts, threads=4)):
        with pytest.raises(ValueError, match="D800"):
            call()
