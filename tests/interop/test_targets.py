"""An export destroys nothing, and fits the weights that it joins."""

import json

import pytest

from complex_tokenization import BoundlessBPETokenizer, BPETokenizer, Tokenizer
from tests.support import ctok, files_in, sample_lines, trained

TOKENIZER = trained(BPETokenizer(pretokenizer="qwen35"), sample_lines(), num_merges=50)


def test_files_of_the_user_stay_unless_forced(tmp_path):
    TOKENIZER.save(tmp_path / "m.json")
    for name in ("vocab.txt", "merges.txt"):
        (tmp_path / name).write_text("mine")
    before = files_in(tmp_path)
    refusal = ctok("export", "m.json", "-o", ".", cwd=tmp_path, check=False).stderr
    assert b"vocab.txt, merges.txt" in refusal
    assert files_in(tmp_path) == before
    ctok("export", "m.json", "-o", ".", "--force", cwd=tmp_path)
    assert not {"vocab.txt", "merges.txt"} & files_in(tmp_path).keys()
    assert Tokenizer.from_pretrained(tmp_path).encode("the children") == TOKENIZER.encode("the children")


def test_an_export_replaces_an_earlier_one_of_either_class(tmp_path):
    (tmp_path / "config.json").write_text('{"model_type": "llama"}')
    own = trained(BoundlessBPETokenizer(), sample_lines(), num_merges=300)
    standard = trained(BPETokenizer(), sample_lines(), num_merges=50)
    for tokenizer in (standard, own, own, standard, standard):
        tokenizer.save_pretrained(tmp_path)
        assert (tmp_path / "tokenizer.json").exists() != (tmp_path / "complex_tokenization.json").exists()
        assert Tokenizer.from_pretrained(tmp_path).vocab_size == tokenizer.vocab_size


@pytest.mark.parametrize("name", ["a.json", "a.tiktoken", "a.gguf"])
def test_a_file_is_replaced_only_by_its_own_kind(tmp_path, name):
    pytest.importorskip("gguf")
    path = tmp_path / name
    TOKENIZER.save(path)
    with_weights = b"GGUF\3\0\0\0\7" + bytes(15)
    for content in (path.read_bytes(), b"a corpus\n", b'{"model": "mine"}\n{}\n', with_weights):
        path.write_bytes(content)
        with pytest.raises(FileExistsError, match="`force=True`"):
            TOKENIZER.export(path)
        assert path.read_bytes() == content
    TOKENIZER.export(path, force=True)
    forced = path.read_bytes()
    TOKENIZER.export(path)
    assert path.read_bytes() == forced != with_weights


def test_a_model_file_named_tokenizer_json_stays(tmp_path):
    TOKENIZER.save(tmp_path / "tokenizer.json")
    before = files_in(tmp_path)
    with pytest.raises(FileExistsError, match="something else"):
        TOKENIZER.save_pretrained(tmp_path)
    assert files_in(tmp_path) == before


@pytest.mark.parametrize("name", ["", "tokenizer.json"])
@pytest.mark.parametrize("part", [None, "text_config", "llm_config"])
def test_a_tokenizer_larger_than_the_weights_is_refused(tmp_path, name, part):
    def with_rows(rows):
        fields = {"vocab_size": rows}
        (tmp_path / "config.json").write_text(json.dumps({part: fields} if part else fields))

    (tmp_path / "model.safetensors").touch()
    with_rows(TOKENIZER.vocab_size - 1)
    with pytest.raises(ValueError, match=rf"resize_token_embeddings\({TOKENIZER.vocab_size}\)"):
        TOKENIZER.export(tmp_path / name)
    assert not (tmp_path / "tokenizer.json").exists()
    with_rows(TOKENIZER.vocab_size)
    TOKENIZER.export(tmp_path / name)
    assert (tmp_path / "tokenizer.json").exists()
