"""Ids that are given with special tokens are honoured or refused."""

import pytest

from complex_tokenization import BPETokenizer, Tokenizer
from complex_tokenization.tuning import tune


@pytest.mark.parametrize(
    "take",
    [
        lambda tokens: BPETokenizer(special_tokens=tokens),
        lambda tokens: Tokenizer().add_special_tokens(tokens),
        lambda tokens: tune(["a b"], 300, special_tokens=tokens),
    ],
)
def test_other_ids_are_refused(take):
    with pytest.raises(ValueError, match="'<pad>' gets the id 256, not 0"):
        take({"<pad>": 0})


def test_the_ids_that_they_get_are_taken():
    ids = {"<pad>": 256, "<s>": 257}
    assert Tokenizer(special_tokens=ids).special_tokens == ids
