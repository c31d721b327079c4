import re
from functools import partial
from random import Random

import pytest

from complex_tokenization import BoundlessBPETokenizer, BPETokenizer, SuperBPETokenizer, Tokenizer
from complex_tokenization.tuning import train_refined
from tests.interop.makers import maker
from tests.support import (
    GPT2,
    SAMPLE,
    VARIANTS,
    ctok,
    each_units,
    each_variant,
    hub_file,
    random_texts,
    sample_lines,
    saved_bytes,
    trained,
)
from tests.training.test_steering import assert_exports_agree

WORDS = [" Pytorch", "tokenization", " tokenization", " שָׁלוֹם", "東京都", " the"]


def assert_whole(tokenizer, words=WORDS):
    assert [tokenizer.decode(ids) for ids in tokenizer.encode_batch(words) if len(ids) == 1] == words


@each_variant
@each_units
def test_required_tokens_are_there_within_the_size(variant, units):
    make = partial(VARIANTS[variant], units=units)
    for seed in range(8):
        random = Random(seed)
        texts = [text + "aab abé baa" for text in random_texts(random, "aabé  ", 20, 60)]
        words = [random.choice(["", " "]) + "".join(random.choices("abé林", k=5)) for _ in range(3)]
        pair = [trained(make(engine=name), texts, vocab_size=290, required=words) for name in ("native", "reference")]
        assert pair[0].get_merges() == pair[1].get_merges()
        assert pair[0].stats == pair[1].stats
        assert pair[0].vocab_size <= 290
        assert_whole(pair[0], words)


@pytest.mark.parametrize("variant", ["bpe", "super-parts"])
@pytest.mark.parametrize("units", ["utf8", "utf8_characters", "characters"])
def test_they_fill_the_size_and_export(variant, units):
    tokenizer = trained(
        VARIANTS[variant](units=units), sample_lines(), vocab_size=1200, min_frequency=1, required=WORDS
    )
    assert tokenizer.vocab_size == 1200
    assert_whole(tokenizer)
    assert " Pytorch" in tokenizer.tokenize("I use Pytorch.")
    assert_exports_agree(tokenizer, [*WORDS, *sample_lines()], with_tiktoken=units != "characters")


def test_a_long_list_that_the_text_teaches_anyway_costs_nothing():
    plain = trained(BPETokenizer(), sample_lines(), 600)
    words = [token for token in plain.get_vocab() if "\\" not in token and len(token) > 2]
    assert trained(BPETokenizer(), sample_lines(), 600, required=words).get_merges() == plain.get_merges()
    steered = trained(BPETokenizer(), sample_lines(), 600, required=[*words, " Pytorch"])
    assert len(steered.get_merges()) == 600
    assert_whole(steered, [*words, " Pytorch"])


@pytest.mark.parametrize("rule", ["fewest", "unigram"])
def test_refinement_keeps_them(rule):
    tokenizer = train_refined(SuperBPETokenizer(), sample_lines(), 400, rule=rule, required=[*WORDS, "C++"])
    assert tokenizer.vocab_size == 400
    tokenizer.add_tokens([" a b"])
    assert_whole(tokenizer, [*WORDS, "C++", " a b"])
    if rule == "unigram":
        assert_exports_agree(tokenizer, [*WORDS, "x a b", *sample_lines()], with_tiktoken=False)


def test_added_tokens_move_no_id_and_keep_the_phase():
    tokenizer = trained(SuperBPETokenizer(50, scripts=["hebrew", "hangul"]), sample_lines(), 50)
    before = tokenizer.get_vocab()
    tokenizer.add_tokens([*WORDS, "한국어"])
    assert_whole(tokenizer, [*WORDS, "한국어"])
    assert tokenizer.get_vocab().items() >= before.items()
    with pytest.raises(ValueError, match="the pattern cuts it"):
        tokenizer.add_tokens(["of the"])


@pytest.mark.parametrize("name", ["llama3", "mistral", "smollm"])
def test_open_models_take_tokens(name):
    tokenizer = maker(name).ours
    obstacles, english = tokenizer.export_obstacles(), tokenizer.encode("The cat sat on the mat.")
    words = [" ქართულიენა", " immunohistochemistry", " 𓀀𓀁"]
    tokenizer.add_tokens(words)
    for word in words:
        assert len(tokenizer.encode(f"a{word}")) == 2
    assert tokenizer.export_obstacles() == obstacles
    assert tokenizer.encode("The cat sat on the mat.") == english
    assert_exports_agree(tokenizer, [f"a{word}." for word in words], with_tiktoken=obstacles["tiktoken"] is None)


def test_what_cannot_be_one_token_is_refused_before_any_reading():
    def unread():
        raise AssertionError
        yield

    for train in (BPETokenizer().train, partial(train_refined, BPETokenizer())):
        with pytest.raises(ValueError, match=r"cuts it into \['C', '\+\+'\]"):
            train(unread(), vocab_size=400, required=["C++"])
    for required in ([""], ["a" * 2000], "word", [1]):
        with pytest.raises((ValueError, TypeError), match="required token"):
            BPETokenizer().train(unread(), 9, required=required)
    with pytest.raises(ValueError, match="Raise it to 267"):
        BPETokenizer().train(sample_lines(), vocab_size=260, required=["tokenization"])
    with pytest.raises(ValueError, match="Ask for more"):
        trained(BPETokenizer(), sample_lines(), 9).train(unread(), 9, required=["tokenization"])
    assert_whole(trained(BoundlessBPETokenizer(), sample_lines(), 99, required=["C++"]), ["C++"])


@each_variant
@pytest.mark.parametrize("units", ["utf8_characters", "characters"])
@pytest.mark.parametrize("earlier_merges", [0, 5])
def test_too_little_room_changes_nothing_and_the_size_that_is_named_works(tmp_path, variant, units, earlier_merges):
    tokenizer = VARIANTS[variant](units=units)
    if earlier_merges:
        tokenizer.train(sample_lines(), earlier_merges)
    before = saved_bytes(tokenizer, tmp_path), tokenizer.stats
    with pytest.raises(ValueError, match="no room for the required tokens") as refusal:
        tokenizer.train(sample_lines(), earlier_merges + 3, required=["Dermatoglyphics"])
    assert (saved_bytes(tokenizer, tmp_path), tokenizer.stats) == before
    tokenizer.train(sample_lines(), int(re.findall(r"\d+", str(refusal.value))[-1]), required=["Dermatoglyphics"])
    assert_whole(tokenizer, ["Dermatoglyphics"])


def test_the_commands_file_keeps_spaces_and_its_remedies_work(tmp_path):
    def train(*options, check=True):
        return ctok("train", SAMPLE, "-o", "m.json", "--vocab-size", 500, *options, cwd=tmp_path, check=check)

    (tmp_path / "words.csv").write_bytes("\ufeff Pytorch\r\n\r\n東京都\r\n".encode())
    train("--require", "words.csv")
    assert_whole(Tokenizer.load(tmp_path / "m.json"), [" Pytorch", "東京都"])
    (tmp_path / "empty.txt").write_text("\n")
    assert b"is empty" in train("--require", "empty.txt", check=False).stderr
    (tmp_path / "cut.txt").write_text("C++\n")
    assert b"--pretokenizer none" in train("--require", "cut.txt", check=False).stderr
    train("--require", "cut.txt", "--pretokenizer", "none")
    assert_whole(Tokenizer.load(tmp_path / "m.json"), ["C++"])
    (tmp_path / "cased.txt").write_text(" PyTorch\n")
    assert b"--pretokenizer qwen35" in train("--require", "cased.txt", check=False).stderr
    train("--require", "cased.txt", "--pretokenizer", "qwen35")
    assert_whole(Tokenizer.load(tmp_path / "m.json"), [" PyTorch"])
    (tmp_path / "digit.txt").write_text("H2O\n")
    refusal = train("--require", "digit.txt", "--pretokenizer", "none", "--split-digits", check=False).stderr
    assert b"plain BPE with --pretokenizer none and without --split-digits" in refusal
    train("--require", "digit.txt", "--pretokenizer", "none")
    assert_whole(Tokenizer.load(tmp_path / "m.json"), ["H2O"])
    train("--special", "C++")
    assert b" 1 tokens" in ctok("show", "m.json", "C++", "--allow-special", cwd=tmp_path).stdout


def test_steering_goes_with_parity_refinement_and_an_open_model(tmp_path):
    hub_file(GPT2)
    (tmp_path / "words").write_text(" Pytorch\n")
    hindi = SAMPLE.with_name("hindi.txt")
    steering = "--require", "words", "--cover", "Georgian", "--ban", "बच्च", "--reserved", 2, "--split-digits"
    for size, options in [
        (700, ["--parity", "words", "words"]),
        (700, ["--refine", "--exportable", "--temperature", 2, "--min-count", 2, "--variant", "boundless"]),
        (700, ["--refine", "--units", "characters", "--character-coverage", 0.95]),
        (50_500, ["--from", GPT2, "--widen-pattern", "--temperature", 2, "--min-frequency", 2]),
    ]:
        ctok("train", SAMPLE, hindi, "-o", "m.json", "--vocab-size", size, *steering, *options, cwd=tmp_path)
        tokenizer = Tokenizer.load(tmp_path / "m.json")
        assert tokenizer.vocab_size == size
        assert_whole(tokenizer, [" Pytorch", "ჯ"])
        assert tokenizer.tokenize("2000") == list("2000")
        assert "<|reserved_1|>" in tokenizer.special_tokens
        assert not any("बच्च" in token for token in tokenizer.get_vocab())
