import pytest
import regex

from complex_tokenization import Tokenizer
from complex_tokenization.rules import RULES, Fewest, Rank, Replay
from complex_tokenization.rules.rank import last_pair, merge_by_rank
from tests.support import saved_bytes, with_model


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
