import random
from itertools import product

import pytest
import regex

from complex_tokenization import Tokenizer
from complex_tokenization.base import _native
from complex_tokenization.rules import RULES, Fewest, Rank, Replay
from complex_tokenization.rules.rank import merge_by_rank
from tests.support import saved_bytes, with_model


def last_pair(leaves, rank_of):
    """Return the pair that makes a token when its leaves are merged by rank, if they do become that token.

    What happens between two bounds that hold never depends on the text outside. So no other pair ever makes it.
    native/encode/last_pairs.hpp is its twin.
    """
    stages = list(merge_by_rank(leaves, lambda pair, start: rank_of(pair)))
    return tuple(stages[-2]) if len(stages) > 1 and len(stages[-1]) == 1 else None


@pytest.mark.parametrize("by_character", [False, True])
@pytest.mark.parametrize("seed", range(10))
def test_the_core_finds_the_pair_that_makes_each_token(seed, by_character):
    leaves = [b"a", "é".encode()] if by_character else [b"a", b"b"]
    spellings = [list(each) for length in range(1, 6) for each in product(leaves, repeat=length)]
    tokens = list(map(b"".join, spellings))
    pairs = [pair for pair in product(tokens, repeat=2) if b"".join(pair) in tokens]
    chosen = random.Random(seed).sample(pairs, len(pairs) * 3 // 4)
    ranks = {pair: rank for rank, pair in enumerate(chosen)}
    merges = [tuple(map(tokens.index, pair)) for pair in chosen]
    found = _native.last_pairs_by_merge(tokens, merges, by_character)
    expected = [last_pair(spelling, ranks.get) for spelling in spellings]
    assert any(expected)
    assert [pair and (tokens[pair[0]], tokens[pair[1]]) for pair in found] == expected


def test_the_rank_loop_takes_the_lowest_rank_and_then_the_leftmost():
    ranks = {(b"a", b"a"): 1, (b"a", b"b"): 0}
    stages = merge_by_rank(b"a a a a b".split(), lambda pair, start: ranks.get(pair))
    assert [b" ".join(tokens) for tokens in stages] == [b"a a a a b", b"a a a ab", b"aa a ab"]
    assert [last_pair(token.split(), ranks.get) for token in (b"a b", b"a a b", b"a")] == [(b"a", b"b"), None, None]


@pytest.mark.parametrize(
    ("make_rule", "expected"),
    [
        (Replay, ["ab", "c", " ", "b", "cd"]),
        (Rank, ["abc", " ", "b", "cd"]),
        (lambda merges: Rank(merges, ignore_merges=True), ["abc", " ", "bcd"]),
        (lambda merges: Fewest(), ["abc", " ", "bcd"]),
    ],
)
def test_each_rule_encodes_one_vocabulary_its_own_way_and_is_saved(make_rule, expected, engine, tmp_path):
    tokenizer = Tokenizer("utf8", pretokenizer=regex.compile(" "), engine=engine)
    tokenizer.add_merges([("a", "b"), ("ab", "c"), ("c", "d"), ("b", "cd")])
    ab, abc, cd, _ = tokenizer.model.merges
    rule = make_rule((abc, ab, cd))
    assert with_model(tokenizer, rule=rule).tokenize("abc bcd") == expected
    saved_bytes(tokenizer, tmp_path)
    assert Tokenizer.load(tmp_path / "saved.json").model.rule == rule
    assert type(rule) is RULES[rule.name]
