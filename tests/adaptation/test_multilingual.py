"""Giving BERT, T5, XLM-R and NLLB's kind a language, and trimming them."""

import json

import pytest

from complex_tokenization import BPETokenizer, Tokenizer
from complex_tokenization.adaptation import adapt, trim
from tests.adaptation.samples import HINDI, SIZES
from tests.interop.makers import MISTRAL
from tests.interop.test_lossy import nllb_folder
from tests.support import (
    BERT,
    GPT2,
    MBERT,
    MINILM,
    SAMPLE,
    T5,
    ctok,
    hub_file,
    makers_file,
    parallel,
    sample_lines,
    trained,
)

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")

ENGLISH = [line for line in sample_lines() if line.isascii()]


def tiny(kind, folder):
    """A real tokenizer, with random weights."""
    torch.manual_seed(0)
    if kind == "nllb":
        tokenizer = transformers.AutoTokenizer.from_pretrained(nllb_folder(folder))
        sizes = {f"{side}coder_{name}": 2 for side in ("en", "de") for name in ("layers", "attention_heads", "ffn_dim")}
        model = transformers.M2M100ForConditionalGeneration(
            transformers.M2M100Config(vocab_size=len(tokenizer), d_model=16, **sizes)
        )
        model.generation_config.forced_bos_token_id = tokenizer.convert_tokens_to_ids("heb_Hebr")
    else:
        name = {"bert": BERT, "t5": T5, "gpt2": GPT2}[kind]
        hub_file(name)
        tokenizer = transformers.AutoTokenizer.from_pretrained(name)
        model = {
            "bert": lambda: transformers.BertForMaskedLM(transformers.BertConfig(**SIZES)),
            "t5": lambda: transformers.T5ForConditionalGeneration(
                transformers.T5Config(d_model=16, d_ff=16, num_layers=1, decoder_start_token_id=0)
            ),
            "gpt2": lambda: transformers.GPT2LMHeadModel(transformers.GPT2Config(n_embd=16, n_layer=1, n_head=2)),
        }[kind]()
    model.save_pretrained(folder / "model")
    tokenizer.save_pretrained(folder / "model")
    return folder / "model", model.eval(), tokenizer


def logits(model, tokenizer, text):
    inputs = tokenizer(text, return_tensors="pt")
    more = {"labels": inputs["input_ids"]} if model.config.is_encoder_decoder else {}
    return model(**inputs, **more).logits


@pytest.mark.parametrize("kind", ["bert", "t5", "nllb"])
def test_a_new_script_stops_being_unknown_and_other_text_keeps_its_ids(kind, tmp_path):
    source, model, old = tiny(kind, tmp_path)
    lines = parallel("am")
    result = adapt(source, lines[:600], tmp_path / "out", add=1200, special_tokens=["amh_Ethi"])
    new = transformers.AutoTokenizer.from_pretrained(tmp_path / "out")
    assert type(new) is type(old)
    assert (result.added, result.scripts, len(new)) == (1200, ["Ethiopic"], len(old) + 1201)
    assert result.unknown_shares[0] > 0.3 > 0.05 > result.unknown_shares[1]  # The tiny NLLB lacks digits too.
    assert old.get_vocab().items() < new.get_vocab().items()
    for text in [*ENGLISH, "“a” <extra_id_7> [MASK] <mask> 𒀀", *HINDI[:5]]:
        assert new.encode(text) == old.encode(text)
    assert new.decode(new.encode("ሰላም ለዓለም", add_special_tokens=False)) == "ሰላም ለዓለም"
    assert len(new.encode(lines[700])) < len(lines[700]) * 0.7
    adapted = type(model).from_pretrained(tmp_path / "out")
    assert torch.allclose(
        logits(adapted, new, ENGLISH[0])[..., : len(old)], logits(model, old, ENGLISH[0])[..., : len(old)], atol=1e-5
    )
    assert logits(adapted, new, lines[700]).isfinite().all()
    assert "amh_Ethi" in new.all_special_tokens
    if kind == "nllb":
        new.src_lang = "amh_Ethi"
        assert new.convert_ids_to_tokens(new.encode("ሰላም"))[0] == "amh_Ethi"
        assert "heb_Hebr" in new.all_special_tokens
    if kind != "bert":
        with pytest.raises(ValueError, match="Leave `fit`"):
            adapt(source, lines, tmp_path / "fitted", add=900, fit=1000)
    assert Tokenizer.from_pretrained(tmp_path / "out").encode(lines[700]) == new.encode(
        lines[700], add_special_tokens=False
    )


def test_a_masked_model_is_fitted_by_its_own_loss(tmp_path):
    source, model, _ = tiny("bert", tmp_path)
    result = adapt(source, parallel("am"), tmp_path / "out", add=900, fit=12_000, keep=ENGLISH * 9)
    unfitted, fitted = result.fit.masked_loss["new"]
    assert result.fit.is_kept
    assert fitted < unfitted
    assert "Masked loss per character on the held-out new text" in str(result)
    before, after = model.state_dict(), type(model).from_pretrained(tmp_path / "out").state_dict()
    assert all(torch.equal(tensor, after[name][: len(tensor)]) for name, tensor in before.items())


def test_multilingual_bert_learns_khmer(tmp_path):
    lines = parallel("km")
    result = adapt(
        hub_file(MBERT), [line for number, line in enumerate(lines) if number % 5], tmp_path / "out", add=2000
    )
    ids = result.tokenizer.encode_to_numpy(lines[::5])[0]
    assert (ids == result.tokenizer.token_to_id("[UNK]")).mean() < 0.005


@pytest.mark.parametrize(("kind", "size"), [("bert", 4000), ("t5", 2000), ("gpt2", 2000), ("nllb", 600)])
def test_a_trimmed_model_gives_the_same_output_where_its_tokens_cover_the_text(kind, size, tmp_path):
    source, model, old = tiny(kind, tmp_path)
    result = trim(source, ENGLISH, tmp_path / "out", vocab_size=size)
    new = transformers.AutoTokenizer.from_pretrained(tmp_path / "out")
    small = type(model).from_pretrained(tmp_path / "out")
    old_ids = json.loads((tmp_path / "out" / "id_map.json").read_bytes())["old_ids"]
    assert len(new) == small.config.vocab_size == size
    assert new.convert_ids_to_tokens(range(size)) == old.convert_ids_to_tokens(old_ids)
    assert sorted(new.all_special_tokens) == sorted(old.all_special_tokens)
    for text in ENGLISH[:9]:
        assert torch.allclose(logits(small, new, text), logits(model, old, text)[..., old_ids], atol=1e-5)
    for text in [*sample_lines(), "Zażółć gęślą jaźń, ∑ ß"]:
        assert new.encode(text).count(new.unk_token_id) <= old.encode(text).count(old.unk_token_id)
    for own, original in (
        ((small.config, model.config), (small.generation_config, model.generation_config)) if kind != "bert" else ()
    ):
        named = {
            name: value for name, value in original.to_dict().items() if name.endswith("_id") and value is not None
        }
        assert {name: old_ids[getattr(own, name)] for name in named} == named
    assert (result.lost_used, result.lost_characters) == (0, 0)


def test_a_size_that_loses_something_says_so(tmp_path):
    printed = ctok("trim", hub_file(BERT), SAMPLE, "--vocab-size", 200, "-o", tmp_path / "a").stdout
    assert b"tokens that the text uses" in printed
    assert b"which become unknown" in printed
    for size in (3, 30_522):
        with pytest.raises(ValueError, match="out of reach"):
            trim(hub_file(BERT), ENGLISH, tmp_path / "b", vocab_size=size)
    assert not (tmp_path / "b").exists()


@pytest.mark.parametrize(
    "source", [lambda: makers_file(MISTRAL), lambda: trained(BPETokenizer(), sample_lines(), vocab_size=1500)]
)
def test_a_lossless_tokenizer_stays_so(source, tmp_path):
    tokenizer = trim(source(), HINDI, tmp_path / "out", vocab_size=500).tokenizer
    assert tokenizer.vocab_size == 500
    assert [tokenizer.decode(ids) for ids in tokenizer.encode_batch(sample_lines())] == sample_lines()
    assert Tokenizer.from_pretrained(tmp_path / "out").encode_batch(HINDI) == tokenizer.encode_batch(HINDI)


def test_a_sentence_transformers_folder_still_is_one(tmp_path):
    library = pytest.importorskip("sentence_transformers")
    hub_file(MINILM, "model.safetensors")
    result = trim(MINILM, [*HINDI, *ENGLISH], tmp_path / "out", vocab_size=20_000)
    assert result.parameters[1] < result.parameters[0] / 3
    assert not list((tmp_path / "out").glob("*.model"))
    before, after = (
        library.SentenceTransformer(str(each)).encode([HINDI[0], ENGLISH[0]]) for each in (MINILM, tmp_path / "out")
    )
    assert after == pytest.approx(before, abs=1e-5)
