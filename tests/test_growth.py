"""NFC and special tokens cost what the text costs."""

import re
import subprocess
import sys
import unicodedata
from random import Random

import pytest

from complex_tokenization import Tokenizer
from complex_tokenization.base import _native
from complex_tokenization.model.vocabulary import Kind
from complex_tokenization.text import unicode_forms
from complex_tokenization.text.specials import SpecialFinder, SpecialTokens
from complex_tokenization.text.unicode_forms import nfc
from tests.support import random_texts, with_model

MARKS = "\u0301\u0323\u0308\u0344\u0345\u0334\u05b8\u0f71\u0f72\u0f73\u0f75\u0f81\u3099\U0001d165"
STARTERS = "aeuαᾂǖệ각가\u1100\u1161\u11a8\u0b47\u0b3e\u0dd9\u0dcf\u0dca\u0958\u212bか\ud800"


@pytest.mark.parametrize("stretch", [1, 2, 5])
def test_nfc_is_unicodedatas_wherever_the_text_is_cut(monkeypatch, stretch):
    monkeypatch.setattr(unicode_forms, "_STRETCH", stretch)
    random = Random(stretch)
    for _ in range(5000):
        alphabet = random.sample(MARKS, random.randint(0, 5)) + random.sample(STARTERS, random.randint(1, 4))
        text = "".join(random.choices(alphabet, k=30))
        assert nfc(text) == unicodedata.normalize("NFC", text), ascii(text)
    composed = "".join(each for each in map(chr, range(0x30000)) if unicodedata.normalize("NFD", each) != each)
    for text in (composed, unicodedata.normalize("NFD", composed)):
        assert nfc(text) == unicodedata.normalize("NFC", text)


def test_a_long_run_of_marks_is_normalized_on_every_path():
    """Each of these calls would take minutes if the marks were ordered by insertion."""
    code = r"""if True:
        from complex_tokenization import Tokenizer
        from complex_tokenization.text.unicode_forms import nfc

        count = 300_000
        text = "a" + "\u0301\u0323" * count
        normal = "\u1ea1" + "\u0323" * (count - 1) + "\u0301" * count
        assert nfc("\u0f73" * count) == "\u0f71" * count + "\u0f72" * count
        tokenizer = Tokenizer("utf8", normalizer="nfc", special_tokens=["<s>"])
        ids = list(normal.encode())
        assert tokenizer.encode(text + "<s>", allowed_special="all") == [*ids, 256]
        assert tokenizer.encode_batch([text, normal]) == [ids, ids]
        assert tokenizer.encode_with_offsets(text) == (ids, [(0, len(text))] * len(ids))
        assert tokenizer.count([text]).total_bytes == len(ids)
        assert bytes(tokenizer.graph(text)) == normal.encode()
    """
    subprocess.run([sys.executable, "-c", code], check=True, timeout=120)


def test_ctrl_c_is_seen_between_short_calls(monkeypatch):
    unordered = []

    def normalize(form, text):
        if "\u0301\u0323" in text or "e\u0301" in text:
            unordered.append(len(text))
        return unicodedata.normalize(form, text)

    monkeypatch.setattr(unicode_forms, "normalize", normalize)
    nfc("e\u0301 " * 50_000)
    nfc("x" + "\u0301\u0323" * 50_000)
    assert max(unordered) < 5000


def test_the_finder_takes_the_leftmost_and_then_the_longest():
    for seed in range(500):
        random = Random(seed)
        alphabet = random.sample("ab^]\\-[é𠮷😀", 3)
        specials = {"".join(random.choices(alphabet, k=random.randint(1 + seed % 5, 6))) for _ in range(8)}
        pattern = "|".join(map(re.escape, sorted(specials, key=len, reverse=True)))
        for text in random_texts(random, [*alphabet, *sorted(specials)]):
            assert SpecialFinder(specials).cut(text) == re.split(f"({pattern})", text)


class Watched(str):
    """A special token that tells when it is hashed, compared or measured."""

    touches = 0

    def __hash__(self):
        Watched.touches += 1
        return super().__hash__()

    def __eq__(self, other):
        Watched.touches += 1
        return super().__eq__(other)

    def __len__(self):
        Watched.touches += 1
        return super().__len__()


@pytest.mark.parametrize("normalizer", [None, "nfc"])
@pytest.mark.parametrize("allowed", ["all", (), ["<7>"]])
def test_later_calls_do_not_go_through_the_special_tokens(engine, normalizer, allowed):
    specials = [Watched(f"<{number}>") for number in range(2000)]
    tokenizer = Tokenizer(special_tokens=specials[:1000], normalizer=normalizer, engine=engine)
    vocabulary = tokenizer.model.vocabulary.with_special_tokens(specials[1000:], Kind.ADDED)
    # Its own texts are decoded from its tokens, and would not be watched.
    vars(vocabulary)["specials"] = SpecialTokens(dict(zip(specials, range(256, 2256), strict=True)), specials[1000:])
    with_model(tokenizer, vocabulary=vocabulary)
    text = "e\u0301<7><1999>"

    def use():
        tokenizer.encode(text, allowed_special=allowed, dropout=0.5)
        tokenizer.encode_batch([text], allowed_special=allowed)
        tokenizer.encode_to_numpy([text], allowed_special=allowed)
        return tokenizer.encode_with_offsets(text, allowed_special=allowed)[0]

    assert use()[-1] == 256 + 1999
    Watched.touches = 0
    use()
    assert Watched.touches < 200
    assert vocabulary.specials.to_find(allowed) is vocabulary.specials.to_find(allowed)


@pytest.mark.parametrize("normalizer", [None, "nfc"])
def test_counting_prepares_the_special_tokens_once(monkeypatch, normalizer):
    made = []
    make = _native.Stages
    monkeypatch.setattr(_native, "Stages", lambda *given, **named: made.append(given) or make(*given, **named))
    monkeypatch.setattr("complex_tokenization.corpus.corpus.BATCH_LENGTH", 10)
    assert Tokenizer(special_tokens=["<s>"], normalizer=normalizer).count(["a<s>b"] * 50).total_bytes == 100
    assert len(made) == 1
