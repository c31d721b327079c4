"""A long document in passages gives just what it gives whole."""

import gzip
from dataclasses import replace
from itertools import product
from random import Random

import numpy as np
import pytest
import regex

from complex_tokenization import Node, NodesSequence, Reader, Tokenizer
from complex_tokenization.corpus.corpus import token_frequencies
from complex_tokenization.editing.refine import as_pool, scorer_for
from complex_tokenization.models.model import CountSettings
from complex_tokenization.models.safe_cuts import cuts_for_counting, cuts_for_encoding
from complex_tokenization.models.vocabulary import Kind
from complex_tokenization.reading import files
from complex_tokenization.rules.rank import Rank
from complex_tokenization.scripts import Hebrew
from complex_tokenization.text.normalizers import NORMALIZERS
from complex_tokenization.text.patterns import PATTERNS
from complex_tokenization.text.specials import Matching
from complex_tokenization.text.splitters import Pretokenizer, SpaceCuts
from complex_tokenization.training.options import TrainingOptions
from tests.interop.makers import MISTRAL
from tests.support import GPT2, SMOLLM, VARIANTS, each_variant, hub_file, makers_file, parallel, trained, with_model

# Few enough that tokens span every kind of place.
ATOMS = [
    *"aabAs1  \n\n\r\t.,'/!<",
    "1 ",
    "字",
    "。",
    "・",
    "\u0301",
    "\u0338",
    "e\u0301",
    "\u1112\u1161",
    "\u2581",
    "\u0d4e",
]
ATOMS += ["ב\u05bc\u05b8", "ש\u0591", "한", "\u200d", "\u3000", "\x1c", " a", " b", "a ", "<s>", "a b", "b.", "'ll"]
TOKENS = {"<s>": Matching(), "a b": Matching(), "b.": Matching(rstrip=True), "!": Matching(lstrip=True)}
TOKENS |= {"é,": Matching(normalized=True), "s s": Matching(user_defined=True)}
PRETOKENIZERS = {name: name for name in PATTERNS} | {
    "spaces": SpaceCuts(),
    "most spaces": SpaceCuts(".a"),
    "digits first": ["digits", "gpt2"],
    "phrases": ["digits", "superword"],
    "own last": ["gpt2", regex.compile(r"\w(?=\w)")],
}


def text_of(random, length=1500):
    phrases = ["".join(random.choices(ATOMS, k=random.randint(1, 4))) for _ in range(50)]
    return "".join(random.choices(phrases + ATOMS, k=length))


def under_rule(tokenizer, rule, text):
    if rule in ("fewest", "unigram"):
        return tokenizer.refined([text], tokenizer.vocab_size - 5, rule=rule)
    if rule != "replay":
        return with_model(tokenizer, rule=Rank(tokenizer.model.merges, ignore_merges=rule == "whole words"))
    return tokenizer


def with_stages(tokenizer, normalizer):
    model = tokenizer.model.with_special_tokens(list(TOKENS), Kind.ADDED).with_settings(normalizer=normalizer)
    return with_model(tokenizer, settings=model.settings, vocabulary=replace(model.vocabulary, matching=TOKENS))


def cuts_in(text, last_cut):
    data = text.encode()
    return {last_cut(data[:end]) for end in range(0, len(data), 100)} - {0} if last_cut else set()


def assert_same_ids(tokenizer, text, path):
    """Return at how many places the model would cut it."""
    path.write_bytes(text.encode())
    ids, bounds = tokenizer.encode_to_numpy(Reader(path), threads=1)
    assert ids.tolist() == tokenizer.encode(text)
    assert bounds.tolist() == [0, len(ids)]
    model = tokenizer.model
    return len(cuts_in(text[:2000], cuts_for_encoding(model, model.vocabulary.specials.added)))


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(files, "BLOCK_BYTES", 7)
    monkeypatch.setattr("complex_tokenization.reading.jobs._BLOCKS_PER_TASK", 200)


@pytest.mark.usefixtures("small_blocks")
@pytest.mark.parametrize("rule", ["replay", "rank", "whole words", "fewest", "unigram"])
@pytest.mark.parametrize("name", PRETOKENIZERS)
def test_every_pattern_rule_and_normalizer(name, rule, tmp_path):
    random = Random(f"{name} {rule}")
    text = text_of(random, 700)
    for connected in [False, True] if rule in ("replay", "fewest") else [False]:
        untrained = Tokenizer("utf8", connected=connected, pretokenizer=PRETOKENIZERS[name])
        tokenizer = under_rule(trained(untrained, [text], 120, max_token_bytes=8), rule, text)
        places = assert_same_ids(tokenizer, text, tmp_path / "a.txt")
        for normalizer in [None, *NORMALIZERS.values()]:
            assert_same_ids(with_stages(tokenizer, normalizer), text, tmp_path / "a.txt")
        pretokenizer = tokenizer.model.phase.pretokenizer
        has_no_cut = pretokenizer == Pretokenizer.of("none") and (connected or rule == "whole words")
        assert (places == 0) == has_no_cut


def in_halves(word):
    data = word.encode()
    middle = len(data) // 2
    return NodesSequence([Node(data[:middle]), Node(data[middle:])]) if middle else Node(data)


@pytest.mark.usefixtures("small_blocks")
@each_variant
@pytest.mark.parametrize("units", ["utf8_characters", "utf8_clusters", "characters", in_halves])
def test_variants_units_and_scripts(variant, units, tmp_path):
    text = text_of(Random(variant), 500)
    for scripts in [[]] if callable(units) else [[], ["hangul", "hebrew"], [Hebrew(accents="last")]]:
        tokenizer = trained(VARIANTS[variant](units=units, scripts=scripts), [text], 150, max_token_bytes=14)
        assert assert_same_ids(tokenizer, text, tmp_path / "a.txt")
        if not callable(units):
            assert assert_same_ids(under_rule(tokenizer, "fewest", text), text, tmp_path / "a.txt")


@pytest.mark.usefixtures("small_blocks")
@pytest.mark.parametrize("name", PRETOKENIZERS)
def test_counts_are_those_of_the_whole_text(name, tmp_path):
    text = text_of(Random(name), 700).replace("aa", " a@b.c ").replace("A", "123 4567")
    (tmp_path / "a.gz").write_bytes(gzip.compress(text.encode()))
    for variant, normalizer, banned in product(
        ["bpe", "boundless", "super-parts"], [None, "nfc"], [[], ["email", "long_number"], [r"a\s+b"]]
    ):
        settings = {
            "pretokenizer": PRETOKENIZERS[name],
            "normalizer": normalizer,
            "special_tokens": ["<s>", "a b", " b"],
        }
        tokenizer = VARIANTS[variant](**settings)
        tokenizer.count([text, text], banned=banned).save(tmp_path / "whole.counts")
        tokenizer.count(Reader([tmp_path / "a.gz"] * 2), banned=banned).save(tmp_path / "cut.counts")
        assert (tmp_path / "cut.counts").read_bytes() == (tmp_path / "whole.counts").read_bytes()
        assert bool(cuts_in(text, cuts_for_counting(CountSettings.of(tokenizer.model)))) == (name != "none")


def test_uses_and_losses_in_a_long_document_are_those_of_its_whole_text():
    text = text_of(Random(0), 100_000)
    tokenizer = trained(Tokenizer(connected=True), [text], 100)
    pool = as_pool(tokenizer.model, "fewest", TrainingOptions(0))
    counts = tokenizer.count([text]).counts
    expected = np.bincount(Tokenizer.of(pool).encode(text), minlength=tokenizer.vocab_size).tolist()
    assert token_frequencies(pool, counts, "native", 2).tolist() == expected
    scorer = scorer_for(pool, counts.words(pool.phase.pretokenizer), "native")
    assert scorer.score(bytes([1]) * tokenizer.vocab_size, False, 2)[0].tolist() == expected
    assert len(text.encode()) > 1 << 18


def test_a_pattern_of_ones_own_has_no_cut_and_the_limit_names_documents(tmp_path):
    with (tmp_path / "large.txt").open("wb") as file:
        file.truncate(1_000_000_001)
    tokenizer = Tokenizer(pretokenizer=regex.compile(r"\w+ \w+"))
    for job in (tokenizer.count, tokenizer.encode_to_numpy, list):
        with pytest.raises(ValueError, match=r"large\.txt.*at most 1,000,000,000 bytes.*`documents='line'`"):
            job(Reader(tmp_path / "large.txt"))


@pytest.mark.parametrize("name", [GPT2, SMOLLM, MISTRAL])
def test_open_models_on_real_languages(name, tmp_path, monkeypatch):
    monkeypatch.setattr(files, "BLOCK_BYTES", 300)
    tokenizer = Tokenizer.from_pretrained(hub_file(name) if name in (GPT2, SMOLLM) else makers_file(name))
    text = "\n".join(line for language in ("en", "hi", "zh", "th", "ko") for line in parallel(language)[:150])
    assert assert_same_ids(tokenizer, text, tmp_path / "a.txt")
