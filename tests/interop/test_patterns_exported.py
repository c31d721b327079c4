"""A pattern is exported so that every engine cuts alike, or it is refused."""

from functools import cache
from itertools import product
from random import Random

import pytest
import regex

from complex_tokenization.base.errors import InexactError
from complex_tokenization.interop.dialects import to_steps, to_tiktoken_pattern
from complex_tokenization.interop.portable_patterns import SHARED_PROPERTIES
from complex_tokenization.text.splitters import Pretokenizer

tokenizers = pytest.importorskip("tokenizers")
tiktoken = pytest.importorskip("tiktoken")

BYTE_RANKS = {bytes([byte]): byte for byte in range(256)}
ODD_CHARACTERS = [*"abAi1fs' -_.\n\r\x85²½٣林é\u0301\u200dİıſßﬁ\xad★`]^&"]
CLASSES = [
    *(r"\w", r"\W", r"\s", r"\S", r"\d", r"\D", ".", r"\p{L}", r"\P{L}", r"\p{Han}", "a", "A", r"\.", r"\'", r"\é"),
    *(r"[\w']", r"[^\w\s]", r"[\W\d]", r"[^\W\d_]", r"[\w-.]", r"[^\s\S]", r"[^\d\D]", r"[a-f-s]", r"[-a]", r"[+--]"),
    *(r"\p{Word}", r"\p{XDigit}", r"\p{IsHan}", r"\p{Graph}", r"[^\P{Print}a]", r"\p{Extended_Pictographic}"),
    *(r"[\]^&]", r"\`", r"\_", r"\ ", r"\u00e9", r"\x41", "(?i:'s|'f)", "(?i:'i)", "(?i:'ss|'fi)", r"[\d-a]"),
]
OPENINGS = ["(?:", "(?:", "(?:", "(?:", "(", "(?>", "(?=", "(?!", "(?<=", "(?<!"]
REPEATS = ["*", "+", "?", "*", "+", "?", "*?", "+?", "??", "*+", "++", "?+", "{2}", "{1,2}", "{0,2}", "{2,}", "{0}"]


def random_pattern(random, classes, depth):
    branches = []
    for _ in range(random.choice([1, 1, 2, 3])):
        items = [random_item(random, classes, depth) for _ in range(random.choice([1, 1, 2, 2, 3]))]
        branches.append("".join(items))
    return "|".join(branches)


def random_item(random, classes, depth):
    item = random.choice(classes)
    if depth and random.random() < 0.3:
        item = random.choice(OPENINGS) + random_pattern(random, classes, depth - 1) + ")"
    return item + random.choice(REPEATS) if random.random() < 0.4 else item


def split_of(pattern):
    return tokenizers.pre_tokenizers.Split(tokenizers.Regex(pattern), "isolated")


def cuts_in_tokenizers(pretokenizer, texts):
    [step] = to_steps(pretokenizer)
    split = split_of(step["pattern"]["Regex"])
    return [[word for word, _ in split.pre_tokenize_str(text)] for text in texts]


def cuts_in_tiktoken(pretokenizer, texts):
    """Every run of characters is a token, so that the tokens are the words."""
    ranks = dict(BYTE_RANKS)
    for text in texts:
        for start, end in product(range(len(text) + 1), repeat=2):
            if start < end:
                ranks.setdefault(text[start:end].encode(), len(ranks))
    pattern = to_tiktoken_pattern(pretokenizer)
    encoding = tiktoken.Encoding("test", pat_str=pattern, mergeable_ranks=ranks, special_tokens={})
    return [[encoding.decode([token_id]) for token_id in encoding.encode_ordinary(text)] for text in texts]


def exact_exports(splitter, texts):
    """Return how many of the two engines take the pattern. Each that does must cut as we do."""
    pretokenizer = Pretokenizer.of(splitter)
    count = 0
    for cuts_in in (cuts_in_tokenizers, cuts_in_tiktoken):
        try:
            cuts = cuts_in(pretokenizer, texts)
        except InexactError:
            continue
        assert cuts == [pretokenizer.split(text) for text in texts], (str(pretokenizer), cuts_in.__name__)
        count += 1
    return count


def in_each_dialect(pattern):
    for compile in (regex.compile, split_of):
        try:
            yield compile(pattern)
        except Exception:  # It is not valid there, and tokenizers raises nothing more specific.
            continue


@pytest.mark.parametrize(
    ("classes", "alphabet", "count"),
    [(["a", "a", "b", "c", "[ab]", "[^a]", "."], "aabbc", 600), (CLASSES, ODD_CHARACTERS, 40)],
    ids=["structure", "classes"],
)
def test_random_patterns_export_exactly_or_not_at_all(classes, alphabet, count):
    outcomes = []
    for seed in range(count):
        random = Random(seed)
        pattern = random_pattern(random, classes, depth=random.choice([0, 1, 1, 2]))
        texts = ["".join(random.choices(alphabet, k=7)) for _ in range(30)]
        outcomes += [exact_exports(splitter, texts) for splitter in in_each_dialect(pattern)]
    assert outcomes.count(2) > count / 2
    assert outcomes.count(0) > count / 10


@pytest.mark.parametrize("source", CLASSES)
def test_each_class_keeps_the_meaning_of_its_own_engine(source):
    texts = [f"{each}{each}'{each}'s{each}" for each in ODD_CHARACTERS]
    for splitter in in_each_dialect(f"(?:{source})+"):
        is_refused = source == "[+--]" or (source == "(?i:'ss|'fi)" and not isinstance(splitter, regex.Pattern))
        assert (exact_exports(splitter, texts) == 2) != is_refused


@pytest.mark.parametrize(
    "pattern",
    [
        r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?[\p{L}\p{M}]+|\p{N}| ?[^\s\p{L}\p{M}\p{N}]+[\r\n]*|\s+(?!\S)",
        r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|(?<=[a-z]+)\d{1,3}",
        r"(?:\s*\w*)+\.",
        r"a((?=b)|c)?|(?<!(?<!a)b)c|(?<=a*)x",
        r"(?<!a|bc)\p{Tamil}++|\p{letter}+?c",
        r"(?:[ab]{0,2}a|[ab]{0,2}c[ab]){1,2}a?",
    ],
)
def test_sound_patterns_are_exported(pattern):
    texts = ["getURL it's 12", "caacaba", "ab cd. x", "aதமிழ் abc", "abc123²"]
    assert [exact_exports(splitter, texts) for splitter in in_each_dialect(pattern)] == [2, 2]


@pytest.mark.parametrize("pattern", [r"(?<=[a-z])(?=[A-Z]{2})|\d+", r"(?=zz)|a", r"(?<=q)x*", r"a|(?:b|(?=zz))c{0}"])
def test_a_pattern_that_can_match_nothing_is_refused(pattern):
    with pytest.raises(InexactError, match="match nothing"):
        to_steps(Pretokenizer.of(regex.compile(pattern)))
    for splitter in in_each_dialect(pattern):
        with pytest.raises(InexactError, match="match nothing"):
            to_tiktoken_pattern(Pretokenizer.of(splitter))


def test_a_pattern_too_large_for_tiktoken_is_refused():
    with pytest.raises(InexactError, match="cannot compile"):
        to_tiktoken_pattern(Pretokenizer.of(regex.compile(r"\p{L}{1,5000}")))


def members_in_each_engine(source, exported, characters):
    in_regex = "".join(regex.findall(f"{source}+", characters))
    remove_others = tokenizers.normalizers.Replace(tokenizers.Regex(f"[^{exported}]+"), "")
    encoding = tiktoken.Encoding("test", pat_str=exported, mergeable_ranks=BYTE_RANKS, special_tokens={})
    return in_regex, remove_others.normalize_str(characters), encoding.decode(encoding.encode_ordinary(characters))


@cache
def characters_that_all_tables_have():
    characters = "".join(chr(point) for point in range(0x110000) if not 0xD800 <= point < 0xE000)
    unassigned = set("".join(members_in_each_engine(r"\p{Cn}", r"\p{Cn}", characters)))
    unassigned.add("\u0295")  # Unicode 17 moved it from Ll to Lo.
    return "".join(each for each in characters if each not in unassigned)


@pytest.mark.parametrize("source", [r"\s", r"\d", r"\w", r"[\W]", *(rf"\p{{{name}}}" for name in SHARED_PROPERTIES)])
def test_what_is_exported_by_name_holds_the_same_code_points(source):
    source = source.replace(r"\p{N}", r"[\p{N}]")  # Alone, it is the pattern `digits`, which has a step of its own.
    [step] = to_steps(Pretokenizer.of(regex.compile(source)))
    members = members_in_each_engine(source, step["pattern"]["Regex"], characters_that_all_tables_have())
    assert len(set(members)) == 1
