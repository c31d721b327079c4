"""What a vocabulary must not learn by default, and what it must not lose."""

import unicodedata
from random import Random

import pytest

from complex_tokenization import BPETokenizer, Corpus, Tokenizer
from complex_tokenization.tuning import train_refined, tune
from tests.support import (
    SAMPLE,
    VARIANTS,
    assert_engines_agree,
    ctok,
    each_variant,
    random_texts,
    sample_lines,
    trained,
)

SECRET = "Xqzjvkwpfh"
COMMON = "the cat sat on the mat\n" * 9


def holds(tokenizer, text):
    return any(text in token for token in tokenizer.get_vocab())


def test_what_occurs_once_fills_no_size_but_may_be_a_textbook_merge(engine):
    texts = [COMMON, SECRET]
    with pytest.warns(UserWarning, match="`min_frequency=1`"):
        (tokenizer := Tokenizer(engine=engine)).train(texts, vocab_size=999)
    assert tokenizer.tokenize(SECRET) == list(SECRET)
    assert holds(trained(Tokenizer(engine=engine), texts, vocab_size=999, min_frequency=1), SECRET)
    assert holds(trained(Tokenizer(engine=engine), texts, 999), SECRET)


@pytest.mark.parametrize("way", ["train", "counts", "refine", "tune from a pipe"])
def test_a_weight_makes_no_occurrences(way, tmp_path):
    (tmp_path / "a.txt").write_text(f"{COMMON * 3}{SECRET}\n")
    weighted = ["a.txt", "--weight", "a.txt=50", SAMPLE]
    size = ["--vocab-size", 3000, "-o", "model.json"]
    if way == "counts":
        ctok("count", *weighted, "-o", "a.counts", cwd=tmp_path)
        ctok("train", "a.counts", *size, cwd=tmp_path)
        ctok("train", *weighted, *size[:-1], "direct.json", cwd=tmp_path)
        assert (tmp_path / "model.json").read_bytes() == (tmp_path / "direct.json").read_bytes()
        assert Corpus.load(tmp_path / "a.counts").total_bytes > 50 * len(COMMON * 3)
    elif way == "tune from a pipe":
        ctok("tune", SAMPLE, "-", "--weight=-=50", *size, cwd=tmp_path, input=(tmp_path / "a.txt").read_bytes())
    else:
        ctok("train", *weighted, *size, *["--refine"] * (way == "refine"), cwd=tmp_path)
    tokenizer = Tokenizer.load(tmp_path / "model.json")
    assert holds(tokenizer, "cat")
    assert not holds(tokenizer, SECRET[:3])


ADDRESSED = ["write to jane.doe@example.org today\n" * 40, "או אל שרה@דוגמה.קום\n" * 40]


@pytest.mark.parametrize("make", [lambda: BPETokenizer(pretokenizer="none"), *VARIANTS.values()])
def test_no_token_joins_the_sides_of_an_address(make):
    tokenizer = trained(make(), ADDRESSED, 200)
    assert holds(tokenizer, "@")
    assert not holds(tokenizer, "e@e")
    assert not holds(tokenizer, "ה@ד")


def test_a_required_token_may_be_an_address():
    tokenizer = trained(BPETokenizer(pretokenizer="none"), ADDRESSED, 200, required=["help@example.org"])
    assert tokenizer.tokenize("help@example.org") == ["help@example.org"]


def test_both_engines_pass_over_the_same_addresses():
    for seed in range(40):
        texts = random_texts(Random(seed), "@@aZ1_.-%é [`")
        assert_engines_agree(lambda engine: Tokenizer("utf8", 3, pretokenizer="none", engine=engine), texts, [], 40)


def test_tuning_heeds_a_ban_in_every_recipe_and_its_winner_exports(tmp_path):
    texts = [f"{line} {SECRET} " for line in sample_lines() * 2]
    assert holds(tune(texts, 600).tokenizer, SECRET)
    winner = tune(texts, 600, banned=[SECRET]).tokenizer
    assert not holds(winner, SECRET[:3])
    winner.export(tmp_path / "tokenizer.json")


def test_adapting_heeds_a_ban(tmp_path):
    trained(BPETokenizer(), [COMMON], 5).save(tmp_path / "model.json")
    (tmp_path / "text.txt").write_text("".join(f"{line} {SECRET} {SECRET}\n" for line in sample_lines()), "utf-8")
    arguments = ["adapt", tmp_path / "model.json", tmp_path / "text.txt", "--add", 30, "--new-script", "all", "-o"]
    ctok(*arguments, tmp_path / "open")
    ctok(*arguments, tmp_path / "banned", "--ban", SECRET)
    assert holds(Tokenizer.from_pretrained(tmp_path / "open"), SECRET)
    assert not holds(Tokenizer.from_pretrained(tmp_path / "banned"), SECRET[:2])


def test_a_ban_matches_what_normalizing_makes():
    name = "Zoë"
    for written, banned in [("NFD", "NFC"), ("NFD", "NFD"), ("NFC", "NFC")]:
        texts = [f"the {unicodedata.normalize(written, name)} said"] * 9
        for each in (texts, dict.fromkeys(texts, 9)):
            tokenizer = trained(Tokenizer(normalizer="nfc"), each, 99, banned=[unicodedata.normalize(banned, name)])
            assert holds(tokenizer, "said")
            assert not holds(tokenizer, "Zo")


REQUIRED = [" Paracetamol", "שלוםעליכם"]


def assert_kept(tokenizer, size, tmp_path):
    tokenizer.save(tmp_path / "model.json")
    loaded = Tokenizer.load(tmp_path / "model.json")
    assert loaded.vocab_size == size
    assert [loaded.tokenize(text) for text in [*REQUIRED, "ཀ", " added"]] == [
        [text] for text in [*REQUIRED, "ཀ", " added"]
    ]
    return loaded


@each_variant
def test_no_edit_drops_a_required_or_a_covered_token(variant, tmp_path):
    lines = sample_lines()
    tokenizer = trained(VARIANTS[variant](), lines, 500, required=REQUIRED, cover="Tibetan")
    tokenizer.add_tokens([" added"])
    tokenizer = assert_kept(tokenizer, tokenizer.vocab_size, tmp_path)
    smaller = assert_kept(tokenizer.truncated(600), 600, tmp_path)
    assert_kept(smaller.truncated(450), 450, tmp_path)
    assert_kept(assert_kept(smaller.pruned(lines, 500), 500, tmp_path).truncated(450), 450, tmp_path)
    for rule in ("fewest", "unigram"):
        assert_kept(
            assert_kept(smaller.refined(lines, 500, rule=rule), 500, tmp_path).refined(lines, 420), 420, tmp_path
        )
    for edit in (
        tokenizer.truncated,
        lambda size: tokenizer.pruned(lines, size),
        lambda size: tokenizer.refined(lines, size),
    ):
        with pytest.raises(ValueError, match="out of reach"):
            edit(260)


def test_refining_exports_unless_there_are_scripts(tmp_path):
    lines = sample_lines() * 2
    train_refined(BPETokenizer(), lines, 400).export(tmp_path / "tokenizer.json")
    assert train_refined(BPETokenizer(scripts=["hangul"]), lines, 500).vocab_size == 500
