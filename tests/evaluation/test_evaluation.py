import csv
import json
import shutil

import pytest

from complex_tokenization import BPETokenizer, Reader, Tokenizer
from complex_tokenization.evaluation import evaluate
from tests.support import GPT2, SAMPLE, XLMR, ctok, data_file, hub_file, needs_unix, parallel, sample_lines, trained

HOSTILE = "=1+1 <img src=x onerror=alert(1)>\"'\x1b[31m[bold]"


@pytest.fixture
def model(tmp_path):
    trained(BPETokenizer(), sample_lines(), 500).save(tmp_path / "model.json")
    return tmp_path / "model.json"


def test_hand_worked_figures():
    tokenizer = Tokenizer()
    tokenizer.add_merges([("a", "b"), ("\\xcc", "\\x81")])
    (row,) = evaluate({"m": tokenizer}, {"t": ["ab é", "e\u0301"]}).rows  # ab| |c3|a9 and e|accent
    assert row == {
        "model": "m",
        "text": "t",
        "vocab_size": 258,
        "tokens": 6,
        "unknown_tokens": 0,
        "lost_text": 0,
        "bytes_per_token": 8 / 6,
        "characters_per_token": 1,
        "tokens_per_word": 2,
        "vocabulary_used": 6 / 258,
        "renyi_efficiency": pytest.approx(0.322667, abs=1e-6),  # log 6 / log 258
        "split_characters": 1 / 6,
        "split_clusters": 2 / 5,
        "round_trips": 1,
    }


def test_marks_as_parts_split_a_cluster_but_no_character():
    tokenizer = Tokenizer(scripts=["hebrew", "hangul"], normalizer="nfc")
    tokenizer.add_merges([("\\xd7", "\\x91")])
    rows = evaluate([tokenizer], {"he": ["ב\u05b8"], "ko": ["한"], "decomposed": ["e\u0301", "e"]}).rows
    assert [(row["split_characters"], row["split_clusters"]) for row in rows[:2]] == [(0, 1), (1, 1)]
    assert rows[2]["round_trips"] == 0.5


def test_figures_do_not_depend_on_how_documents_are_batched(monkeypatch):
    models = {
        "plain": trained(Tokenizer("utf8"), sample_lines(), 200),
        "scripts": trained(Tokenizer(scripts=["hebrew", "hangul"], normalizer="nfc"), sample_lines(), 200),
    }
    texts = {"t": ["", *sample_lines(), "e", "\u0301e\u0301", "", "ב", "\u05b8"]}
    together = evaluate(models, texts).rows
    for name in ("_CHARACTERS_PER_THREAD", "_CHARACTERS_WITH_OFFSETS"):
        monkeypatch.setattr(f"complex_tokenization.evaluation.metrics.{name}", 1)
    assert evaluate(models, texts).rows == together


def test_costs_and_gini():
    result = evaluate({"m": Tokenizer()}, {"a": ["x", "x"], "b": ["xxx", "xxx"]}, reference="a")
    assert ([row["relative_cost"] for row in result.rows], result.gini) == ([1, 3], {"m": 0.25})
    for texts, message in [
        ({"a": ["x"], "b": ["x", "y"]}, "not aligned"),
        ({"b": ["x"]}, "one of"),
        ({"a": [""]}, "no text"),
    ]:
        with pytest.raises(ValueError, match=message):
            evaluate([Tokenizer()], texts, reference="a")


def test_bits_per_byte_of_a_hand_worked_case():
    """With order 1 on `a`, a and the end each keep 1/4, and 1/2 is spread over 257."""
    (row,) = evaluate([Tokenizer()], {"t": ["a"]}, lm_text=["a"], order=1).rows
    assert 2 ** -row["bits_per_byte"] == pytest.approx((1 / 4 + 1 / 514) ** 2)


def test_renyi_efficiency_is_tokenization_scorers(model):
    scorer, tokenizer = pytest.importorskip("tokenization_scorer"), Tokenizer.load(model)
    text = [list(map(str, ids)) for ids in tokenizer.encode_batch(sample_lines())]
    expected = scorer.score(text, metric="renyi_efficiency", power=2.5, vocab=tokenizer.vocab_size)
    assert evaluate([model], Reader(SAMPLE, documents="line")).rows[0]["renyi_efficiency"] == pytest.approx(expected)


def test_other_libraries_tokenizers_are_measured_alike():
    hub_file(XLMR)
    texts = {name: parallel(name)[:150] for name in ("hi", "zh")}
    rows = evaluate({"a": GPT2, "b": Tokenizer.from_huggingface(GPT2), "c": XLMR}, texts).rows
    assert [row | {"model": "b"} for row in rows[:2]] == rows[2:4]
    assert rows[1]["split_characters"] > 0.5
    chinese = "".join(texts["zh"])
    dropped_spaces = rows[5]["lost_text"] * len(chinese.encode())  # No other character lacks a token of its own.
    assert (rows[5]["unknown_tokens"], rows[5]["split_characters"]) == (0, pytest.approx(dropped_spaces / len(chinese)))
    assert rows[5]["round_trips"] < 1


def test_the_command_in_each_format(model, tmp_path):
    files = [data_file(f"corpora/parallel/{name}.txt.xz") for name in ("en", "he")]
    command = ["evaluate", model, "--text", *files, "--reference", "en", "--lm-text", SAMPLE, SAMPLE]
    result = json.loads(ctok(*command, "--json").stdout)
    assert [(row["text"], row["relative_cost"] == 1) for row in result["rows"]] == list(
        zip(map(str, files), [True, False], strict=True)
    )
    assert f"{result['rows'][1]['bits_per_byte']:.3f}" in ctok(*command).stdout.decode()
    rows = csv.DictReader(ctok(*command, "--csv").stdout.decode().splitlines())
    assert [float(row["bits_per_byte"]) for row in rows] == [row["bits_per_byte"] for row in result["rows"]]


@needs_unix
def test_names_stay_text(model, tmp_path):
    (tmp_path / HOSTILE).write_text("some text")
    command = ["evaluate", model, "--text", HOSTILE]
    assert HOSTILE.replace("\x1b", "\\x1b") in ctok(*command, cwd=tmp_path).stdout.decode()
    (row,) = csv.DictReader(ctok(*command, "--csv", cwd=tmp_path).stdout.decode().splitlines())
    assert row["text"].startswith("'=1+1")


def test_scores_under_the_ngram_model(model):
    command = ["score", model, sample_lines()[0], "--lm-text", SAMPLE, "--top", 2]
    content = json.loads(ctok(*command, "--json").stdout)["content"]
    assert bytes(byte for each in content for byte in each["bytes"]).decode() == sample_lines()[0]
    last = content[-1]
    assert list(last) == ["token", "logprob", "bytes", "top_logprobs"]
    assert (len(last["top_logprobs"]), last["top_logprobs"][0]) == (2, {key: last[key] for key in list(last)[:3]})
    assert f"{last['logprob']:.3f}" in ctok(*command).stdout.decode()
    assert b"--lm-text" in ctok("score", model, "a", check=False).stderr


def test_scores_under_distilgpt2_are_torchs():
    torch, transformers = pytest.importorskip("torch"), pytest.importorskip("transformers")
    hub_file(name := "distilbert/distilgpt2")
    text = "The market opens at 林 dawn"
    content = json.loads(ctok("score", name, text, "--lm", name, "--top", 5, "--json").stdout)["content"]
    ids = transformers.AutoTokenizer.from_pretrained(name)(text).input_ids
    model = transformers.AutoModelForCausalLM.from_pretrained(name)
    rows = model(torch.tensor([[50256, *ids[:-1]]])).logits[0].detach().log_softmax(-1)
    for each, row, token_id in zip(content, rows, ids, strict=True):
        assert each["logprob"] == pytest.approx(row[token_id].item(), abs=1e-4)
        assert [other["logprob"] for other in each["top_logprobs"]] == pytest.approx(
            row.topk(5).values.tolist(), abs=1e-4
        )


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
def test_the_report_in_a_browser(model, tmp_path):
    playwright = pytest.importorskip("playwright.sync_api")
    arabic = "يذهب المعلم إلى السوق"
    texts = {HOSTILE: [f"</td><script>alert(1)</script>{HOSTILE}"], "ar": [arabic], "rare": ["a𠮷"]}
    evaluate({HOSTILE: model, "bytes": Tokenizer()}, texts, reference="ar").write_report(tmp_path / "report.html")
    with playwright.sync_playwright() as driver:
        page = driver.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        requests = []
        page.on("request", lambda request: requests.append(request.url))
        page.goto((tmp_path / "report.html").as_uri())
        assert len(requests) == 1
        assert page.locator("script, img").count() == 0
        samples = page.locator(".samples div")
        assert samples.all_text_contents()[::2] == [texts[HOSTILE][0].replace("\x1b", "\\x1b"), arabic, "a𠮷"]
        assert samples.nth(4).locator(".split").all_text_contents() == ["𠮷"]
        assert page.locator("polyline").count() == 2
        assert page.locator(".figures tr").count() == 7
        # Cut into tokens, Arabic runs from the right and is as wide as when it is plain, so its letters still join.
        direction, cut, plain = samples.nth(3).evaluate(
            """cell => {
                const range = new Range();
                const width = () => (range.selectNodeContents(cell), range.getBoundingClientRect().width);
                const cut = width();
                cell.textContent = cell.textContent;
                return [getComputedStyle(cell).direction, cut, width()];
            }"""
        )
        assert (direction, cut) == ("rtl", pytest.approx(plain, abs=1.5))
