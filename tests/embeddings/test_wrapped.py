"""Composed models under FSDP2 and PEFT. Run as a program, this file trains on two processes."""

import multiprocessing
import subprocess
import sys
from pathlib import Path

import pytest

from complex_tokenization.embeddings import compose, fold
from tests.embeddings.test_compose import IDS, TABLE, model_of, torch, train, transformers
from tests.support import ROOT


@pytest.mark.filterwarnings("ignore::UserWarning")  # PEFT's own, of tied layers.
@pytest.mark.parametrize("tied", [True, False])
@pytest.mark.parametrize(
    "settings",
    [
        {"target_modules": ["q_proj"]},
        {"target_modules": ["embed_tokens"]},
        {"target_modules": ["lm_head"]},
        {"target_modules": ["q_proj"], "modules_to_save": ["embed_tokens", "lm_head"]},
        {"target_modules": ["q_proj"], "modules_to_save": ["lm_head"]},
        {"target_modules": ["q_proj"], "trainable_token_indices": IDS[0, :2].tolist()},
    ],
)
def test_peft_fails_before_a_step_and_works_after_folding(settings, tied, tmp_path):
    peft = pytest.importorskip("peft")

    def adapted(model):
        return peft.get_peft_model(model, peft.LoraConfig(task_type="CAUSAL_LM", **settings))

    with pytest.raises(ValueError, match="call `fold` before"):
        adapted(compose(model_of(tied=tied), TABLE))(IDS)
    model = adapted(fold(compose(model_of(tied=tied), TABLE)))
    train(model)
    model.save_pretrained(tmp_path)
    reloaded = peft.PeftModel.from_pretrained(model_of(tied=tied), tmp_path)
    torch.testing.assert_close(reloaded(IDS).logits, model(IDS).logits)


def test_a_model_with_adapters_is_not_composed():
    peft = pytest.importorskip("peft")
    with pytest.raises(ValueError, match="without PEFT"):
        compose(peft.get_peft_model(model_of(), peft.LoraConfig(target_modules=["q_proj"])), TABLE)


def test_fsdp2_trains_saves_and_resumes_as_one_process_does(tmp_path, monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo0" if sys.platform == "darwin" else "lo")
    subprocess.run([sys.executable, "-m", __name__, tmp_path], cwd=ROOT, check=True, timeout=300)
    for tied in (True, False):
        expected = compose(model_of(tied=tied), TABLE)
        train(expected)
        saved = transformers.AutoModelForCausalLM.from_pretrained(tmp_path / str(tied))
        torch.testing.assert_close(saved(IDS).logits, expected(IDS).logits, atol=1e-4, rtol=1e-4)


def train_in_shards(rank, folder):
    from torch.distributed.checkpoint.state_dict import StateDictOptions, get_model_state_dict, set_model_state_dict
    from torch.distributed.fsdp import fully_shard

    def sharded(model):
        token_layers = [model.model.embed_tokens, model.lm_head]
        for part in [*model.model.layers, *([] if model.config.tie_word_embeddings else token_layers), model]:
            fully_shard(part, mesh=mesh)
        return model

    torch.set_num_threads(1)
    torch.distributed.init_process_group("gloo", f"file://{folder}/store", rank=rank, world_size=2)
    mesh = torch.distributed.init_device_mesh("cpu", (2,))
    for tied in (True, False):
        model = sharded(compose(model_of(tied=tied), TABLE))
        assert model.state_dict()["model.embed_tokens.weight"].to_local().shape == (250, 16)
        train(model)
        options = StateDictOptions(full_state_dict=True)
        whole = get_model_state_dict(model, options=options)
        resumed = [sharded(compose(model_of(tied=tied), TABLE)) for _ in range(3)]
        resumed[0].load_state_dict(model.state_dict())
        set_model_state_dict(resumed[1], dict(whole), options=options)
        resumed[2].load_state_dict({key: each for key, each in model.state_dict().items() if "composition" not in key})
        with torch.no_grad():
            for other in resumed:
                torch.testing.assert_close(other(IDS).logits, model(IDS).logits)
        model.save_pretrained(folder / str(tied), state_dict=whole)
        with pytest.raises(ValueError, match="loads as an ordinary model"):
            fold(model)
    with pytest.raises(ValueError, match="Compose it first"):
        compose(sharded(model_of()), TABLE)
    torch.distributed.destroy_process_group()


if __name__ == "__main__":
    model_of()  # Imports once for both.
    fork = multiprocessing.get_context("fork")
    workers = [fork.Process(target=train_in_shards, args=(rank, Path(sys.argv[1]))) for rank in range(2)]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()
    sys.exit(any(worker.exitcode for worker in workers))
