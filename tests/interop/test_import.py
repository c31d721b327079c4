import base64
import json
import sys
from functools import cache
from random import Random

import pytest

from complex_tokenization import Tokenizer
from complex_tokenization.interop.named_bpe import LETTERS
from complex_tokenization.text.patterns import PATTERNS
from tests.support import (
    CORPORA,
    GPT2,
    SMOLLM,
    corpus,
    ctok,
    data_file,
    hub_file,
    on_engine,
    parallel,
    random_texts,
    sample_lines,
    saved_bytes,
    trained,
)

tokenizers = pytest.importorskip("tokenizers")
steps = tokenizers.pre_tokenizers

LLAMA_PATTERN = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*"
    r"|\s*[\r\n]+|\s+(?!\S)|\s+"
)


@cache
def from_hub(name):
    return tokenizers.Tokenizer.from_file(hub_file(name)), Tokenizer.from_huggingface(name)


def assert_same_ids(theirs, ours, texts):
    expected = [each.ids for each in theirs.encode_batch_fast(texts, add_special_tokens=False)]
    assert ours.encode_batch(texts, allowed_special="all") == expected


def imported(theirs, folder, engine="native"):
    theirs.save(str(folder / "tokenizer.json"))
    ours = Tokenizer.from_huggingface(folder)
    ours.save(folder / "model.json")
    return on_engine(Tokenizer.load(folder / "model.json"), engine)


def byte_level(merges, tokens=(), **options):
    names = dict.fromkeys([*sorted(LETTERS.values()), *map("".join, merges), *tokens])
    made = tokenizers.Tokenizer(tokenizers.models.BPE({name: id for id, name in enumerate(names)}, merges, **options))
    made.pre_tokenizer = steps.ByteLevel(add_prefix_space=False)
    return made


@pytest.mark.parametrize("name", [GPT2, SMOLLM])
@pytest.mark.parametrize("corpus_name", CORPORA)
def test_hub_models_keep_their_ids_on_the_corpora(name, corpus_name):
    theirs, ours = from_hub(name)
    lines = corpus(corpus_name)[:: 1 if name == GPT2 else 10]
    if (name, corpus_name) == (SMOLLM, "signwriting"):
        with pytest.raises(ValueError, match="no token for the byte 0xF1"):
            ours.encode_batch(lines)
    else:
        assert_same_ids(theirs, ours, [*lines, "a<|endoftext|> 12<|im_end|>\n\n"])


def test_a_missing_byte_is_an_error_until_training_adds_it(engine):
    ours = on_engine(from_hub(SMOLLM)[1], engine)
    with pytest.raises(ValueError, match="no token for the byte 0x04"):
        ours.encode("a\x04")
    ours.train(["\x04\x04"], vocab_size=ours.vocab_size + 2, min_frequency=1)
    assert ours.decode(ours.encode("a\x04")) == "a\x04"


@pytest.mark.parametrize("ignore_merges", [False, True])
def test_rank_is_their_rule_for_merges_in_any_order(tmp_path, engine, ignore_merges):
    for seed in range(60):
        random, tokens, merges = Random(seed), ["a", "b"], []
        for _ in range(14):
            merges.append(tuple(random.choices([token for token in tokens if len(token) < 4], k=2)))
            tokens.append("".join(merges[-1]))
        random.shuffle(merges)
        theirs = byte_level(merges, ["aab", "bab"], ignore_merges=ignore_merges)
        texts = [*random_texts(random, "aaabbb ", 20), "aab", "".join(random.choices("ab", k=100 + 600 * (seed % 2)))]
        assert_same_ids(theirs, ours := imported(theirs, tmp_path, engine), texts)
        assert_same_ids(trained(ours, texts[:-1], 20).to_huggingface(), ours, texts)


def test_merges_over_the_edges_of_characters_come_in_their_turn(tmp_path):
    """The core starts from whole characters, where no such merge can come first."""
    characters = "aééאב林林森😀"
    for seed in range(150):
        random = Random(seed)
        texts = random_texts(random, random.sample(characters, 3), 30, 12)
        learned = trained(Tokenizer("utf8", pretokenizer="none"), texts[::2], random.randint(1, 25))
        assert learned.encode_batch(texts) == on_engine(learned, "reference").encode_batch(texts)
        merges = list(map(tuple, json.loads(learned.to_huggingface().to_str())["model"]["merges"]))
        random.shuffle(merges)
        theirs = byte_level(merges)
        theirs.pre_tokenizer = steps.ByteLevel(add_prefix_space=False, use_regex=False)
        assert_same_ids(theirs, imported(theirs, tmp_path), texts)


def test_what_llama_and_qwen_use(tmp_path):
    theirs = tokenizers.Tokenizer(tokenizers.models.BPE(ignore_merges=True))
    theirs.normalizer = tokenizers.normalizers.NFC()
    split = steps.Split(tokenizers.Regex(LLAMA_PATTERN), "isolated")
    theirs.pre_tokenizer = steps.Sequence([split, steps.ByteLevel(add_prefix_space=False, use_regex=False)])
    alphabet = steps.ByteLevel.alphabet()
    theirs.train_from_iterator(
        sample_lines(), tokenizers.trainers.BpeTrainer(vocab_size=900, initial_alphabet=alphabet)
    )
    theirs.add_special_tokens(["<|begin|>"])
    theirs.add_tokens([tokenizers.AddedToken("<tool>", normalized=False)])
    theirs.post_processor = tokenizers.processors.TemplateProcessing(
        "<|begin|> $A", special_tokens=[("<|begin|>", 900)]
    )
    ours = imported(theirs, tmp_path)
    assert_same_ids(theirs, ours, [*sample_lines(), "e\u0301<tool>\u0338<|begin|>1234 \n ", "x \n "])
    assert ours.special_tokens == {"<|begin|>": 900}
    assert ours.encode("<tool>") == [901]
    assert ours.decode([900, 901], skip_special_tokens=True) == "<tool>"
    assert ours.to_huggingface().encode("a").ids == theirs.encode("a").ids == [900, *ours.encode("a")]
    assert ours.truncated(500).to_huggingface().encode("").ids == [498]


@pytest.mark.parametrize(
    ("change", "name"),
    [
        ({"normalizer": {"type": "Nmt"}}, "Nmt"),
        ({"pre_tokenizer": {"type": "Metaspace", "replacement": "_"}}, "Metaspace"),
        ({"pre_tokenizer": {"type": "ByteLevel", "add_prefix_space": True}}, "add_prefix_space"),
        ({"model": {"type": "WordLevel"}}, "WordLevel"),
        ({"model": {"type": "BPE", "dropout": 0.1}}, "dropout"),
        ({"added_tokens": [{"id": 256, "content": "<m>", "single_word": True}]}, "single_word"),
        ({"model": {"type": "BPE", "vocab": {"a": 0}, "merges": ["a b"]}}, "lacks 'b'"),
        ({"model": 3}, "not a whole"),
    ],
)
def test_anything_else_is_refused_by_name(tmp_path, change, name):
    (tmp_path / "t.json").write_text(json.dumps(json.loads(byte_level([]).to_str()) | change))
    with pytest.raises(ValueError, match=name):
        Tokenizer.from_huggingface(tmp_path / "t.json")


@pytest.mark.parametrize(("added", "text"), [("Ġab", " ab"), ("OK", "O\u212a")])
def test_an_added_token_that_other_text_reaches_is_refused(tmp_path, added, text):
    theirs = byte_level([], [added], ignore_merges=True)
    theirs.normalizer = tokenizers.normalizers.NFC()
    theirs.add_special_tokens([added])
    assert theirs.encode(text).ids == [theirs.token_to_id(added)]
    with pytest.raises(ValueError, match="other text gets the id"):
        imported(theirs, tmp_path)


def test_rank_files_keep_their_ids_and_their_gaps(tmp_path):
    tiktoken = pytest.importorskip("tiktoken")
    for seed in range(40):
        random = Random(seed)
        tokens = [bytes([byte]) for byte in random.sample(range(256), 256)]
        tokens += dict.fromkeys(bytes(random.choices(b"ab", k=random.randint(2, 4))) for _ in range(14))
        ranks, specials = {token: rank for rank, token in enumerate(tokens)}, {"<end>": 300}
        lines = (base64.b64encode(token) + b" %d\r\n" % rank for token, rank in ranks.items())
        (tmp_path / "ranks").write_bytes(b"".join(lines))
        theirs = tiktoken.Encoding("x", pat_str=PATTERNS["gpt4"], mergeable_ranks=ranks, special_tokens=specials)
        ours = Tokenizer.from_tiktoken(tmp_path / "ranks", pretokenizer="gpt4", special_tokens=specials)
        texts = random_texts(random, [*"aaabbb ", "<end>"], 30)
        expected = theirs.encode_batch(texts, allowed_special="all", num_threads=1)
        assert ours.encode_batch(texts, allowed_special="all") == expected
        assert ours.to_tiktoken().encode_batch(texts, allowed_special="all", num_threads=1) == expected
        assert_same_ids(ours.to_huggingface(), imported(ours.to_huggingface(), tmp_path), texts)
        assert_same_ids(ours.to_huggingface(), ours, texts)
    (tmp_path / "ranks").write_bytes(b"YQ== 0\nnot base64\n")
    with pytest.raises(ValueError, match="line 2"):
        Tokenizer.from_tiktoken(tmp_path / "ranks", pretokenizer="gpt4")


def test_the_engines_extend_alike(tmp_path):
    theirs = byte_level([("a", "n"), ("t", "h"), ("th", "e")])
    pair = [trained(imported(theirs, tmp_path, name), sample_lines()[:12], 60) for name in ("native", "reference")]
    assert saved_bytes(pair[0], tmp_path) == saved_bytes(pair[1], tmp_path)


@pytest.mark.parametrize(("options", "most"), [(["--keep-pattern", "--min-frequency", 1], 1 / 2), ([], 1 / 3)])
def test_gpt2_learns_hindi(tmp_path, options, most):
    original, size = from_hub(GPT2)[1], 50_257
    files = ["-o", tmp_path / "m.json", "--spellings", tmp_path / "s.json"]
    result = ctok(
        "train", data_file("corpora/hi.txt.xz"), "--from", GPT2, "--vocab-size", size + 4000, *files, *options
    )
    assert (b"Widened the pattern" in result.stderr) == (not options)
    extended = Tokenizer.load(tmp_path / "m.json")
    before, after = (len(each.encode_to_numpy(parallel("hi"))[0]) for each in (original, extended))
    assert after <= most * before
    assert extended.get_vocab().items() >= original.get_vocab().items()
    assert_same_ids(extended.to_huggingface(), extended, parallel("hi") + parallel("en"))
    assert extended.to_tiktoken().encode_ordinary(parallel("hi")[0]) == extended.encode(parallel("hi")[0])
    spellings = {int(new): old for new, old in json.loads((tmp_path / "s.json").read_text()).items()}
    assert list(spellings) == list(range(size, size + 4000))
    merger = extended.to_huggingface().model
    for new, old in spellings.items():
        assert original.decode_bytes(old) == extended.decode_bytes([new])
        assert [token.id for token in merger.tokenize(merger.id_to_token(new))] == [new]  # It is reachable.


def test_a_missing_library_names_its_extra(monkeypatch):
    for module, call, extra in [
        ("tokenizers", "to_huggingface", "huggingface"),
        ("tiktoken", "to_tiktoken", "tiktoken"),
    ]:
        monkeypatch.setitem(sys.modules, module, None)
        with pytest.raises(ImportError, match=rf"\[{extra}\]"):
            getattr(Tokenizer(), call)()


def test_a_byte_level_model_may_have_a_lossy_normalizer(tmp_path):
    theirs = byte_level([])
    theirs.normalizer = tokenizers.normalizers.NFKC()
    ours = imported(theirs, tmp_path)
    assert not ours.is_lossless
    assert ours.encode("ﬁ①") == theirs.encode("ﬁ①").ids == theirs.encode("fi1").ids
