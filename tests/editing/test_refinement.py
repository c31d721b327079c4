import pickle
from functools import partial
from random import Random

import pytest

from complex_tokenization import BPETokenizer, Tokenizer
from complex_tokenization.corpus.texts import counts_of
from complex_tokenization.editing.refine import scorer_for
from complex_tokenization.models.model import CountSettings
from tests.support import (
    SAMPLE,
    VARIANTS,
    corpus,
    ctok,
    each_units,
    each_variant,
    random_texts,
    sample_lines,
    saved_bytes,
    trained,
)

ALPHABETS = ["ab ", "aab1 .", "林木a ", "한하a ב\u05bc\u05b8"]


@each_variant
@each_units
def test_engines_refine_and_encode_alike(variant, units, tmp_path):
    for seed in range(12):
        random = Random(f"{variant} {units} {seed}")
        alphabet = ALPHABETS[seed % 4]
        make = partial(
            VARIANTS[variant], units=units, scripts=["hangul", "hebrew"] * (seed % 4 == 3), special_tokens=["<s>"]
        )
        texts = {text: random.choice([1, 5]) for text in random_texts(random, alphabet, 8, 16)}
        parents = [trained(make(engine=name), texts, 30) for name in ("native", "reference")]
        size = random.randint(len(parents[0].model.base_ids()), parents[0].vocab_size)
        native, reference = (parent.refined(texts, size, rule="fewest") for parent in parents)
        assert saved_bytes(native, tmp_path) == saved_bytes(reference, tmp_path)
        assert list(map(parents[0].id_to_token, native.parent_ids)) == list(map(native.id_to_token, range(size)))
        loaded, unseen = Tokenizer.load(tmp_path / "saved.json"), random_texts(random, [*alphabet * 3, "é", "<s>"])
        ids = loaded.encode_batch(unseen, allowed_special="all")
        assert ids == reference.encode_batch(unseen, allowed_special="all")
        assert list(map(loaded.decode, ids)) == unseen
        assert (loaded.vocab_size, loaded.parent_ids) == (size, native.parent_ids)


def test_the_loss_scorers_agree():
    for seed in range(60):
        random = Random(seed)
        texts = random_texts(random, "aaabb ", 8, 20)
        parent = trained(BPETokenizer(pretokenizer="none"), texts, 25)
        model = parent.model
        words = counts_of(texts * 2, CountSettings.of(model), 2, False).words(model.phase.pretokenizer)
        flags = bytes([1] * 256 + random.choices([0, 1], k=parent.vocab_size - 256))
        for with_unused in (False, True):
            native, reference = (
                scorer_for(model, words, name).score(flags, with_unused, 2) for name in ("native", "reference")
            )
            assert tuple(each.tolist() for each in native) == reference


def test_fewest_tokens_and_then_the_longest_first(engine):
    parent = BPETokenizer(engine=engine)
    parent.add_merges([("b", "c"), ("a", "b"), ("c", "d")])
    assert parent.tokenize("abcd") == ["a", "bc", "d"]
    whole = parent.refined([], parent.vocab_size, rule="fewest")
    assert (whole.tokenize("abcd"), whole.tokenize("abc")) == (["ab", "cd"], ["ab", "c"])
    assert parent.refined({"abcd": 9, "bc": 5}, 258).parent_ids[256:] == [257, 258]


def test_tokens_of_over_64_bytes():
    texts = ["a" * 150, "a" * 70 + "b", "ab" * 40]
    pair = [trained(BPETokenizer(engine=name), texts, 40) for name in ("native", "reference")]
    unseen = ["a" * 221 + "b", "a" * 64, "ab" * 50 + "a" * 65]
    native, reference = (each.refined([], each.vocab_size, rule="fewest").encode_batch(unseen) for each in pair)
    assert native == reference


def test_what_needs_merges_is_refused():
    parent = trained(BPETokenizer(), sample_lines(), 60)
    refined = pickle.loads(pickle.dumps(parent.refined(sample_lines(), 280, rule="fewest")))
    for call in (
        lambda: refined.train(["a"], 99),
        lambda: refined.encode("a", dropout=0.1),
        lambda: refined.add_merges([("a", "b")]),
        lambda: refined.truncated(270),
        refined.to_huggingface,
        refined.to_tiktoken,
    ):
        with pytest.raises(ValueError, match="refined"):
            call()
    with pytest.raises(ValueError, match="between 256 and 316"):
        parent.refined(["a"], 400)


def test_threads_change_nothing_and_it_beats_its_size(tmp_path):
    training, held_out = corpus("hi")[1::2], corpus("hi")[::2]
    parent = trained(BPETokenizer(pretokenizer="none"), training, vocab_size=6000)
    refined = [parent.refined(training, 2000, rule="fewest", threads=threads) for threads in (1, 3)]
    assert saved_bytes(refined[0], tmp_path) == saved_bytes(refined[1], tmp_path)
    assert len(refined[0].encode_to_numpy(held_out)[0]) < 0.97 * len(
        parent.truncated(2000).encode_to_numpy(held_out)[0]
    )


def test_the_command_refines_and_transformers_runs_it(tmp_path):
    ctok(
        "train",
        SAMPLE,
        "-o",
        tmp_path / "m.json",
        "--vocab-size",
        500,
        "--refine",
        "--no-exportable",
        "--variant",
        "boundless",
    )
    tokenizer = Tokenizer.load(tmp_path / "m.json")
    assert (tokenizer.vocab_size, tokenizer.model.rule.name) == (500, "fewest")
    tokenizer.save_pretrained(tmp_path)
    pytest.importorskip("transformers")
    loaded = pytest.importorskip("complex_tokenization.transformers").ComplexTokenizer.from_pretrained(tmp_path)
    assert loaded(sample_lines()).input_ids == tokenizer.encode_batch(sample_lines())
