"""New tokens go to the languages that need them, with their marks."""

import unicodedata
from copy import copy
from functools import cache

import pytest

from complex_tokenization import Corpus, Tokenizer
from complex_tokenization.adaptation import adapt
from tests.interop.makers import TEKKEN
from tests.support import GPT2, corpus, ctok, hub_file, makers_file, parallel, saved_bytes

WORDS = ["ọ̀rọ̀", unicodedata.normalize("NFD", "tiếng"), "می\u200cروم", "ශ්\u200dරී", "o\u02bbzbek"]


@cache
def _opened_gpt2():
    return Tokenizer.from_pretrained(hub_file(GPT2))


def gpt2():
    return copy(_opened_gpt2())


def pattern_of(tokenizer):
    return str(tokenizer.model.phase.pretokenizer)


@pytest.mark.filterwarnings("ignore:The text gives only")
@pytest.mark.parametrize("words", [*([word] for word in WORDS), WORDS[:3]], ids=" ".join)
def test_marks_and_joiners_stay_in_their_word(tmp_path, words):
    old = gpt2()
    new = adapt(old, words * 10, tmp_path / "new", add=99).tokenizer
    assert [new.tokenize(word) for word in words] == [[word] for word in words]
    assert new.encode("I ❤\ufe0f it, a café") == old.encode("I ❤\ufe0f it, a café")


@pytest.mark.parametrize("name", [GPT2, TEKKEN])
def test_scripts_are_chosen_by_their_cost(tmp_path, name):
    old = gpt2() if name == GPT2 else Tokenizer.from_pretrained(makers_file(name))
    english, hindi = parallel("en")[:1000], parallel("hi")[:195]  # A third of the bytes.
    result = adapt(old, english + hindi, tmp_path / "new", add=200)
    assert result.scripts == ["Devanagari"]
    assert result.tokenizer.encode_batch(english) == old.encode_batch(english)


def test_latin_is_chosen_where_it_is_dear(tmp_path):
    old = gpt2()
    vietnamese, hindi = parallel("vi")[:300], parallel("hi")
    assert adapt(old, vietnamese + hindi[:5], tmp_path / "a", add=20).scripts == ["Latin"]
    assert set(adapt(old, vietnamese + hindi[:300], tmp_path / "b", add=20).scripts) == {"Latin", "Devanagari"}


def test_training_widens_the_pattern_where_it_must():
    hindi, size = corpus("hi")[:200], 50_300
    for texts, options, pattern in [
        (iter(hindi), {}, "gpt2_marks"),
        (hindi, {"keep_pattern": True}, "gpt2"),
        (corpus("he")[:200], {}, "gpt2"),
    ]:
        tokenizer = gpt2()
        tokenizer.train(texts, vocab_size=size, **options)
        assert pattern_of(tokenizer) == pattern
    tokenizer = gpt2()
    development = {name: parallel(name)[:20] for name in ("hi", "en")}
    tokenizer.train_with_parity({"hi": hindi, "en": corpus("en")[:200]}, development, vocab_size=size)
    assert pattern_of(tokenizer) == "gpt2_marks"


def test_counts_give_the_same_model_and_those_of_one_pattern_still_serve(tmp_path):
    text = "\n".join(corpus("hi")[:200])
    (tmp_path / "hi.txt").write_text(text, encoding="utf-8")
    ctok("count", "hi.txt", "--from", hub_file(GPT2), "-o", "both.counts", cwd=tmp_path)
    ctok("count", "hi.txt", "--from", hub_file(GPT2), "--keep-pattern", "-o", "one.counts", cwd=tmp_path)
    both, one = (Corpus.load(tmp_path / name) for name in ("both.counts", "one.counts"))
    direct, counted = gpt2(), gpt2()
    direct.train([text], vocab_size=50_300)
    counted.train(both, vocab_size=50_300)
    assert saved_bytes(direct, tmp_path) == saved_bytes(counted, tmp_path)
    for texts in (one, both + one, one + both):
        tokenizer = gpt2()
        with pytest.warns(UserWarning, match="Count the text again"):
            tokenizer.train(texts, vocab_size=50_300)
        assert pattern_of(tokenizer) == "gpt2"


def test_a_required_word_is_judged_under_the_pattern_that_the_text_gets():
    tokenizer = gpt2()
    with pytest.raises(ValueError, match="the pattern cuts it"):
        tokenizer.train(corpus("he")[:50], vocab_size=50_300, required=[" किताब"])
    assert tokenizer.vocab_size == 50_257
    tokenizer.train(corpus("hi")[:50], vocab_size=50_300, required=[" किताब"])
    assert tokenizer.tokenize(" किताब") == [" किताब"]


def test_refining_widens_too(tmp_path):
    (tmp_path / "hi.txt").write_text("\n".join(corpus("hi")[:50]), encoding="utf-8")
    refining = ["--refine", "--no-exportable"]  # The unigram rule keeps no pattern.
    ctok("train", "hi.txt", "--from", hub_file(GPT2), "--vocab-size", 17_000, *refining, "-o", "m.json", cwd=tmp_path)
    assert pattern_of(Tokenizer.load(tmp_path / "m.json")) == "gpt2_marks"
