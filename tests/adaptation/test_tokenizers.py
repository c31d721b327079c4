"""The tokenizer's side, on the makers' own files."""

import json
import warnings

import pytest

from complex_tokenization import BoundlessBPETokenizer, BPETokenizer, Mixture, Tokenizer
from complex_tokenization.adaptation import adapt
from tests.interop.makers import LLAMA3, MISTRAL, QWEN, TEKKEN
from tests.support import SAMPLE, SMOLLM, corpus, ctok, hub_file, makers_file, parallel, sample_lines, trained

SOURCES = {
    "llama3": (LLAMA3, "llama3", "llama3_marks"),
    "qwen2": (QWEN, "qwen2", "qwen2_marks"),
    "tekken": (TEKKEN, None, "tekken"),
    "mistral": (MISTRAL, None, "spaces"),
}


@pytest.mark.parametrize(
    ("name", "keep_size"), [*((name, False) for name in SOURCES), ("llama3", True), ("mistral", True)]
)
def test_new_tokens_serve_the_language_and_leave_english_alone(tmp_path, name, keep_size):
    tokenizers = pytest.importorskip("tokenizers")
    path, family, pattern = SOURCES[name]
    old = Tokenizer.from_pretrained(makers_file(path), family=family)
    english, tamil = parallel("en"), parallel("ta")[::10]
    texts = [*corpus("ta")[:1500], *english[:300], *["Zxqvy plorft, “qzx”"] * 99]
    result = adapt(old, texts, tmp_path / "out", add=500, keep=english, keep_size=keep_size)
    new = result.tokenizer
    assert (result.scripts, result.pattern[1], result.added, result.has_weights) == (["Tamil"], pattern, 500, False)
    assert new.vocab_size == old.vocab_size + (0 if keep_size else 500)
    assert (result.kept_share_changed, result.loses_gguf) == (0, name == "llama3")
    assert result.tokens[1] < 0.9 * result.tokens[0]
    assert new.special_tokens == old.special_tokens
    unchanged = english if keep_size else [*english, texts[-1]]
    assert new.encode_batch(unchanged) == old.encode_batch(unchanged)
    model = new.model
    id_map = json.loads((tmp_path / "out" / "id_map.json").read_bytes())
    assert id_map["old_ids"] == result.old_ids
    made = model.rule.merges_by_token(model)
    for token_id, old_id in enumerate(result.old_ids):
        if old_id is None:
            assert token_id in made or token_id in model.alphabet
            pieces = id_map["pieces"][str(token_id)]
            assert b"".join(old.model.vocabulary.tokens_of(pieces)) == model.vocabulary.tokens[token_id]
        else:
            assert new.id_to_token(token_id) == old.id_to_token(old_id)
    theirs = tokenizers.Tokenizer.from_file(str(tmp_path / "out" / "tokenizer.json"))
    assert [each.ids for each in theirs.encode_batch(tamil, add_special_tokens=False)] == new.encode_batch(tamil)


def test_the_pattern_is_kept_when_asked_or_harmless(tmp_path):
    old = Tokenizer.from_pretrained(hub_file(SMOLLM))
    widened = adapt(old, corpus("hi")[:300], tmp_path / "a", add=50)
    assert widened.pattern[1] == "digits, then gpt2_marks"
    assert "costs the GGUF export" in str(widened)
    for result in (
        adapt(old, corpus("hi")[:300], tmp_path / "b", add=50, keep_pattern=True),
        adapt(old, corpus("he")[:300], tmp_path / "c", add=50),
    ):
        assert result.pattern[0] == result.pattern[1]
        assert result.tokenizer.export_obstacles()["gguf"] is None


def test_a_change_of_pattern_says_what_it_strands(tmp_path):
    llama = Tokenizer.from_pretrained(makers_file(LLAMA3), family="llama3")
    with pytest.warns(UserWarning, match="strands 5,674 old tokens"):
        llama.with_pretokenizer("gpt4o")
    (tmp_path / "hi.txt").write_text("\n".join(corpus("hi")[:200]), encoding="utf-8")
    command = ["train", "hi.txt", "--from", hub_file(SMOLLM), "--vocab-size", 49200, "-o", "m.json"]
    for options in ([], ["--widen-pattern"]):
        printed = ctok(*command, *options, cwd=tmp_path).stderr
        assert (printed.count(b"digits, then gpt2_marks strands"), b"warning" in printed) == (1, False)


def test_scripts_can_be_chosen_and_a_short_text_says_so(tmp_path):
    old = trained(BPETokenizer(), sample_lines()[:3], 20)
    texts = ["שלום zxq ქარ"] * 3
    with pytest.warns(UserWarning, match=r"gives only \d+ new tokens"):
        assert adapt(old, texts, tmp_path / "a", add=99, scripts=["hebrew"]).tokenizer.tokenize("zxq שלום")[0] == "z"
    with warnings.catch_warnings(action="ignore"):
        assert adapt(old, texts, tmp_path / "b", add=99, scripts="all").tokenizer.tokenize(" zxq") == [" zxq"]
    for options, advice in [
        ({"keep_size": True}, "with `keep`"),
        ({"keep": [""]}, "to keep is empty"),
        ({"bits_per_byte": True}, "only a tokenizer"),
    ]:
        with pytest.raises(ValueError, match=advice):
            adapt(old, texts, tmp_path / "c", add=9, **options)
    with pytest.raises(ValueError, match="more text"):
        adapt(old, [], tmp_path / "c", add=9)
    with pytest.raises(FileExistsError, match="new name"):
        adapt(old, texts, tmp_path / "a", add=9)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a", "b"]


def test_a_text_without_the_script_says_what_it_has(tmp_path):
    old = trained(BPETokenizer(), sample_lines()[:3], 20)
    with pytest.raises(ValueError, match=r"no character of Thai\. .*`scripts='Georgian'`"):
        adapt(old, ["ქართული 123"] * 3, tmp_path / "a", add=2, scripts=["Thai"])
    assert adapt(old, ["ქართული 123"] * 3, tmp_path / "a", add=2, scripts="Georgian").scripts == ["Georgian"]
    with pytest.raises(ValueError, match=r"no letters\. .*`scripts='all'`"):
        adapt(old, ["123 ::"] * 3, tmp_path / "b", add=2)
    assert adapt(old, ["123 ::"] * 3, tmp_path / "b", add=2, scripts="all").added == 2
    with pytest.raises(ValueError, match="at least one"):
        adapt(old, ["ქართული"] * 3, tmp_path / "c", add=2, scripts=[])


def test_the_command(tmp_path):
    old = trained(BPETokenizer(), sample_lines()[:3], 20)
    old.save(tmp_path / "old.json")
    options = ["--add", 20, "--keep", SAMPLE, "--new-script", "Hangul", "-o", tmp_path / "new"]
    refusal = ctok("adapt", tmp_path / "old.json", SAMPLE, *options, "--new-script", "all", check=False)
    assert b"cannot go with" in refusal.stderr
    result = ctok("adapt", tmp_path / "old.json", "-", *options, input=SAMPLE.read_bytes())
    assert b"Added 20 tokens in Hangul" in result.stdout
    assert b"the tokenizer alone" in result.stderr
    assert Tokenizer.from_pretrained(tmp_path / "new").vocab_size == old.vocab_size + 20


def test_a_mixture_shares_the_new_tokens_out(tmp_path):
    old = trained(BPETokenizer(), corpus("en")[:200], 300)
    hindi, tamil = tuple(corpus("hi")[:400]), tuple(corpus("ta")[:400])
    tokens = []
    for share in (0.1, 0.9):
        result = adapt(old, Mixture([hindi, tamil], shares={tamil: share}), tmp_path / str(share), add=200)
        assert result.tokens[1] < result.tokens[0]
        tokens.append(len(result.tokenizer.encode(parallel("ta")[0])))
    assert tokens[1] < tokens[0]


def test_a_model_that_cannot_be_adapted_names_what_can_take_new_tokens(tmp_path):
    texts = ["ქართული ენა"] * 3
    boundless = trained(BoundlessBPETokenizer(), sample_lines(), 20)
    with pytest.raises(ValueError, match=r"`ctok train` and `Tokenizer\.train` go on"):
        adapt(boundless, texts, tmp_path / "new", add=5)
    assert len(boundless.train(texts, num_merges=25)) == 25
    parent = trained(BPETokenizer(), sample_lines(), 20)
    for rule in ("fewest", "unigram"):
        with pytest.raises(ValueError, match="Use the tokenizer that it was refined from"):
            adapt(parent.refined(sample_lines(), 266, rule=rule), texts, tmp_path / "new", add=5)
    assert adapt(parent, texts, tmp_path / "new", add=5).added == 5
