"""Losing text wins nothing, and a report ranks and names its models rightly."""

import csv
import re
from pathlib import Path

import pytest

from complex_tokenization import Tokenizer
from complex_tokenization.evaluation import evaluate
from complex_tokenization.evaluation.report import cells, short_names
from tests.support import BERT, T5, hub_file, parallel, sample_lines


def saved(folder, kind):
    tokenizers = pytest.importorskip("tokenizers")
    vocabulary = {"?": 0, "a": 1, "b": 2, " ": 3}
    models = {
        "bpe": tokenizers.models.BPE(vocabulary, [], unk_token="?", fuse_unk=True),
        "unigram": tokenizers.models.Unigram([(text, -1.0) for text in vocabulary], 0),
        "dropping": tokenizers.models.BPE(vocabulary, []),
    }
    tokenizer = tokenizers.Tokenizer(models[kind])
    tokenizer.decoder = tokenizers.decoders.Fuse()
    tokenizer.normalizer = tokenizers.normalizers.Lowercase()
    tokenizer.save(str(folder / "tokenizer.json"))
    return folder / "tokenizer.json"


@pytest.mark.parametrize(("kind", "unknown"), [("bpe", 1 / 4), ("unigram", 1 / 4), ("dropping", 0)])
def test_lost_text_costs_what_its_bytes_would(tmp_path, kind, unknown):
    texts = {"en": ["Ab"], "he": ["ab שלום"]}
    result = evaluate(
        {"lossy": saved(tmp_path, kind), "bytes": Tokenizer()}, texts, reference="en", lm_text=["ab שלום"]
    )
    english, hebrew, _, in_bytes = result.rows
    assert (english["lost_text"], english["round_trips"]) == (0, 0)
    assert (hebrew["unknown_tokens"], hebrew["lost_text"], hebrew["tokens"]) == (unknown, 8 / 11, 11)
    assert (hebrew["split_characters"], hebrew["split_clusters"]) == (4 / 7, 4 / 7)
    assert hebrew["bits_per_byte"] > in_bytes["bits_per_byte"]
    assert hebrew["relative_cost"] == in_bytes["relative_cost"]
    assert result.gini["lossy"] == result.gini["bytes"]
    assert float(list(csv.DictReader(result.to_csv().splitlines()))[1]["lost_text"]) == 8 / 11
    header, *body = cells(result.rows)
    assert body[2][header.index("lost text")] == "72.7%"
    assert "11.0, 72.7% lost" in result.to_html()


def test_sentencepiece_has_unknown_tokens_too(tmp_path):
    sentencepiece = pytest.importorskip("sentencepiece")
    with (tmp_path / "a.model").open("wb") as file:
        lines = iter(line for line in sample_lines() if line.isascii())
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=lines, model_writer=file, vocab_size=100, hard_vocab_limit=False, minloglevel=2
        )
    [row] = evaluate([tmp_path / "a.model"], {"he": ["שלום"]}).rows
    assert (row["unknown_tokens"], row["lost_text"], row["tokens"]) == (1 / 2, 1, 9)


def test_a_file_without_a_decoder_loses_nothing(tmp_path):
    tokenizers = pytest.importorskip("tokenizers")
    tokenizer = tokenizers.ByteLevelBPETokenizer()
    tokenizer.train_from_iterator(sample_lines(), 300, show_progress=False)
    tokenizer.decoder = None
    tokenizer.save(str(tmp_path / "tokenizer.json"))
    assert evaluate([tmp_path / "tokenizer.json"], {"he": ["שלום לך"]}).rows[0]["lost_text"] == 0


def test_t5_and_bert_do_not_win_on_tamil():
    models = [hub_file(T5), hub_file(BERT), Tokenizer()]
    t5, bert, in_bytes = evaluate(models, {"ta": parallel("ta")[:100]}).rows
    assert 0.4 < t5["unknown_tokens"] < 0.5
    assert t5["tokens"] == pytest.approx(in_bytes["tokens"], rel=0.02)
    assert bert["lost_text"] > 0.15


def test_the_cost_chart_has_one_scale():
    better = Tokenizer()
    better.add_tokens(["peace", "של"])
    page = evaluate(
        {"better": better, "worse": Tokenizer()}, {"en": ["peace"], "he": ["שלום"]}, reference="en"
    ).to_html()
    bars = re.findall(r'<bdi>(\w+)</bdi><span>([\d.]+)</span></small><i style="width:([\d.]+)%', page)
    assert bars[2:] == [("better", "5.0", "62.5"), ("worse", "8.0", "100.0")]


def test_models_are_told_apart(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    paths = ["runs/qwen/tokenizer.json", "runs/a/bpe.json", "runs/b/bpe.json", "runs/b/bne.json"]
    for path in map(Path, paths):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
    whole = ["google/t5", "32k w/ marks"]
    short = ["qwen/tokenizer.json", "a/bpe.json", "b/bpe.json", "bne.json"]
    assert list(short_names(paths + whole).values()) == short + whole
    tokenizer = Tokenizer()
    tokenizer.add_tokens(["ab"])
    page = evaluate([tokenizer] * 9, {"t": ["ab"]}).to_html()
    assert len(set(re.findall(r'<polyline[^>]* stroke="([^"]+)"', page))) == 9
