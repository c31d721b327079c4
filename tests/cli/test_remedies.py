"""Each refusal of an export or an import says what is wrong, and what it advises works."""

import base64
import json
import re
import shlex
import struct

import pytest
import regex

from complex_tokenization import BNETokenizer, BoundlessBPETokenizer, BPETokenizer, Corpus, SuperBPETokenizer, Tokenizer
from complex_tokenization.cli.options import with_flags
from complex_tokenization.evaluation import evaluate
from tests.support import SAMPLE, ctok, sample_lines, trained

tokenizers = pytest.importorskip("tokenizers")
pytest.importorskip("tiktoken")


def refusal(call, *arguments, **options):
    with pytest.raises((ValueError, OSError)) as caught:
        call(*arguments, **options)
    return str(caught.value)


def error_of(*arguments, **options):
    return ctok(*arguments, check=False, **options).stderr.decode()


def follow(message, command, folder, **values):
    """Run the command that a message quotes, with its placeholders filled in."""
    quoted = re.search(f"`ctok ({command} [^`]+)`", message)[1]
    ctok(*(values.get(word, word) for word in shlex.split(quoted)), cwd=folder)


def small(tokenizer):
    return trained(tokenizer, sample_lines()[:9], 60)


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("kinds")
    tokenizer = small(BPETokenizer())
    tokenizer.save(folder / "ours.json")
    tokenizer.count(["a"]).save(folder / "a.counts")
    tokenizer.to_huggingface().save(str(folder / "theirs.json"))
    (folder / "ranks").write_bytes(b"".join(base64.b64encode(bytes([n])) + b" %d\n" % n for n in range(256)))
    (folder / "tekken.json").write_text(json.dumps({"config": {"default_vocab_size": 9}, "vocab": []}))
    (folder / "a.gguf").write_bytes(b"GGUF" + struct.pack("<IQQ", 3, 0, 0))
    with (folder / "large.gguf").open("wb") as file:
        file.write(b"GGUF")
        file.truncate(2_000_000_000)
    (folder / "wide.json").write_text((folder / "theirs.json").read_text(encoding="utf-8"), encoding="utf-16")
    (folder / "pointer.json").write_text("version https://git-lfs.github.com/spec/v1\n")
    with (folder / "pieces.model").open("wb") as file:
        trainer = pytest.importorskip("sentencepiece").SentencePieceTrainer
        trainer.train(sentence_iterator=iter(["ab ba"]), model_writer=file, model_type="char", minloglevel=2)
    return folder


READERS = {
    "load": Tokenizer.load,
    "huggingface": Tokenizer.from_huggingface,
    "tiktoken": lambda path: Tokenizer.from_tiktoken(path, pretokenizer="gpt4"),
    "evaluate": lambda path: evaluate([path], {"text": ["a"]}),
}


@pytest.mark.parametrize(
    ("name", "kind", "readers"),
    [
        ("ours.json", "a model of ours", ["load", "huggingface", "evaluate"]),
        ("theirs.json", "a tokenizer.json", ["huggingface", "evaluate"]),
        ("ranks", "a tiktoken rank file", ["tiktoken"]),
        ("a.counts", "a counts file", []),
        ("wide.json", "in UTF-16", []),
        ("pointer.json", "a Git LFS pointer", []),
    ],
)
def test_a_file_of_another_kind_is_named(files, name, kind, readers):
    for reader, read in READERS.items():
        if reader in readers:
            read(files / name)
        else:
            assert f" is {kind}" in refusal(read, files / name)


@pytest.mark.parametrize(
    ("name", "kind", "fault"),
    [
        ("pieces.model", "a SentencePiece model", "its Char model"),
        ("tekken.json", "a Tekken file", "not a whole tekken.json"),
        ("a.gguf", "a GGUF file", "holds no tokenizer"),
        ("large.gguf", "a GGUF file", "not a whole GGUF file"),
    ],
)
def test_an_open_models_file_is_sent_to_the_door_which_names_its_fault(files, name, kind, fault):
    pytest.importorskip("gguf")
    assert f" is {kind}. Open it with Tokenizer.from_pretrained" in refusal(Tokenizer.load, files / name)
    assert fault in refusal(Tokenizer.from_pretrained, files / name)


@pytest.mark.parametrize(
    "command",
    [
        "import {} -o new.json",
        "import {} -o new.json --pretokenizer gpt4",
        "train - --from {} -o new.json --vocab-size 300",
        "score {} a --lm-text -",
        "show {}",
    ],
)
def test_the_commands_name_it_too(files, command):
    assert " is a Git LFS pointer" in error_of(*command.format("pointer.json").split(), cwd=files)


def test_the_advised_commands_make_a_model(files, tmp_path):
    cases = [("ranks", "import", "--pretokenizer", "gpt4"), ("a.counts", "train", "--vocab-size", 257)]
    for name, command, *options in cases:
        assert f"`ctok {command}`" in refusal(Tokenizer.load, files / name)
        ctok(command, files / name, "-o", tmp_path / f"{name}.made", *options)
        Tokenizer.load(tmp_path / f"{name}.made")
    assert "its --pretokenizer to" in error_of("import", files / "ranks", "-o", tmp_path / "x", "--special", "a=300")
    assert "leave them out" in error_of("import", files / "theirs.json", "-o", tmp_path / "x", "--pretokenizer", "gpt4")
    Tokenizer.load(refusal(READERS["tiktoken"], files / "ours.json").partition(" is a model of ours")[0])


def test_only_a_broken_file_is_to_be_fetched_again(files, tmp_path):
    whole = (files / "theirs.json").read_bytes()
    path = tmp_path / "tokenizer.json"
    cases = [(whole[:-9], "Fetch it again"), (b'{"a": 0}', "is JSON, but not"), (b"a\nb", "nor any other tokenizer's")]
    for content, advice in cases:
        path.write_bytes(content)
        assert advice in refusal(READERS["huggingface"], path)
        assert advice in refusal(READERS["evaluate"], path)
    path.write_bytes(whole)
    (tmp_path / "tokenizer_config.json").write_text("{")
    assert re.search("tokenizer_config.json.*remove it", refusal(Tokenizer.from_huggingface, tmp_path))
    (tmp_path / "tokenizer_config.json").unlink()
    Tokenizer.from_huggingface(tmp_path)


@pytest.mark.parametrize(("name", "content"), [("a", b"\x80\x81 1\n"), ("a", b"\0a\0b"), ("a.gz", b"not packed")])
def test_a_bad_rank_file_gets_no_option_that_an_import_lacks(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    message = refusal(READERS["tiktoken"], tmp_path / name)
    assert "rank file" in message
    assert "--" not in with_flags(message)


def test_a_rank_file_may_begin_with_a_byte_order_mark(files, tmp_path):
    (tmp_path / "ranks").write_bytes(b"\xef\xbb\xbf" + (files / "ranks").read_bytes())
    assert READERS["tiktoken"](tmp_path / "ranks").vocab_size == 256


def test_what_cannot_be_imported_can_be_evaluated(tmp_path):
    path = tmp_path / "words.json"
    tokenizers.Tokenizer(tokenizers.models.WordLevel({"?": 0, "a": 1}, "?")).save(str(path))
    assert "`ctok evaluate`" in refusal(Tokenizer.from_huggingface, path)
    ctok("evaluate", path, "--text", SAMPLE)


def test_older_counts_are_not_mended_by_an_upgrade(files, tmp_path):
    (tmp_path / "a.counts").write_bytes((files / "a.counts").read_bytes().replace(b'"version":3', b'"version":0'))
    assert "Count the text again" in refusal(Corpus.load, tmp_path / "a.counts")


def with_pattern(pattern):
    return BPETokenizer(pretokenizer=regex.compile(pattern))


@pytest.mark.parametrize(
    ("refused", "remedy", "mended"),
    [
        (BNETokenizer(), "Train BPE", BPETokenizer()),
        (BoundlessBPETokenizer(), "whole_words=False", SuperBPETokenizer(whole_words=False)),
        (BPETokenizer(scripts=["hebrew"]), "without scripts", BPETokenizer()),
        (BPETokenizer("utf8_clusters"), "utf8_characters units", BPETokenizer("utf8_characters")),
        (BPETokenizer("characters"), "utf8_characters units", BPETokenizer("utf8_characters")),
        (BPETokenizer(normalizer="nfc"), "without one", BPETokenizer()),
        (BPETokenizer(special_tokens=["<a>", "<a>b"]), "another text", BPETokenizer(special_tokens=["<a>", "<b>"])),
        (BPETokenizer(pretokenizer=["gpt4", "gpt2"]), "single pattern", BPETokenizer(pretokenizer="gpt4o")),
        (with_pattern(r"\w*"), "at least one character", with_pattern(r"\w+")),
        (with_pattern(r"\w+\b"), "a pattern without that", with_pattern(r"\w+")),
        (with_pattern(r"(?i)\w+"), "without flags", with_pattern(r"\w+")),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_each_reason_not_to_export_has_its_own_remedy(refused, remedy, mended, tmp_path):
    message = refusal(small(refused).to_tiktoken)
    assert remedy in message
    assert "plain BPE" not in message
    small(mended).to_tiktoken()
    if "`to_huggingface`" in message:
        refused.to_huggingface()
    else:
        assert "`save_pretrained`" in message
        assert remedy in refusal(refused.to_huggingface)
        refused.save_pretrained(tmp_path)


def test_a_token_that_is_made_twice():
    tokenizer = BPETokenizer()
    tokenizer.add_merges([("a", "b"), ("b", "c"), ("ab", "c"), ("a", "bc")])
    assert re.search("'abc'.*only the first merge", refusal(tokenizer.to_huggingface))
    mended = BPETokenizer()
    mended.add_merges(tokenizer.get_merges()[:-1])
    mended.to_huggingface()


@pytest.mark.parametrize("tokenizer", [BoundlessBPETokenizer(), BPETokenizer(normalizer="nfc")], ids=["folder", "json"])
def test_the_advised_export_command_works(tokenizer, tmp_path):
    tokenizer.save(tmp_path / "MODEL")
    follow(error_of("export", "MODEL", "-o", "a.tiktoken", cwd=tmp_path), "export", tmp_path)


def test_a_role_needs_a_special_token(files, tmp_path):
    message = error_of("export", files / "ours.json", "-o", tmp_path / "f", "--eos-token", "<e>")
    assert "as --special when you train" in message
    ctok("train", SAMPLE, "--from", files / "ours.json", "-o", tmp_path / "m", "--vocab-size", 320, "--special", "<e>")
    ctok("export", tmp_path / "m", "-o", tmp_path / "f", "--eos-token", "<e>")


@pytest.mark.parametrize("name", ["vocab.txt", "Vocab.TXT", "tekken.json", "vocab.json"])
def test_the_name_of_another_format_is_refused(files, tmp_path, name):
    assert "--format transformers" in error_of("export", files / "ours.json", "-o", tmp_path / name)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("words", ["model-v1.5", "Qwen2.5-0.5B", "whisper.en", "x.gguf --format transformers"])
def test_a_folder_may_have_a_dot(files, tmp_path, words):
    ctok("export", files / "ours.json", "-o", *words.split(), cwd=tmp_path)
    assert (tmp_path / words.split()[0] / "tokenizer.json").is_file()
