"""The weights' side, on tiny random models that transformers itself saves and loads."""

import json

import pytest

from complex_tokenization import BPETokenizer, Tokenizer
from complex_tokenization.adaptation import adapt
from complex_tokenization.adaptation.new_rows import STARTS
from complex_tokenization.evaluation import score
from tests.adaptation.samples import SIZES
from tests.interop.makers import MISTRAL
from tests.support import (
    GPT2,
    SMOLLM,
    corpus,
    ctok,
    data_file,
    files_in,
    hub_file,
    makers_file,
    parallel,
    sample_lines,
    trained,
)

transformers = pytest.importorskip("transformers")
torch = pytest.importorskip("torch")

NEW_TEXT = ["ქართული ენა და დამწერლობა, ქართული წიგნი"] * 30


def tiny(folder, kind, padding=0, dtype=torch.float32, shard="1GB", **settings):
    if kind in ("mistral", "gemma"):
        tokenizer = Tokenizer.from_pretrained(makers_file(MISTRAL))
    else:
        tokenizer = trained(BPETokenizer(pretokenizer="qwen2"), sample_lines(), 253)
        tokenizer.add_special_tokens(["<s>", "</s>", "<pad>"])
    ids = {"bos_token_id": tokenizer.token_to_id("<s>"), "eos_token_id": tokenizer.token_to_id("</s>")}
    settings = {**SIZES, "num_key_value_heads": 2, "head_dim": 8, "pad_token_id": None, **ids, **settings}
    configuration = transformers.AutoConfig.for_model(kind, vocab_size=tokenizer.vocab_size + padding, **settings)
    torch.manual_seed(0)
    model = transformers.AutoModelForCausalLM.from_config(configuration).to(dtype).eval()
    if model.lm_head.bias is not None:
        torch.nn.init.normal_(model.lm_head.bias)
    model.save_pretrained(folder, max_shard_size=shard)
    tokenizer.save_pretrained(folder, bos_token="<s>", eos_token="</s>", chat_template="{{ messages }}")
    return tokenizer, model


@pytest.mark.parametrize("keep_size", [False, True])
@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        ("llama", {"dtype": torch.bfloat16, "shard": "20KB"}),
        ("llama", {"tie_word_embeddings": True, "dtype": torch.float16}),
        ("qwen2", {"padding": 8}),
        ("qwen2", {"padding": 64, "tie_word_embeddings": True}),
        ("mistral", {}),
        ("gemma", {"dtype": torch.bfloat16}),
        ("phi", {}),
    ],
)
def test_only_the_new_rows_change(tmp_path, monkeypatch, kind, settings, keep_size):
    monkeypatch.setattr("complex_tokenization.adaptation.safetensors_file._BLOCK_BYTES", 1100)  # So there are many.
    old, model = tiny(tmp_path / "old", kind, **settings)
    before = files_in(tmp_path / "old")
    result = adapt(tmp_path / "old", NEW_TEXT, tmp_path / "new", add=12, keep=sample_lines()[:9], keep_size=keep_size)
    assert files_in(tmp_path / "old") == before
    adapted, info = transformers.AutoModelForCausalLM.from_pretrained(tmp_path / "new", output_loading_info=True)
    assert not any(info.values())
    rows = {0: old.vocab_size + 12, 8: 528, 64: 576}[settings.get("padding", 0)]
    assert adapted.config.vocab_size == (model.config.vocab_size if keep_size else rows)
    stays = [token_id for token_id in result.old_ids if token_id is not None]
    new_ids = [token_id for token_id, old_id in enumerate(result.old_ids) if old_id is None]
    for name, weight in adapted.state_dict().items():
        original = model.state_dict()[name]
        assert weight.dtype == original.dtype
        assert weight.isfinite().all()
        if "embed_tokens" in name or "lm_head" in name:
            assert torch.equal(weight[stays], original[stays])
            assert len(weight[new_ids].unique(dim=0)) > 1
        else:
            assert torch.equal(weight, original)
    tokenizer = transformers.AutoTokenizer.from_pretrained(tmp_path / "new")
    ids = tokenizer(NEW_TEXT[0], add_special_tokens=False).input_ids
    assert ids == result.tokenizer.encode(NEW_TEXT[0])
    assert set(ids) & set(new_ids)
    assert (tokenizer.eos_token_id, tokenizer.chat_template) == (
        adapted.generation_config.eos_token_id,
        "{{ messages }}",
    )
    assert adapted.generate(torch.tensor([ids]), min_new_tokens=2, max_new_tokens=2).shape[1] == len(ids) + 2
    if index := before.get("model.safetensors.index.json"):
        total = json.loads((tmp_path / "new" / "model.safetensors.index.json").read_bytes())["metadata"]["total_size"]
        assert total - json.loads(index)["metadata"]["total_size"] == (0 if keep_size else 2 * 12 * 16 * 2)


def test_the_ways_differ_and_mean_is_the_mean(tmp_path):
    _, model = tiny(tmp_path / "old", "llama", dtype=torch.bfloat16)
    tables = {}
    for number, start in enumerate(STARTS):
        adapt(tmp_path / "old", ["한국어 שלום"] * 9, tmp_path / f"{number}", add=5, output_rows=start)
        tables[start] = transformers.AutoModelForCausalLM.from_pretrained(tmp_path / f"{number}").lm_head.weight
    assert len(torch.stack(list(tables.values())).unique(dim=0)) == len(STARTS)
    for token_id, pieces in json.loads((tmp_path / "0" / "id_map.json").read_bytes())["pieces"].items():
        assert torch.equal(tables["mean"][int(token_id)], model.lm_head.weight[pieces].double().mean(0).bfloat16())


def test_ids_that_the_configurations_name_keep_their_tokens(tmp_path):
    old, _ = tiny(tmp_path / "old", "llama", padding=8, image_token_id=515)
    (tmp_path / "old" / "generation_config.json").write_text(
        json.dumps({"suppress_tokens": [508], "max_new_tokens": 507})
    )
    grown = adapt(tmp_path / "old", NEW_TEXT, tmp_path / "grown", add=9).tokenizer
    assert not {512, 513, 514, 515} & set(grown.encode(NEW_TEXT[0]))
    same = adapt(tmp_path / "old", NEW_TEXT, tmp_path / "same", add=15, keep=["a"], keep_size=True).tokenizer
    assert same.id_to_token(508) == old.id_to_token(508)
    assert same.id_to_token(507) != old.id_to_token(507)


def test_rows_that_are_no_numbers_spread_to_no_new_row(tmp_path):
    _, model = tiny(tmp_path / "old", "llama")
    model.lm_head.weight.data[[0xE1, 300]] = torch.nan
    model.save_pretrained(tmp_path / "old")
    adapt(tmp_path / "old", NEW_TEXT, tmp_path / "new", add=9)
    assert transformers.AutoModelForCausalLM.from_pretrained(tmp_path / "new").lm_head.weight[512:].isfinite().all()


def test_a_failure_leaves_no_folder(tmp_path, monkeypatch):
    tiny(tmp_path / "old", "llama", tie_word_embeddings=True)
    run = lambda **options: adapt(tmp_path / "old", NEW_TEXT, tmp_path / "new", add=9, **options)  # noqa: E731
    with pytest.raises(ValueError, match="share their rows"):
        run(input_rows="mean", output_rows="first")
    with monkeypatch.context() as patch:
        patch.setattr("complex_tokenization.adaptation.folders.write_folder", lambda *arguments: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            run()
    weights = tmp_path / "old" / "model.safetensors"
    weights.write_bytes(weights.read_bytes()[:-9])
    with pytest.raises(ValueError, match="not a whole safetensors file"):
        run()
    weights.rename(weights.with_name("pytorch_model.bin"))
    with pytest.raises(ValueError, match="save_pretrained"):
        run()
    assert [path.name for path in tmp_path.iterdir()] == ["old"]


def test_smollm_learns_hindi_in_one_command(tmp_path):
    hub_file(SMOLLM, "model.safetensors")
    (tmp_path / "hi.txt").write_text("\n".join(corpus("hi")), encoding="utf-8")
    printed = ctok("adapt", SMOLLM, "hi.txt", "--add", 4000, "-o", "adapted", cwd=tmp_path).stdout.decode()
    assert "Held-out new text" in printed
    old, new = (transformers.AutoTokenizer.from_pretrained(each) for each in (SMOLLM, tmp_path / "adapted"))
    counts = [sum(map(len, each(parallel("hi")).input_ids)) for each in (old, new)]
    assert counts[1] < 0.32 * counts[0]
    prompt = new.apply_chat_template(
        [{"role": "user", "content": "What is the capital of France?"}], add_generation_prompt=True, return_tensors="pt"
    )
    model = transformers.AutoModelForCausalLM.from_pretrained(tmp_path / "adapted", dtype=torch.float32)
    assert "Paris" in new.decode(model.generate(**prompt, max_new_tokens=8, do_sample=False)[0])


def test_gpt2_is_adapted_with_its_weights(tmp_path):
    hub_file(GPT2, "model.safetensors")
    ctok("adapt", GPT2, data_file("corpora/hi.txt.xz"), "--add", 4000, "-o", tmp_path)
    assert transformers.AutoModelForCausalLM.from_pretrained(tmp_path).lm_head.weight.shape == (54_257, 768)


def test_bits_per_byte_are_the_models_own_loss(tmp_path):
    old, model = tiny(tmp_path / "old", "llama")
    result = adapt(tmp_path / "old", NEW_TEXT, tmp_path / "new", add=9, keep=["the market"], bits_per_byte=True)
    ids = torch.tensor([[509, *old.encode("the market")]])
    bits = model(ids, labels=ids).loss.item() * (ids.shape[1] - 1) / 0.693147 / 10
    assert result.bits_per_byte["keep"][0] == pytest.approx(bits, rel=1e-4)
    assert result.bits_per_byte["new"][1] < result.bits_per_byte["new"][0]


def test_a_model_with_code_of_its_own_is_adapted_and_never_run(tmp_path):
    old = tmp_path / "old"
    tiny(old, "llama")
    own_classes = {"AutoConfig": "own.Configuration", "AutoModelForCausalLM": "own.Model"}
    fields = json.loads((old / "config.json").read_bytes()) | {"model_type": "own", "auto_map": own_classes}
    (old / "config.json").write_text(json.dumps(fields))
    (old / "own.py").write_text("raise SystemExit('It ran.')")
    with pytest.raises(ValueError, match=r"needs code of its own.*`lm_text`"):
        score(old, "text", lm=str(old))
    unread = iter(NEW_TEXT)
    with pytest.raises(ValueError, match=r"needs code of its own.*Leave `fit` and `bits_per_byte`"):
        adapt(old, unread, tmp_path / "new", add=9, bits_per_byte=True)
    assert adapt(old, unread, tmp_path / "new", add=9).added == 9
    assert (tmp_path / "new" / "own.py").read_bytes() == (old / "own.py").read_bytes()


@pytest.mark.parametrize("kind", ["roberta", "bart"])
def test_only_a_causal_model_predicts(tmp_path, kind):
    old = tmp_path / "old"
    tiny(old, "llama")
    transformers.AutoConfig.for_model(kind, vocab_size=512).save_pretrained(old)
    with pytest.raises(ValueError, match=r"no causal model.*`lm_text`"):
        score(old, "text", lm=str(old))
    with pytest.raises(ValueError, match=r"no causal model.*Leave `fit` and `bits_per_byte`"):
        adapt(old, NEW_TEXT, tmp_path / "new", add=9, bits_per_byte=True)
