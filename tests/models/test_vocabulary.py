import json
from dataclasses import replace

import pytest

from complex_tokenization import Tokenizer
from complex_tokenization.models.vocabulary import BYTES, Kind, Vocabulary
from tests.support import saved_bytes, with_model


def test_tokens_of_other_kinds_may_have_an_ordinary_ones_bytes():
    vocabulary = Vocabulary.of([b"A", b"A", b"A", b"", b"B"], special_ids=[1], fallback_ids=[2], added_ids=[4])
    assert vocabulary.ids == {b"A": 0}
    assert vocabulary.kinds == {1: Kind.SPECIAL, 2: Kind.FALLBACK, 3: Kind.UNUSED, 4: Kind.ADDED}
    assert vocabulary.specials.ids == {"A": 1, "B": 4}
    assert vocabulary.tokens_to_decode(skip_special_tokens=True) == [b"A", b"", b"A", b"", b"B"]


def test_dropping_ids_moves_kinds_and_scores_along_and_gives_the_old_ids():
    vocabulary = replace(Vocabulary.of([b"a", b"b", b"<s>", b"c"], special_ids=[2]), scores=(-1, -2, 0, -3))
    smaller, old_ids = vocabulary.keeping({3, 0, 2})
    assert old_ids == (0, 2, 3)
    assert smaller == Vocabulary((b"a", b"<s>", b"c"), {1: Kind.SPECIAL}, (-1, 0, -3))
    assert smaller.with_tokens([b"a", b"d"]).scores == (-1, 0, -3, -3)


def test_an_added_token_may_become_special_but_not_the_other_way():
    vocabulary = Vocabulary().with_special_tokens(["<a>"], Kind.ADDED).with_special_tokens(["<s>"])
    assert vocabulary.with_special_tokens(["<s>"], Kind.ADDED) == vocabulary
    assert vocabulary.with_special_tokens(["<a>"]).kinds == {256: Kind.SPECIAL, 257: Kind.SPECIAL}


@pytest.mark.parametrize(
    "vocabulary",
    [Vocabulary.of([*BYTES, b"A"], fallback_ids=[256]), replace(Vocabulary(), scores=(-0.5,) * 256)],
    ids=["fallback", "scores"],
)
def test_a_file_holds_fallback_bytes_and_scores(vocabulary, tmp_path):
    assert json.loads(saved_bytes(with_model(Tokenizer(), vocabulary=vocabulary), tmp_path))["version"] == 3
    loaded = Tokenizer.load(tmp_path / "saved.json")
    assert loaded.model.vocabulary == vocabulary
    assert loaded.encode("A") == [65]
