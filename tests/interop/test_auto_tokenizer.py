"""A folder gives the ids and the padding side that AutoTokenizer gives it."""

import json

import pytest

from complex_tokenization import BPETokenizer, Tokenizer
from complex_tokenization.adaptation import adapt
from tests.interop.makers import MISTRAL, MISTRAL_V7
from tests.support import makers_file, sample_lines, trained

transformers = pytest.importorskip("transformers")

TEXTS = [
    "a</s>b",
    " a",
    "  a",
    "",
    " ",
    "<s> a</s>",
    "[REF]a [/REF] b[INST]c",
    "x\u2581y\n𒀀",
    "a<tool>",
    "HelloWorld it's 123",
]
TEXTS += [f"a{' ' * count}b" for count in range(2, 40)]


def folder_of(folder, model_type=None, **configuration):
    folder.mkdir(exist_ok=True)
    (folder / "tokenizer_config.json").write_text(json.dumps(configuration))
    if model_type:
        (folder / "config.json").write_text(json.dumps({"model_type": model_type, "transformers_version": "4.50.0"}))
    return folder


def assert_as_auto(ours, folder, texts=TEXTS):
    theirs = transformers.AutoTokenizer.from_pretrained(folder)
    roles = ours.model.roles
    before, after = roles.ids_around()
    assert [before + ids + after for ids in ours.encode_batch(texts, allowed_special="all")] == theirs(texts).input_ids
    assert (roles.padding_side or "right") == theirs.padding_side
    return theirs


LISTED = {"2": {"content": "</s>", "special": True, "normalized": True}, "20": {"content": "<tool>", "special": True}}


@pytest.mark.parametrize(
    ("name", "model_type", "options"),
    [
        (MISTRAL, "llama", {"legacy": False, "add_bos_token": True}),
        (MISTRAL, "gemma", {"tokenizer_class": "GemmaTokenizer"}),
        (MISTRAL_V7, "llama", {"legacy": True}),
        (MISTRAL_V7, "mistral", {"add_bos_token": True, "added_tokens_decoder": LISTED}),
        (MISTRAL_V7, "mistral", {"legacy": False}),
    ],
)
def test_a_folder_with_only_a_sentencepiece_file(tmp_path, name, model_type, options):
    folder = folder_of(tmp_path / "first", model_type, **{"tokenizer_class": "LlamaTokenizer", **options})
    (folder / "tokenizer.model").symlink_to(makers_file(name))
    ours = Tokenizer.from_pretrained(folder)
    texts = [*TEXTS, *sample_lines()[:20]]
    assert_as_auto(ours, folder, texts).save_pretrained(tmp_path / "saved again")
    again = Tokenizer.from_pretrained(tmp_path / "saved again")
    assert again.encode_batch(texts, allowed_special="all") == ours.encode_batch(texts, allowed_special="all")
    ours.save_pretrained(tmp_path / "exported")
    assert_as_auto(ours, tmp_path / "exported", texts)


def test_adapting_keeps_them_and_the_file_alone_follows_sentencepiece(tmp_path):
    folder = folder_of(tmp_path / "old", "mistral", tokenizer_class="LlamaTokenizer", legacy=False)
    (folder / "tokenizer.model").symlink_to(makers_file(MISTRAL))
    adapt(folder, ["ქართული ენა"] * 9, tmp_path / "new", add=3)
    assert_as_auto(Tokenizer.from_pretrained(folder), tmp_path / "new")
    theirs = pytest.importorskip("sentencepiece").SentencePieceProcessor(model_file=str(makers_file(MISTRAL)))
    assert Tokenizer.from_pretrained(folder / "tokenizer.model").encode(" a") == theirs.encode(" a")


@pytest.mark.parametrize(
    ("model_type", "declared"),
    [("mistral", "LlamaTokenizer"), ("llama", "LlamaTokenizerFast"), ("qwen2", "LlamaTokenizer"), ("cohere", None)],
)
def test_the_side_is_that_of_the_class_that_is_really_taken(tmp_path, model_type, declared):
    trained(BPETokenizer(), sample_lines()[:9], 20).export(tmp_path / "tokenizer.json")
    folder_of(tmp_path, model_type, tokenizer_class=declared)
    assert_as_auto(Tokenizer.from_pretrained(tmp_path), tmp_path, ["a"])


def test_add_prefix_space_is_honoured_or_refused(tmp_path):
    Tokenizer.from_pretrained(makers_file(MISTRAL)).export(tmp_path / "tokenizer.json")
    folder_of(tmp_path, tokenizer_class="LlamaTokenizer", add_prefix_space=False)
    assert_as_auto(Tokenizer.from_pretrained(tmp_path), tmp_path)
    trained(BPETokenizer(pretokenizer="gpt2"), sample_lines()[:9], 20).export(tmp_path / "tokenizer.json")
    folder_of(tmp_path, tokenizer_class="GPT2Tokenizer", add_prefix_space=True)
    with pytest.raises(ValueError, match=r"add_prefix_space of its tokenizer_config\.json.*Set that to false"):
        Tokenizer.from_pretrained(tmp_path)
    for declared, wanted in (("GPT2Tokenizer", False), ("PreTrainedTokenizerFast", True)):
        folder_of(tmp_path, tokenizer_class=declared, add_prefix_space=wanted)
        assert_as_auto(Tokenizer.from_pretrained(tmp_path), tmp_path)


def test_fix_mistral_regex(tmp_path):
    tokenizer = trained(BPETokenizer(pretokenizer="llama3"), TEXTS * 2, 60)
    content = json.loads(tokenizer.to_huggingface().to_str())
    vocab = content["model"]["vocab"]
    vocab |= {f"filler{number}": number for number in range(len(vocab), 100_001)}  # transformers mends no smaller one.
    (tmp_path / "tokenizer.json").write_text(json.dumps(content))
    for model_type, pattern in (("mistral", "tekken"), ("llama", "llama3")):
        folder_of(tmp_path, model_type, tokenizer_class="PreTrainedTokenizerFast", fix_mistral_regex=True)
        ours = Tokenizer.from_pretrained(tmp_path)
        assert_as_auto(ours, tmp_path)
        assert str(ours.model.phase.pretokenizer) == pattern
        assert (ours.encode_batch(TEXTS) == tokenizer.encode_batch(TEXTS)) == (pattern == "llama3")
