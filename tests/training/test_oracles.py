import pytest

from complex_tokenization import BPETokenizer
from complex_tokenization.base.token_strings import token_bytes
from complex_tokenization.text.patterns import PATTERNS
from tests.support import corpus


@pytest.mark.parametrize("name", ["en", "hi", "zh"])
def test_lowest_ids_learns_what_rustbpe_learns(name):
    rustbpe = pytest.importorskip("rustbpe")
    texts = corpus(name)[:4000]
    theirs = rustbpe.Tokenizer()
    theirs.train_from_iterator(iter(texts), vocab_size=6000, pattern=PATTERNS["gpt4o"])
    ours = BPETokenizer(units="utf8", tie_break="lowest_ids")
    ours.train(texts, vocab_size=6000)
    vocabulary = {token_bytes(token): token_id for token, token_id in ours.get_vocab().items()}
    assert vocabulary == {bytes(token): rank for token, rank in theirs.get_mergeable_ranks()}
    held_out = corpus(name)[4000:4300]
    assert ours.encode_batch(held_out) == theirs.batch_encode(held_out)
