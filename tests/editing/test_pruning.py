from math import inf, log, nextafter
from random import Random

import pytest

from complex_tokenization import BPETokenizer, Tokenizer, UnigramTokenizer
from complex_tokenization.editing import trimming
from tests.interop.makers import LLAMA3
from tests.support import VARIANTS, each_units, each_variant, makers_file, on_engine, random_texts, saved_bytes, trained


@each_variant
@each_units
def test_what_stays_encodes_as_it_did(variant, units, tmp_path):
    for seed in range(6):
        random = Random(f"{variant} {units} {seed}")
        texts = random_texts(random, "aab 林", 8, 20)
        parent = trained(VARIANTS[variant](units=units, special_tokens=["<s>"]), texts, 30)
        size = random.randint(len(parent.model.base_ids()), parent.vocab_size)
        smaller = parent.pruned(texts[:2], size)
        assert saved_bytes(on_engine(parent, "reference").pruned(texts[:2], size), tmp_path) == saved_bytes(
            smaller, tmp_path
        )
        loaded, parent_ids = Tokenizer.load(tmp_path / "saved.json"), smaller.parent_ids
        assert list(map(parent.id_to_token, parent_ids)) == list(map(loaded.id_to_token, range(size)))
        for text in texts:
            assert loaded.decode(loaded.encode(text)) == text
            if variant != "super-parts" and set(parent.encode(text)) <= set(parent_ids):
                assert [parent_ids[each] for each in loaded.encode(text)] == parent.encode(text)


def test_the_least_used_leaf_goes_and_its_uses_pass_to_its_parts():
    parent = BPETokenizer()
    parent.add_merges([("a", "b"), ("ab", "c"), ("x", "y"), ("p", "q")])
    texts = {"abc": 3, "ab": 2, "xy": 4, "pq": 9}
    assert [sorted(parent.pruned(texts, size).parent_ids[256:]) for size in (259, 258)] == [[256, 258, 259], [256, 259]]
    with pytest.raises(ValueError, match="between 256 and 260"):
        parent.pruned(texts, 255)


def test_trimming_does_not_hang_on_the_last_bit_of_a_logarithm(monkeypatch):
    """A token that is alone in its script is as likely as any other such."""
    tokenizer = trained(UnigramTokenizer(), {"a": 50, "б": 90, "א": 110, "क": 130, "ก": 170}, vocab_size=260)
    counts = tokenizer.count(["a"]).counts
    random = Random(0)
    monkeypatch.setattr(trimming, "log", lambda number: nextafter(log(number), random.choice([-inf, inf])))
    assert len({trimming.trimmed(tokenizer.model, counts, 258, (), 1).model.parent_ids for _ in range(9)}) == 1


def test_llama_3_stays_exportable_and_its_start_token_can_be_traced():
    pytest.importorskip("tokenizers")
    llama, text = Tokenizer.from_pretrained(makers_file(LLAMA3), family="llama3"), "Antidisestablishment नमस्ते"
    for smaller in (llama.pruned([text], 3000), llama.truncated(3000)):
        assert smaller.parent_ids[smaller.special_tokens["<|begin_of_text|>"]] == 128_000
        assert smaller.to_huggingface().encode(text, add_special_tokens=False).ids == smaller.encode(text)
    assert llama.pruned([text], 3000).tokenize(text) == llama.tokenize(text)
