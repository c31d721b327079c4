import os
import subprocess
import sys
import unicodedata

import pytest

from complex_tokenization import BoundlessBPETokenizer, BPETokenizer, Node, NodesSequence, Tokenizer
from complex_tokenization.embeddings import features
from complex_tokenization.scripts import Hebrew, han, part
from tests.support import GPT2, SAMPLE, hub_file, sample_lines, trained


def features_by_token(words, make=BPETokenizer, scripts="auto", **settings):
    """Each word becomes one token."""
    tokenizer = trained(make(**settings), words, 1000)
    table = features(tokenizer, scripts=scripts)
    return {word: set(table[token_id]) for word in words for [token_id] in [tokenizer.encode(word)]}


def test_tokens_share_their_characters_ends_and_forms():
    of = features_by_token([" walking", " talking", "Walking", " café", " cafe"])
    assert {"suffix:king", "character:g", "space:leading", "length:7"} <= of[" walking"] & of[" talking"]
    assert {"words:walking", "bare:walking"} <= of[" walking"] & of["Walking"]
    assert "bare:cafe" in of[" café"] & of[" cafe"]
    assert "space:leading" not in of["Walking"]


def test_tokens_across_words_share_their_words():
    of = features_by_token(["of the", "in the", "of a"], BoundlessBPETokenizer)
    assert "last word:the" in of["of the"] & of["in the"]
    assert "first word:of" in of["of the"] & of["of a"]


@pytest.mark.parametrize(
    ("words", "shared"),
    [
        (["한", "할"], "part prefix:\u1112\u1161"),
        (["\u05d1\u05b8\u05e8\u0591", "\u05d1\u05b8\u05e8\u05a5"], "unaccented:\u05d1\u05b8\u05e8"),
        (["\u05d1\u05b8\u05e8", "\u05d2\u05b8\u05dc"], "marks:◌\u05b8◌"),
    ],
)
def test_a_flat_tokenizer_gets_what_the_scripts_know(words, shared):
    first, second = features_by_token(words).values()
    assert shared in first & second


def test_signwriting_symbols_share_their_shape():
    first, second = features_by_token(["\U00040001", "\U00040012"]).values()
    assert any(name.startswith("part prefix:") for name in first & second)


def test_han_characters_share_their_components():
    words = ["好", "林", "林好"]
    of = features_by_token(words)
    assert "part:⿰" in of["好"] & of["林"]
    assert "part:木" in of["林"] - of["好"]
    assert not any(name.startswith("part") for name in features_by_token(words, scripts=[])["好"])


def test_marks_of_other_scripts_get_no_feature_for_hebrew_accents():
    of = features_by_token(["किसी", "किसे", "\u05d1\u05b8\u05e8\u0591"])
    assert not any(name.startswith("unaccented") for name in of["किसी"])


def test_without_a_han_table_it_says_so_and_fetches_nothing(monkeypatch, tmp_path):
    monkeypatch.delenv("CTOK_IDS")
    monkeypatch.setattr(han, "_cached_table", lambda pooch: tmp_path / "IDS.TXT")
    with pytest.warns(UserWarning, match="components of Han characters were left out") as caught:
        of = features_by_token(["好", "林"])
    assert caught[0].filename == __file__
    assert not any(name.startswith("part") for name in of["好"])
    assert not list(tmp_path.iterdir())


class Greek:
    name = "greek"
    parts = ("΄",)
    group_parts = ()
    spellings = {vowel: part("΄") + unicodedata.normalize("NFD", vowel)[0].encode() for vowel in "άέ"}  # noqa: RUF012

    def graph(self, cluster):
        if cluster in self.spellings:
            return NodesSequence([part("΄"), Node(unicodedata.normalize("NFD", cluster)[0].encode())])
        return None


def test_a_users_script_gives_features_to_a_flat_tokenizer_and_to_its_own():
    flat = features_by_token(["ά", "έ"], scripts=[Greek()])
    assert "part:΄" in flat["ά"] & flat["έ"]
    tokenizer = trained(BPETokenizer(scripts=[Greek()]), ["ά", "έ"], 10)
    assert "part:΄" in features(tokenizer)[tokenizer.encode("ά")[0]]


@pytest.mark.parametrize("scripts", [[], ["hebrew", "hangul", "han"], [Hebrew(accents="last")]])
def test_every_id_has_a_row_and_a_special_token_no_feature(scripts):
    tokenizer = trained(BPETokenizer(scripts=scripts, special_tokens=["<s>", "<e>"]), sample_lines(), 300)
    table = features(tokenizer)
    assert len(table) == tokenizer.vocab_size
    assert table[tokenizer.token_to_id("<s>")] == []
    assert list(table.names) == list(dict.fromkeys(table.names))
    assert all(table[token_id] for token_id in tokenizer.encode(sample_lines()[0]))
    with pytest.raises(IndexError, match="not in the vocabulary"):
        table[len(table)]


def test_an_imported_tokenizer_has_features():
    tokenizer = Tokenizer.from_pretrained(hub_file(GPT2))
    table = features(tokenizer)
    assert "suffix:ing" in table[tokenizer.token_to_id(" walking")]


def test_features_need_no_torch_and_are_the_same_in_every_process():
    program = (
        "import sys, hashlib\n"
        "from complex_tokenization import BPETokenizer, Reader\n"
        "from complex_tokenization.embeddings import features\n"
        "tokenizer = BPETokenizer()\n"
        "tokenizer.train(Reader(sys.argv[1]), 300)\n"
        "table = features(tokenizer)\n"
        "assert 'torch' not in sys.modules\n"
        "print(hashlib.sha256(repr(table.names).encode() + table.indices.tobytes()).hexdigest())"
    )
    command = [sys.executable, "-c", program, SAMPLE]
    assert len({subprocess.check_output(command, env=os.environ | {"PYTHONHASHSEED": seed}) for seed in "12"}) == 1


def test_another_librarys_tokenizer_is_refused_with_the_way_out():
    with pytest.raises(TypeError, match="from_pretrained"):
        features("gpt2")
