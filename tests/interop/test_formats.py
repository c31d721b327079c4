"""The table of formats, through `export` and `from_pretrained`."""

import json
import shutil
import subprocess
import sys

import pytest

from complex_tokenization import BoundlessBPETokenizer, BPETokenizer, Tokenizer
from complex_tokenization.interop.formats import EXPORT_FORMATS
from tests.support import STORED, ctok, files_in, sample_lines, saved_bytes, trained

ROLES = {"eos_token": "<s>", "chat_template": "{{ messages }}"}


def small(kind=BPETokenizer):
    return trained(kind(special_tokens=["<s>"]), sample_lines()[:9], 60)


def assert_same_ids(opened, tokenizer):
    texts = [*sample_lines(), "a<s>"]
    assert opened.encode_batch(texts, allowed_special="all") == tokenizer.encode_batch(texts, allowed_special="all")


def content_of(path):
    return files_in(path) if path.is_dir() else path.read_bytes()


@pytest.mark.parametrize(
    ("name", "format"), [("a.json", "huggingface"), ("a.TIKTOKEN", "tiktoken"), ("a-1.5", "transformers")]
)
def test_export_writes_what_the_command_writes(tmp_path, name, format):
    tokenizer = small()
    tokenizer.save(tmp_path / "model")
    exported = tokenizer.export(tmp_path / name)
    assert exported["format"] == format
    assert tokenizer.export(tmp_path / "named.bin", format=format) == exported
    result = ctok("export", tmp_path / "model", "-o", tmp_path / "command", "--format", format)
    assert content_of(tmp_path / name) == content_of(tmp_path / "named.bin") == content_of(tmp_path / "command")
    assert json.loads(result.stdout or "{}") == exported["arguments"]
    assert exported["note"] in result.stderr.decode()


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("a", {"format": "model"}, "`format` must be one of 'huggingface', 'tiktoken', 'transformers'"),
        ("vocab.txt", {}, "format='transformers'"),
        ("a.model", {}, "neither Unigram nor BPE on characters"),
        ("a.json", {"add_prefix_space": True}, "only for the format transformers"),
        ("a", {"weights": "."}, "only for the format gguf"),
        ("a", {"add_bos_token": True}, "no bos_token to add"),
        ("a.json", {"eos_token": "<s>"}, "Only a folder, a GGUF file or a SentencePiece model holds `eos_token`"),
        ("a.tiktoken", {"chat_template": ""}, "Only a folder or a GGUF file holds `chat_template`"),
        ("a", {"pad_token": "<pad>"}, "not among the special tokens.*add_special_tokens"),
    ],
)
def test_a_refused_export_writes_nothing(tmp_path, name, options, message):
    with pytest.raises(ValueError, match=message):
        small().export(tmp_path / name, **options)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("method", ["export", "save_pretrained", "save_gguf"])
def test_a_misspelled_option_is_refused(tmp_path, method):
    with pytest.raises(TypeError, match=r"no option 'eos_tokn'.*eos_token"):
        getattr(small(), method)(tmp_path / "a", eos_tokn="<s>")
    assert list(tmp_path.iterdir()) == []


def test_each_format_says_why_a_model_does_not_fit():
    plain = small().with_pretokenizer("qwen35").model
    assert [name for name, format in EXPORT_FORMATS.items() if format.obstacle(plain)] == ["sentencepiece"]
    boundless = small(BoundlessBPETokenizer).model
    assert {name for name, format in EXPORT_FORMATS.items() if format.obstacle(boundless)} == {
        "huggingface",
        "tiktoken",
        "gguf",
        "sentencepiece",
    }


def test_from_pretrained_goes_by_a_files_content(tmp_path):
    tokenizer = small()
    tokenizer.save(tmp_path / "ours.tiktoken")
    assert saved_bytes(Tokenizer.from_pretrained(tmp_path / "ours.tiktoken"), tmp_path) == saved_bytes(
        tokenizer, tmp_path
    )
    tokenizer.export(tmp_path / "theirs.model", format="huggingface")
    assert_same_ids(Tokenizer.from_pretrained(tmp_path / "theirs.model"), tokenizer)
    fields = json.loads((tmp_path / "theirs.model").read_bytes())
    (tmp_path / "theirs.model").write_text(json.dumps({"model": fields["model"], **fields}, indent=8))
    assert_same_ids(Tokenizer.from_pretrained(tmp_path / "theirs.model"), tokenizer)
    tokenizer.export(tmp_path / "ranks.json", format="tiktoken")
    with pytest.raises(ValueError, match="from_tiktoken"):
        Tokenizer.from_pretrained(tmp_path / "ranks.json")


@pytest.mark.parametrize("kind", [BPETokenizer, BoundlessBPETokenizer])
def test_from_pretrained_keeps_a_folders_roles(tmp_path, kind):
    tokenizer = small(kind)
    tokenizer.export(tmp_path / "first", **ROLES)
    opened = kind.from_pretrained(tmp_path / "first")
    assert type(opened) is kind
    assert_same_ids(opened, tokenizer)
    opened.export(tmp_path / "second")
    for name in ("tokenizer_config.json", "chat_template.jinja"):
        assert (tmp_path / "second" / name).read_bytes() == (tmp_path / "first" / name).read_bytes()


def test_from_pretrained_names_what_a_folder_lacks_or_has_wrong(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"Has no tokenizer\.json"):
        Tokenizer.from_pretrained(tmp_path)
    shutil.copy(STORED / "folders" / "boundless" / "complex_tokenization.json", tmp_path)
    (tmp_path / "tokenizer_config.json").write_text('{"chat_template": 3}')
    with pytest.raises(ValueError, match=r"tokenizer_config\.json.*Mend it"):
        Tokenizer.from_pretrained(tmp_path)


@pytest.mark.parametrize("source", ["models/bpe.json", "folders/boundless"])
def test_importing_a_model_of_ours_keeps_it(tmp_path, source):
    ctok("import", STORED / source, "-o", tmp_path / "imported")
    assert (tmp_path / "imported").read_bytes() == saved_bytes(Tokenizer.from_pretrained(STORED / source), tmp_path)


def test_a_tekken_file_without_tokens_is_refused(tmp_path):
    config = {"pattern": ".", "default_vocab_size": 0, "default_num_special_tokens": 0}
    (tmp_path / "tekken.json").write_text(json.dumps({"config": config, "vocab": [], "special_tokens": []}))
    with pytest.raises(ValueError, match=r"not a whole tekken\.json.*default_vocab_size"):
        Tokenizer.from_pretrained(tmp_path / "tekken.json")


def test_starting_the_command_loads_no_reader_or_writer():
    program = "import sys, complex_tokenization.cli; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert "numpy" not in modules
    loaded = {name.partition(".interop.")[2] for name in modules if ".interop." in name}
    assert loaded <= {"formats", "protocol", "sources"}
