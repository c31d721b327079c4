import warnings
from random import Random

import pytest

from complex_tokenization import BPETokenizer, Tokenizer
from complex_tokenization.evaluation.metrics import gini
from tests.support import VARIANTS, corpus, ctok, each_variant, parallel, random_texts, trained


def test_the_language_that_is_worst_off_chooses(engine):
    corpora, development = {"one": {"abc": 100}, "two": ["xyz"]}, {"one": ["abc"], "two": ["xyzz"]}
    assert BPETokenizer(engine=engine).train_with_parity(corpora, development, 3) == [
        ("x", "y"),
        ("a", "b"),
        ("xy", "z"),
    ]
    merges = BPETokenizer(engine=engine).train_with_parity(corpora, development, 3, ordinary_merges=2)
    assert merges == [("a", "b"), ("ab", "c"), ("x", "y")]


@each_variant
def test_engines_agree(variant):
    for seed in range(40):
        random = Random(seed)
        alphabets = {"a": "aab ", "b": "abé ", "c": "ב\u05bc\u05b8\u0591한b"}
        corpora = {
            name: {text: random.choice([1, 2, 1 + seed % 2 * 9000]) for text in random_texts(random, alphabet)}
            for name, alphabet in alphabets.items()
        }
        development = {name: ["".join(random.choices(alphabet, k=20))] for name, alphabet in alphabets.items()}
        pair = [VARIANTS[variant](scripts=["hebrew"], engine=name) for name in ("native", "reference")]
        with warnings.catch_warnings(action="ignore"):
            for tokenizer in pair:
                for size in (seed % 7, 30):
                    tokenizer.train_with_parity(corpora, development, size, ordinary_merges=seed % 3 * 4)
        assert pair[0].stats == pair[1].stats


def test_real_languages_even_out_and_a_mismatched_one_is_set_aside():
    corpora = {name: corpus(name)[:6000] for name in ("en", "hi", "ko")} | {"ar": corpus("ar-vocalized")}
    fair, plain = BPETokenizer(), trained(BPETokenizer(), [x for lines in corpora.values() for x in lines], 6000)
    with pytest.warns(UserWarning, match="'ar' no longer helps") as caught:
        fair.train_with_parity(corpora, {name: parallel(name)[::2] for name in corpora}, 6000)
    assert [each.filename for each in caught] == [__file__]
    assert sum(any("\u0600" <= letter <= "\u06ff" for letter in token) for token in fair.get_vocab()) < 600
    ginis = [
        gini([len(each.encode_to_numpy(parallel(name)[1::2])[0]) for name in ("en", "hi", "ko")])
        for each in (fair, plain)
    ]
    assert ginis[0] < 0.2 * ginis[1]
    pytest.importorskip("tokenizers")
    assert fair.to_huggingface().encode(parallel("hi")[1]).ids == fair.encode(parallel("hi")[1])


def test_the_command(tmp_path):
    for name, text in {"one": "abc\n" * 99, "two": "xyz\n", "one.dev": "abc\n", "two.dev": "xyzz\n"}.items():
        (tmp_path / name).write_text(text)
    command = ["train", "one", "two", "-o", "m.json", "--vocab-size", 259, "--min-frequency", 1, "--parity"]
    ctok(*command, "one.dev", "two.dev", cwd=tmp_path)
    assert Tokenizer.load(tmp_path / "m.json").get_merges() == [("x", "y"), ("a", "b")]
    assert b"one development file for each" in ctok(*command, "one.dev", cwd=tmp_path, check=False).stderr
    assert b"aligned" in ctok(*command, "one", "two", cwd=tmp_path, check=False).stderr
