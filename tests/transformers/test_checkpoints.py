"""An export that transformers loads and saves again, as Trainer does, beside the config.json of any architecture."""

import json
import shutil
import subprocess
import sys

import pytest

from complex_tokenization import BoundlessBPETokenizer, BPETokenizer, Tokenizer
from complex_tokenization.interop.side_files import OVERRIDING_TYPES
from tests.support import GPT2, files_in, hub_file, sample_lines, trained

transformers = pytest.importorskip("transformers")
auto = pytest.importorskip("transformers.models.auto.tokenization_auto")
load = transformers.AutoTokenizer.from_pretrained

TEXT = "बच्चे e\u0301 12345 , WE'LL see the children.\n\n  (Yes)"
OVERRIDING = sorted(auto.MODELS_WITH_INCORRECT_HUB_TOKENIZER_CLASS)


def learned(kind=BPETokenizer, **settings):
    return trained(kind(eos_token="<end>", **settings), [*sample_lines(), TEXT, TEXT, TEXT], num_merges=300)


def beside(folder, model_type):
    (folder / "config.json").write_text(json.dumps({"model_type": model_type}))
    return folder


def test_every_overriding_architecture_is_listed():
    assert all(name.startswith(OVERRIDING_TYPES) for name in OVERRIDING)
    assert all(any(name.startswith(start) for name in OVERRIDING) for start in OVERRIDING_TYPES)


@pytest.mark.parametrize(
    ("kind", "pretokenizer"), [(BPETokenizer, "gpt4o"), (BPETokenizer, "gpt2"), (BoundlessBPETokenizer, "gpt4o")]
)
def test_a_checkpoint_has_the_same_ids_beside_any_config(tmp_path, kind, pretokenizer):
    pytest.importorskip("complex_tokenization.transformers")
    tokenizer = learned(kind, pretokenizer=pretokenizer)
    tokenizer.save_pretrained(tmp_path / "export")
    trust = {"trust_remote_code": False} if kind is BoundlessBPETokenizer else {}
    load(tmp_path / "export", **trust).save_pretrained(tmp_path / "first")
    load(beside(tmp_path / "first", "qwen2"), **trust).save_pretrained(tmp_path / "second")
    for model_type in [*OVERRIDING, "llama", "gpt2", "mistral", "gemma3_text", "qwen3", "bert"]:
        loaded = load(beside(tmp_path / "second", model_type), **trust)
        assert (loaded(TEXT).input_ids, len(loaded)) == (tokenizer.encode(TEXT), tokenizer.vocab_size), model_type


@pytest.mark.filterwarnings("ignore::UserWarning")  # Of a pattern that cuts at marks.
@pytest.mark.parametrize("keep_pattern", [False, True])
def test_an_extended_gpt2_keeps_its_ids_beside_qwen2(keep_pattern, tmp_path):
    gpt2 = Tokenizer.from_pretrained(hub_file(GPT2))
    tokenizer = trained(gpt2, sample_lines() * 2, vocab_size=50357, keep_pattern=keep_pattern)
    (tmp_path / "export").mkdir()
    # Under a wider pattern, a copy that was made beside another config.json is refused, as the next test shows.
    tokenizer.save_pretrained(beside(tmp_path / "export", "gpt2") if keep_pattern else tmp_path / "export")
    load(tmp_path / "export").save_pretrained(tmp_path / "copy")
    texts = [TEXT, *sample_lines()]
    assert load(beside(tmp_path / "copy", "qwen2"))(texts).input_ids == tokenizer.encode_batch(texts)


def test_a_copy_of_a_known_architecture_loads_with_trust_too_and_never_wrongly(tmp_path):
    tokenizer, copy = learned(), tmp_path / "copy"
    tokenizer.save_pretrained(beside(tmp_path, "llama"))
    load(tmp_path).save_pretrained(copy)
    for trust in (None, True):
        assert load(beside(copy, "llama"), trust_remote_code=trust)(TEXT).input_ids == tokenizer.encode(TEXT)
    with pytest.raises(AttributeError, match="model conflicts"):
        load(beside(copy, "qwen2"))
    Tokenizer.from_pretrained(copy).save_pretrained(copy)
    assert load(copy)(TEXT).input_ids == tokenizer.encode(TEXT)


def test_a_copy_under_trust_needs_the_file_of_the_export(tmp_path):
    tokenizer, copy = learned(), tmp_path / "copy"
    tokenizer.save_pretrained(tmp_path)
    load(tmp_path).save_pretrained(copy)
    assert Tokenizer.from_pretrained(copy).encode(TEXT) == tokenizer.encode(TEXT)
    with pytest.raises(OSError, match=r"tokenization_complex\.py"):
        load(beside(copy, "qwen2"), trust_remote_code=True)
    shutil.copy(tmp_path / "tokenization_complex.py", copy)
    assert load(copy, trust_remote_code=True)(TEXT).input_ids == tokenizer.encode(TEXT)


WITHOUT_OUR_CLASS = """
import json, pathlib, sys, pytest, transformers
for model_type in sys.argv[1:]:
    pathlib.Path("config.json").write_text(json.dumps({"model_type": model_type}))
    with pytest.raises(ValueError, match="instantiate the backend|custom code"):
        transformers.AutoTokenizer.from_pretrained(".", trust_remote_code=False)
"""


def test_no_other_class_stands_in_for_ours(tmp_path):
    own_class = pytest.importorskip("complex_tokenization.transformers").ComplexTokenizer
    learned(BoundlessBPETokenizer).save_pretrained(tmp_path / "export")
    own_class.from_pretrained(tmp_path / "export").save_pretrained(tmp_path)
    subprocess.run([sys.executable, "-c", WITHOUT_OUR_CLASS, *OVERRIDING, "llama", "gpt2"], cwd=tmp_path, check=True)


def test_our_class_deletes_no_file_of_the_user(tmp_path):
    own_class = pytest.importorskip("complex_tokenization.transformers").ComplexTokenizer
    learned(BoundlessBPETokenizer).save_pretrained(tmp_path / "export", chat_template="{{ messages }}")
    loaded = own_class.from_pretrained(tmp_path / "export")
    loaded.save_pretrained(tmp_path / "export")
    (tmp_path / "vocab.txt").write_text("mine")
    with pytest.raises(FileExistsError, match=r"vocab\.txt"):
        loaded.save_pretrained(tmp_path)
    assert files_in(tmp_path) == {"vocab.txt": b"mine"}
    loaded.save_pretrained(tmp_path, force=True)
    assert files_in(tmp_path).keys() == files_in(tmp_path / "export").keys()
