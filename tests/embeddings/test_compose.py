import copy
import pickle
import subprocess
import sys

import pytest

from complex_tokenization import BPETokenizer
from complex_tokenization.embeddings import compose, features, fold
from tests.support import ROOT, sample_lines, trained

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")

TOKENIZER = trained(BPETokenizer(special_tokens=["<s>"]), sample_lines(), vocab_size=500)
TABLE = features(TOKENIZER, scripts=["hangul"])
IDS = torch.tensor(TOKENIZER.encode(" ".join(sample_lines()))[:128]).reshape(8, 16)
SHAPE = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "bos_token_id": 0, "eos_token_id": 0}
HEADS = {"intermediate_size": 32, "num_key_value_heads": 2, "head_dim": 8}
ARCHITECTURES = {
    "gpt2": (transformers.AutoModelForCausalLM, {}),
    "llama": (transformers.AutoModelForCausalLM, HEADS),
    "gemma3_text": (transformers.AutoModelForCausalLM, HEADS),  # Its embedding scales the rows.
    "bert": (transformers.AutoModelForMaskedLM, {"intermediate_size": 32}),
}


def model_of(architecture="llama", tied=True, rows=500):
    torch.manual_seed(0)
    auto_class, settings = ARCHITECTURES[architecture]
    shape = SHAPE | settings | {"vocab_size": rows, "tie_word_embeddings": tied}
    return auto_class.from_config(transformers.AutoConfig.for_model(architecture, **shape)).eval()


def train(model, steps=3):
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-2)
    losses = []
    for _ in range(steps):
        loss = model(IDS, labels=IDS).loss
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        losses.append(loss.item())
    return losses


@pytest.mark.parametrize("rows", [500, 512])
@pytest.mark.parametrize("tied", [True, False])
@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_composing_and_folding_keep_the_logits(architecture, tied, rows):
    model = model_of(architecture, tied, rows)
    names = set(model.state_dict())
    before = model(IDS).logits
    assert compose(model, TABLE) is model
    assert torch.equal(model(IDS).logits, before)
    losses = train(model)
    assert losses[-1] < losses[0]
    composed = model(IDS).logits
    assert fold(model) is model
    assert torch.equal(model(IDS).logits, composed)
    assert set(model.state_dict()) == names
    assert (model.get_input_embeddings().weight is model.get_output_embeddings().weight) == tied
    assert all(type(module).__module__.startswith(("torch", "transformers")) for module in model.modules())


def test_a_row_is_its_own_vector_and_its_features_also_in_the_gradient():
    embedding = compose(torch.nn.Embedding(503, 4).double(), TABLE)
    own, vectors = embedding.parameters()
    torch.nn.init.normal_(vectors)
    rows = []
    for token_id in range(503):
        indices = [TABLE.names.index(name) for name in TABLE[token_id]] if token_id < 500 else []
        rows.append(own[token_id] / 4 + vectors[indices].sum(0) / len(indices) ** 0.5 if indices else own[token_id])
    weights = torch.randn(503, 4).double()
    results = []
    for table in (torch.stack(rows), embedding(torch.arange(503))):
        results.append([table, *torch.autograd.grad((table * weights).sum(), [own, vectors])])
    torch.testing.assert_close(*results, atol=1e-5, rtol=1e-5)


def test_training_one_token_moves_those_that_share_a_feature_with_it():
    embedding = compose(torch.nn.Embedding(500, 4), TABLE)
    before = embedding.weight.detach().clone()
    embedding(IDS[0, 1]).sum().backward()
    torch.optim.SGD(embedding.parameters(), lr=1).step()
    moved = (embedding.weight != before).any(1).tolist()
    assert moved == [not set(TABLE[IDS[0, 1].item()]).isdisjoint(TABLE[token_id]) for token_id in range(500)]


def test_saved_models_load_without_this_package(tmp_path):
    model = compose(model_of(), TABLE)
    train(model)
    torch.save([IDS, model(IDS).logits], tmp_path / "expected.pt")
    model.save_pretrained(tmp_path / "composed")
    fold(model).save_pretrained(tmp_path / "folded")
    model_of().save_pretrained(tmp_path / "plain")
    assert len({(tmp_path / name / "model.safetensors").stat().st_size for name in ("folded", "plain")}) == 1
    program = (
        "import sys, torch, transformers\n"
        "sys.modules['complex_tokenization'] = None\n"
        "ids, logits = torch.load('expected.pt')\n"
        "for name in ('folded', 'composed'):\n"
        "    assert torch.equal(transformers.AutoModelForCausalLM.from_pretrained(name)(ids).logits, logits)"
    )
    subprocess.run([sys.executable, "-c", program], cwd=tmp_path, check=True)


@pytest.mark.filterwarnings("ignore:.*pin_memory")
@pytest.mark.parametrize("tied", [True, False])
def test_trainer_resumes_where_it_stopped(tied, tmp_path):
    pytest.importorskip("accelerate")

    def run(checkpoint):
        model = compose(model_of(tied=tied), TABLE)
        arguments = transformers.TrainingArguments(
            tmp_path, max_steps=4, save_steps=2, per_device_train_batch_size=2, learning_rate=1e-2, use_cpu=True
        )
        rows = [{"input_ids": ids, "labels": ids} for ids in IDS]
        transformers.Trainer(model, arguments, train_dataset=rows).train(resume_from_checkpoint=checkpoint)
        return fold(model).eval()(IDS).logits

    whole = run(None)
    assert not torch.equal(whole, model_of(tied=tied)(IDS).logits)
    torch.testing.assert_close(run(tmp_path / "checkpoint-2"), whole)


@pytest.mark.parametrize("cast_first", [True, False])
def test_bfloat16_trains_and_folds(cast_first):
    model = compose(model_of().bfloat16(), TABLE) if cast_first else compose(model_of(), TABLE).bfloat16()
    losses = train(model)
    assert losses[-1] < losses[0]
    composed = model(IDS).logits
    assert torch.equal(fold(model)(IDS).logits, composed)
    assert {each.dtype for each in model.parameters()} == {torch.bfloat16}


def test_autocast_and_activation_checkpointing_train():
    model = compose(model_of(), TABLE).train()
    model.activation_checkpointing_enable()
    with torch.autocast("cpu", torch.bfloat16, cache_enabled=False):
        losses = train(model)
    assert losses[-1] < losses[0]


@pytest.mark.filterwarnings("ignore::DeprecationWarning")  # torch's own, from its compiler.
def test_a_compiled_model_trains_as_the_plain_one():
    compiled = torch.compile(compose(model_of(), TABLE))
    assert train(compiled) == pytest.approx(train(compose(model_of(), TABLE)), rel=1e-4)
    composed = compiled(IDS).logits
    torch.testing.assert_close(fold(compiled)._orig_mod(IDS).logits, composed)


def test_a_composed_model_copies_pickles_and_generates():
    model = compose(model_of(), TABLE)
    train(model)
    generated = model.generate(IDS[:1], max_new_tokens=5)
    for other in (copy.deepcopy(model), pickle.loads(pickle.dumps(model))):
        assert torch.equal(fold(other).generate(IDS[:1], max_new_tokens=5), generated)


def test_an_ordinary_checkpoint_loads_into_a_composed_model():
    model = compose(model_of(), TABLE)
    train(model)
    model.load_state_dict(model_of().state_dict())
    assert torch.equal(model(IDS).logits, model_of()(IDS).logits)


def test_mistakes_are_clear_errors():
    for rows in (499, 5000):
        with pytest.raises(ValueError, match="and the tokenizer 500"):
            compose(model_of(rows=rows), TABLE)
    with pytest.raises(ValueError, match="not composed"):
        fold(model_of())
    model = compose(model_of(), TABLE)
    with pytest.raises(ValueError, match="composed already"):
        compose(model, TABLE)
    with pytest.raises(ValueError, match="Fold the model"):
        model.get_input_embeddings().weight = torch.nn.Parameter(torch.zeros(500, 16))
    with pytest.raises(TypeError, match="pass its embedding layer"):
        compose(torch.nn.Linear(2, 2), TABLE)


def test_the_example_trains_folds_and_generates(tmp_path):
    printed = subprocess.check_output([sys.executable, ROOT / "examples" / "composed_model.py", tmp_path], text=True)
    assert "강가에서 사람들이 노래를 부릅니다." in printed
