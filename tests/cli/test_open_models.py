"""Every command takes another library's file as its model."""

import pytest
import regex

from complex_tokenization import Tokenizer
from complex_tokenization.evaluation import evaluate
from tests.interop.makers import MISTRAL
from tests.support import BERT, SAMPLE, STORED, T5, XLMR, ctok, hub_file, makers_file, sample_lines


def test_a_sentencepiece_file_goes_through_the_commands(tmp_path):
    theirs = pytest.importorskip("sentencepiece").SentencePieceProcessor(model_file=str(makers_file(MISTRAL)))
    model = makers_file(MISTRAL)
    encoded = ctok("encode", model, SAMPLE).stdout
    assert [list(map(int, line.split())) for line in encoded.splitlines()] == theirs.encode(sample_lines())
    assert ctok("decode", model, input=encoded).stdout == SAMPLE.read_bytes()
    assert b"Hello" in ctok("show", model, "Hello").stdout
    ctok("count", SAMPLE, "--from", model, "-o", tmp_path / "a.counts")
    ctok("train", tmp_path / "a.counts", "--from", model, "--vocab-size", 32_300, "-o", tmp_path / "more.json")
    assert len(ctok("encode", tmp_path / "more.json", SAMPLE).stdout.split()) < len(encoded.split())
    ctok("import", "/dev/stdin", "-o", tmp_path / "model.json", input=model.read_bytes())
    assert ctok("encode", tmp_path / "model.json", SAMPLE).stdout == encoded


@pytest.mark.parametrize(
    ("name", "file"),
    [(XLMR, "sentencepiece.bpe.model"), (T5, "tokenizer.json"), (BERT, "tokenizer.json")],
)
def test_a_tokenizer_that_loses_text_is_charged_for_it(name, file):
    path = hub_file(name, file)
    if file.endswith(".model"):
        ids = pytest.importorskip("sentencepiece").SentencePieceProcessor(model_file=path).encode(sample_lines())
    else:
        theirs = pytest.importorskip("tokenizers").Tokenizer.from_file(path)
        ids = [each.ids for each in theirs.encode_batch(sample_lines(), add_special_tokens=False)]
    [row] = evaluate({"theirs": path}, {"sample": sample_lines()}).rows
    count = sum(map(len, ids))
    lost_bytes = round(row["lost_text"] * len("".join(sample_lines()).encode()))
    assert lost_bytes > 0
    assert row["tokens"] == count - round(row["unknown_tokens"] * count) + lost_bytes
    assert row["round_trips"] < 1


def test_a_slow_pattern_is_named_once(tmp_path):
    Tokenizer(pretokenizer=regex.compile(r"\S+")).save(tmp_path / "slow.json")
    assert ctok("encode", tmp_path / "slow.json", SAMPLE, SAMPLE).stderr.count(b"runs slowly") == 1
    assert b"slowly" not in ctok("encode", STORED / "models" / "bpe.json", SAMPLE).stderr
