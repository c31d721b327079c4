import json

import pytest

from complex_tokenization import Tokenizer
from complex_tokenization.tuning import tune
from complex_tokenization.tuning.search import sample_of
from tests.support import SAMPLE, ctok, sample_lines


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
    assert any("hangul" in trial.recipe for trial in tune(korean, 330, exportable=False).trials)
    with pytest.raises(ValueError, match="Give it more"):
        tune(["a"], 300)


def test_the_command_tunes_for_export(tmp_path):
    printed = ctok("tune", SAMPLE, "-o", tmp_path / "m.json", "--vocab-size", 600, "--exportable").stdout.decode()
    assert ("flat BPE" in printed, "refined" in printed, printed.count("* ")) == (True, True, 1)
    ctok("export", tmp_path / "m.json", "-o", tmp_path / "t.json")
    assert len(json.loads((tmp_path / "t.json").read_bytes())["model"]["vocab"]) == 600


def test_tuning_drops_only_the_recipes_whose_base_tokens_do_not_fit(monkeypatch):
    texts = sample_lines()[:40] + ["".join(map(chr, range(0x4E00, 0x4E40)))] * 10
    recipes = [trial.recipe for trial in tune(texts, 270, exportable=False).trials]
    assert "BNE" in recipes
    assert "BPE, characters units" not in recipes

    def broken(**settings):
        raise ValueError("a fault")

    monkeypatch.setattr("complex_tokenization.tuning.search.BNETokenizer", broken)
    with pytest.raises(ValueError, match="a fault"):
        tune(texts, 270, exportable=False)


def test_tuning_for_export_gives_nothing_that_cannot_be_exported():
    with pytest.raises(ValueError, match=r"No recipe.*named 'a'"):
        tune(sample_lines()[:40], 270, exportable=True, special_tokens=["a"])


def test_what_failed_to_export_on_the_sample_is_not_trained_on_the_whole_text():
    class Counted(list):
        passes = 0

        def __iter__(self):
            self.passes += 1
            return super().__iter__()

    texts = Counted(sample_lines()[:40])
    with pytest.raises(ValueError, match=r"No recipe.*named 'a'"):
        tune(texts, 270, gguf=True, special_tokens=["a"])
    assert texts.passes == 1


def test_the_command_tunes_for_llama_cpp_or_one_pattern(tmp_path):
    result = ctok("tune", SAMPLE, "-o", tmp_path / "m.json", "--vocab-size", 400, "--gguf")
    assert Tokenizer.load(tmp_path / "m.json").export_obstacles()["gguf"] is None
    assert b"llama.cpp       yes" in result.stderr
    options = ["-o", tmp_path / "m.json", "--vocab-size", 400, "--pretokenizer"]
    assert b"pretokenizer" not in ctok("tune", SAMPLE, *options, "gpt2").stdout
    assert str(Tokenizer.load(tmp_path / "m.json").model.phase.pretokenizer) == "gpt2"
    assert b"--pretokenizer qwen35" in ctok("tune", SAMPLE, *options, "gpt4o", "--gguf", check=False).stderr


def test_weights_count_in_the_trials_and_in_the_result(tmp_path):
    rare = [f"ქართული {number}" for number in range(20)]
    (tmp_path / "rare.txt").write_text("\n".join(rare), encoding="utf-8")
    weights = dict.fromkeys(sample_lines(), 1) | dict.fromkeys(rare, 50)
    weighted, plain = tune(weights, 275, gguf=True), tune(list(weights), 275, gguf=True)
    assert len(weighted.tokenizer.encode("ქართული")) < len(plain.tokenizer.encode("ქართული"))
    assert weighted.trials[0].tokens != plain.trials[0].tokens
    options = ["-o", "m.json", "--vocab-size", 276, "--gguf", "--documents", "line", "--weight", "rare.txt=50"]
    ctok("tune", SAMPLE, "rare.txt", *options, cwd=tmp_path)
    assert Tokenizer.load(tmp_path / "m.json").get_merges() == weighted.tokenizer.get_merges()


def test_a_sample_keeps_the_shares_of_the_weights():
    documents = [("a" * 10, 1)] * 20_000 + [("b" * 10, 200)] * 100
    sample = sample_of(documents, 10_000)
    shares = [sum(weight for text, weight in sample if text[0] == letter) for letter in "ab"]
    assert shares[0] == pytest.approx(shares[1], rel=0.1)
