"""What users stored with earlier releases. Add to data/stored, and never change what is there."""

import json
import os
import pickle
import pickletools
import re
import subprocess
import sys

import pytest

from complex_tokenization import BoundlessBPETokenizer, Corpus, Shards, SuperBPETokenizer, Tokenizer
from tests.support import STORED, ctok, saved_bytes, trained

EXPECTED = json.loads((STORED / "expected.json").read_bytes())
PICKLED = json.loads((STORED / "pickles" / "expected.json").read_bytes())


@pytest.mark.parametrize("path", sorted(STORED.glob("models/*.json")), ids=lambda path: path.stem)
def test_a_stored_model_gives_its_ids(path):
    tokenizer = Tokenizer.load(path)
    assert tokenizer.encode_batch(EXPECTED["texts"], allowed_special="all") == EXPECTED["ids"][path.stem]
    assert list(map(tokenizer.decode, EXPECTED["ids"][path.stem])) == EXPECTED["texts"]


def test_stored_counts_give_their_model():
    tokenizer = trained(BoundlessBPETokenizer(special_tokens=["<s>"]), Corpus.load(STORED / "text.counts"), 60)
    assert tokenizer.encode_batch(EXPECTED["texts"], allowed_special="all") == EXPECTED["ids"]["boundless"]


def assert_stored_shards_are_whole(folder):
    manifest = json.loads((folder / "manifest.json").read_bytes())
    before, after = ([] if manifest.get(key) is None else [manifest[key]] for key in ("start_of_text", "end_of_text"))
    assert [ids.tolist() for ids in Shards(folder)] == [[*before, *ids, *after] for ids in EXPECTED["ids"]["boundless"]]
    printed = ctok("decode", STORED / "models" / "boundless.json", folder, "--jsonl").stdout
    assert [json.loads(line)["text"] for line in printed.splitlines()] == EXPECTED["texts"]


def test_stored_shards_give_their_ids():
    assert_stored_shards_are_whole(STORED / "shards")


@pytest.mark.parametrize("layout", ["megatron", "datatrove", "llmc"])
def test_stored_shards_of_version_2_give_their_ids(layout):
    assert_stored_shards_are_whole(STORED / "shards_of_version2" / layout)


def stored_pickle(name):
    return pickle.loads((STORED / "pickles" / f"{name}.pickle").read_bytes())


@pytest.mark.parametrize("name", ["scripts", "imported", "refined", "characters"])
def test_a_stored_pickle_is_its_model(name, tmp_path):
    tokenizer = stored_pickle(name)
    assert tokenizer.encode_batch(EXPECTED["texts"], allowed_special="all") == EXPECTED["ids"][name]
    assert saved_bytes(tokenizer, tmp_path) == (STORED / "models" / f"{name}.json").read_bytes()


@pytest.mark.parametrize("name", PICKLED)
def test_a_stored_pickle_keeps_its_class_and_statistics_also_when_pickled_again(name):
    if name == "huggingface":
        pytest.importorskip("tokenizers")
    stored = stored_pickle(name)
    for tokenizer in (stored, pickle.loads(pickle.dumps(stored))):
        assert type(tokenizer).__name__ == PICKLED[name]["class"]
        assert tokenizer.encode_batch(EXPECTED["texts"], allowed_special="all") == PICKLED[name]["ids"]
        assert json.loads(json.dumps(tokenizer.stats)) == PICKLED[name]["stats"]


def test_a_stored_pickle_of_counts_is_its_file(tmp_path):
    stored_pickle("counts").save(tmp_path / "text.counts")
    assert (tmp_path / "text.counts").read_bytes() == (STORED / "text.counts").read_bytes()


def modules_named_in_a_pickle_of(value):
    strings = (argument for _, argument, _ in pickletools.genops(pickle.dumps(value)) if isinstance(argument, str))
    return {string for string in strings if re.fullmatch(r"complex_tokenization[\w.]*", string)}


@pytest.mark.parametrize("name", ["scripts", "imported", "trained", "regex", "function", "counts"])
def test_a_new_pickle_names_no_private_module(name):
    assert modules_named_in_a_pickle_of(stored_pickle(name)) == {"complex_tokenization"}


@pytest.mark.parametrize("name", ["boundless", "bpe"])
def test_a_stored_folder_loads_in_transformers(name, tmp_path):
    pytest.importorskip("transformers")
    program = (
        "import json, sys, transformers\n"
        "loaded = transformers.AutoTokenizer.from_pretrained(sys.argv[1], trust_remote_code=True)\n"
        "print(json.dumps([loaded(json.loads(sys.argv[2])).input_ids, loaded.eos_token, bool(loaded.chat_template)]))"
    )
    command = [sys.executable, "-c", program, STORED / "folders" / name, json.dumps(EXPECTED["texts"])]
    printed = subprocess.check_output(command, env=os.environ | {"HF_MODULES_CACHE": str(tmp_path)})
    assert json.loads(printed) == [EXPECTED["ids"][name], "<s>", True]


def test_a_stored_pickle_of_our_transformers_class_loads():
    pytest.importorskip("transformers")
    loaded = stored_pickle("transformers")
    assert loaded(EXPECTED["texts"]).input_ids == EXPECTED["ids"]["boundless"]
    assert modules_named_in_a_pickle_of(loaded) == {"complex_tokenization", "complex_tokenization.transformers"}


@pytest.mark.parametrize("path", sorted(STORED.glob("models/*.json")), ids=lambda path: path.stem)
def test_a_stored_model_is_saved_as_the_same_bytes(path, tmp_path):
    assert saved_bytes(Tokenizer.load(path), tmp_path) == path.read_bytes()


@pytest.mark.parametrize("path", sorted(STORED.glob("version2/*.json")), ids=lambda path: path.stem)
def test_a_stored_model_of_version_2_gives_its_ids_and_its_bytes(path, tmp_path):
    tokenizer = Tokenizer.load(path)
    expected = json.loads((STORED / "expected_of_version2.json").read_bytes())
    assert tokenizer.encode_batch(EXPECTED["texts"], allowed_special="all") == expected[path.stem]
    assert saved_bytes(tokenizer, tmp_path) == path.read_bytes()


def test_stored_counts_of_version_2_train_the_stored_model(tmp_path):
    tokenizer = SuperBPETokenizer(whole_words=False, split_digits=True, reserved=2)
    tokenizer.train(Corpus.load(STORED / "text_of_version2.counts"), vocab_size=400)
    assert saved_bytes(tokenizer, tmp_path) == (STORED / "version2" / "digits.json").read_bytes()
