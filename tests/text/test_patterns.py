"""The catalogue, what the native descriptors can express, and chains of them."""

from itertools import product
from random import Random

import pytest
import regex

from complex_tokenization import Tokenizer
from complex_tokenization.base import _native
from complex_tokenization.base._native import Pattern, Scanner
from complex_tokenization.text.patterns import CATALOGUE
from complex_tokenization.text.splitters import Pretokenizer, RegexPattern, SpaceCuts
from tests.support import sample_lines, trained
from tests.text.random_texts import NOT_ASCII, TRICKY, random_texts

# What the descriptors can express, and the catalogue has no name for.
UNNAMED = {
    "digit_pairs": (r"\p{N}{1,2}", Pattern(Scanner.numbers, max_digits=2)),
    "digit_triples": (r"\p{N}{1,3}", Pattern(Scanner.numbers)),
}
EVERY = UNNAMED | {name: (entry.regex, entry.native) for name, entry in CATALOGUE.items()}


def assert_chain_splits_like_regex(names, texts):
    oracle = Pretokenizer(tuple(RegexPattern(EVERY[name][0], 0) for name in names))
    chain = [EVERY[name][1] for name in names]
    vectorised = _native.Splitter(chain)
    portable = _native.Splitter(chain, vectorised=False)
    for text in texts:
        assert vectorised.split(text) == portable.split(text) == oracle.split(text), (names, ascii(text))


@pytest.mark.parametrize("name", UNNAMED)
def test_a_descriptor_expresses_the_pattern(name):
    assert_chain_splits_like_regex([name], random_texts(name, 6000))
    assert_chain_splits_like_regex([name], ["", "1" * 1000, "a" * 1000 + "1", "\n".join(sample_lines())])


@pytest.mark.parametrize("vectorised", [True, False])
@pytest.mark.parametrize("cuts_at_stops", [True, False])
def test_cuts_at_spaces_and_stops_are_those_of_a_regex(vectorised, cuts_at_stops):
    cuts = SpaceCuts(except_after="n,")
    oracle = regex.compile(cuts.cut + ("|(?<=[A-Za-z])(?=[,.:;!?])" if cuts_at_stops else ""))
    splitter = _native.Splitter(cuts.native_chain(cuts_at_stops), vectorised)
    every_pair = "".join(map("".join, product([*map(chr, range(128)), "á"], repeat=2)))
    at_any_offset = ["x" * offset + end for offset in range(1, 130) for end in ("", ".", " ", "n ,a,")]
    for text in [every_pair, "a." * 1000, *at_any_offset]:
        assert splitter.split(text) == oracle.split(text), ascii(text)


@pytest.mark.parametrize("name", ["digits", "digit_triples"])
def test_a_number_is_found_at_any_offset(name):
    characters = [*map(chr, range(128)), *NOT_ASCII]
    texts = ("x" * offset + character + "y" * 20 for offset, character in product(range(18), characters))
    assert_chain_splits_like_regex([name], texts)


@pytest.mark.parametrize("max_digits", [-1, 0, 4])
def test_a_descriptor_is_checked(max_digits):
    with pytest.raises(ValueError, match="max_digits must be from 1 to 3"):
        Pattern(Scanner.numbers, max_digits=max_digits)


@pytest.mark.parametrize("first", EVERY)
def test_chains_match_regex(first):
    random = Random(first)
    long_text = "".join(random.choices(TRICKY + NOT_ASCII, k=3000))
    for second in EVERY:
        third = random.choice(list(EVERY))
        texts = ["", long_text, "a 1" * 700, *random_texts(first + second, 60)]
        assert_chain_splits_like_regex([first, second], texts)
        assert_chain_splits_like_regex([first, second, third], texts)


@pytest.mark.parametrize("connected", [False, True])
def test_a_chain_of_names_counts_and_encodes_without_python(connected, monkeypatch):
    texts = [*sample_lines(), *random_texts("chain", 300)]
    settings = {"pretokenizer": ["superword", "gpt4", "gpt2"], "connected": connected}
    reference = trained(Tokenizer(**settings, engine="reference"), texts, 20)
    expected = reference.encode_batch(texts)

    monkeypatch.delattr(Pretokenizer, "split")
    native = trained(Tokenizer(**settings), texts, 20)
    assert native.stats == reference.stats
    assert native.encode_batch(texts * 20, threads=3) == expected * 20


def test_a_chain_with_a_users_pattern_gives_the_same_words_to_the_core():
    pretokenizer = Pretokenizer.of(["gpt4", regex.compile(r"\p{Lu}"), "gpt2"])
    native = pretokenizer.native()
    for text in random_texts("mixed", 300):
        assert native.split(text) == pretokenizer.split(text)


@pytest.mark.parametrize("name", [name for name, entry in CATALOGUE.items() if not entry.before])
def test_the_form_for_tiktoken_misses_nothing(name):
    entry = CATALOGUE[name]
    splitter = _native.Splitter([entry.native])
    for text in random_texts(name, 500):
        assert regex.findall(entry.covering or entry.regex, text) == splitter.split(text), ascii(text)


@pytest.mark.parametrize("name", CATALOGUE)
def test_the_form_for_tokenizers_cuts_the_same_words(name):
    tokenizers = pytest.importorskip("tokenizers")
    entry = CATALOGUE[name]
    theirs = tokenizers.pre_tokenizers.Split(tokenizers.Regex(entry.oniguruma or entry.regex), "isolated")
    splitter = _native.Splitter([entry.native])
    for text in random_texts(name, 500):
        assert [word for word, _ in theirs.pre_tokenize_str(text)] == splitter.split(text), ascii(text)
