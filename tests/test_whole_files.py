"""What takes documents must work as well when one document is a whole file, with its line ends."""

import json
import re
from random import Random

import pytest

from complex_tokenization import BPETokenizer, Reader, Tokenizer
from complex_tokenization.adaptation import adapt
from complex_tokenization.adaptation.summary import SplitText
from complex_tokenization.base.passages import excerpts_of, passages_of, spread_sample, without_lines_holding
from complex_tokenization.evaluation import audit, evaluate, score
from complex_tokenization.evaluation.metrics import Text
from complex_tokenization.evaluation.transformer_lm import split_off_development
from complex_tokenization.tuning import tune
from complex_tokenization.tuning.search import sample_of, split_off_held_out
from tests.support import ROOT, SAMPLE, SMOLLM, ctok, hub_file, sample_lines, trained

HINDI = ROOT / "examples" / "hindi.txt"


def numbered_lines(count):
    random = Random(0)
    return "".join(f"{number} {'word ' * random.randint(1, 20)}end\n" for number in range(count))


def split_by_tuning(document):
    sides = split_off_held_out(sample_of([(document, 1)], 4_000_000))
    return [[text for text, _ in side] for side in sides]


def split_by_adapting(document):
    text = SplitText([document])
    return list(text), text.held_out


def split_by_the_transformer(document):
    return split_off_development(Text("text", [document]))


each_split = pytest.mark.parametrize(
    ("split", "share", "most"),
    [(split_by_tuning, 0.1, 400_000), (split_by_adapting, 0.05, 100_000), (split_by_the_transformer, 0.05, 200_000)],
)


@each_split
@pytest.mark.parametrize("count", [80, 3_000, 150_000])
def test_a_fair_share_of_whole_lines_is_held_out_from_all_over_one_file(split, share, most, count):
    document = numbered_lines(count)
    training, held_out = ("".join(side).splitlines(keepends=True) for side in split(document))
    assert {*training, *held_out} <= set(document.splitlines(keepends=True))
    assert set(training).isdisjoint(held_out)
    assert sum(map(len, held_out)) == pytest.approx(min(share * len(document), most), rel=0.3)
    assert {4 * int(line.split()[0]) // count for line in held_out} == {0, 1, 2, 3}


@each_split
@pytest.mark.parametrize("document", ["word " * 1_000, "林" * 5_000, "word " * 100_000], ids=["short", "Han", "long"])
def test_a_fair_share_of_one_long_line_is_held_out(split, share, most, document):
    training, held_out = map("".join, split(document))
    assert len(training) + len(held_out) == len(document)
    assert len(held_out) == pytest.approx(share * len(document), rel=0.3)
    assert " " not in document or all(set(each.split()) == {"word"} for each in split(document)[1])


def test_passages_join_to_their_document():
    for seed in range(300):
        random = Random(seed)
        document = "".join(random.choices("a \n林", [300, seed % 3 * 20, seed % 5, 9], k=random.randint(0, 3_000)))
        passages = list(passages_of(document, random.choice([0, len(document), 10**9])))
        assert "".join(passages) == document
        assert all(passages)


def test_a_sample_comes_from_all_over_a_file():
    document = numbered_lines(10_000)
    sample = "".join(spread_sample([document], len(document), every=20))
    assert len(sample) == pytest.approx(len(document) / 20, rel=0.1)
    assert {int(line.split()[0]) // 1_000 for line in sample.splitlines()} == set(range(10))


def test_only_the_lines_with_an_unwanted_byte_are_left_out():
    assert list(without_lines_holding("a\n\nb\x1d\nc\r\nd", {0x1D})) == ["a\n\n", "c\r\nd"]


@pytest.mark.parametrize("path", [SAMPLE, HINDI], ids=lambda path: path.name)
def test_one_small_file_is_enough_to_tune_and_to_adapt(path, tmp_path):
    assert tune(Reader(path, documents="file"), 300, gguf=True).winner.tokens > 50
    old = trained(BPETokenizer(), sample_lines()[:3], 20)
    before, after = adapt(old, Reader(path, documents="file"), tmp_path / "new", add=99, scripts="all").tokens
    assert before > after > 50


def test_one_line_of_a_file_to_keep_does_not_decide_for_all_of_it(tmp_path):
    old = Tokenizer.from_pretrained(hub_file(SMOLLM))
    keep = numbered_lines(100) + "a byte that it lacks: \x1d\nनदी के किनारे\n"
    result = adapt(old, Reader(HINDI, documents="file"), tmp_path / "new", add=99, keep=[keep])
    assert result.kept_tokens[0] > 1_000
    assert 0 < result.kept_share_changed < 0.01


def test_a_very_long_document_is_measured_in_excerpts_with_its_own_tokens():
    document = numbered_lines(20_000).replace("0 word", "0\n\n  word")
    tokenizer = trained(BPETokenizer(), [document[:5_000]], 50)
    excerpts = list(excerpts_of(document))
    assert "".join(excerpts) == document
    assert max(map(len, excerpts)) <= 400_000
    assert max(map(len, excerpts_of("林" * 1_000_000))) <= 400_000
    [row] = evaluate([tokenizer], {"text": [document]}).rows
    assert (row["tokens"], row["round_trips"]) == (len(tokenizer.encode(document)), 1)


def test_the_reports_samples_are_lines():
    page = evaluate([Tokenizer()], {"text": ["\r\none\r\n\r\ntwo\r\nthree\r\nfour\r\n"]}).to_html()
    samples = re.findall(r'<div dir="auto" lang="">(.*?)</div>', page)
    assert [re.sub("<.*?>", "", sample) for sample in samples] == ["one", "three"]


def test_an_audit_finds_addresses_in_a_whole_file():
    document = "write to me\nor to quux@example.com\n" * 9
    findings = audit(trained(BPETokenizer(), [document], 99), [document]).findings
    assert " quux" in [each.token for each in findings["personal"]]


def test_a_text_is_scored_as_a_line_of_the_one_file():
    [first] = score(Tokenizer(), "a", lm_text=["Title\n" + "a line\n" * 50], top=1)
    assert first["top_logprobs"][0]["token"] == "a"


def test_show_starts_a_row_after_each_line_end(tmp_path):
    Tokenizer().save(tmp_path / "m.json")
    (tmp_path / "a.txt").write_bytes(b"ab\nc\n")
    shown = ctok("show", "m.json", "--file", "a.txt", "--documents", "file", cwd=tmp_path).stdout.decode()
    assert shown.splitlines() == ["a│b│\\n", "c│\\n", "  5 bytes, 5 tokens, 1.00 bytes each"]


@pytest.fixture
def translations(tmp_path):
    for name, text in {"en": "ab\ncd\n", "he": "wxyz\nwxyz", "short": "ab\n"}.items():
        (tmp_path / f"{name}.txt").write_text(text)
    return lambda *names: Reader([tmp_path / f"{name}.txt" for name in names], documents="file")


def test_translations_are_evaluated_by_line(translations):
    by_hand = evaluate([Tokenizer()], {"en": ["ab", "cd"], "he": ["wxyz"] * 2}, reference="en", lm_text=["ab", "cd"])
    for texts in (translations("en", "he"), {"en": translations("en"), "he": translations("he")}):
        rows = evaluate([Tokenizer()], texts, reference="en", lm_text=translations("en")).rows
        assert [row["relative_cost"] for row in rows] == [1, 2]
        assert [row["bits_per_byte"] for row in rows] == [row["bits_per_byte"] for row in by_hand.rows]
    with pytest.raises(ValueError, match=r"has 1 lines and .* has 2"):
        evaluate([Tokenizer()], translations("en", "short"), reference="en")


@pytest.mark.usefixtures("translations")
def test_the_command_pairs_by_line_and_refuses_whole_files(tmp_path):
    Tokenizer().save(tmp_path / "m.json")
    command = ["evaluate", "m.json", "--text", "en.txt", "he.txt", "--reference", "en", "--json"]
    assert [row["relative_cost"] for row in json.loads(ctok(*command, cwd=tmp_path).stdout)["rows"]] == [1, 2]
    assert b"cannot go with --documents file" in ctok(*command, "--documents", "file", cwd=tmp_path, check=False).stderr


def test_development_files_pair_by_line(translations):
    corpora = {"en": ["ab"] * 9, "he": ["wx"]}
    merges = BPETokenizer().train_with_parity(corpora, {name: translations(name) for name in corpora}, 1)
    assert merges == [("w", "x")]
    with pytest.raises(ValueError, match="must be aligned"):
        BPETokenizer().train_with_parity(corpora, {"en": translations("short"), "he": translations("he")}, 1)
