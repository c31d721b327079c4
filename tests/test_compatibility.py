"""What users stored with earlier releases. Add to data/stored, and never change what is there."""

import json
import os
import pickle
import pickletools
import re
import subprocess
import sys

import pytest

from complex_tokenization import BoundlessBPETokenizer, BPETokenizer, Corpus, Shards, SuperBPETokenizer, Tokenizer
from tests.support import ROOT, STORED, ctok, saved_bytes, trained

EXPECTED = json.loads((STORED / "expected.json").read_bytes())
PICKLED = json.loads((STORED / "pickles" / "expected.json").read_bytes())


def as_written_now(path):
    """Return a stored model's fields, with the newest version."""
    return json.loads(path.read_bytes()) | {"version": 3}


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
    assert json.loads(saved_bytes(tokenizer, tmp_path)) == as_written_now(STORED / "models" / f"{name}.json")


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
    stored = (STORED / "text.counts").read_bytes().replace(b'"version":1', b'"version":3')
    assert (tmp_path / "text.counts").read_bytes()[:-4] == stored[:-4]  # The checksum covers the version.
    tokenizer = trained(BoundlessBPETokenizer(special_tokens=["<s>"]), Corpus.load(tmp_path / "text.counts"), 60)
    assert tokenizer.encode_batch(EXPECTED["texts"], allowed_special="all") == EXPECTED["ids"]["boundless"]


@pytest.mark.parametrize("name", ["scripts", "function", "trained", "counts"])
def test_a_stored_pickle_opens_first_thing_in_a_process(name):
    program = "import pickle, sys; pickle.load(sys.stdin.buffer)"
    stored = (STORED / "pickles" / f"{name}.pickle").read_bytes()
    subprocess.run([sys.executable, "-c", program], input=stored, cwd=ROOT, check=True)


def test_only_an_old_pickle_loads_the_stand_ins():
    program = (
        "import inspect, pickle, sys\n"
        "from complex_tokenization import Tokenizer\n"
        "pickle.loads(pickle.dumps(Tokenizer())).encode('a')\n"
        "inspect.stack()\n"  # It asks every module for its file.
        "assert 'complex_tokenization.api.first_pickles' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", program], check=True)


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
def test_a_stored_model_is_saved_the_same_but_for_its_version(path, tmp_path):
    assert json.loads(saved_bytes(Tokenizer.load(path), tmp_path)) == as_written_now(path)
    again = Tokenizer.load(tmp_path / "saved.json")
    assert again.encode_batch(EXPECTED["texts"], allowed_special="all") == EXPECTED["ids"][path.stem]


@pytest.mark.parametrize("path", sorted(STORED.glob("version2/*.json")), ids=lambda path: path.stem)
def test_a_stored_model_of_version_2_gives_its_ids_also_when_saved_again(path, tmp_path):
    tokenizer = Tokenizer.load(path)
    expected = json.loads((STORED / "expected_of_version2.json").read_bytes())
    assert json.loads(saved_bytes(tokenizer, tmp_path)) == as_written_now(path)
    for each in (tokenizer, Tokenizer.load(tmp_path / "saved.json")):
        assert each.encode_batch(EXPECTED["texts"], allowed_special="all") == expected[path.stem]


def test_stored_counts_of_version_2_train_the_stored_model(tmp_path):
    tokenizer = SuperBPETokenizer(whole_words=False, split_digits=True, reserved=2)
    tokenizer.train(Corpus.load(STORED / "text_of_version2.counts"), vocab_size=400)
    assert json.loads(saved_bytes(tokenizer, tmp_path)) == as_written_now(STORED / "version2" / "digits.json")


def test_a_stored_model_of_version_3_keeps_its_ids_and_its_required_token(tmp_path):
    tokenizer = Tokenizer.load(path := STORED / "version3" / "model.json")
    expected = json.loads((STORED / "expected_of_version3.json").read_bytes())["model"]
    assert tokenizer.encode_batch(EXPECTED["texts"], allowed_special="all") == expected
    assert tokenizer.truncated(tokenizer.vocab_size - 2).tokenize(" river") == [" river"]
    assert json.loads(saved_bytes(tokenizer, tmp_path)) == as_written_now(path)


def test_stored_weighted_counts_train_the_stored_model(tmp_path):
    corpus = Corpus.load(STORED / "version3" / "weighted.counts")
    tokenizer = trained(BPETokenizer(special_tokens=["<s>"], reserved=1), corpus, vocab_size=270, required=[" river"])
    tokenizer.rename_special_tokens({"<|reserved_0|>": "<end>"})
    assert json.loads(saved_bytes(tokenizer, tmp_path)) == as_written_now(STORED / "version3" / "model.json")


def test_stored_shards_with_a_long_document_decode_with_the_model_that_was_renamed_since():
    model, folder = STORED / "version3" / "model.json", STORED / "version3" / "shards"
    texts = [(EXPECTED["texts"][0] + "\n") * 30, EXPECTED["texts"][1]]
    assert [ids.tolist() for ids in Shards(folder)] == [[*Tokenizer.load(model).encode(text), 257] for text in texts]
    printed = ctok("decode", model, folder, "--jsonl").stdout
    assert [json.loads(line)["text"] for line in printed.splitlines()] == texts


@pytest.mark.parametrize("path", sorted(STORED.glob("version3/characters/*.json")), ids=lambda path: path.stem)
def test_a_stored_unigram_or_wordpiece_model_gives_its_ids(path, tmp_path):
    tokenizer = Tokenizer.load(path)
    expected = json.loads((STORED / "expected_of_version3_characters.json").read_bytes())[path.stem]
    assert tokenizer.encode_batch(EXPECTED["texts"], allowed_special="all") == expected
    assert json.loads(saved_bytes(tokenizer, tmp_path)) == as_written_now(path)


def test_stored_conversations_keep_their_mask():
    shards = Shards(STORED / "version3" / "chats")
    assert shards[0].tolist() == [97, 256, 98, 99, 256]
    assert shards.mask(0).tolist() == [False, False, True, True, True]
