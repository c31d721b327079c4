import json
import warnings
from functools import cache, partial
from random import Random

import pytest
import regex

from complex_tokenization import BNETokenizer, BoundlessBPETokenizer, BPETokenizer, SuperBPETokenizer, Tokenizer
from complex_tokenization.interop.rank_file import to_rank_file
from tests.support import (
    CORPORA,
    GPT2,
    corpus,
    ctok,
    hub_file,
    random_texts,
    sample_lines,
    trained,
)

tokenizers = pytest.importorskip("tokenizers")
pytest.importorskip("tiktoken")

EXPORTABLE = {
    "default": BPETokenizer,
    "utf8-gpt2": partial(BPETokenizer, "utf8", pretokenizer="gpt2"),
    "gpt4": partial(BPETokenizer, pretokenizer="gpt4"),
    "super-parts": partial(SuperBPETokenizer, whole_words=False),
    "characters": partial(BPETokenizer, "characters"),
    "none": partial(BPETokenizer, pretokenizer="none"),
    "regex": partial(BPETokenizer, pretokenizer=regex.compile(r" ?\w+|[\d.]{1,2}(?!\n)")),
}
TRICKY = [*"aAsStl1'  \t\r\n\n/.\0\x1c\x85\xa0ſé林\u05b8²\u200d", "<s>", "1234567"]


def assert_same_ids(tokenizer, texts, with_tiktoken=True):
    ids = tokenizer.encode_batch(texts, allowed_special="all")
    exported = tokenizer.to_huggingface()
    assert [each.ids for each in exported.encode_batch_fast(texts)] == ids
    assert exported.decode_batch(ids, skip_special_tokens=False) == list(map(tokenizer.decode, ids))
    if with_tiktoken:
        assert list(map(partial(tokenizer.to_tiktoken().encode, allowed_special="all"), texts)) == ids


@cache
def multilingual(name):
    tokenizer = EXPORTABLE[name](special_tokens=["<s>"])
    tokenizer.train((line for each in CORPORA for line in corpus(each)[::30]), vocab_size=12_000)
    return tokenizer


@pytest.mark.parametrize("corpus_name", CORPORA)
def test_exports_give_our_ids_on_the_corpora(corpus_name, tmp_path):
    lines = corpus(corpus_name)
    assert_same_ids(multilingual("default"), lines)
    for name in ("utf8-gpt2", "super-parts", "characters"):
        assert_same_ids(multilingual(name), lines[::20], with_tiktoken=name != "characters")
    multilingual("default").save_pretrained(tmp_path)
    automatic = pytest.importorskip("transformers").AutoTokenizer.from_pretrained(tmp_path)
    assert automatic(lines[::20]).input_ids == multilingual("default").encode_batch(lines[::20])


@pytest.mark.parametrize("name", EXPORTABLE)
def test_exports_give_our_ids_on_tricky_text(name):
    for seed in range(60):
        random = Random(seed)
        alphabet = random.sample(TRICKY, 6)
        tokenizer = trained(EXPORTABLE[name](special_tokens=["<s>"]), random_texts(random, alphabet, 9, 60), 40)
        assert_same_ids(tokenizer, random_texts(random, [*alphabet * 4, *TRICKY], 30, 50), name != "characters")


@pytest.mark.filterwarnings("ignore:Encoding never gives")
def test_merges_in_any_order_export_exactly_or_not_at_all():
    exported = {"to_huggingface": 0, "to_tiktoken": 0}
    for seed in range(400):
        random = Random(seed)
        tokens, tokenizer = ["a", "b", "\\xc3", "\\xa9"], BPETokenizer(("utf8", "utf8_characters")[seed % 2])
        for _ in range(random.randint(1, 6)):
            tokenizer.add_merges([random.choices(tokens, k=2)])
            tokens.append(tokenizer.id_to_token(tokenizer.vocab_size - 1))
        texts = random_texts(random, "abé", 40, 9)
        for method in exported:
            try:
                other = getattr(tokenizer, method)()
            except ValueError:
                continue
            exported[method] += 1
            assert [getattr(ids, "ids", ids) for ids in map(other.encode, texts)] == tokenizer.encode_batch(texts)
    assert 50 < exported["to_tiktoken"] < exported["to_huggingface"] < 400


def with_merges(tokenizer, *merges):
    with warnings.catch_warnings(action="ignore"):  # Some are never applied.
        tokenizer.add_merges(map(tuple, merges))
    return tokenizer


@pytest.mark.parametrize(
    ("tokenizer", "reason"),
    [
        (with_merges(BNETokenizer(), "abc"), "three or more"),
        (BoundlessBPETokenizer(), "whole token"),
        (BPETokenizer("utf8_clusters"), "utf8_clusters"),
        (BPETokenizer(scripts=["hangul"]), "scripts"),
        (BPETokenizer(special_tokens=["a"]), "named 'a'"),
        (BPETokenizer(special_tokens=["<é>"]), "stood for bytes"),
        (BPETokenizer(pretokenizer=regex.compile(r"\p{N}{1,3}+|x$")), "syntax"),
        (BPETokenizer(pretokenizer=tokenizers.pre_tokenizers.Whitespace()), "Whitespace"),
        (trained(BPETokenizer("characters", pretokenizer="none"), ["<0xC3>"], 5), "as a byte"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_be_exact_is_refused_with_the_way_out(tokenizer, reason):
    with pytest.raises(ValueError, match=f"{reason}.*save_pretrained"):
        tokenizer.to_huggingface()


def test_a_repeated_pair_keeps_its_first_rank(tmp_path):
    tokenizer = Tokenizer.from_huggingface(hub_file(GPT2))
    with warnings.catch_warnings(action="ignore"):
        tokenizer.add_merges([(" ", "t")])
    assert tokenizer.encode(" the") == [262]
    assert_same_ids(tokenizer, [" the", *sample_lines()])
    tokenizer.save_pretrained(tmp_path)
    assert tokenizers.Tokenizer.from_file(str(tmp_path / "tokenizer.json")).encode(" the").ids == [262]


def assert_only_its_own_text_gets_a_special_id(tokenizer, texts, folder):
    assert_same_ids(tokenizer, texts, with_tiktoken=False)
    tokenizer.save_pretrained(folder)
    loaded = pytest.importorskip("transformers").AutoTokenizer.from_pretrained(folder)
    assert loaded(texts).input_ids == tokenizer.encode_batch(texts, allowed_special="all")
    assert loaded(texts, split_special_tokens=True).input_ids == tokenizer.encode_batch(texts)


@pytest.mark.parametrize("normalizer", [None, "nfc"])
def test_a_special_character_under_byte_fallback(normalizer, tmp_path):
    early = trained(BPETokenizer("characters", normalizer=normalizer, special_tokens=["é"]), ["ab ab"], 2)
    with pytest.raises(ValueError, match=r"ordinary text could get.*after training"):
        early.to_huggingface()
    late = trained(BPETokenizer("characters", normalizer=normalizer, special_tokens=["<s>"]), ["ab ab"], 2)
    late.add_special_tokens(["<t>", "é", "<u>"])
    assert_only_its_own_text_gets_a_special_id(late, ["e\u0301", "abé<s><t><u>"], tmp_path)


def test_a_special_word_under_ignore_merges(tmp_path):
    (tmp_path / "ranks").write_bytes(to_rank_file({bytes([byte]): byte for byte in range(256)}))
    specials = {"<|end|>": 256, "END": 257}
    tokenizer = Tokenizer.from_tiktoken(tmp_path / "ranks", pretokenizer="gpt4", special_tokens=specials)
    assert_only_its_own_text_gets_a_special_id(tokenizer, ["END", "a\nEND<|end|>"], tmp_path / "folder")
    with pytest.raises(ValueError, match=r"ordinary text could get.*'END'"):
        trained(tokenizer, ["ab ab"], 1).to_huggingface()
    tokenizer = Tokenizer.from_tiktoken(tmp_path / "ranks", pretokenizer="gpt4", special_tokens={"<|end|>": 256})
    assert_only_its_own_text_gets_a_special_id(trained(tokenizer, ["ab ab"], 1), ["ab<|end|>"], tmp_path / "folder")


def test_tiktoken_is_refused_more():
    for tokenizer in (
        with_merges(BPETokenizer(), "bc", "ab", ("ab", "c")),
        BPETokenizer("characters"),
        BPETokenizer(normalizer="nfc"),
        BPETokenizer(special_tokens=["<a>", "<a>b"]),
        BPETokenizer(pretokenizer=["gpt4", "gpt2"]),
    ):
        tokenizer.to_huggingface()
        with pytest.raises(ValueError, match="tiktoken cannot express"):
            tokenizer.to_tiktoken()


def test_a_long_run_that_superword_does_not_match_goes_to_tiktoken():
    tokenizer = trained(SuperBPETokenizer(2, whole_words=False), ["ab ab ab"], 4)
    assert_same_ids(tokenizer, ["ab" * 1_100_000, "ab " * 20_000])


def test_nfc_is_what_tokenizers_does(engine):
    texts = ["e\u0301 é e\u0301<s>\u0338 \u1112\u1161\u11ab", "plain", "A\u030a"]
    tokenizer = trained(BPETokenizer(normalizer="nfc", special_tokens=["<s>", "<Å"], engine=engine), texts, 9)
    assert tokenizer.get_merges()[0] == ("\\xc3", "\\xa9")
    assert tokenizer.decode(tokenizer.encode("e\u0301")) == "é"
    assert tokenizer.encode_with_offsets("xe\u0301y")[1] == [(0, 1), (1, 3), (3, 4)]
    assert tokenizer.encode("<A\u030a", allowed_special="all") == tokenizer.encode("<Å")
    assert_same_ids(
        trained(BPETokenizer(normalizer="nfc", special_tokens=["<s>"], engine=engine), texts, 9), texts, False
    )


def test_the_commands_export_and_import(tmp_path):
    tokenizer = trained(BPETokenizer(special_tokens=["<s>"]), sample_lines(), 300)
    tokenizer.save(model := tmp_path / "model.json")
    printed = json.loads(ctok("export", model, "-o", tmp_path / "a.tiktoken").stdout)
    assert printed["special_tokens"] == {"<s>": 256}
    ctok("export", model, "-o", tmp_path / "a.json")
    ctok("export", model, "-o", tmp_path / "folder", "--eos-token", "<s>")
    texts = [*sample_lines(), "a<s>"]
    for source, *options in (["a.json"], ["folder"], ["a.tiktoken", "--pretokenizer", "gpt4o", "--special", "<s>=256"]):
        ctok("import", tmp_path / source, "-o", tmp_path / "back.json", *options)
        back = Tokenizer.load(tmp_path / "back.json")
        assert str(back.model.phase.pretokenizer) == "gpt4o"
        assert back.encode_batch(texts, allowed_special="all") == tokenizer.encode_batch(texts, allowed_special="all")
    assert b"--pretokenizer" in ctok("import", tmp_path / "a.tiktoken", "-o", model, check=False).stderr
    BoundlessBPETokenizer().save(model)
    before = (tmp_path / "a.json").read_bytes()
    assert b"`ctok export MODEL -o FOLDER`" in ctok("export", model, "-o", tmp_path / "a.json", check=False).stderr
    assert (tmp_path / "a.json").read_bytes() == before
