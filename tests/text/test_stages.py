"""What happens before words: the native core against its twin, `unicodedata` and tokenizers."""

import unicodedata
from random import Random

import pytest

from complex_tokenization import Tokenizer
from complex_tokenization.interop.named_bpe import LETTERS
from complex_tokenization.text.unicode_forms import native_nfc
from tests.support import on_engine

MARKS = "\u0301\u0323\u0308\u0344\u0345\u0334\u05b8\u0f71\u0f72\u0f73\u0f75\u0f81\u3099\U0001d165"
STARTERS = "aeuαᾂǖệ각가\u1100\u1161\u11a8\u0b47\u0b3e\u0dd9\u0dcf\u0dca\u0958\u212bか"


def test_native_nfc_is_unicodedatas():
    random = Random(0)
    for _ in range(20_000):
        alphabet = random.sample(MARKS, random.randint(0, 5)) + random.sample(STARTERS, random.randint(1, 4))
        text = "".join(random.choices(alphabet, k=random.choice([2, 30])))
        assert native_nfc().normalize(text) == unicodedata.normalize("NFC", text), ascii(text)
    every = "".join(map(chr, [*range(0xD800), *range(0xE000, 0x110000)]))
    for text in (every, unicodedata.normalize("NFD", every), every[:0x20000][::-1]):
        assert native_nfc().normalize(text) == unicodedata.normalize("NFC", text)


def test_nfc_is_applied_in_encoding_and_counting():
    tokenizer = Tokenizer("utf8", normalizer="nfc")
    assert tokenizer.encode_batch(["é", "e\u0301"]) == [[0xC3, 0xA9]] * 2
    assert tokenizer.count(["e\u0301"]).total_bytes == 2


def their_tokenizer(tokenizers, shape):
    normalizers, steps = tokenizers.normalizers, tokenizers.pre_tokenizers
    if shape in ("bytes", "nfc"):
        names = sorted(LETTERS.values())
    else:
        names = [*(f"<0x{byte:02X}>" for byte in range(256)), "▁", "a", "b"]
    space = "Ġ" if "Ġ" in names else "▁"
    merges = [(space, "a"), (space, space), ("a", "b")]
    ids = {name: token_id for token_id, name in enumerate([*names, *map("".join, merges)])}
    theirs = tokenizers.Tokenizer(tokenizers.models.BPE(ids, merges, byte_fallback=space == "▁"))
    marking = normalizers.Replace(" ", "▁")
    prefixing = normalizers.Sequence([normalizers.Prepend("▁"), marking])
    theirs.normalizer = {"nfc": normalizers.NFC(), "marker": marking, "prefix": prefixing}.get(shape)
    if space == "Ġ":
        theirs.pre_tokenizer = steps.ByteLevel(add_prefix_space=False)
    elif theirs.normalizer is None:
        theirs.pre_tokenizer = steps.Metaspace(prepend_scheme=shape, split=shape == "always")
    return theirs


@pytest.mark.parametrize("shape", ["bytes", "nfc", "marker", "prefix", "first", "always", "never"])
def test_the_flags_of_added_tokens_work_as_in_tokenizers(tmp_path, shape):
    tokenizers = pytest.importorskip("tokenizers")
    for seed in range(25):
        random = Random(seed)
        theirs = their_tokenizer(tokenizers, shape)
        for text in ("<x>", "<x>>", "<ś>"):
            lstrip, rstrip, normalized, special = (random.random() < 0.4 for _ in range(4))
            normalized &= shape in ("bytes", "nfc") or not (lstrip or rstrip)  # That is refused.
            token = tokenizers.AddedToken(text, lstrip=lstrip, rstrip=rstrip, normalized=normalized, special=special)
            theirs.add_tokens([token])
        theirs.save(str(tmp_path / "tokenizer.json"))
        ours = Tokenizer.from_pretrained(tmp_path / "tokenizer.json")
        parts = ["<x>", "<ś>", "<s\u0301>", *"ab>   \n\u3000▁"]
        texts = ["".join(random.choices(parts, k=random.randint(0, 8))) for _ in range(40)]
        expected = [theirs.encode(text).ids for text in texts]
        assert ours.encode_batch(texts, allowed_special="all") == expected
        assert on_engine(ours, "reference").encode_batch(texts, allowed_special="all") == expected
        assert [each.ids for each in ours.to_huggingface().encode_batch(texts)] == expected
        assert list(map(ours.decode, expected)) == list(map(on_engine(ours, "reference").decode, expected))
