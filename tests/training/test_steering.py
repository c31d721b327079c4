"""Digits, reserved tokens, bans, and covered characters."""

from dataclasses import replace
from functools import partial
from random import Random

import pytest
import regex

from complex_tokenization import BPETokenizer, Mixture, Tokenizer
from complex_tokenization.text.normalizers import normalizer_of
from complex_tokenization.text.patterns import CATALOGUE, after_digits
from complex_tokenization.text.splitters import Pretokenizer
from complex_tokenization.text.unicode_scripts import characters_to_cover
from complex_tokenization.tuning import train_refined
from tests.support import (
    SAMPLE,
    VARIANTS,
    assert_engines_agree,
    corpus,
    ctok,
    each_units,
    each_variant,
    parallel,
    random_texts,
    sample_lines,
    saved_bytes,
    trained,
    with_model,
)

WITH_DIGITS = "ab 12१२  \n.'s"
PLANTED = [f"write to jane.doe{number}@examplecorp.org or call 555-867-5309 today" for number in range(9)]


def assert_exports_agree(tokenizer, texts, with_tiktoken=True):
    pytest.importorskip("tokenizers")
    expected = tokenizer.encode_batch(texts)
    assert [each.ids for each in tokenizer.to_huggingface().encode_batch(texts, add_special_tokens=False)] == expected
    if with_tiktoken:
        pytest.importorskip("tiktoken")
        assert tokenizer.to_tiktoken().encode_ordinary_batch(texts) == expected


@each_variant
@pytest.mark.parametrize("pretokenizer", ["gpt4o", "qwen35", "none"])
def test_a_digit_joins_nothing(variant, pretokenizer):
    make = partial(VARIANTS[variant], pretokenizer=pretokenizer, split_digits=True)
    for seed in range(12):
        texts = [*random_texts(Random(seed), WITH_DIGITS, 9), "12 १२"]
        tokenizer = assert_engines_agree(make, texts, [], 200)
        assert tokenizer.tokenize("12१२") == list("12१२")
        assert {token for text in texts for token in tokenizer.tokenize(text) if regex.search(r"\d", token)} == {
            *"12१२"
        }


@pytest.mark.parametrize("name", [name for name, entry in CATALOGUE.items() if not entry.before])
def test_one_pattern_cuts_as_digits_and_another_do(name):
    pattern = regex.compile(after_digits(CATALOGUE[name].covering or CATALOGUE[name].regex))
    for text in random_texts(Random(name), WITH_DIGITS + "A½\u05b8/", 3000):
        assert pattern.findall(text) == Pretokenizer.of(["digits", name]).split(text)


@pytest.mark.parametrize(("variant", "pretokenizer"), [("bpe", "gpt4o"), ("bpe", "gpt2"), ("super-parts", "gpt4")])
def test_split_digits_export(variant, pretokenizer):
    texts = random_texts(Random(1), WITH_DIGITS, 900)
    assert_exports_agree(trained(VARIANTS[variant](pretokenizer=pretokenizer, split_digits=True), texts, 90), texts)


def test_a_pattern_with_single_digits_still_runs_in_llama_cpp():
    assert trained(BPETokenizer(pretokenizer="qwen35", split_digits=True), ["ab"], 1).export_obstacles()["gguf"] is None


def test_reserved_tokens_are_renamed_in_their_places(tmp_path):
    ctok("count", SAMPLE, "-o", "a.counts", "--special", "<s>", cwd=tmp_path)
    ctok("train", "a.counts", "-o", "a.json", "--vocab-size", 600, "--special", "<s>", "--reserved", 256, cwd=tmp_path)
    ctok("rename", "a.json", "<|reserved_7|>", "<a=b>", "<s>", "<bos>", "-o", "b.json", cwd=tmp_path)
    old, new = (Tokenizer.load(tmp_path / name) for name in ("a.json", "b.json"))
    assert (new.vocab_size, len(new.special_tokens)) == (600, 257)
    assert new.encode("<bos><a=b>", allowed_special="all") == [256, 264]
    assert new.encode_batch(sample_lines()) == old.encode_batch(sample_lines())
    for names in ({"<nothing>": "a"}, {"<s>": "<|reserved_1|>"}, {"<s>": ""}):
        with pytest.raises(ValueError, match=r"not a special token|empty or taken"):
            old.rename_special_tokens(names)


@each_variant
def test_banned_text_is_not_learned_from(variant, engine):
    make = partial(VARIANTS[variant], engine=engine)
    assert any("corp" in token for token in trained(make(), PLANTED, 99).get_vocab())
    tokenizer = trained(make(), PLANTED, 99, banned=["email", "long_number", regex.compile("TOD", regex.I), "doe.*org"])
    assert tokenizer.stats == trained(make(), ["write to ", " or call ", " ", "ay"] * 9, 99).stats
    assert tokenizer.decode(tokenizer.encode(PLANTED[0])) == PLANTED[0]


def test_a_ban_holds_for_every_kind_of_text(tmp_path):
    make = VARIANTS["boundless"]
    expected = saved_bytes(trained(make(), PLANTED, 30, banned=["email"]), tmp_path)
    counted = make().count(PLANTED), make().count(PLANTED, banned=["email"])
    for texts in (dict.fromkeys(PLANTED, 1), Mixture([tuple(PLANTED)]), *counted):
        assert saved_bytes(trained(make(), texts, 30, banned=["email"]), tmp_path) == expected
    assert saved_bytes(trained(make(), counted[1], 30), tmp_path) == expected
    assert not any("corp" in each for each in train_refined(make(), PLANTED, 262, banned=["email"]).get_vocab())


def test_counts_of_words_refuse_a_ban_with_a_remedy_that_works(tmp_path):
    (tmp_path / "a.txt").write_text("\n".join([*PLANTED, "see https://examplecorp.org/a?b=1"]))
    train = "train", "a.counts", "-o", "a.json", "--vocab-size", 400
    ctok("count", "a.txt", "-o", "a.counts", cwd=tmp_path)
    assert b"Count again with --ban" in ctok(*train, "--ban", "email", cwd=tmp_path, check=False).stderr
    assert b"not valid" in ctok(*train, "--ban", "(", cwd=tmp_path, check=False).stderr
    ctok("count", "a.txt", "-o", "a.counts", "--ban", "email", "--ban", "url", cwd=tmp_path)
    ctok(*train, cwd=tmp_path)
    assert not any("corp" in token for token in Tokenizer.load(tmp_path / "a.json").get_vocab())


@pytest.mark.parametrize(("typed", "name"), [("emails", "email"), ("E-mail", "email"), ("long-numbers", "long_number")])
def test_a_ban_that_is_nearly_a_name_warns(typed, name):
    with pytest.warns(UserWarning, match=f"The ready-made pattern is '{name}'") as caught:
        BPETokenizer().train(["a b"], 1, banned=[typed])
    assert caught[0].filename == __file__


def test_the_named_bans_take_linear_time():
    texts = ["a" * 300_000, "a." * 150_000 + "@", "a@" * 100_000, "1 - " * 100_000, "1" * 300_000]
    assert BPETokenizer().count(texts, banned=["email", "url", "long_number"]).total_bytes == 1_200_001


@each_variant
@each_units
def test_covered_characters_are_a_token_each(variant, units):
    make = partial(VARIANTS[variant], units=units)
    pair = [make(engine=engine) for engine in ("native", "reference")]
    for tokenizer in pair:
        trained(
            tokenizer,
            ["ab ab a b", "გამარჯობა a", *sample_lines()[:3]],
            vocab_size=390,
            min_frequency=1,
            cover=["georgian"],
        )
    assert pair[0].get_merges() == pair[1].get_merges()
    assert pair[0].vocab_size == 390
    assert {len(pair[0].encode(character)) for character in characters_to_cover("Georgian")} == {1}


@pytest.mark.parametrize("units", ["utf8", "utf8_characters", "characters"])
def test_unseen_scripts_cost_about_a_token_a_character_and_export(units):
    tokenizer = trained(BPETokenizer(units), corpus("en")[:2000], vocab_size=5000, cover="all")
    lines = [line for language in ("bo", "am", "km", "my", "si", "el", "vi") for line in parallel(language)[:40]]
    assert sum(map(len, tokenizer.encode_batch(lines))) < 1.02 * sum(map(len, lines))
    assert_exports_agree(tokenizer, lines, with_tiktoken=units != "characters")


def test_cover_goes_with_scripts_and_refinement_and_names_the_room_it_needs():
    with_scripts = trained(BPETokenizer(scripts=["hangul", "hebrew"]), sample_lines(), 900, cover=["Hebrew", "Ogham"])
    assert [len(with_scripts.encode(each)) for each in "ץᚁ"] == [1, 1]
    for rule in ("fewest", "unigram"):
        refined = train_refined(BPETokenizer(), sample_lines(), 500, rule=rule, cover=["Tibetan"])
        assert (refined.vocab_size, refined.tokenize("བོད་")) == (500, list("བོད་"))
    tokenizer = BPETokenizer()
    with pytest.raises(ValueError, match=r"Raise it to (\d+)") as refusal:
        tokenizer.train(sample_lines(), vocab_size=300, cover=["Tibetan"])
    tokenizer.train(sample_lines(), vocab_size=int(regex.findall(r"\d+", str(refusal.value))[-1]), cover=["Tibetan"])
    with pytest.raises(ValueError, match="not a script"):
        tokenizer.train(sample_lines(), 900, cover=["Klingon"])


@each_variant
@pytest.mark.parametrize("scripts", [[], ["hebrew"]])
def test_a_coverage_leaves_the_rarest_characters_to_bytes(variant, scripts):
    make = partial(VARIANTS[variant], units="characters", scripts=scripts)
    texts = ["木木a 木é"] * 9 + ["林林 שָׁ 森"]
    tokenizer = assert_engines_agree(make, texts, ["林森"], 40, character_coverage=0.8)
    assert [len(tokenizer.encode(each)) for each in "木é林森"] == [1, 1, 3, 3]


def test_a_coverage_makes_room_for_chinese_and_exports(tmp_path):
    lines = corpus("zh")[:3000]
    with pytest.raises(ValueError, match=r"`character_coverage=0\.99`"):
        BPETokenizer("characters").train(lines, vocab_size=3000)
    tokenizer = trained(BPETokenizer("characters"), lines, vocab_size=3000, character_coverage=0.99)
    assert_exports_agree(tokenizer, lines[:300], with_tiktoken=False)
    whole = trained(BPETokenizer("characters"), lines, 50, character_coverage=1)
    assert saved_bytes(whole, tmp_path) == saved_bytes(trained(BPETokenizer("characters"), lines, 50), tmp_path)
    for refusing, message in (
        (BPETokenizer(), "needs `units='characters'`"),
        (tokenizer, "fixed this model's alphabet"),
    ):
        with pytest.raises(ValueError, match=message):
            refusing.train(lines, vocab_size=4000, character_coverage=0.9)


def test_a_ban_stays_with_its_own_corpus_in_a_sum():
    tokenizer = BPETokenizer()
    total = tokenizer.count(["ab cd"], banned=["ab"]) + tokenizer.count(["ab"])
    assert total.total_bytes == len(" cd" + "ab")


def test_a_model_that_merges_bytes_under_characters_units_says_where_it_runs():
    tokenizer = trained(trained(BPETokenizer("characters", pretokenizer="none"), ["ab"], 1), ["林"], 2)
    spaced = with_model(tokenizer, settings=replace(tokenizer.model.settings, normalizer=normalizer_of("space_marker")))
    assert "merges the bytes of a character" in spaced.export_obstacles()["gguf"]
