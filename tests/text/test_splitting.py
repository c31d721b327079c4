import importlib.util
import pickle
import re
from random import Random

import pytest
import regex

from complex_tokenization import Tokenizer
from complex_tokenization.base import _native
from complex_tokenization.text.patterns import CATALOGUE, PATTERNS
from complex_tokenization.text.splitters import NamedPattern, Pretokenizer, RegexPattern
from tests.support import CORPORA, ROOT, corpus, data_file, sample_lines, trained
from tests.text.random_texts import TRICKY, random_texts

each_pattern = pytest.mark.parametrize("name", PATTERNS)


def oracle_for(name):
    return Pretokenizer(tuple(RegexPattern(entry.regex, 0) for entry in CATALOGUE[name].chain))


def assert_splits_like_regex(name, texts):
    oracle = oracle_for(name)
    portable = _native.Splitter([entry.native for entry in CATALOGUE[name].chain], vectorised=False)
    for text in texts:
        assert NamedPattern(name).split(text) == portable.split(text) == oracle.split(text), ascii(text)


def step_for(name):
    """The open models' patterns share their scanners with the first five, so a part of a long text tells enough."""
    return 1 if name in ("gpt4o", "gpt4", "gpt2", "superword", "none") else 16


@each_pattern
def test_patterns_match_regex_on_random_text(name):
    assert_splits_like_regex(name, random_texts(name, 12_000))


@each_pattern
def test_patterns_match_regex_on_every_character(name):
    codes = [*range(0xD800), *range(0xE000, 0x20000), *range(0x20000, 0x110000, step_for(name) ** 2)]
    characters = list(map(chr, codes))
    random = Random(name)
    random.shuffle(characters)
    assert_splits_like_regex(name, ["".join(character + random.choice(TRICKY) for character in characters)])


@each_pattern
@pytest.mark.parametrize("corpus_name", CORPORA)
def test_patterns_match_regex_on_the_corpora(name, corpus_name):
    text = "\n".join(corpus(corpus_name)[:: step_for(name)])
    words = NamedPattern(name).split(text)
    if CATALOGUE[name].covering or CATALOGUE[name].before:
        assert words == oracle_for(name).split(text)
    else:
        assert words == regex.findall(PATTERNS[name], text)


@pytest.mark.parametrize(("name", "theirs"), [("gpt2", "r50k_base"), ("gpt4", "cl100k_base"), ("gpt4o", "o200k_base")])
def test_named_patterns_are_tiktokens(name, theirs, monkeypatch):
    encodings = pytest.importorskip("tiktoken_ext.openai_public")
    monkeypatch.setattr(encodings, "load_tiktoken_bpe", lambda *arguments, **options: {})
    assert getattr(encodings, theirs)()["pat_str"] == PATTERNS[name]


@pytest.mark.parametrize("word", ["किताबें", "בַּיִת", "น้ำ", "كَتَبَ"])
def test_marks_stay_in_their_word_by_default(word):
    assert Pretokenizer.of("gpt4o").split(word) == [word]


def test_clusters_match_the_unicode_test_file():
    lines = data_file("unicode/18.0-draft/GraphemeBreakTest.txt").read_text(encoding="utf-8").split("\n")
    cases = [case for line in lines if (case := line.partition("#")[0].strip("÷ \t"))]
    assert len(cases) > 800
    for case in cases:
        clusters = ["".join(chr(int(code, 16)) for code in cluster.split("×")) for cluster in case.split("÷")]
        assert _native.split_clusters("".join(clusters)) == clusters, case


def test_every_emoji_is_one_cluster():
    text = data_file("unicode/18.0-draft/emoji-test.txt").read_text(encoding="utf-8")
    codes = re.findall(r"^([0-9A-F ]+);", text, re.MULTILINE)
    assert len(codes) > 5000
    for emoji in ("".join(chr(int(code, 16)) for code in line.split()) for line in codes):
        assert _native.split_clusters(f"a {emoji}a")[-1:] == ["a"]
        assert _native.split_clusters(emoji) == [emoji]


def test_clusters_match_regex_on_random_text():
    random = Random(0)
    alphabet = "a\r\n\0\u0308\u200d\u200c🇮🇱\u0600\u0903각가각👩🏽क्\u093c\u1cf5"
    for _ in range(20000):
        text = "".join(random.choices(random.sample(alphabet, 5), k=8))
        assert _native.split_clusters(text) == regex.findall(r"\X", text), ascii(text)


def test_the_unicode_table_is_what_its_script_writes():
    spec = importlib.util.spec_from_file_location("generator", ROOT / "tools" / "generate_unicode_table.py")
    generator = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(generator)
    assert generator.render() == generator.TARGET.read_text(encoding="ascii")


def test_what_a_pattern_misses_is_a_word_too():
    assert Pretokenizer.of(regex.compile(r"\d*")).split("ab12 c3") == ["ab", "12", " c", "3"]
    assert Pretokenizer.of(["gpt2", regex.compile(r"(\d)")]).split("ab 12") == ["ab", " ", "1", "2"]


def assert_survives_saving(pretokenizer, tmp_path):
    texts = sample_lines()
    native, reference = (
        trained(Tokenizer(connected=True, pretokenizer=pretokenizer, engine=name), texts, 60)
        for name in ("native", "reference")
    )
    assert native.stats == reference.stats
    native.save(tmp_path / "model.json")
    for clone in (Tokenizer.load(tmp_path / "model.json"), pickle.loads(pickle.dumps(native))):
        assert clone.encode_batch(texts) == reference.encode_batch(texts)
        assert clone.graph(texts[0], 0) == native.graph(texts[0], 0)
        assert [clone.decode(ids) for ids in clone.encode_batch(texts)] == texts


def test_a_users_pattern_is_saved_with_its_flags(tmp_path):
    assert_survives_saving([regex.compile(r"[a-h] +", regex.IGNORECASE | regex.VERBOSE), "gpt4"], tmp_path)


def test_a_hugging_face_pretokenizer_cuts_at_its_offsets_and_is_saved(tmp_path):
    pre = pytest.importorskip("tokenizers.pre_tokenizers")
    assert Pretokenizer.of(pre.Whitespace()).split(" 林木,  b ") == [" ", "林木", ",", "  ", "b", " "]
    assert_survives_saving(pre.Sequence([pre.Digits(True), pre.ByteLevel(add_prefix_space=True)]), tmp_path)
    assert_survives_saving([pre.Metaspace(), "gpt2"], tmp_path)


@pytest.mark.parametrize(
    ("value", "error", "advice"),
    [(r"\w+", ValueError, "regex.compile"), (re.compile("a"), TypeError, "regex.compile"), (None, TypeError, "a name")],
)
def test_other_pretokenizers_are_refused(value, error, advice):
    with pytest.raises(error, match=advice):
        Tokenizer(pretokenizer=value)


def test_every_kind_of_hugging_face_pretokenizer_works(tmp_path):
    tokenizers = pytest.importorskip("tokenizers")
    pre = tokenizers.pre_tokenizers
    assert Pretokenizer.of(pre.Split(" ", "isolated")).split("a b") == ["a", " ", "b"]
    arguments = {"Split": [tokenizers.Regex(r"\d+"), "removed"], "CharDelimiterSplit": [" "], "Sequence": [[]]}
    for kind in pre.PreTokenizer.__subclasses__():
        assert_survives_saving(kind(*arguments.get(kind.__name__, [])), tmp_path)


UUID = "[0-9a-f]{8}-[0-9a-f]{4}-[0-9a-f]{4}-[0-9a-f]{4}-[0-9a-f]{12}"


@pytest.mark.parametrize(
    "pattern",
    [
        UUID + "|[0-9a-f]{40}",
        f"({UUID})|([[:xdigit:]]{{40}})",
        f"(?x) {UUID}  # (an id\n | [0-9a-f]{{40}}",
        r"(?:x{400}){2}|(?:\({400}[)]{400}){2}|\p{Ll}{40}",
    ],
)
def test_counts_side_by_side_do_not_multiply(pattern):
    assert Pretokenizer.of(regex.compile(pattern)).split("." + "a" * 40) == [".", "a" * 40]


@pytest.mark.parametrize(
    "pattern",
    [
        "a{100001}",
        "a{" + "9" * 5000 + "}",
        "((a{1000}){1000}){1000}",
        "(a{1000}|b){1000,}",
        "a{60000}b{60000}",
        r"(a{1000}\)[)]){1000}",
        "(a{1000}[])]){1000}",
        "(?V1)(a{1000}[[a])]){1000}",
        "(a{1000})(?i)(?#c){1000}",
        "(a{1000}){e<=0}{1000}",
        "(?x)(a{1 000} # )\n) {1000}",
        "b(?x:(a{1000} # )\n) {1000})",
    ],
    ids=lambda pattern: pattern[:30],
)
def test_huge_repeats_are_refused_before_they_are_compiled(pattern):
    with pytest.raises(ValueError, match="repeats too much"):
        RegexPattern(pattern, 0).split("a")
