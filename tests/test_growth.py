"""NFC and special tokens cost what the text costs."""

import re
import subprocess
import sys
from random import Random

import pytest

from complex_tokenization import Tokenizer
from complex_tokenization.base import _native
from complex_tokenization.models.vocabulary import Kind
from complex_tokenization.text.specials import SpecialFinder, SpecialTokens
from tests.support import random_texts, with_model


def test_a_long_run_of_marks_is_normalized_on_every_path():
    """Each of these calls would take minutes if the marks were ordered by insertion."""
    code = r"""if True:
        from complex_tokenization import Tokenizer
        from complex_tokenization.text.normalizers import NFC

        count = 300_000
        text = "a" + "\u0301\u0323" * count
        normal = "\u1ea1" + "\u0323" * (count - 1) + "\u0301" * count
        assert NFC.apply("\u0f73" * count) == "\u0f71" * count + "\u0f72" * count
        tokenizer = Tokenizer("utf8", normalizer="nfc", special_tokens=["<s>"])
        ids = list(normal.encode())
        assert tokenizer.encode(text + "<s>", allowed_special="all") == [*ids, 256]
        assert tokenizer.encode_batch([text, normal]) == [ids, ids]
        assert tokenizer.encode_with_offsets(text) == (ids, [(0, len(text))] * len(ids))
        assert tokenizer.count([text]).total_bytes == len(ids)
        assert bytes(tokenizer.graph(text)) == normal.encode()
    """
    subprocess.run([sys.executable, "-c", code], check=True, timeout=120)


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
