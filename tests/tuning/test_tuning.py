import json

import pytest

from complex_tokenization.tuning import tune
from tests.support import (
    SAMPLE,
    ctok,
    sample_lines,
)

ALPHABETS = ["ab ", "aab1 .", "林木a ", "한하a ב\u05bc\u05b8"]


def test_tuning_picks_by_its_measure_and_downloads_nothing(monkeypatch, tmp_path):
    monkeypatch.delenv("CTOK_IDS", raising=False)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr("complex_tokenization.scripts.ids_table.table_path", lambda path: pytest.fail("It wanted Han."))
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

    monkeypatch.setattr("complex_tokenization.tuning.recipes.BNETokenizer", broken)
    with pytest.raises(ValueError, match="a fault"):
        tune(texts, 270)


def test_tuning_for_export_gives_nothing_that_cannot_be_exported():
    with pytest.raises(ValueError, match=r"No recipe.*named 'a'"):
        tune(sample_lines()[:40], 270, exportable=True, special_tokens=["a"])
