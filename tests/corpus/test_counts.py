import pickle
from collections import Counter
from random import Random

import pytest

from complex_tokenization import (
    BoundlessBPETokenizer,
    BPETokenizer,
    Corpus,
    Reader,
    Tokenizer,
)
from complex_tokenization.base import _native
from complex_tokenization.text.specials import PLAINLY, SpecialFinder
from complex_tokenization.text.splitters import Pretokenizer
from complex_tokenization.text.stages import Stages
from tests.support import (
    SAMPLE,
    VARIANTS,
    ctok,
    each_variant,
    random_texts,
    sample_lines,
    saved_bytes,
    trained,
)


@each_variant
def test_sums_of_weighted_counts_give_the_texts_model(variant, tmp_path):
    for seed in range(15):
        random = Random(seed)
        first, second = (random_texts(random, [*"aab1 林  ", "<s>"]) for _ in range(2))
        counted, direct = (VARIANTS[variant](units="characters", special_tokens=["<s>"]) for _ in range(2))
        (counted.count(first) + 3 * counted.count(second)).save(tmp_path / "a.counts")
        trained(counted, pickle.loads(pickle.dumps(Corpus.load(tmp_path / "a.counts"))), 30)
        trained(direct, first + second * 3, 30)
        assert saved_bytes(counted, tmp_path) == saved_bytes(direct, tmp_path)
        assert counted.stats == direct.stats


def test_a_dropped_word_cuts_its_document():
    corpus = BoundlessBPETokenizer().count(["a b rare c d"] * 2 + ["a b odd c d"])
    kept = corpus.without_rare_words(3)
    assert (corpus.total_bytes, kept.total_bytes) == (35, 21)
    expected = trained(BoundlessBPETokenizer(), {"a b": 3, " c d": 3}, 99).stats
    assert trained(BoundlessBPETokenizer(), kept, 99).stats == expected


@pytest.mark.parametrize(
    ("settings", "problem"),
    [
        ({"pretokenizer": "gpt2"}, "pretokenizer gpt4o, not gpt2"),
        ({"special_tokens": ["<s>"]}, "special tokens"),
        ({"normalizer": "nfc"}, "normalizer"),
        ({}, "lacks the documents"),
    ],
)
def test_counts_under_other_settings_are_refused(settings, problem):
    with pytest.raises(ValueError, match=problem):
        BoundlessBPETokenizer(**settings).train(BPETokenizer().count(["a b"]), 1)


def test_every_change_to_a_file_is_noticed(tmp_path):
    BoundlessBPETokenizer().count(["a b", "b"]).save(path := tmp_path / "a.counts")
    data = path.read_bytes()
    for at in range(len(data)):
        for damaged in (data[:at], data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :]):
            path.write_bytes(damaged)
            with pytest.raises(ValueError, match=r"a\.counts (is damaged|is not a counts file|has format version 0)"):
                Corpus.load(path)


def test_counts_that_would_overflow_are_refused():
    with pytest.raises(ValueError, match="Scale the counts down"):
        BPETokenizer().count({"a": 2**40}) * 2**40


@pytest.mark.parametrize("settings", [["--variant", "boundless"], ["--variant", "super", "--no-whole-words"]])
def test_the_commands(tmp_path, settings):
    (other := tmp_path / "other.txt").write_text("\n".join(sample_lines()[:9]) + " rare\n", encoding="utf-8")
    ctok("count", SAMPLE, "-o", counts := tmp_path / "a.counts", *settings)
    options = ["-o", model := tmp_path / "m.json", "--vocab-size", 700, *settings]
    ctok("train", SAMPLE, other, other, *options)
    expected = model.read_bytes()
    ctok("train", counts, other, "--weight", f"{other}=2", *options)
    assert model.read_bytes() == expected
    assert b"% of the text" in ctok("train", counts, counts, other, "--min-count", 3, *options).stderr
    assert b"a.counts was counted" in ctok("train", counts, *options, "--special", "<s>", check=False).stderr
    assert b"--weight needs" in ctok("train", counts, "--weight", "x=2", *options, check=False).stderr


def test_large_text_and_counts_from_a_plain_web_server(tmp_path, web):
    """This server sends no ranges, and fsspec would ask for 5 MB at a time."""
    (tmp_path / "a.txt").write_text("".join(f"{number:099}\n" for number in range(120_000)))
    Tokenizer(pretokenizer="none").count(Reader(f"{web}/a.txt", documents="line")).save(tmp_path / "a.counts")
    assert Corpus.load(f"{web}/a.counts").total_bytes == 99 * 120_000


def test_counts_of_a_later_version_ask_for_an_upgrade(tmp_path):
    path = tmp_path / "a.counts"
    Tokenizer().count(["a"]).save(path)
    path.write_bytes(path.read_bytes().replace(b'"version":3', b'"version":4'))
    with pytest.raises(ValueError, match=r"version 4, and this release reads versions 1 to 3\. Upgrade"):
        Corpus.load(path)


def test_the_native_counter_matches_plain_counting():
    random, specials, splitter = Random(0), ["<a>", "<a>b", "b<"], Pretokenizer.of("gpt4o")
    texts = ["".join(random.choices(["a", "b", " ", "林" * 6, "<a>", "<"], k=12)) for _ in range(20000)]
    documents = [tuple(splitter.split(piece)) for text in texts for piece in SpecialFinder(specials).cut(text)[::2]]
    counts = _native.WordCounts(True)
    stages = Stages(dict.fromkeys(specials, (0, PLAINLY)), None)
    counts.add(tuple(texts), [], splitter.native(), stages.native, 3)
    words = counts.words()
    assert words == list(Counter(word for document in documents for word in document).items())
    found = [(tuple(words[word][0] for word in document), count) for document, count in counts.documents()]
    assert found == list(Counter(filter(None, documents)).items())
