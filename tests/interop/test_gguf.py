"""GGUF files, against llama.cpp's own test texts and ids."""

import os

import numpy as np
import pytest

from complex_tokenization import Tokenizer
from tests.interop.makers import AWKWARD, assert_exports_alike, real_texts, texts_with_added_tokens
from tests.support import ctok, makers_file, sample_lines, saved_bytes

gguf = pytest.importorskip("gguf")

ACCEPTED = ["gemma-4", "gpt-2", "llama-bpe", "llama-spm", "mpt", "phi-3", "qwen2", "qwen35", "refact", "starcoder"]


def vocabulary_file(name, suffix=""):
    return makers_file(f"llama.cpp/models/ggml-vocab-{name}.gguf{suffix}")


@pytest.mark.parametrize("name", ACCEPTED)
def test_the_ids_are_those_of_llama_cpp(tmp_path, name):
    ours = Tokenizer.from_pretrained(vocabulary_file(name))
    texts = vocabulary_file(name, ".inp").read_bytes().decode().split("\n__ggml_vocab_test__\n")
    lines = vocabulary_file(name, ".out").read_text().splitlines()
    texts = texts[: len(lines)]  # Most files end with the separator.
    assert len(texts) > 40
    assert ours.encode_batch(texts) == [list(map(int, line.split())) for line in lines]
    if name != "phi-3":  # Its added tokens take the spaces after them.
        assert [ours.decode(ids) for ids in ours.encode_batch(texts)] == texts
    assert ours.model.phase.pretokenizer.is_native
    if name in ("gemma-4", "llama-spm", "phi-3", "qwen35", "mpt"):
        ours.save(tmp_path / "model.json")
        assert saved_bytes(Tokenizer.load(tmp_path / "model.json"), tmp_path) == saved_bytes(ours, tmp_path)
        texts += [*real_texts(20), *AWKWARD, *texts_with_added_tokens(ours.model.vocabulary.specials.ids)]
        assert_exports_alike(ours, texts)


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("bert-bge", "as in BERT, which loses text"),
        ("deepseek-coder", "its pattern 'deepseek-coder'"),
        ("command-r", "which is not byte-level"),
        ("gpt-neox", "its lack of a pattern"),
    ],
)
def test_the_others_are_refused_by_name(name, reason):
    with pytest.raises(ValueError, match=reason):
        Tokenizer.from_pretrained(vocabulary_file(name))


def write_model(path, weights=None):
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_tokenizer_model("llama")
    writer.add_token_list(["<unk>", "<s>", "</s>", *(f"<0x{byte:02X}>" for byte in range(256)), "▁", "a", "▁a"])
    writer.add_token_scores([0.0] * 259 + [-2.0, -3.0, -1.0])
    writer.add_token_types([2, 3, 3] + [6] * 256 + [1] * 3)
    writer.add_chat_template([{"name": "default", "template": "A"}, {"name": "tools", "template": "B"}])
    if weights:
        writer.add_tensor_info("token_embd.weight", [weights // 4], np.dtype("float32"), weights)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_ti_data_to_file()
    writer.close()


def test_the_weights_are_not_read(tmp_path):
    write_model(tmp_path / "model.gguf", weights=1 << 36)
    os.truncate(tmp_path / "model.gguf", (1 << 36) + 100_000)
    ours = Tokenizer.from_pretrained(tmp_path)
    assert ours.encode("a b") == [261, 259, 3 + ord("b")]
    assert [ours.decode(ids) for ids in ours.encode_batch(sample_lines())] == sample_lines()
    roles = ours.model.roles
    assert (roles.bos_token, roles.eos_token) == ("<s>", "</s>")
    assert {each["name"]: each["template"] for each in roles.chat_template} == {"default": "A", "tools": "B"}
    assert ours.to_huggingface().encode("a").ids == [1, 261]


def test_a_file_that_is_cut_off_says_so(tmp_path):
    write_model(tmp_path / "model.gguf")
    data = (tmp_path / "model.gguf").read_bytes()
    for size in range(4, len(data) - 64, 131):
        (tmp_path / "model.gguf").write_bytes(data[:size])
        with pytest.raises(ValueError, match="not a whole GGUF file"):
            Tokenizer.from_pretrained(tmp_path / "model.gguf")
    assert b"Fetch it again" in ctok("show", tmp_path / "model.gguf", check=False).stderr
