import json
import shutil
from random import Random

import pytest

from complex_tokenization import Shards, Tokenizer
from tests.fuzz import TARGETS, lossy_files, open_models
from tests.support import STORED, on_engine

_NEEDS = {
    "models": ["tokenizers"],
    "importers": ["tokenizers"],
    "open_models": ["tokenizers", "sentencepiece", "gguf"],
    "checkpoints": ["tokenizers", "sentencepiece", "gguf", "safetensors", "transformers", "torch"],
    "character_maps": ["tokenizers", "sentencepiece"],
    "records": ["pyarrow"],
}


@pytest.mark.parametrize("name", TARGETS)
def test_a_little_fuzzing(name, tmp_path):
    for module in _NEEDS.get(name, ()):
        pytest.importorskip(module)
    for seed in range(120):
        TARGETS[name](Random(seed), tmp_path)


@pytest.mark.parametrize("name", ["tokenizer_config.json", "special_tokens_map.json", "config.json"])
def test_a_lone_surrogate_in_a_configuration_is_refused(name, tmp_path):
    Tokenizer().save_pretrained(tmp_path)
    (tmp_path / name).write_text(r'{"eos_token": "\ud83d\ude00"}')
    Tokenizer.from_pretrained(tmp_path)
    (tmp_path / name).write_text(r'{"eos_token": "\ud83d"}')
    with pytest.raises(ValueError, match=f"The {name} of .* cannot be read .*surrogates not allowed"):
        Tokenizer.from_pretrained(tmp_path)


def test_a_sentencepiece_model_that_only_its_own_parser_takes_is_refused(tmp_path):
    for module in _NEEDS["open_models"]:
        pytest.importorskip(module)
    open_models(Random(1961), tmp_path)
    with pytest.raises(ValueError, match="not a whole SentencePiece model"):
        Tokenizer.from_pretrained(tmp_path / "tokenizer_model" / "tokenizer.model")


def test_a_word_that_is_too_long_is_unknown_even_if_it_is_a_token(tmp_path):
    for module in _NEEDS["character_maps"]:
        pytest.importorskip(module)
    file = json.loads(lossy_files()[3])
    file["model"]["max_input_chars_per_word"] = 3
    (tmp_path / "a.json").write_text(json.dumps(file))
    native = Tokenizer.from_pretrained(tmp_path / "a.json")
    assert native.encode("the child") == on_engine(native, "reference").encode("the child") == [1, 0]


@pytest.mark.parametrize("field", ["documents", "tokens"])
@pytest.mark.parametrize("size", [-1, 2**70])
def test_a_manifest_with_an_impossible_size_is_refused(field, size, tmp_path):
    path = shutil.copytree(STORED / "shards", tmp_path / "shards") / "manifest.json"
    manifest = json.loads(path.read_text())
    manifest["shards"][0][field] = size
    path.write_text(json.dumps(manifest))
    with pytest.raises(ValueError, match=r"is damaged .*impossible sizes"):
        Shards(path.parent)


@pytest.mark.parametrize("header", ["{'descr': ',)', 'fortran_order': False, 'shape': (1,)}", "{[]: 1}"])
def test_a_header_that_numpy_cannot_parse_is_damage(header, tmp_path):
    folder = shutil.copytree(STORED / "shards", tmp_path / "shards")
    (folder / "00000-0000.ids.npy").write_bytes(b"\x93NUMPY\1\0" + len(header).to_bytes(2, "little") + header.encode())
    with pytest.raises(ValueError, match="missing or damaged"):
        Shards(folder)[0]


def test_a_wordpiece_model_with_a_lone_byte_is_refused(tmp_path):
    file = json.loads((STORED / "version3" / "characters" / "wordpiece.json").read_bytes())
    file["vocabulary"][1] = r"\xff"
    (tmp_path / "model.json").write_text(json.dumps(file))
    with pytest.raises(ValueError, match="no tokens for bytes"):
        Tokenizer.load(tmp_path / "model.json")
