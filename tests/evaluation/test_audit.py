import json
import warnings

import pytest

from complex_tokenization import BPETokenizer, Mixture, Tokenizer
from complex_tokenization.evaluation import audit, evaluate
from complex_tokenization.tuning import train_refined
from tests.interop.makers import maker
from tests.support import (
    GPT2,
    SAMPLE,
    VARIANTS,
    corpus,
    ctok,
    each_units,
    each_variant,
    hub_file,
    sample_lines,
    trained,
)

NEVER_IN_UTF8 = {0xC0, 0xC1, *range(0xF5, 0x100)}


def tokens_of(result, kind):
    return {each.token for each in result.findings[kind]}


def test_each_kind_is_found():
    tokenizer = BPETokenizer()
    tokenizer.add_tokens(["cat", "dog", "eel", "東", "pаy", "食べ", "@corp", "------", "jdoe"])
    with warnings.catch_warnings(action="ignore"):
        tokenizer.add_merges([("a", "1")])
    result = audit(tokenizer, ["cat"] * 5 + ["dog", "jdoe@x.org"])
    assert {each.id for each in result.findings["unreachable"]} == {*NEVER_IN_UTF8, tokenizer.vocab_size - 1}
    assert result.findings["unreachable"][-1][1:] == ("a1", "the pretokenizer cuts it", 0)
    assert "eel" in tokens_of(result, "unused")
    assert tokens_of(result, "seldom") == {"dog", "jdoe", *"@x.org"}
    assert tokens_of(result, "steps") == {"ca", "do", "jdo"}
    assert "\\xe6\\x9d" in tokens_of(result, "partial")
    assert {"pаy"} <= tokens_of(result, "mixed") <= {"pаy", "pа"}
    assert {"@corp", "jdoe"} <= tokens_of(result, "personal")
    assert tokens_of(result, "boilerplate") == {"------"}
    assert not any("cat" in tokens_of(result, kind) for kind in result.findings)
    assert sum(result.scripts.values()) == pytest.approx(1)
    assert result.scripts["Han"] == 3 / tokenizer.vocab_size
    assert "unused" not in audit(tokenizer).findings


@each_variant
@each_units
def test_no_token_that_training_learned_is_called_unreachable(variant, units):
    for scripts in ([], ["hebrew", "hangul"]):
        tokenizer = trained(VARIANTS[variant](units=units, scripts=scripts), sample_lines(), 900)
        assert {each.id for each in audit(tokenizer).findings["unreachable"]} == NEVER_IN_UTF8


@pytest.mark.parametrize("rule", ["fewest", "unigram"])
def test_a_refined_model_has_no_steps(rule):
    result = audit(train_refined(BPETokenizer(), sample_lines(), 500, rule=rule), sample_lines())
    assert (len(result.findings["unreachable"]), result.findings["steps"]) == (13, [])


@pytest.mark.parametrize("name", ["llama3", "mistral", "smollm"])
def test_an_open_model_uses_none_of_its_unreachable_tokens(name):
    result = audit(maker(name).ours, [line for each in ("en", "zh", "hi") for line in corpus(each)[:2000]])
    assert len(result.findings["unreachable"]) < 400
    assert not any(each.uses for each in result.findings["unreachable"])


def test_gpt2_has_its_famous_token():
    hub_file(GPT2)
    result = audit(GPT2, corpus("en"))
    assert " SolidGoldMagikarp" in tokens_of(result, "unused") & tokens_of(result, "personal")
    assert "ÃÂÃÂÃÂÃÂ" * 2 in tokens_of(result, "boilerplate")


def test_the_command_and_the_report_keep_text_as_text(tmp_path):
    tokenizer = Tokenizer(pretokenizer="none")
    tokenizer.add_tokens(["<b>\x1b[0m"])
    tokenizer.save(tmp_path / "m.json")
    summary = ctok("audit", "m.json", "--text", SAMPLE, cwd=tmp_path).stdout.decode()
    assert "13  cannot be reached" in summary
    assert "\\x1b" in summary
    assert "\x1b" not in summary
    listed = json.loads(ctok("audit", "m.json", "--json", cwd=tmp_path).stdout)
    assert listed["findings"]["boilerplate"][0] == {"id": 257, "token": "<b>", "reason": "markup", "uses": None}
    page = evaluate([tokenizer], [SAMPLE]).to_html()
    assert "<h2>Audit</h2>" in page
    assert "&lt;b&gt;" in page
    assert "<b>" not in page


def test_a_threshold_without_a_text_is_refused():
    with pytest.raises(ValueError, match="needs texts"):
        audit(BPETokenizer(), seldom_below=9)


@each_variant
def test_counts_give_the_uses_that_their_text_gives(variant):
    lines = sample_lines()
    tokenizer = VARIANTS[variant]()
    counted = tokenizer.count(lines[20:])
    tokenizer.train(lines, 200)
    expected = audit(tokenizer, lines[20:])
    assert all(expected.findings[kind] for kind in ("unused", "seldom", "steps"))
    assert audit(tokenizer, counted) == expected
    assert audit(tokenizer, dict.fromkeys(lines, 2)) == audit(tokenizer, list(dict.fromkeys(lines)) * 2)
    assert audit(tokenizer, Mixture({tuple(lines[20:30]): 9, tuple(lines[30:]): 1})) == expected


def test_the_command_takes_counts_and_others_say_what_they_are(tmp_path):
    ctok("count", SAMPLE, "-o", "a.counts", cwd=tmp_path)
    ctok("train", "a.counts", "-o", "m.json", "--vocab-size", 500, cwd=tmp_path)
    of_counts, of_text = (
        ctok("audit", "m.json", "--json", "--text", each, cwd=tmp_path) for each in ("a.counts", SAMPLE)
    )
    assert of_counts.stdout == of_text.stdout
    assert b"is a counts file" in ctok("encode", "m.json", "a.counts", check=False, cwd=tmp_path).stderr
    assert b"--encoding has no effect" in ctok("audit", "m.json", "--encoding", "cp1252", cwd=tmp_path).stderr
