"""The end token, from the command that trains a model to each of its exports."""

import json
import pickle

import pytest

from complex_tokenization import BPETokenizer, Corpus, Tokenizer
from complex_tokenization.tuning import tune
from tests.support import SAMPLE, VARIANTS, ctok, each_variant, sample_lines, trained

END = "<|endoftext|>"


def made_by(folder, command, *options, source=SAMPLE, size=300):
    ctok(command, source, "-o", "m.json", "--vocab-size", size, *options, cwd=folder)
    tokenizer = Tokenizer.load(folder / "m.json")
    assert tokenizer.vocab_size == size
    return tokenizer


@pytest.mark.parametrize(
    ("command", "specials", "eos_token"),
    [
        ("train", [END], END),
        ("train --reserved 1", [END, "<|reserved_0|>"], END),
        ("train --special </s>", ["</s>"], None),
        (f"train --special <pad> --special {END}", ["<pad>", END], END),
        ("train --eos-token </s>", ["</s>"], "</s>"),
        ("train --special <pad> --eos-token </s> --reserved 1", ["<pad>", "</s>", "<|reserved_0|>"], "</s>"),
        (f"train --special </s> --special {END} --eos-token </s>", ["</s>", END], "</s>"),
        ("train --refine", [END], END),
        ("train --refine --exportable", [END], END),
        (f"train --parity {SAMPLE}", [END], END),
        ("tune --gguf", [END], END),
        ("tune --gguf --special <pad>", ["<pad>"], None),
        ("tune --exportable --special <pad> --eos-token </s>", ["<pad>", "</s>"], "</s>"),
    ],
)
def test_a_new_model_has_the_end_token_that_the_options_say(command, specials, eos_token, tmp_path):
    tokenizer = made_by(tmp_path, *command.split())
    assert tokenizer.special_tokens == {text: 256 + number for number, text in enumerate(specials)}
    assert tokenizer.eos_token == eos_token


@pytest.mark.parametrize(
    ("own", "options", "specials", "eos_token"),
    [
        (None, "", [], None),
        (None, f"--special {END}", [END], END),
        ("</s>", "", ["</s>"], "</s>"),
        ("</s>", f"--special {END}", ["</s>", END], "</s>"),
        ("</s>", "--eos-token <end> --split-digits", ["</s>", "<end>"], "<end>"),
    ],
)
def test_going_on_keeps_the_models_end_token_unless_another_is_named(own, options, specials, eos_token, tmp_path):
    old = trained(BPETokenizer(eos_token=own), sample_lines(), 9)
    old.save(tmp_path / "old.json")
    new = made_by(tmp_path, "train", "--from", "old.json", *options.split())
    assert (list(new.special_tokens), new.eos_token) == (specials, eos_token)
    assert old.get_vocab().items() <= new.get_vocab().items()


def test_counts_serve_with_or_without_the_default_end_token(tmp_path):
    ctok("count", SAMPLE, "-o", "with.counts", "--documents", "line", cwd=tmp_path)
    Tokenizer().count(sample_lines()).save(tmp_path / "without.counts")
    expected = trained(Tokenizer(eos_token=END), sample_lines(), vocab_size=300)
    for name in ("with.counts", "without.counts"):
        tokenizer = made_by(tmp_path, "train", source=name)
        assert (tokenizer.get_vocab(), tokenizer.eos_token) == (expected.get_vocab(), END)
        assert Tokenizer().train(Corpus.load(tmp_path / name), vocab_size=299) == expected.get_merges()
        with pytest.raises(ValueError, match="counted with the special tokens"):
            Tokenizer(eos_token="</s>").train(Corpus.load(tmp_path / name), 1)


def test_counts_with_the_marker_as_plain_text_do_not_serve_a_model_that_has_the_token():
    texts = [f"{line}{END}" for line in sample_lines()]
    tokenizer = Tokenizer(eos_token=END)
    plain = Tokenizer().count(texts)
    for counts in (plain, Tokenizer().count(["other"]) + plain):
        with pytest.raises(ValueError, match="as plain text, and this model has it as a special token"):
            tokenizer.train(counts, 20)
    assert tokenizer.train(tokenizer.count(texts), 20) == Tokenizer(eos_token=END).train(texts, 20)


@each_variant
def test_the_role_outlives_every_edit(variant, tmp_path):
    texts = sample_lines()
    tokenizer = trained(VARIANTS[variant](eos_token="</s>"), texts, 60)
    edited = [tokenizer.truncated(280), tokenizer.pruned(texts, 280)]
    edited += [tokenizer.refined(texts, 280, rule=rule) for rule in ("fewest", "unigram")]
    for each in (tokenizer, *edited):
        each.save(tmp_path / "m.json")
        assert Tokenizer.load(tmp_path / "m.json").eos_token == "</s>"
        assert pickle.loads(pickle.dumps(each)).eos_token == "</s>"
        each.rename_special_tokens({"</s>": "<end>"})
        assert (each.eos_token, each.special_tokens) == ("<end>", {"<end>": 256})


def test_python_adds_no_end_token_unasked():
    assert (Tokenizer().eos_token, Tokenizer().vocab_size) == (None, 256)
    assert Tokenizer(special_tokens=[END]).eos_token is None
    assert tune(sample_lines(), 260, gguf=True).tokenizer.special_tokens == {}
    with pytest.raises(TypeError, match="eos_token"):
        Tokenizer(eos_token=256)
    with pytest.raises(ValueError, match="cannot be empty"):
        Tokenizer(eos_token="")


def test_show_and_every_export_have_the_role_unasked(tmp_path):
    gguf = pytest.importorskip("gguf")
    made_by(tmp_path, "train", "--pretokenizer", "qwen35")
    assert f"end token       {END}\n" in ctok("show", "m.json", cwd=tmp_path).stdout.decode()
    for name in ("folder", "m.gguf"):
        ctok("export", "m.json", "-o", name, cwd=tmp_path)
        assert Tokenizer.from_pretrained(tmp_path / name).eos_token == END
    assert gguf.GGUFReader(tmp_path / "m.gguf").fields["tokenizer.ggml.eos_token_id"].contents() == 256
    Tokenizer(connected=True, eos_token=END).save_pretrained(tmp_path / "own")
    for name in ("folder", "own"):
        assert json.loads((tmp_path / name / "tokenizer_config.json").read_bytes())["eos_token"] == END
