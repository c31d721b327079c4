"""Fitting the rows, on tiny models that know a little English."""

import json
import signal
import subprocess
import sys
from pathlib import Path
from random import Random
from types import SimpleNamespace

import numpy as np
import pytest

from complex_tokenization import Mixture, Tokenizer
from complex_tokenization.adaptation import adapt, running, train_only_new_rows
from complex_tokenization.adaptation.windows import (
    Window,
    batches_of,
    chosen,
    sampled_passages,
    token_count,
    windows_of,
)
from complex_tokenization.embeddings import fold
from complex_tokenization.text.bans import Ban
from tests.adaptation.test_weights import tiny, torch, transformers
from tests.support import SMOLLM, corpus, ctok, files_in, hub_file, parallel

fitting = pytest.importorskip("complex_tokenization.adaptation.fitting")
row_training = pytest.importorskip("complex_tokenization.adaptation.row_training")
FrozenModel = pytest.importorskip("complex_tokenization.adaptation.frozen_model").FrozenModel


def sentences(words, count=400):
    """Each word is mostly followed by the next, so there is something to learn."""
    random = Random(0)
    starts = (random.randrange(len(words)) for _ in range(count))
    return [" ".join((words * 2)[start : start + random.randint(4, len(words))]) + "." for start in starts]


HEBREW = sentences(["שלום", "לכם", "ילדים", "וילדות", "אני", "הולך", "לבית", "הספר", "בבוקר"])
ENGLISH = sentences(["the", "children", "walk", "to", "a", "market", "by", "our", "river"])
# Lone short sentences lose about 1% to a fit, which is the very limit at which it is undone.
PARAGRAPHS = [" ".join(ENGLISH[start : start + 4]) for start in range(0, len(ENGLISH), 4)]


def pretrained(folder, kind="llama", dtype=torch.float32, shard="1GB", **settings):
    """A random model's states tell too little for any rows to fit."""
    tokenizer, model = tiny(folder, kind, **{"hidden_size": 32, "initializer_range": 0.1} | settings)
    rows = [[model.config.bos_token_id, *ids][:12] for ids in tokenizer.encode_batch(ENGLISH) if len(ids) >= 11]
    ids = torch.tensor(rows[:16])
    optimizer = torch.optim.Adam(model.parameters(), 0.01)
    for _ in range(25):
        model(ids, labels=ids).loss.backward()
        optimizer.step()
        optimizer.zero_grad()
    (folder / "model.safetensors").unlink()
    model.to(dtype).save_pretrained(folder, max_shard_size=shard)
    return folder


def loaded(folder):
    return transformers.AutoModelForCausalLM.from_pretrained(folder)


def trainable_ids(folder):
    return json.loads((folder / "id_map.json").read_bytes())["trainable_ids"]


def assert_only_rows_changed(ids, before, after):
    for name, weight in after.items():
        changed = (weight != before[name]).reshape(len(weight), -1).any(1).nonzero()[:, 0].tolist()
        assert changed == (ids if name in ("model.embed_tokens.weight", "lm_head.weight") else [])


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    return pretrained(tmp_path_factory.mktemp("source"), tie_word_embeddings=True)


@pytest.fixture(scope="module")
def unfitted(source, tmp_path_factory):
    folder = tmp_path_factory.mktemp("unfitted")
    adapt(source, HEBREW, folder, add=20)
    return folder


@pytest.mark.parametrize(
    ("kind", "settings", "options"),
    [
        ("llama", {"tie_word_embeddings": True, "dtype": torch.bfloat16}, {}),
        ("llama", {"shard": "40KB", "dtype": torch.float16}, {"keep": PARAGRAPHS, "keep_size": True}),
        ("qwen2", {"padding": 40, "tie_word_embeddings": True}, {"keep": ENGLISH}),
        ("phi", {}, {}),
        ("gemma2", {"final_logit_softcapping": 8.0}, {}),
    ],
)
def test_only_the_fitted_rows_change_and_the_language_gains(tmp_path, kind, settings, options):
    old = pretrained(tmp_path / "old", kind, **settings)
    adapt(old, HEBREW, tmp_path / "unfitted", add=20, **options)
    result = adapt(old, HEBREW, tmp_path / "new", add=20, fit=6000, **options)
    original, before, after = result.fit.bits_per_byte["new"]
    assert result.fit.is_kept
    assert after < 0.8 * min(original, before)
    assert result.bits_per_byte["new"] == (original, after)
    assert ("keep" in result.bits_per_byte) == ("keep" in options)
    assert 6000 <= result.fit.tokens < 6100

    ids = trainable_ids(tmp_path / "new")
    assert len(ids) == result.fit.rows
    plain, fitted = (loaded(tmp_path / name).state_dict() for name in ("unfitted", "new"))
    assert_only_rows_changed(ids, plain, fitted)
    files, plain_files = files_in(tmp_path / "new"), files_in(tmp_path / "unfitted")
    assert files.keys() == plain_files.keys()
    assert all(name.endswith(".safetensors") for name in files if files[name] != plain_files[name])


@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        ("llama", {}),
        ("phi", {}),
        ("gemma2", {"final_logit_softcapping": 0.5}),
        ("granite", {"embedding_multiplier": 3.0, "logits_scaling": 4.0}),
        ("cohere", {"logit_scale": 0.25}),
        ("gpt2", {"n_inner": 16}),
        ("mamba", {"state_size": 4}),
    ],
)
def test_the_frozen_halves_give_the_logits_of_a_model_with_the_changed_rows(tmp_path, kind, settings):
    _, model = tiny(tmp_path, kind, tie_word_embeddings=False, **settings)
    ids = [5, 300, 301]
    frozen = FrozenModel(model, ids, start_id=7)
    input_change, output_change = torch.randn(2, 3, 16)
    windows = [Window(np.array(each), 1) for each in ([5, 9, 301, 4], [300, 2])]
    states = frozen.states(windows, input_change)
    ours = frozen.logits(states, frozen.ids, output_change), frozen.logits(states, torch.tensor([9, 4]))
    model.get_input_embeddings().weight[ids] += input_change
    model.get_output_embeddings().weight[ids] += output_change
    theirs = torch.cat([model(torch.tensor([inputs])).logits[0] for inputs in ([7, 5, 9, 301], [7, 300])])
    torch.testing.assert_close(torch.cat(ours, dim=1), theirs[:, [*ids, 9, 4]], atol=1e-4, rtol=1e-3)


def test_no_one_token_decides_the_input_rows_gradient(source):
    frozen = FrozenModel(loaded(source), range(300, 307), start_id=7)
    change = torch.zeros(7, 32, requires_grad=True)
    states = frozen.states([Window(np.array([each, 9]), 1) for each in range(300, 307)], change)[1::2]
    weights = torch.tensor([1e6, 1, 1, 1, 1, 1, 1])
    (weights * states[:, 0]).sum().backward()
    norms = change.grad.norm(dim=1)
    assert norms.median() < norms[0] < 4 * norms.median()  # The limit goes by all tokens, also the start token.


def test_without_its_teacher_the_objective_is_the_models_own_loss(source, monkeypatch):
    monkeypatch.setattr(row_training, "TEACHER_SHARE", 0.0)
    monkeypatch.setattr(row_training, "_WEIGHT_OF_A_START", 1.0)
    model = loaded(source)
    frozen = FrozenModel(model, [5, 300, 301], start_id=7)
    windows = [Window(np.array([5, 9, 301, 4, 4]), 1)]
    loss = row_training._Objective(frozen, windows)(windows, frozen.states(windows), torch.zeros(3, 32))
    ids = torch.tensor([[7, 5, 9, 301, 4, 4]])
    assert loss.item() == pytest.approx(5 * model(ids, labels=ids).loss.item(), rel=1e-4)


def test_a_broken_token_counts_many_times_unless_the_text_needs_such_tokens(source):
    frozen = FrozenModel(loaded(source), [5, 300, 301], start_id=7)

    def loss(ids, broken_ids):
        windows = [Window(np.array(ids), 1)]
        objective = row_training._Objective(frozen, windows, broken_ids)
        return objective(windows, frozen.states(windows), torch.zeros(3, 32)).item()

    broken_ids = range(0x80, 0x100)
    assert loss([5, 9, 301], broken_ids) > loss([5, 9, 301], ()) + 0.01
    assert loss([5, 0x90, 301], broken_ids) == pytest.approx(loss([5, 0x90, 301], ()))


def test_a_seed_decides_and_the_callers_torch_is_left_alone(source, tmp_path):
    state, threads = torch.get_rng_state(), torch.get_num_threads()
    for name, seed in {"first": None, "again": 0, "other": 1}.items():
        with torch.no_grad():
            adapt(source, HEBREW, tmp_path / name, add=20, fit=1500, seed=seed, threads=1)
    assert files_in(tmp_path / "first") == files_in(tmp_path / "again") != files_in(tmp_path / "other")
    assert torch.equal(state, torch.get_rng_state())
    assert threads == torch.get_num_threads()


def test_bfloat16_fits_too(source, tmp_path, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"amx_bf16": True})
    assert running.loaded_model(str(source)).dtype == torch.bfloat16
    _, before, after = adapt(source, HEBREW, tmp_path, add=20, fit=4000).fit.bits_per_byte["new"]
    assert after < 0.8 * before


def test_the_old_language_is_held_and_a_fit_that_harms_it_is_not_kept(source, tmp_path, monkeypatch):
    held = adapt(source, HEBREW, tmp_path / "held", add=20, fit=6000).fit
    assert held.is_kept
    monkeypatch.setattr(row_training, "_KEPT_WEIGHT", 0.0)
    monkeypatch.setattr(fitting, "_HARM", 0.0)
    with pytest.warns(UserWarning, match="more harm than good"):
        loose = adapt(source, HEBREW, tmp_path / "loose", add=20, fit=6000).fit
    assert loose.bits_per_byte["own"][2] > held.bits_per_byte["own"][2]
    assert loose.bits_per_byte["new"][2] < loose.bits_per_byte["new"][1]
    assert not loose.is_kept


def test_a_fit_that_does_harm_is_not_kept(source, unfitted, tmp_path, monkeypatch):
    train = row_training.trained_changes
    monkeypatch.setattr(fitting, "trained_changes", lambda *arguments: train(*arguments, rate=300))
    with pytest.warns(UserWarning, match="more harm than good"):
        result = adapt(source, HEBREW, tmp_path, add=20, fit=1000)
    assert files_in(tmp_path) == files_in(unfitted)
    assert result.bits_per_byte["new"] == result.fit.bits_per_byte["new"][:2]
    assert "the folder has the unfitted rows" in str(result)


def test_a_loss_that_is_not_finite_is_an_error_and_leaves_nothing(source, tmp_path, monkeypatch):
    train = row_training.trained_changes
    monkeypatch.setattr(fitting, "trained_changes", lambda *arguments: train(*arguments, rate=1e38))
    with pytest.raises(ValueError, match=r"The loss is (nan|inf) at step"):
        adapt(source, HEBREW, tmp_path / "new", add=20, fit=2000)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("options", [{}, {"fit": 1000}, {"bits_per_byte": True}])
def test_no_file_is_mapped_when_the_draft_is_moved(source, tmp_path, monkeypatch, options):
    """Windows would refuse the move."""
    process = pytest.importorskip("psutil").Process()
    if not hasattr(process, "memory_maps"):
        pytest.skip("This system does not list mapped files.")
    mapped, replace = [], Path.replace

    def watched(path, target):
        mapped.append([each.path for each in process.memory_maps() if each.path.startswith(str(tmp_path))])
        return replace(path, target)

    monkeypatch.setattr(Path, "replace", watched)
    adapt(source, HEBREW, tmp_path / "new", add=20, **options)
    assert mapped[-1] == []


@pytest.mark.skipif(sys.platform == "win32", reason="A process cannot be sent SIGINT there.")
def test_ctrl_c_while_fitting_leaves_nothing(source, tmp_path):
    (tmp_path / "he.txt").write_text("\n".join(HEBREW * 200), encoding="utf-8")
    options = ["--add", "20", "--fit", "2000000", "--progress", "-o", "new"]
    command = [sys.executable, "-m", "complex_tokenization", "adapt", source, "he.txt", *options]
    heed = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)  # noqa: E731  (A job in the background ignores it.)
    with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, text=True, preexec_fn=heed) as process:
        assert any(line.startswith("Fitting") and "<" in line for line in process.stderr)  # It shows the time left.
        process.send_signal(signal.SIGINT)
        assert "Traceback" not in process.stderr.read()
    assert process.returncode == 130
    assert [path.name for path in tmp_path.iterdir()] == ["he.txt"]


def test_what_cannot_be_fitted_is_refused_before_the_text_is_read(source, tmp_path, monkeypatch):
    def refused(message, old=source, **options):
        unread = iter(HEBREW)
        with pytest.raises(ValueError, match=message):
            adapt(old, unread, tmp_path / "new", add=20, **options)
        assert list(unread) == HEBREW

    refused("only a tokenizer", old=source / "tokenizer.json", fit=100)
    refused("Give `fit` too", seed=1)
    refused("`fit` must be at least 0", fit=-1)
    tiny(tmp_path / "quantized", "llama", quantization_config={"quant_method": "fp8"})
    refused("A quantized model cannot be fitted", old=tmp_path / "quantized", fit=100)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(available=1000))
    refused(r"needs about .* GB, and this machine has 0.0 GB free", fit=100)
    assert not (tmp_path / "new").exists()


def test_a_short_text_is_refused_or_seen_three_times_at_most(source, tmp_path):
    with pytest.raises(ValueError, match="too short to hold any out"):
        adapt(source, ["שלום שלום"], tmp_path, add=2, fit=100)
    with pytest.warns(UserWarning, match="3 times through the text"):
        assert adapt(source, HEBREW[:40], tmp_path, add=9, fit=100_000).fit.tokens < 3000


def test_the_summary_says_how_to_fit_only_where_that_works(source, tmp_path):
    assert "untrained. To fit them, adapt with `fit=" in str(adapt(source, HEBREW, tmp_path / "causal", add=9))
    assert "untrained" not in str(adapt(source / "tokenizer.json", HEBREW, tmp_path / "tokenizer", add=9))
    tiny(tmp_path / "masked", "llama")
    sizes = {"hidden_size": 8, "num_attention_heads": 1, "num_hidden_layers": 1, "intermediate_size": 8}
    config = transformers.RobertaConfig(vocab_size=512, **sizes)
    transformers.RobertaForMaskedLM(config).save_pretrained(tmp_path / "masked")
    assert "untrained. To fit them" in str(adapt(tmp_path / "masked", HEBREW, tmp_path / "with a head", add=9))
    transformers.RobertaModel(config).save_pretrained(tmp_path / "masked")
    assert "untrained. Train the model" in str(adapt(tmp_path / "masked", HEBREW, tmp_path / "new", add=9))


def test_a_model_without_its_output_layer_is_not_run(tmp_path):
    _, model = tiny(tmp_path / "old", "llama")
    model.model.save_pretrained(tmp_path / "old")
    with pytest.raises(ValueError, match=r"lacks lm_head.weight.*Leave `fit`"):
        adapt(tmp_path / "old", HEBREW, tmp_path / "new", add=9, fit=100)


def test_old_rows_are_fitted_only_if_no_other_text_can_use_them(source, unfitted, tmp_path):
    def old_tokens(folder):
        tokens = Tokenizer.from_pretrained(folder).model.vocabulary.tokens
        return {tokens[each] for each in trainable_ids(folder) if each < 512}

    assert b"\xd7" in old_tokens(unfitted)
    assert all(token.lstrip(b" ")[0] in b"\xd6\xd7" for token in old_tokens(unfitted))
    adapt(source, HEBREW, tmp_path / "yiddish", add=20, keep=["ײ"])
    assert b"\xd7" not in old_tokens(tmp_path / "yiddish")
    adapt(source, ["größere Füße überall"] * 30, tmp_path / "latin", add=5)
    assert not old_tokens(tmp_path / "latin")


def test_windows_hold_all_the_text_and_end_at_line_ends(source):
    tokenizer = Tokenizer.from_pretrained(source)
    text = "\n".join([*ENGLISH[:30], "x" * 500])
    windows = list(windows_of(tokenizer, [Window(np.array(tokenizer.encode(text)), 2)], 64))
    texts = [tokenizer.decode(window.ids.tolist()) for window in windows]
    assert "".join(texts) == text
    assert all(each.endswith(("\n", "x")) for each in texts)
    assert max(len(window.ids) for window in windows) == 64
    batches = batches_of(windows, 128, np.random.default_rng(0))
    assert sum(map(token_count, batches)) == token_count(windows)


def test_windows_with_rare_rows_are_drawn_first_and_weigh_less():
    is_fitted = np.arange(120) >= 100
    rare = [Window(np.array([1, 2, 3, each]), 1) for each in range(101, 120)]
    windows = [Window(np.array([1, 2, 3, 100]), 1)] * 500 + [Window(np.array([1, 2, 3, 4]), 1)] * 500 + rare
    [drawn] = chosen(windows, is_fitted, 400, np.random.default_rng(0))
    weights = {window.ids[-1]: window.weight for window in drawn}
    assert token_count(drawn) == 400
    assert weights.keys() >= set(range(100, 120))
    assert weights[101] < weights[100]


def test_the_fitted_text_keeps_a_mixtures_shares_and_lacks_what_is_banned(source):
    tokenizer, random = Tokenizer.from_pretrained(source), np.random.default_rng(0)
    large, small = ("אאאא a@b.org",) * 900, ("בבבב a@b.org",) * 100
    passages = sampled_passages(
        Mixture([large, small], shares={small: 0.5}), 6000, tokenizer, Ban.of(["email"]), random
    )
    assert {text for text, _ in passages} == {"אאאא ", "בבבב "}
    windows = [Window(np.array([int("ב" in text)]), weight) for text, weight in passages]
    for tokens in (len(windows) // 2, len(windows)):
        [drawn] = chosen(windows, np.array([False, False]), tokens, random)
        share = np.average([window.ids[0] for window in drawn], weights=[window.weight for window in drawn])
        assert share == pytest.approx(0.5, abs=0.08)


@pytest.mark.parametrize("tied", [True, False])
def test_trainer_moves_the_same_rows_and_no_others(tmp_path, tied):
    pytest.importorskip("accelerate")
    old = pretrained(tmp_path / "old", tie_word_embeddings=tied)
    tokenizer = adapt(old, HEBREW, tmp_path / "new", add=20).tokenizer
    ids, before = trainable_ids(tmp_path / "new"), loaded(tmp_path / "new").state_dict()
    rows = [{"input_ids": each[:5], "labels": each[:5]} for each in tokenizer.encode_batch(HEBREW)]

    def trained(name, checkpoint=None):
        model = train_only_new_rows(loaded(tmp_path / "new"))
        settings = {"max_steps": 4, "save_steps": 2, "learning_rate": 0.01, "weight_decay": 0.5, "use_cpu": True}
        arguments = transformers.TrainingArguments(tmp_path / name, report_to=[], **settings)
        trainer = transformers.Trainer(model, arguments, train_dataset=rows)
        trainer.train(checkpoint)
        features = len(model.lm_head.composition.features)
        assert {len(state["exp_avg"]) for state in trainer.optimizer.state.values()} == {len(ids), features}
        return model

    model = trained("run")
    resumed = trained("resumed", str(tmp_path / "run" / "checkpoint-2"))
    fold(model).save_pretrained(tmp_path / "folded")
    after = loaded(tmp_path / "folded").state_dict()
    torch.testing.assert_close(loaded(tmp_path / "run" / "checkpoint-4").state_dict(), after)
    torch.testing.assert_close(fold(resumed).state_dict(), after)
    assert (model.lm_head.weight is model.model.embed_tokens.weight) == tied
    assert_only_rows_changed(ids, before, after)
    with pytest.raises(ValueError, match="Pass the adapted folder"):
        train_only_new_rows(loaded(old))
    again = train_only_new_rows(loaded(tmp_path / "folded"), tmp_path / "new")
    torch.testing.assert_close(again.lm_head.weight, after["lm_head.weight"])


def test_smollm_gets_better_at_hindi_in_one_command(tmp_path):
    hub_file(SMOLLM, "model.safetensors")
    (tmp_path / "hi.txt").write_text("\n".join(corpus("hi")[:300]), encoding="utf-8")
    printed = ctok("adapt", SMOLLM, "hi.txt", "--add", 300, "--fit", 9000, "-o", "new", cwd=tmp_path).stdout.decode()
    assert "Characters generated per step" in printed

    def nats(name, lines):
        tokenizer = transformers.AutoTokenizer.from_pretrained(name)
        model = transformers.AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32).requires_grad_(False)
        rows = [torch.tensor([[1, *tokenizer.encode(line)]]) for line in lines]
        return np.array([model(ids, labels=ids).loss.item() * (ids.shape[1] - 1) for ids in rows]).reshape(2, -1).sum(1)

    lines = parallel("hi")[:5] + parallel("en")[:5]
    hindi, english = nats(tmp_path / "new", lines) / nats(SMOLLM, lines)
    assert hindi < 1
    assert english < 1.005
