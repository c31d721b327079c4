"""Each family, against its maker's own library."""

import base64
import hashlib
import unicodedata
from copy import copy
from dataclasses import replace

import pytest

from complex_tokenization import Tokenizer
from complex_tokenization.interop.rank_file import FAMILIES
from complex_tokenization.text.patterns import PATTERNS
from tests.interop.makers import (
    AWKWARD,
    LLAMA3,
    NAMES,
    assert_exports_alike,
    assert_same_ids,
    maker,
    real_texts,
    texts_with_added_tokens,
)
from tests.support import GPT2, corpus, ctok, hub_file, makers_file, on_engine, parallel


def check_decoding_and_offsets(ours, texts):
    is_nfc = str(ours.model.settings.normalizer) == "nfc"
    for text in texts:
        ids, offsets = ours.encode_with_offsets(text)
        assert ours.decode(ids) == (unicodedata.normalize("NFC", text) if is_nfc else text)
        stream = ours.stream_decoder()
        assert "".join(map(stream.step, ids)) + stream.flush() == ours.decode(ids)
        assert {at for start, end in offsets for at in range(start, end)} == set(range(len(text)))
        assert offsets == sorted(offsets)


def check_training_on(ours):
    extended = copy(ours)
    extended.train(parallel("am")[:300] + parallel("si")[:600], vocab_size=ours.vocab_size + 400)
    assert not cuts_at_marks(extended)
    assert extended.vocab_size == ours.vocab_size + 400
    assert extended.get_vocab().items() >= ours.get_vocab().items()
    unseen = parallel("am")[-50:] + parallel("si")[-50:]
    assert len(extended.encode_to_numpy(unseen)[0]) < 0.9 * len(ours.encode_to_numpy(unseen)[0])
    assert [extended.decode(ids) for ids in extended.encode_batch(unseen)] == [
        ours.decode(ids) for ids in ours.encode_batch(unseen)
    ]
    for new, old in extended.spellings(ours.vocab_size).items():
        assert ours.decode_bytes(old) == extended.decode_bytes([new])
    assert_exports_alike(extended, unseen)


def cuts_at_marks(tokenizer):
    return len(tokenizer.model.phase.pretokenizer.split("කාක")) > 1


@pytest.mark.parametrize("name", NAMES)
def test_a_family_does_all_that_a_model_of_ours_does(tmp_path, name):
    pytest.importorskip("tokenizers")
    imported, encode, finds_special_tokens = maker(name)
    imported.save(tmp_path / "model.json")
    ours = Tokenizer.load(tmp_path / "model.json")
    assert replace(ours.model, settings=None) == replace(imported.model, settings=None)
    assert ours.model.phase.pretokenizer.is_native
    marked = texts_with_added_tokens(ours.model.vocabulary.specials.ids)
    awkward = [text for text in AWKWARD if name != "smollm" or "𒀀" not in text]
    allowed = "all" if finds_special_tokens else ()
    assert_same_ids(ours, encode, [*real_texts(5), *awkward, *marked], allowed)
    short = [text for text in (*awkward, *marked[:80]) if len(text) < 200]
    assert_same_ids(on_engine(ours, "reference"), encode, short, allowed)
    check_decoding_and_offsets(ours, [*real_texts(300), *awkward])
    exported = assert_exports_alike(ours, [*real_texts(100), *awkward, *marked])
    if name in ("llama4", "tekken", "olmo2", "gpt2", "whisper"):  # A smaller family goes on along the same paths.
        return
    exported.save(str(tmp_path / "tokenizer.json"))
    again = Tokenizer.from_pretrained(tmp_path / "tokenizer.json")
    assert_same_ids(again, lambda text: ours.encode(text, allowed_special="all"), [*awkward, *marked])
    check_training_on(ours)


def test_a_literal_marker_decodes_as_a_space():
    ours = maker("mistral").ours
    assert ours.decode(ours.encode("a\u2581b")) == "a b"


def test_a_sentencepiece_model_learns_characters_and_both_engines_agree():
    ours = maker("mistral").ours
    lines = [*corpus("signwriting")[:3], "a\tb\n" * 9]
    native, reference = (on_engine(ours, engine) for engine in ("native", "reference"))
    for each in (native, reference):
        each.train(lines, vocab_size=ours.vocab_size + 30, min_frequency=1)
    assert native.model.rule == reference.model.rule
    assert len(native.model.alphabet) == len(ours.model.alphabet) + 15
    assert native.encode("a\tb\n") == ours.encode("a\tb\n")
    assert native.stats[-1]["total_tokens"] == len(native.encode_to_numpy(lines)[0])
    assert ours.tokenize("\n") == [" ", "<0x0A>"]
    assert ours.token_to_id("<0x41>") == 68 != ours.token_to_id("A")


@pytest.fixture(scope="module")
def tiktoken_files(tmp_path_factory):
    """Three of tiktoken's own files, rebuilt from models that begin with them. Its hashes say that they are exact."""
    folder = tmp_path_factory.mktemp("ranks")
    Tokenizer.from_pretrained(hub_file(GPT2)).export(folder / "r50k.tiktoken")
    runs_of_spaces = (b"%s %d\n" % (base64.b64encode(b" " * length), 50_255 + length) for length in range(2, 26))
    (folder / "p50k.tiktoken").write_bytes((folder / "r50k.tiktoken").read_bytes() + b"".join(runs_of_spaces))
    for name, source, size in [("cl100k", LLAMA3, 100_256), ("o200k", LLAMA3.replace("3", "4"), 199_998)]:
        (folder / f"{name}.tiktoken").write_bytes(b"".join(makers_file(source).read_bytes().splitlines(True)[:size]))
    return folder


@pytest.mark.parametrize("name", ["r50k_base", "p50k_base", "p50k_edit", "cl100k_base", "o200k_base", "o200k_harmony"])
def test_tiktokens_encodings(monkeypatch, tiktoken_files, name):
    """o200k's own file is in no package, so Llama 4's tokens stand in for it."""
    tiktoken, encodings = pytest.importorskip("tiktoken"), pytest.importorskip("tiktoken_ext.openai_public")
    path = tiktoken_files / f"{name.partition('_')[0]}.tiktoken"

    def load(address, expected_hash):
        assert name.startswith("o200k") or hashlib.sha256(path.read_bytes()).hexdigest() == expected_hash
        return {base64.b64decode(token): int(rank) for token, rank in map(bytes.split, path.read_bytes().splitlines())}

    monkeypatch.setattr(encodings, "load_tiktoken_bpe", load)
    arguments = encodings.ENCODING_CONSTRUCTORS[name]()
    theirs = tiktoken.Encoding(**arguments)
    ours = Tokenizer.from_pretrained(path, family=name)
    assert ours.special_tokens == arguments["special_tokens"]
    assert PATTERNS[FAMILIES[name].pattern] == arguments["pat_str"]
    assert ours.vocab_size == theirs.n_vocab
    texts = [*real_texts(10), *AWKWARD, *texts_with_added_tokens(ours.special_tokens), "<|reserved_200018|>"]
    assert_same_ids(ours, lambda text: theirs.encode(text, allowed_special="all"), texts)
    exported = ours.to_tiktoken()
    assert_same_ids(ours, lambda text: exported.encode(text, allowed_special="all"), texts[-400:])


def test_a_rank_file_needs_its_own_family():
    path = makers_file(LLAMA3)
    assert b"--family" in ctok("encode", path, check=False).stderr
    assert b"size of llama3" in ctok("encode", path, "--family", "qwen2", check=False).stderr
    assert b"'cl100k_base'" in ctok("encode", path, "--family", "llama", check=False).stderr
    assert ctok("encode", path, "--family", "llama3", input=b"Hello world").stdout == b"9906 1917\n"


def test_a_rank_file_may_end_in_an_empty_token(tmp_path):
    (tmp_path / "ranks").write_bytes(b"YQ== 0\nYWE= 1\n= 2\n")
    ours = Tokenizer.from_tiktoken(tmp_path / "ranks", pretokenizer="gpt2", special_tokens={"<end>": 3})
    assert ours.encode("aaa<end>", allowed_special="all") == [1, 0, 3]
    assert ours.decode([2]) == ""
