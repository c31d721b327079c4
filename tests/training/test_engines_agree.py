"""Seeded property tests. Small alphabets bring ties, overlaps, and two merges with one token."""

import warnings
from functools import partial
from itertools import pairwise
from random import Random

import pytest

from complex_tokenization import (
    BoundlessBPETokenizer,
    FastBPETrainer,
    FullyConnectedGraph,
    Node,
    NodesSequence,
    SuperBPETokenizer,
    Tokenizer,
    Trainer,
    Tree,
    UnconnectedGraphs,
)
from complex_tokenization.models.units import Units
from tests.support import (
    VARIANTS,
    assert_engines_agree,
    each_units,
    each_variant,
    random_texts,
    sample_lines,
    saved_bytes,
    trained,
)

ALPHABETS = ["ab", "a1  ", "aab \n.", "1    a", "אב\u05bc\u05b8 ", "林木a ", "é👩\u200d🔬e\u0301 '"]


@each_variant
@each_units
@pytest.mark.parametrize("tie_break", ["first", "lowest_ids"])
def test_engines_agree_and_text_round_trips(variant, units, tie_break):
    make = partial(VARIANTS[variant], units=units, tie_break=tie_break)
    for seed in range(35):
        random = Random(f"{variant} {units} {tie_break} {seed}")
        alphabet = ALPHABETS[seed % len(ALPHABETS)]
        texts, unseen = random_texts(random, alphabet), random_texts(random, alphabet + "ש", length=100)
        limits = {"min_frequency": random.choice([1, 1, 2]), "max_token_bytes": random.choice([1024, 1024, 5])}
        tokenizer = assert_engines_agree(make, texts, unseen, random.randint(1, 40), **limits)
        assert [tokenizer.decode(tokenizer.encode(text)) for text in unseen] == unseen


@each_variant
@each_units
def test_threads_that_share_even_the_smallest_merge_agree_too(variant, units, monkeypatch):
    monkeypatch.setattr("complex_tokenization.training.data.LEAST_PART", 1)
    for seed in range(14):
        random = Random(f"{variant} {units} {seed}")
        make = partial(VARIANTS[variant], units=units, tie_break=random.choice(["first", "lowest_ids"]))
        texts = random_texts(random, ALPHABETS[seed % len(ALPHABETS)], count=20)
        assert_engines_agree(make, texts, texts[:2], 30, threads=2 + seed % 3)


@each_variant
def test_engines_agree_on_heavy_counts(variant):
    """Large counts raise the floor under which the native trainer forgets candidates, and outgrow its cells."""
    for seed in range(80):
        random = Random(seed)
        alphabet = ALPHABETS[seed % len(ALPHABETS)]
        counts = {text: random.choice([1, 3, 511, 512, 9000, 2**33]) for text in random_texts(random, alphabet, 10)}
        assert_engines_agree(VARIANTS[variant], counts, [], random.randint(1, 60))


def random_nesting(word, shapes):
    random = Random(word)

    def nest(data):
        if len(data) == 1:
            return Node(data)
        cuts = sorted({0, len(data), *random.choices(range(1, len(data)), k=random.randint(1, 2 * len(data)))})
        children = [nest(data[start:end]) for start, end in pairwise(cuts)]
        shape = random.choice(shapes)
        return Tree(children[0], children[1:]) if shape is Tree else shape(children)

    return nest(word.encode())


@pytest.mark.parametrize("connected", [False, True])
@pytest.mark.parametrize("merge_size", [2, 3, 5])
@pytest.mark.parametrize("tie_break", ["first", "lowest_ids"])
def test_engines_agree_on_random_nestings_of_every_shape(monkeypatch, connected, merge_size, tie_break):
    # Groups of plain bytes would not decode, so the check on users' functions is lifted.
    monkeypatch.setattr(Units, "_checked", lambda self, graph, *context: graph)
    shapes = [NodesSequence, NodesSequence, Tree, Tree, FullyConnectedGraph, FullyConnectedGraph, UnconnectedGraphs]
    units = partial(random_nesting, shapes=shapes)
    make = partial(Tokenizer, units, merge_size, connected, tie_break=tie_break)
    for seed in range(60):
        random = Random(seed)
        alphabet = random.choice(["aab ", "aaabbbcc ", "aaaaaaaab"])
        counts = {text: random.choice([1, 2, 1 + seed % 2 * 7000]) for text in random_texts(random, alphabet, 10)}
        assert_engines_agree(make, counts, random_texts(random, alphabet), 40)


@each_variant
def test_a_users_function_as_units(variant):
    make = partial(VARIANTS[variant], units=partial(random_nesting, shapes=[NodesSequence, Tree]))
    for seed in range(20):
        random = Random(seed)
        texts, unseen = random_texts(random, "abé "), random_texts(random, "abé林 ")
        tokenizer = assert_engines_agree(make, texts, unseen, 30)
        assert [tokenizer.decode(ids) for ids in tokenizer.encode_batch(unseen)] == unseen


def test_encoders_agree_on_merges_in_any_order():
    """Merges that no training would give: repeated, and several for one token."""
    for seed in range(150):
        random = Random(seed)
        tokens, merges = ["a", "b"], []
        for _ in range(25):
            merge = random.choices([token for token in tokens if len(token) < 4], k=random.choice([2, 2, 2, 3]))
            merges.append(merge)
            tokens.append("".join(merge))
        pair = [Tokenizer(merge_size=2 + seed % 2, engine=name) for name in ("native", "reference")]
        texts = random_texts(random, "ab", length=400 if seed % 3 else 30)
        for tokenizer in pair:
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "Encoding never gives")  # Some of these are shadowed or too long.
                tokenizer.add_merges(merges)
        assert pair[0].encode_batch(texts) == pair[1].encode_batch(texts)
        assert trained(pair[0], texts, 30).stats == trained(pair[1], texts, 30).stats


@each_variant
@pytest.mark.parametrize("units", ["utf8", "utf8_characters"])
def test_engines_agree_on_long_texts(variant, units):
    """Long sequences take other queues, and SuperBPE's are cached by segments."""
    for seed in range(4):
        random = Random(seed)
        alphabet = ["ab ", "aab林木  ", "ab", "abé "][seed]
        unseen = ["".join(random.choices(alphabet, k=length)) for length in (100, 1500)]
        assert_engines_agree(partial(VARIANTS[variant], units=units), random_texts(random, alphabet, 9, 90), unseen, 24)


@each_variant
@each_units
def test_training_in_two_calls_equals_training_in_one(variant, units, engine, tmp_path):
    for seed in range(10):
        random = Random(seed)
        texts = random_texts(random, ALPHABETS[seed % len(ALPHABETS)])
        options = {"disconnected_merges": random.randint(0, 20)} if variant.startswith("super") else {}
        make = partial(VARIANTS[variant], units=units, engine=engine, **options)
        stepwise, direct = trained(trained(make(), texts, random.randint(0, 24)), texts, 25), trained(make(), texts, 25)
        assert saved_bytes(stepwise, tmp_path) == saved_bytes(direct, tmp_path)
        assert stepwise.stats == direct.stats


@each_variant
def test_any_thread_count_gives_the_same_model_and_ids(variant, tmp_path):
    texts = ["".join(Random(seed).choices("abcdeאב林   ", k=60)) for seed in range(5000)]
    tokenizers = [trained(VARIANTS[variant](), texts, 1500, threads=threads) for threads in (1, 2, 7)]
    assert len({saved_bytes(tokenizer, tmp_path) for tokenizer in tokenizers}) == 1
    expected = [tokenizers[0].encode(text) for text in texts]
    for threads in (1, 2, 7):
        assert tokenizers[1].encode_batch(texts, threads=threads) == expected


def test_lowest_ids_does_not_depend_on_document_order():
    texts = sample_lines()
    merges = {
        tie_break: [Tokenizer(tie_break=tie_break).train(order, 300) for order in (texts, texts[::-1])]
        for tie_break in ("first", "lowest_ids")
    }
    assert merges["lowest_ids"][0] == merges["lowest_ids"][1]
    assert merges["first"][0] != merges["first"][1]


def test_the_two_trainers_agree():
    texts = sample_lines()
    reference = Trainer(graphs=[Tokenizer(units="utf8").graph(text) for text in texts], merge_size=3)
    native = FastBPETrainer(iter(texts), units="utf8", merge_size=3)
    assert native.train(30) == reference.train(30)
    assert native.train(vocab_size=320) == reference.train(vocab_size=320)
    assert native.stats == reference.stats


def test_two_merges_can_make_one_token(engine):
    tokenizer = trained(BoundlessBPETokenizer(engine=engine), ["1  1 ", "1  "], 20)
    assert {("1 ", " "), ("1", "  ")} <= set(tokenizer.get_merges())
    assert tokenizer.vocab_size < 256 + len(tokenizer.get_merges())


def test_a_merge_can_be_learned_twice(engine):
    tokenizer = trained(BoundlessBPETokenizer(engine=engine), ["a    11  ", "a    ", "    1"], 20)
    assert tokenizer.get_merges().count(("a", "    ")) == 2


def test_encoding_is_replay_and_not_rank(engine):
    tokenizer = trained(BoundlessBPETokenizer(engine=engine), ["1    ", "    1"], 20)
    assert tokenizer.tokenize("1    1") == ["1", "    1"]


def test_superbpe_limits_the_words_in_a_token(engine):
    tokenizer = trained(SuperBPETokenizer(0, whole_words=False, max_words=2, engine=engine), ["a b c d e"] * 3, 50)
    assert max(len("".join(merge).split()) for merge in tokenizer.get_merges()) == 2
