"""The native counts equal those from offsets, which define the figures."""

import sys
from random import Random

import pytest

from complex_tokenization import Tokenizer
from complex_tokenization.base import _native
from complex_tokenization.evaluation.metrics import Text, measure
from complex_tokenization.evaluation.subjects import OwnSubject
from tests.interop.makers import MISTRAL_V7
from tests.support import VARIANTS, makers_file, random_texts, sample_lines, trained

ALPHABET = [
    *"ab  \r\n\té\u0301\u0600בְּ֑क्षि각\u1100\u1161中▁",
    "\r\n",
    "👩‍🔬",
    "🇮🇱",
    "e\u0301",
    "[REF]",
    "|||IP_ADDRESS|||",
]


def assert_counted_alike(tokenizer):
    random = Random(0)
    documents = [*sample_lines(), *(text for _ in range(200) for text in random_texts(random, ALPHABET, length=10))]
    text = Text("text", documents)
    by_offsets = OwnSubject(tokenizer)
    by_offsets.split_counter = None
    assert measure(OwnSubject(tokenizer), text) == measure(by_offsets, text)
    *_, unmatched = OwnSubject(tokenizer).split_counter.count(text.documents, *tokenizer.encode_to_numpy(documents), 2)
    assert len(unmatched) < len(documents) / 2


@pytest.mark.parametrize("variant", ["bpe", "bne", "super"])
@pytest.mark.parametrize(("units", "normalizer"), [("utf8", None), ("utf8_clusters", None), ("characters", "nfc")])
def test_our_own_models(variant, units, normalizer):
    texts = [*sample_lines(), *random_texts(Random(1), ALPHABET, 300)]
    assert_counted_alike(trained(VARIANTS[variant](units=units, normalizer=normalizer), texts, 400))


@pytest.mark.parametrize("variant", ["bpe", "bne", "super"])
@pytest.mark.parametrize(
    ("units", "pretokenizer"), [("utf8", "gpt2"), ("utf8_characters", "gpt4o"), ("characters", "none")]
)
@pytest.mark.parametrize("merges", [30, 400])
def test_models_with_scripts(variant, units, pretokenizer, merges):
    texts = [*sample_lines(), *random_texts(Random(1), ALPHABET, 300)]
    tokenizer = VARIANTS[variant](units=units, pretokenizer=pretokenizer, scripts=["hebrew", "hangul", "signwriting"])
    assert_counted_alike(trained(tokenizer, texts, merges))


@pytest.mark.parametrize("name", [MISTRAL_V7, "olmo_data/tokenizers/allenai_gpt-neox-olmo-dolma-v1_5.json"])
def test_open_models(name):
    assert_counted_alike(Tokenizer.from_pretrained(makers_file(name)))


def test_a_text_has_the_sizes_that_python_gives():
    every_character = "a".join(chr(code) for code in range(sys.maxunicode + 1) if not 0xD800 <= code < 0xE000)
    for document in [every_character, *random_texts(Random(0), ALPHABET, 200)]:
        text = Text("text", [document, "a"])
        expected = [document.encode(), document, document.split(), _native.split_clusters(document)]
        assert [text.bytes, text.characters, text.words, text.clusters] == [len(each) + 1 for each in expected]
