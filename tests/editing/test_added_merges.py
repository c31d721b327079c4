"""`add_merges` warns of tokens that encoding never gives, and of no others."""

import warnings
from functools import partial
from itertools import product
from random import Random

import pytest
import regex

from complex_tokenization import Node, SuperBPETokenizer, Tokenizer, Tree
from complex_tokenization.editing import unreachable
from complex_tokenization.scripts import Han, Hangul
from tests.support import GPT2, SMALL_IDS, SMOLLM, UNITS, VARIANTS, each_variant, hub_file, random_texts, trained

PIECES = [*"aAsel1/.' \n\r\t(é林森好한글ב\u05bc\u05b8\u0301\u200d👩🇮🇱क\u094d\u0600", "'ll", "'re", "  ", "..", "123"]
E_ACUTE, HAN = [("\\xc3", "\\xa9")], [("\\xed", "\\x95"), ("\\xed\\x95", "\\x9c")]


@pytest.mark.parametrize(
    ("settings", "merges", "reason"),
    [
        ({}, [("+", "+"), ("C", "++")], r"'C\+\+', as the pretokenizer cuts it"),
        ({}, ["12", "34", ("12", "34")], "'1234', as the pretokenizer cuts it"),
        ({"pretokenizer": regex.compile(r"\w+|\W")}, ["a "], "the pretokenizer cuts it"),
        ({"pretokenizer": [regex.compile("x{9}y"), "gpt2"]}, ["a."], "the pretokenizer cuts it"),
        ({"scripts": ["hangul"]}, ["a."], "the pretokenizer cuts it"),
        ({}, ["hello"], "joins 5 tokens, and merge_size is 2"),
        ({"scripts": ["hangul"]}, [("\\xffᄒ", "\\xffᅡ", "\\xffᆫ")], "joins 3 tokens"),
        ({}, [("a", "\\xc3")], "edge of a character"),
        ({"units": "utf8_clusters"}, [("a", "\\xc3")], "edge of a cluster"),
        ({"units": "utf8_clusters"}, [("\\xcc", "\\x81"), ("\u0301", "a")], None),  # A word may begin with a mark.
        ({"units": "utf8"}, [("\\xc3", "a")], "no text has these bytes"),
        ({}, ["ab", "bc", ("a", "bc")], "'abc', as earlier merges"),
        ({}, ["ab", "bc", ("a", "bc"), ("ab", "c")], None),
        ({}, ["ab", "ab"], None),
        ({"units": "utf8"}, [*E_ACUTE, ("a", "\\xc3"), ("a\\xc3", "\\xa9")], "'aé', as earlier merges"),
        ({"connected": True}, ["a ", ("a ", "b")], "'a b', as only whole words join"),
        ({"connected": True}, [("+", "+"), ("C", "++")], None),
        ({"normalizer": "nfc"}, [("\\xcc", "\\x81"), "e\u0301"], "the normalizer"),
        ({"scripts": ["hangul"]}, HAN, "'한', as a script takes"),
        ({"pretokenizer": regex.compile(r"[a-f]{4}-[a-f]{4}|\w+|\W")}, ["a-"], None),
        ({"units": lambda word: Tree(Node(word[:1].encode()), map(Node, map(str.encode, word[1:])))}, ["abcde"], None),
    ],
)
def test_each_cause_is_named(settings, merges, reason):
    tokenizer, merges = Tokenizer(**settings), list(map(tuple, merges))
    if reason is None:
        tokenizer.add_merges(merges)
    else:
        with pytest.warns(UserWarning, match=reason) as caught:
            tokenizer.add_merges(merges)
        assert [each.filename for each in caught] == [__file__]
    assert tokenizer.get_merges() == merges


def assert_no_alarm(make, texts):
    teacher, pupil = trained(make(), texts, 150), make()
    pupil.add_merges(teacher.get_merges())


@each_variant
@pytest.mark.parametrize("pretokenizer", ["gpt4o", "gpt4", "gpt2", "superword"])
def test_learned_merges_raise_no_alarm(variant, pretokenizer):
    for seed in range(60):
        random = Random(seed)
        han = Han(SMALL_IDS, shape=random.choice(["tree", "sequence"]), rare_below=random.choice([None, 3]))
        settings = {
            "units": UNITS[seed % 4],
            "scripts": random.choice([[], [], ["hebrew", han, Hangul("tree")]]),
            "normalizer": random.choice([None, "nfc"]),
        }
        texts = random_texts(random, random.sample(PIECES, 6), 12)
        assert_no_alarm(partial(VARIANTS[variant], pretokenizer=pretokenizer, **settings), texts)


@pytest.mark.parametrize("connected", [False, True])
def test_learned_merges_raise_no_alarm_under_other_pretokenizers(connected):
    pre = pytest.importorskip("tokenizers.pre_tokenizers")
    choices = [pre.Whitespace(), pre.Metaspace(), pre.ByteLevel(), pre.BertPreTokenizer(), [pre.Digits(True), "gpt2"]]
    choices += [pre.Split(" ", "merged_with_next"), pre.FixedLength(3), pre.UnicodeScripts(), ["superword", "gpt4o"]]
    choices += map(regex.compile, [r" ?\w+|\s+", r"[a-z]+|\S+", r"\w\W\w|."])
    for seed, pretokenizer in product(range(12), choices):
        random = Random(seed)
        texts = random_texts(random, random.sample(PIECES, 6), 12)
        assert_no_alarm(partial(Tokenizer, UNITS[seed % 4], 2, connected, pretokenizer), texts)


@pytest.mark.parametrize("connected", [False, True])
def test_the_warning_comes_just_when_no_short_text_gives_the_token(connected):
    texts = ["".join(each) for length in range(1, 6) for each in product("a1 .é", repeat=length)]
    for seed in range(40):
        random = Random(seed)
        tokenizer = Tokenizer("characters", connected=connected)
        tokens = list("a1 .é")
        for _ in range(8):
            merge = random.choices([token for token in tokens if len(token) < 3], k=2)
            token = "".join(merge)
            if token in tokens or len(token) > 3:
                continue
            tokens.append(token)
            with warnings.catch_warnings(record=True, action="always") as caught:
                tokenizer.add_merges([merge])
            is_given = tokenizer.token_to_id(token) in tokenizer.encode_to_numpy(texts)[0]
            assert is_given != bool(caught), tokenizer.get_merges()


def test_superbpe_joins_words_only_after_its_transition():
    merges = [(" ", "b"), ("a", " b")]
    SuperBPETokenizer(1, whole_words=False).add_merges(merges)
    with pytest.warns(UserWarning, match="'1a', as the pretokenizer"):
        SuperBPETokenizer(1, whole_words=False).add_merges([*merges, ("1", "a")])


@pytest.mark.parametrize("name", [GPT2, SMOLLM])
def test_imported_models_are_judged_too(name):
    tokenizer = Tokenizer.from_huggingface(hub_file(name))
    tokenizer.add_merges([(" the", "q")])
    with pytest.warns(UserWarning, match="pretokenizer cuts it.*add_special_tokens"):
        tokenizer.add_merges([("C", "++")])
    tokenizer.add_special_tokens(["C++"])
    assert tokenizer.tokenize("C++", allowed_special="all") == ["C++"]


def test_few_of_a_real_vocabularys_merges_need_a_closer_look(monkeypatch):
    merges = Tokenizer.from_huggingface(hub_file(GPT2)).get_merges()[:32_000]
    looks = []
    look = unreachable._cuts_in_contexts
    monkeypatch.setattr(unreachable, "_cuts_in_contexts", lambda *given: looks.append(given) or look(*given))
    Tokenizer("utf8", pretokenizer="gpt2").add_merges(merges)
    assert len(looks) < 500
    with pytest.warns(UserWarning, match="; and more"):
        Tokenizer("utf8", pretokenizer=regex.compile(".")).add_merges(merges)
    assert 0 < len(looks) < 1000
