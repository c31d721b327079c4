import pickle
from functools import partial
from random import Random

import pytest

from complex_tokenization import (
    BPETokenizer,
    Corpus,
    FullyConnectedGraph,
    Mixture,
    NodesSequence,
    Reader,
    Tokenizer,
    Tree,
)
from complex_tokenization.models.units import Units
from complex_tokenization.scripts import Han
from complex_tokenization.tuning import train_refined, tune
from tests.support import SMALL_IDS, VARIANTS, ctok, each_variant, random_texts, sample_lines, saved_bytes, trained
from tests.training.test_engines_agree import ALPHABETS, random_nesting

LARGE, SMALL = ("aaa bbb ccc ",) * 90, ("xxx yyy zzz ",) * 10


def shares_of(mixture):
    return [source["share"] for source in trained(BPETokenizer(), mixture, 3).source_stats]


@pytest.mark.parametrize(
    ("mixture", "expected"),
    [
        (Mixture([LARGE, SMALL]), [0.9, 0.1]),
        (Mixture([LARGE, SMALL], temperature=2), [0.75, 0.25]),
        (Mixture([LARGE, SMALL], temperature=1e9), [0.5, 0.5]),
        (Mixture({LARGE: 0.37, SMALL: 2.5}), [33.3 / 58.3, 25 / 58.3]),
        (Mixture({LARGE: 1, SMALL: 3}, temperature=2), [0.5, 0.5]),
        (Mixture([LARGE, SMALL], shares={SMALL: 0.7}), [0.3, 0.7]),
        (Mixture([LARGE, SMALL], shares={LARGE: 0.001, SMALL: 0.999}), [0.001, 0.999]),
        (Mixture([LARGE, SMALL, ("q",)], temperature=2, shares={("q",): 0.2}), [0.6, 0.2, 0.2]),
    ],
)
def test_each_source_gets_its_share(mixture, expected):
    assert shares_of(mixture) == pytest.approx(expected, rel=0.01)


@pytest.mark.parametrize(("weight", "whole"), [(100.5, 100), (101.5, 101), (102.5, 103), (103.5, 103)])
def test_a_weight_between_two_whole_ones_is_rounded_alike_on_every_system(weight, whole):
    """The last bit of a logarithm decides these."""
    assert shares_of(Mixture({("ab ab",): 1, ("xy xy",): weight}))[0] == 1 / (1 + whole)


@each_variant
def test_whole_weights_learn_what_copies_do(variant, engine):
    lines = sample_lines()
    first, second = tuple(lines[:4]), tuple(lines[20:23])
    mixed = trained(VARIANTS[variant](engine=engine), Mixture({first: 0.5, second: 1.5}), 30)
    assert mixed.stats == trained(VARIANTS[variant](), [*first, *second * 3], 30).stats
    for texts, source in zip((first, second), mixed.source_stats, strict=True):
        size = len("".join(texts).encode())
        assert (source["bytes"], source["bytes_per_token"]) == (size, size / sum(map(len, mixed.encode_batch(texts))))


def assert_engines_agree_on_a_mixture(make, random, alphabet):
    sources = {("ab", *random_texts(random, alphabet, 8)): random.choice([1, 7, 900]) for _ in range(3)}
    least = random.choice([2, 3, 5])
    pair = [trained(make(engine=name), Mixture(sources), 40, min_frequency=least) for name in ("native", "reference")]
    assert pair[0].stats == pair[1].stats


@each_variant
def test_engines_agree_on_real_occurrences(variant):
    for seed in range(60):
        assert_engines_agree_on_a_mixture(VARIANTS[variant], Random(seed), ALPHABETS[seed % len(ALPHABETS)])


def test_engines_agree_on_real_occurrences_in_every_shape(monkeypatch):
    monkeypatch.setattr(Units, "_checked", lambda self, graph, *context: graph)
    units = partial(random_nesting, shapes=[NodesSequence, Tree, FullyConnectedGraph, FullyConnectedGraph])
    for seed in range(120):
        make = partial(Tokenizer, units, 2 + seed % 2, connected=seed % 3 == 0)
        assert_engines_agree_on_a_mixture(make, Random(seed), "aaaab ")


def test_thresholds_count_real_occurrences(engine):
    small = ("Zoltan", "xy xy")
    mixture = Mixture([LARGE, small], shares={small: 0.9})
    tokenizer = trained(BPETokenizer(engine=engine), mixture, 50, min_frequency=2)
    assert tokenizer.get_merges()[0] == ("x", "y")
    assert tokenizer.tokenize("Zoltan") == list("Zoltan")
    corpus = BPETokenizer().count(mixture).without_rare_words(2)
    assert trained(BPETokenizer(), corpus, 50).tokenize("Zoltan") == list("Zoltan")
    assert trained(BPETokenizer(), corpus * 2, 50, min_frequency=2).get_merges()
    han = trained(BPETokenizer(scripts=[Han(ids=SMALL_IDS)]), Mixture({LARGE: 1, ("林",): 100}), 0)
    assert han.encode("林") == trained(BPETokenizer(scripts=[Han(ids=SMALL_IDS)]), ["林"], 0).encode("林")
    assert han.encode("林") != trained(BPETokenizer(scripts=[Han(ids=SMALL_IDS)]), {"林": 100}, 0).encode("林")


def test_refinement_discounts_real_uses():
    common, rare = ("abcdef",) * 10, ("Zoltan",)
    refined = train_refined(BPETokenizer(), Mixture([common, rare], shares={rare: 0.9}), 257)
    assert refined.tokenize("abcdef") == ["abcdef"]
    assert [source["bytes_per_token"] for source in refined.source_stats] == [6, 1]


def test_paths_readers_and_saved_counts_mix_alike(tmp_path):
    (tmp_path / "a.txt").write_text("\n".join(LARGE))
    BPETokenizer().count(SMALL).save(tmp_path / "b.counts")
    expected = saved_bytes(trained(BPETokenizer(), Mixture([LARGE, SMALL], temperature=5), 9), tmp_path)
    paths = [tmp_path / "a.txt", str(tmp_path / "b.counts")]
    for sources in (paths, [Reader(paths[0]), Corpus.load(paths[1])]):
        assert saved_bytes(trained(BPETokenizer(), Mixture(sources, temperature=5), 9), tmp_path) == expected
    mixture = pickle.loads(pickle.dumps(Mixture(paths, temperature=5)))
    assert [each["source"] for each in trained(BPETokenizer(), mixture, 9).source_stats] == list(map(str, paths))
    BPETokenizer().count(mixture).save(tmp_path / "mixed.counts")
    pair = [mixture, pickle.loads(pickle.dumps(Corpus.load(tmp_path / "mixed.counts")))]
    direct, stored = (trained(BPETokenizer(), each, vocab_size=400).get_merges() for each in pair)
    assert direct == stored


def test_a_ban_on_a_counted_mixture_shows_in_its_sources_figures():
    make = VARIANTS["boundless"]  # Its counts keep the documents, so they can take a ban later.
    counted = make().count(Mixture([LARGE, SMALL], temperature=2))

    def figures(*banned):
        tokenizer = make()
        tokenizer.train(counted, num_merges=1, banned=banned)
        return [(each["bytes"], each["share"], each["bytes_per_token"]) for each in tokenizer.source_stats]

    assert figures("bbb ccc ") == [(360, 0.5, pytest.approx(4 / 3)), (120, 0.5, 1)]
    assert figures("x.*") == [(1080, 1, pytest.approx(12 / 11)), (0, 0, 0)]
    with pytest.warns(UserWarning, match="no candidate is left"):
        assert figures(".+") == [(0, 0, 0), (0, 0, 0)]


def test_tuning_takes_a_mixture_even_of_streams():
    lines = sample_lines()
    result = tune(Mixture([iter(lines[:30]), tuple(lines[30:])], temperature=1e9), 300, gguf=True)
    assert [each["share"] for each in result.tokenizer.source_stats] == pytest.approx([0.5, 0.5], rel=0.01)


@pytest.mark.parametrize(
    ("sources", "options", "message"),
    [
        ([], {}, "at least one"),
        ("a.txt", {}, "bare str"),
        ([["text"]], {}, "into a tuple"),
        ({LARGE: 0}, {}, "above 0"),
        ({LARGE: "2"}, {}, "must be a number"),
        ([LARGE], {"temperature": float("nan")}, "finite"),
        ([LARGE], {"shares": {SMALL: 0.5}}, "one of the sources"),
        ([LARGE, SMALL], {"shares": {SMALL: 1}}, "nothing"),
        ([LARGE, SMALL], {"shares": {SMALL: 0.2, LARGE: 0.2}}, "come to 1"),
        ({LARGE: 2, SMALL: 1}, {"shares": {LARGE: 0.2}}, "both a weight and a share"),
        ([LARGE, SMALL], {"shares": {SMALL: 0.5, LARGE: 0.5}, "temperature": 2}, "nothing to do"),
        ([LARGE, ("",)], {}, "source 2 has no text"),
        ([LARGE, SMALL], {"temperature": 1e-6}, "too far apart"),
    ],
)
def test_a_faulty_mixture_is_refused(sources, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        shares_of(Mixture(sources, **options))


def test_the_command_prints_shares_and_no_weight_passes_a_threshold(tmp_path):
    (tmp_path / "a.txt").write_text("Zoltan\nxy\nxy\n")
    (tmp_path / "b.txt").write_text("\n".join(LARGE))

    def train(*options, check=True):
        arguments = "train", "a.txt", "b.txt", "-o", "m.json", "--vocab-size", 300, "--documents", "line", *options
        return ctok(*arguments, cwd=tmp_path, check=check).stderr.decode()

    printed = train("--share", "a.txt=40%", "--min-count", 2)
    assert [line.split()[:3] for line in printed.splitlines() if line.startswith("a.txt")] == [["a.txt", "10", "40.0%"]]
    assert Tokenizer.load(tmp_path / "m.json").tokenize("Zoltanxy") == [*"Zoltan", "xy"]
    train("--weight", "a.txt=10", "--min-count", 2, "--min-frequency", 1)
    assert Tokenizer.load(tmp_path / "m.json").tokenize("Zoltanxy") == [*"Zoltan", "xy"]
    assert "cannot go with" in train("--weight", "a.txt=2", "--temperature", 2, check=False)
    assert "--share needs" in train("--share", "c.txt=0.1", check=False)
