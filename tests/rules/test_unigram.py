import json
import os
import subprocess
import sys
from functools import partial
from importlib.util import find_spec
from random import Random

import pytest

from complex_tokenization import BoundlessBPETokenizer, BPETokenizer, Tokenizer
from complex_tokenization.rules import Fewest
from tests.interop.makers import AWKWARD, MISTRAL, real_texts
from tests.scripts.test_scripts import streamed
from tests.support import (
    ROOT,
    SMOLLM,
    VARIANTS,
    each_units,
    each_variant,
    hub_file,
    makers_file,
    on_engine,
    random_texts,
    sample_lines,
    saved_bytes,
    trained,
    with_model,
)

ALPHABETS = ["ab ", "aab1 .", "林木a ", "aaaab"]
HARD = [*AWKWARD, "a" * 100_001, "ab" * 40_000 + "a", " " * 5000, "<s>", "<s><0x41>Ġ<s", "x<|é 林|>y"]


@each_variant
@each_units
def test_engines_agree_and_no_spelling_is_shorter(variant, units, tmp_path):
    for seed in range(4):
        random = Random(f"{variant} {units} {seed}")
        make = partial(VARIANTS[variant], units=units, special_tokens=["<s>"])
        texts = {text: random.choice([1, 5]) for text in random_texts(random, ALPHABETS[seed], 8, 16)}
        parents = [trained(make(engine=name), texts, 30) for name in ("native", "reference")]
        size = random.randint(len(parents[0].model.base_ids()), parents[0].vocab_size)
        native, reference = (parent.refined(texts, size, rule="unigram") for parent in parents)
        assert saved_bytes(native, tmp_path) == saved_bytes(reference, tmp_path)
        assert list(map(parents[0].id_to_token, native.parent_ids)) == list(map(native.id_to_token, range(size)))
        loaded = Tokenizer.load(tmp_path / "saved.json")
        fewest = with_model(loaded.with_pretokenizer("none"), rule=Fewest())
        for text in random_texts(random, [*ALPHABETS[seed] * 5, "é", "<s>"], 3, 100):
            ids, offsets = loaded.encode_with_offsets(text)
            assert (ids, offsets) == reference.encode_with_offsets(text)
            assert ids == loaded.with_pretokenizer("none").encode(text)
            assert len(ids) == len(fewest.encode(text))
            assert streamed(loaded, ids) == text
            sampled = loaded.encode(text, allowed_special="all", dropout=0.3, seed=seed)
            assert sampled == reference.encode(text, allowed_special="all", dropout=0.3, seed=seed)
            assert loaded.decode(sampled) == text


def test_the_likeliest_and_then_the_longest_last(engine):
    parent = BPETokenizer(engine=engine)
    parent.add_merges([("a", "b"), ("b", "c")])
    assert parent.refined([], 258, rule="unigram").tokenize("abc") == ["a", "bc"]
    assert parent.refined({"ab": 9}, 258, rule="unigram").tokenize("abc") == ["ab", "c"]


@pytest.mark.parametrize("stop", ",.:;!?")
@pytest.mark.parametrize("letter", "azAZ")
def test_a_token_that_ends_a_word_with_a_stop_is_found(letter, stop):
    parent = BPETokenizer(pretokenizer="none")
    parent.add_merges([(letter, stop)])
    tokens = parent.refined([], 257, rule="unigram").tokenize(f"b{stop} {letter}{stop}")
    assert tokens == ["b", stop, " ", letter + stop]


def test_long_tokens_and_many_endings():
    parent = trained(BPETokenizer(pretokenizer="none"), ["a" * length for length in (*range(2, 14), 255, 256, 300)], 40)
    native = parent.refined(["a" * 7] * 3, parent.vocab_size, rule="unigram")
    texts = ["a" * 570, "b" + "a" * 263 + "b" + "a" * 31]
    assert native.encode_batch(texts) == on_engine(native, "reference").encode_batch(texts)


def test_dropout_is_seeded_and_runs_from_the_best_spelling_to_bytes():
    tokenizer, text = refined(), " ".join(sample_lines()[0].split()[::-1])
    assert tokenizer.encode(text, dropout=1e-9, seed=1) == tokenizer.encode(text)
    assert tokenizer.encode(text, dropout=1) == list(text.encode())
    spellings = [tuple(tokenizer.encode(text, dropout=0.2, seed=seed)) for seed in (1, 1, 2, 3)]
    assert len(set(spellings)) == 3


def refined(kind=BoundlessBPETokenizer, **settings):
    texts = [*sample_lines(), "a" * 200, "ab" * 9, "ba" * 9, "<0x41>", " " * 40]
    parent = trained(kind(special_tokens=["<s>", "<|é 林|>"], **settings), texts, 1500)
    return parent.refined(texts, 1000, rule="unigram")


def test_scripts_and_other_rules_are_refused():
    with pytest.raises(ValueError, match="without scripts"):
        BPETokenizer(scripts=["hangul"]).refined([], 400, rule="unigram")
    with pytest.raises(ValueError, match="`rule` must be one of"):
        BPETokenizer().refined([], 256, rule="rank")


IN_VERSION_1 = """
import json, sys, tokenizers
assert tokenizers.__version__.startswith("1.")
compiled = tokenizers.Tokenizer.from_file(sys.argv[1]).compile()
print(json.dumps([list(map(int, each.ids)) for each in compiled.encode_batch(json.load(sys.stdin))]))
"""


@pytest.mark.parametrize("variant", [*VARIANTS, "nfc", "none"])
def test_both_versions_of_tokenizers_give_our_ids(tmp_path, variant):
    pytest.importorskip("tokenizers")
    settings = {"nfc": {"normalizer": "nfc"}, "none": {"units": "utf8", "pretokenizer": "none"}}.get(variant, {})
    tokenizer = refined(VARIANTS.get(variant, BPETokenizer), **settings)
    texts = [*real_texts(40), *HARD, *(text for seed in range(99) for text in random_texts(Random(seed), "aab  eht"))]
    ours = tokenizer.encode_batch(texts, allowed_special="all")
    theirs = tokenizer.to_huggingface()
    assert [each.ids for each in theirs.encode_batch_fast(texts)] == ours
    assert theirs.decode_batch(ours, skip_special_tokens=False) == list(map(tokenizer.decode, ours))
    theirs.encode_special_tokens = True
    assert [each.ids for each in theirs.encode_batch_fast(HARD)] == tokenizer.encode_batch(HARD)
    tokenizer.export(tmp_path / "a.json")
    assert Tokenizer.from_pretrained(tmp_path / "a.json").encode_batch(texts, allowed_special="all") == ours
    assert ids_in_tokenizers_1(tmp_path / "a.json", texts) == ours


def ids_in_tokenizers_1(path, texts):
    if not (ROOT / "build" / "tokenizers-1").exists():
        pytest.skip("needs tokenizers 1.0, which `make build/tokenizers-1` installs")
    environment = os.environ | {"PYTHONPATH": str(ROOT / "build" / "tokenizers-1")}
    command = [sys.executable, "-c", IN_VERSION_1, path]
    return json.loads(subprocess.check_output(command, input=json.dumps(texts).encode(), env=environment))


@pytest.mark.parametrize("name", ["smollm", "mistral"])
def test_open_models_without_all_bytes_become_standard_too(name, tmp_path):
    parent = Tokenizer.from_pretrained(hub_file(SMOLLM) if name == "smollm" else makers_file(MISTRAL))
    parent.refined(sample_lines(), 6000, rule="unigram").save(tmp_path / "model.json")
    tokenizer = Tokenizer.load(tmp_path / "model.json")
    texts = [*sample_lines(), "\x04 \u2581𒀀"]
    ours = tokenizer.encode_batch(texts)
    assert [each.ids for each in tokenizer.to_huggingface().encode_batch(texts, add_special_tokens=False)] == ours
    assert list(map(tokenizer.decode, ours)) == texts


def test_a_unigram_file_with_other_scores_is_refused(tmp_path):
    refined().export(tmp_path / "a.json")
    file = json.loads((tmp_path / "a.json").read_bytes())
    file["model"]["vocab"][300][1] = -3.5
    (tmp_path / "a.json").write_text(json.dumps(file), encoding="utf-8")
    with pytest.raises(ValueError, match="not one that this package wrote"):
        Tokenizer.from_pretrained(tmp_path / "a.json")


CONSTRAINED = """
import json, sys, llguidance.hf, torch, transformers, xgrammar
tokenizer = transformers.AutoTokenizer.from_pretrained(sys.argv[1])
word = {"type": "string", "pattern": "^[א-ת]{2,5}$"}
schema = {"type": "object", "properties": {"שם": {"enum": ["שלום", "עולם"]}, "word": word}}
schema = json.dumps(schema | {"required": ["שם", "word"], "additionalProperties": False}, ensure_ascii=False)
torch.manual_seed(0)
configuration = transformers.GPT2Config(vocab_size=len(tokenizer), n_embd=8, n_layer=1, n_head=1)
model = transformers.GPT2LMHeadModel(configuration).eval()

def generate(allowed, accept):
    ids = [97]
    while ids[-1] != tokenizer.eos_token_id and len(ids) < 200:
        ids.append(int(model(torch.tensor([ids])).logits[0, -1].masked_fill(~allowed(), -1e9).argmax()))
        assert accept(ids[-1])
    return json.loads(tokenizer.decode(ids[1:-1]))

def xgrammars_mask():
    mask = xgrammar.allocate_token_bitmask(1, len(tokenizer))
    first.fill_next_token_bitmask(mask)
    return (mask[0, :, None] >> torch.arange(32) & 1).flatten()[: len(tokenizer)].bool()

compiler = xgrammar.GrammarCompiler(xgrammar.TokenizerInfo.from_huggingface(tokenizer))
first = xgrammar.GrammarMatcher(compiler.compile_json_schema(schema, any_whitespace=False))
grammar = llguidance.LLMatcher.grammar_from_json_schema(schema, {"whitespace_flexible": False})
second = llguidance.LLMatcher(llguidance.hf.from_tokenizer(tokenizer), grammar)
results = [
    generate(xgrammars_mask, first.accept_token),
    generate(lambda: torch.tensor(list(second.compute_logit_bias()))[: len(tokenizer)] > 0, second.consume_token),
]
print(json.dumps([results, tokenizer(json.load(sys.stdin)).input_ids]))
assert "complex_tokenization" not in sys.modules
"""


def test_transformers_alone_runs_it_under_both_constrained_decoders(tmp_path):
    for name in ("transformers", "xgrammar", "llguidance"):
        if not find_spec(name):
            pytest.skip(f"needs {name}")
    tokenizer, texts = refined(), [*sample_lines(), *HARD]
    tokenizer.save_pretrained(tmp_path, eos_token="<s>")
    printed = subprocess.check_output([sys.executable, "-c", CONSTRAINED, tmp_path], input=json.dumps(texts).encode())
    results, ids = json.loads(printed)
    assert ids == tokenizer.encode_batch(texts, allowed_special="all")
    for result in results:
        assert result["שם"] in ("שלום", "עולם")
        assert 2 <= len(result["word"]) <= 5
        assert all("א" <= letter <= "ת" for letter in result["word"])
