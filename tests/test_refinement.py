import json
import pickle
from functools import partial
from random import Random

import pytest
from support import (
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

from complex_tokenization import BPETokenizer, Tokenizer
from complex_tokenization.training.refinement import _appraiser
from complex_tokenization.tuning import tune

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
        size = random.randint(len(parents[0]._model.base_ids()), parents[0].vocab_size)
        native, reference = (parent.refined(texts, size) for parent in parents)
        assert saved_bytes(native, tmp_path) == saved_bytes(reference, tmp_path)
        assert list(map(parents[0].id_to_token, native.parent_ids)) == list(map(native.id_to_token, range(size)))
        loaded, unseen = Tokenizer.load(tmp_path / "saved.json"), random_texts(random, [*alphabet * 3, "é", "<s>"])
        ids = loaded.encode_batch(unseen, allowed_special="all")
        assert ids == reference.encode_batch(unseen, allowed_special="all")
        assert list(map(loaded.decode, ids)) == unseen
        assert (loaded.vocab_size, loaded.parent_ids) == (size, native.parent_ids)


def test_the_appraisers_agree():
    for seed in range(60):
        random = Random(seed)
        texts = random_texts(random, "aaabb ", 8, 20)
        parent = trained(BPETokenizer(pretokenizer="none"), texts, 25)
        counts = parent.count(texts * 2)._words(parent._model.phase.pretokenizer)
        flags = bytes([1] * 256 + random.choices([0, 1], k=parent.vocab_size - 256))
        for with_unused in (False, True):
            native, reference = (
                _appraiser(parent._model, counts, name).appraise(flags, with_unused, 2)
                for name in ("native", "reference")
            )
            assert tuple(each.tolist() for each in native) == reference


def test_fewest_tokens_and_then_the_longest_first(engine):
    parent = BPETokenizer(engine=engine)
    parent.add_merges([("b", "c"), ("a", "b"), ("c", "d")])
    assert parent.tokenize("abcd") == ["a", "bc", "d"]
    whole = parent.refined([], parent.vocab_size)
    assert (whole.tokenize("abcd"), whole.tokenize("abc")) == (["ab", "cd"], ["ab", "c"])
    assert parent.refined({"abcd": 9, "bc": 5}, 258).parent_ids[256:] == [257, 258]


def test_tokens_of_over_64_bytes():
    texts = ["a" * 150, "a" * 70 + "b", "ab" * 40]
    pair = [trained(BPETokenizer(engine=name), texts, 40) for name in ("native", "reference")]
    unseen = ["a" * 221 + "b", "a" * 64, "ab" * 50 + "a" * 65]
    native, reference = (each.refined([], each.vocab_size).encode_batch(unseen) for each in pair)
    assert native == reference


def test_what_needs_merges_is_refused():
    parent = trained(BPETokenizer(), sample_lines(), 60)
    refined = pickle.loads(pickle.dumps(parent.refined(sample_lines(), 280)))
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
    refined = [parent.refined(training, 2000, threads=threads) for threads in (1, 3)]
    assert saved_bytes(refined[0], tmp_path) == saved_bytes(refined[1], tmp_path)
    assert len(refined[0].encode_to_numpy(held_out)[0]) < 0.97 * len(
        parent.truncated(2000).encode_to_numpy(held_out)[0]
    )


def test_the_command_refines_and_transformers_runs_it(tmp_path):
    ctok("train", SAMPLE, "-o", tmp_path / "m.json", "--vocab-size", 500, "--refine", "--variant", "boundless")
    tokenizer = Tokenizer.load(tmp_path / "m.json")
    assert (tokenizer.vocab_size, tokenizer._model.rule) == (500, "fewest")
    tokenizer.save_pretrained(tmp_path)
    pytest.importorskip("transformers")
    loaded = pytest.importorskip("complex_tokenization.transformers").ComplexTokenizer.from_pretrained(tmp_path)
    assert loaded(sample_lines()).input_ids == tokenizer.encode_batch(sample_lines())


def test_tuning_picks_by_its_measure_and_downloads_nothing(monkeypatch, tmp_path):
    monkeypatch.delenv("CTOK_IDS", raising=False)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr("complex_tokenization.scripts.han.table_path", lambda path: pytest.fail("It wanted Han."))
    texts = [line for line in sample_lines() if not line.isascii()]
    by_tokens, by_bits = (tune(iter(texts), 500, by=by, special_tokens=["<s>"]) for by in ("tokens", "bits"))
    assert by_tokens.trials == by_bits.trials
    assert by_tokens.trials[0].recipe.startswith("flat")
    assert by_tokens.winner.tokens == min(trial.tokens for trial in by_tokens.trials)
    assert by_bits.winner.bits_per_byte == min(trial.bits_per_byte for trial in by_bits.trials)
    assert (by_tokens.tokenizer.vocab_size, by_tokens.tokenizer.special_tokens) == (500, {"<s>": 256})
    korean = [line for line in texts if "다" in line] * 10
    assert any("hangul" in trial.recipe for trial in tune(korean, 330).trials)
    with pytest.raises(ValueError, match="Give it more"):
        tune(["a"], 300)


def test_the_command_tunes_for_export(tmp_path):
    printed = ctok("tune", SAMPLE, "-o", tmp_path / "m.json", "--vocab-size", 600, "--exportable").stdout.decode()
    assert ("flat BPE" in printed, "refined" in printed, printed.count("* ")) == (True, False, 1)
    ctok("export", tmp_path / "m.json", "-o", tmp_path / "t.json")
    assert len(json.loads((tmp_path / "t.json").read_bytes())["model"]["vocab"]) == 600


def test_tuning_drops_only_the_recipes_whose_base_tokens_do_not_fit(monkeypatch):
    texts = sample_lines()[:40] + ["".join(map(chr, range(0x4E00, 0x4E40)))] * 10
    recipes = [trial.recipe for trial in tune(texts, 270).trials]
    assert "BNE" in recipes
    assert "BPE, characters units" not in recipes

    def broken(**settings):
        raise ValueError("a fault")

    monkeypatch.setattr("complex_tokenization.tuning.BNETokenizer", broken)
    with pytest.raises(ValueError, match="a fault"):
        tune(texts, 270)


def test_tuning_for_export_gives_nothing_that_cannot_be_exported():
    with pytest.raises(ValueError, match=r"No recipe.*named 'a'"):
        tune(sample_lines()[:40], 270, exportable=True, special_tokens=["a"])
