from random import Random

import pytest

from complex_tokenization import BoundlessBPETokenizer, BPETokenizer, Tokenizer
from complex_tokenization.tuning import train_refined
from tests.support import GPT2, VARIANTS, ctok, each_variant, hub_file, random_texts, sample_lines, trained


def ids_after(trees, step):
    """Undo the later merges."""
    ids = []
    for tree in trees:
        ids += ids_after(tree.parts, step) if (tree.step or 0) > step else [tree.id]
    return ids


@each_variant
def test_the_trees_hold_every_stage_of_the_encoding(variant):
    for seed in range(40):
        texts = random_texts(Random(seed), ["1    a", "aé "][seed % 2], 9)
        tokenizer = trained(VARIANTS[variant](), texts, 25)
        for text in texts:
            trees = tokenizer.explain(text)
            assert [tree.id for tree in trees] == tokenizer.encode(text)
            # Up to its transition, SuperBPE encodes under other settings.
            for step in range(13 if variant.startswith("super") else 0, 26, 3):
                leaves = [tokenizer.decode_bytes([each]) for each in ids_after(trees, step)]
                assert leaves == list(tokenizer.graph(text, step).leaves())


def test_one_token_is_explained_by_whichever_merge_made_it():
    tokenizer = trained(BoundlessBPETokenizer(special_tokens=["<s>"]), ["1  1 ", "1  "], 20)
    made = {tuple(part.token for part in tree.parts) for tree in tokenizer.explain("1  <s>", allowed_special="all")}
    assert made == {("1", "  "), ()}


def test_groups_and_deep_trees_and_imported_models():
    tokenizer = trained(BPETokenizer(scripts=["hebrew"]), ["בָּׁ בָׁ בָׁ"], 9)
    assert [tree.id for tree in tokenizer.explain("בָּׁ")] == tokenizer.encode("בָּׁ")
    deep = BPETokenizer(pretokenizer="none")
    deep.add_merges([("a" + "b" * length, "b") for length in range(1500)])
    assert len(str(*deep.explain("a" + "b" * 1500)).splitlines()) == 3001
    hub_file(GPT2)
    assert str(*Tokenizer.from_pretrained(GPT2).explain(" the")).splitlines()[:2] == [
        '" the"  merge 7',
        '├─ " t"  merge 1',
    ]
    with pytest.raises(ValueError, match="no merges"):
        train_refined(BPETokenizer(), sample_lines(), 300, rule="fewest").explain("a")


def test_show_explains_and_compares(tmp_path):
    trained(BPETokenizer(), ["low"], 2).save(tmp_path / "a.json")
    BPETokenizer().save(tmp_path / "b.json")
    explained = ctok("show", "a.json", "low", "--explain", cwd=tmp_path).stdout.decode()
    assert explained.endswith('"low"  merge 2\n├─ "lo"  merge 1\n│  ├─ "l"\n│  └─ "o"\n└─ "w"\n')
    compared = ctok("show", "a.json", "--compare", "b.json", "low", cwd=tmp_path).stdout.decode().splitlines()
    assert compared[::2] == ["low", "l│o│w"]
    assert compared[3].startswith("  b.json: 3 bytes, 3 tokens")
    released = ctok("show", "a.json", "b.json", "low", cwd=tmp_path)
    assert released.stdout.decode().startswith("b│.│j│s│o│n\n")
    assert b"--compare" in released.stderr
