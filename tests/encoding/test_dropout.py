from random import Random

import pytest

from complex_tokenization import BPETokenizer
from complex_tokenization.rules import Rank
from complex_tokenization.scripts import Han
from tests.support import SMALL_IDS, VARIANTS, each_variant, random_texts, sample_lines, trained, with_model

ALPHABETS = ["ab ", "a1  ", "林森好 ", "ב\u05bc\u05b8\u0591"]


@each_variant
def test_engines_drop_the_same_merges_and_lose_nothing(variant):
    for seed in range(48):
        random = Random(seed)
        alphabet, scripts = ALPHABETS[seed % 4], ["hebrew", Han(SMALL_IDS, depth=2, rare_below=None)]
        texts = random_texts(random, alphabet)
        pair = [
            trained(VARIANTS[variant](scripts=scripts, special_tokens=["<s>"], engine=name), texts, 25)
            for name in ("native", "reference")
        ]
        for text in [*texts, "<s>".join(random_texts(random, alphabet, length=90))]:
            options = {"dropout": random.choice([0.1, 0.5]), "seed": seed, "allowed_special": "all"}
            assert (ids := pair[0].encode(text, **options)) == pair[1].encode(text, **options)
            assert pair[0].decode(ids) == text
            assert pair[1].encode(text, dropout=1e-12) == pair[0].encode(text)


def test_by_rank_too():
    pair = [BPETokenizer("utf8", engine=name) for name in ("native", "reference")]
    for tokenizer in pair:
        tokenizer.add_merges([("a", "b"), ("ab", "a"), ("b", "a"), ("a", "ba"), ("b", "b")])
        with_model(tokenizer, rule=Rank(tokenizer.model.merges[::-1]))
    for seed, text in enumerate(random_texts(Random(0), "aabb ", 60, 120)):
        assert pair[0].encode(text, dropout=0.3, seed=seed) == pair[1].encode(text, dropout=0.3, seed=seed)


def test_the_chance_and_the_seed():
    tokenizer, text = trained(BPETokenizer(), ["ab"], 1), "ab" * 10_000
    assert tokenizer.encode(text, dropout=0.2, seed=1).count(256) == pytest.approx(8000, abs=150)
    assert tokenizer.encode(text, dropout=1) == list(text.encode())
    seeds = (1, 1, 2, None, None)
    assert len({tuple(tokenizer.encode(text, dropout=0.5, seed=seed)) for seed in seeds}) == 4
    for dropout in (-0.1, 1.5, float("nan"), "0.1"):
        with pytest.raises(ValueError, match="dropout"):
            tokenizer.encode(sample_lines()[0], dropout=dropout)


def test_a_repeated_pair_keeps_its_first_rank(engine):
    def by_rank(merges):
        tokenizer = BPETokenizer("utf8", engine=engine)
        tokenizer.add_merges(merges)
        with_model(tokenizer, rule=Rank(tokenizer.model.merges))
        return tokenizer

    merges = [(" ", "t"), ("t", "h")]
    once, twice = by_rank(merges), by_rank([*merges, (" ", "t")])
    assert twice.encode(" th", dropout=1e-12) == twice.encode(" th") == [256, ord("h")]
    for seed in range(20):
        assert twice.encode(" th t" * 9, dropout=0.5, seed=seed) == once.encode(" th t" * 9, dropout=0.5, seed=seed)
