"""A long text puts the tokens that are whole words into the cache unmerged. A fresh encoder merges each of them."""

from itertools import product
from random import Random

import pytest

from complex_tokenization import Tokenizer
from complex_tokenization.rules import Rank
from tests.support import on_engine, with_model

WORDS = ["".join(letters) for length in range(1, 8) for letters in product("ab", repeat=length)]
LONG_TEXT = " ".join("".join(letters) for letters in product("cdefghijklm", repeat=3))


def random_merges(random):
    """Many of their tokens are never what a word comes to, and some are made twice."""
    tokens = ["a", "b"]
    merges = []
    while len(merges) < 30:
        pair = random.choice(tokens), random.choice(tokens)
        if len("".join(pair)) < 8:
            merges.append(pair)
            tokens.append("".join(pair))
    return merges


@pytest.mark.filterwarnings("ignore:Encoding never gives")
@pytest.mark.parametrize("rule", ["replay", "connected", "rank", "lookup"])
@pytest.mark.parametrize("units", ["utf8", "utf8_characters"])
def test_the_ids_are_those_of_merging(rule, units):
    for seed in range(60):
        random = Random(seed)
        tokenizer = Tokenizer(units, connected=rule == "connected", pretokenizer="gpt2")
        merges = random_merges(random)
        tokenizer.add_merges(merges)
        if rule == "connected":  # Whether this applies depends on when the word became a token.
            tokenizer.add_merges([("".join(pair), "1") for pair in merges[::3]] + merges[:9])
        if rule in ("rank", "lookup"):
            merges = list(tokenizer.model.merges)
            if seed % 2:
                random.shuffle(merges)
            tokenizer = with_model(tokenizer, rule=Rank(tuple(merges), ignore_merges=rule == "lookup"))
        text = "1".join(WORDS)
        expected = on_engine(tokenizer, "native").encode(text)
        tokenizer.encode(LONG_TEXT)
        assert tokenizer.encode(text) == expected
