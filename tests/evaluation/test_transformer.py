import json
import math
from random import Random

import pytest

from complex_tokenization import BPETokenizer, Tokenizer
from complex_tokenization.evaluation import TransformerLM, evaluate
from complex_tokenization.evaluation.metrics import Text
from complex_tokenization.evaluation.transformer_lm import split_off_development
from tests.support import ctok, trained

torch = pytest.importorskip("torch")

WORDS = ["walk", "talk", "jump", "sing", "walked", "talked", "jumped", "singed"]
SMALL = {"layers": 1, "width": 16, "context": 16, "passes": 100}


def lines(seed, count):
    """Each has four words of eight, so twelve bits."""
    random = Random(seed)
    return [" ".join(random.choices(WORDS, k=4)) for _ in range(count)]


TRAINING, HELD_OUT = lines(0, 600), lines(1, 100)
TOKENIZER = trained(BPETokenizer("utf8"), TRAINING, 100)


def judged(compose=False, **settings):
    lm = TransformerLM(**SMALL | settings)
    return evaluate({"words": TOKENIZER}, {"held out": HELD_OUT}, lm_text=TRAINING, lm=lm, compose=compose)


@pytest.mark.parametrize("compose", [False, True])
def test_it_nears_the_entropy_of_the_text_and_does_not_pass_it(compose):
    [row] = judged(compose).rows
    bits_per_line = row["bits_per_byte"] * len("".join(HELD_OUT)) / len(HELD_OUT)
    assert 11.8 < bits_per_line < 15.5
    assert 1 < row["best_pass"] < 100


def test_the_seed_decides_the_result_and_leaves_torchs_own_alone():
    state = torch.get_rng_state()
    first, again, other = (judged(seed=seed).rows for seed in (1, 1, 2))
    assert first == again != other
    assert torch.equal(torch.get_rng_state(), state)


def test_a_model_that_was_still_improving_is_named():
    with pytest.warns(UserWarning, match="words was still improving after pass 1"):
        judged(passes=1)


@pytest.mark.parametrize("length", [1, 15, 16, 17, 100])
def test_each_id_and_end_is_scored_once(length):
    from complex_tokenization.evaluation.network import TrainedTransformer

    model = TrainedTransformer(TransformerLM(**SMALL), 256, None)
    torch.nn.init.zeros_(model._network.embedding.weight)
    nats = model.nats(Tokenizer().encode_to_numpy(["a" * length, ""]))
    assert nats == pytest.approx((length + 2) * math.log(257))


def test_the_written_out_gradient_is_cross_entropys(monkeypatch):
    from complex_tokenization.evaluation import network

    monkeypatch.setattr(network, "_has_bfloat16", lambda device: False)
    monkeypatch.setattr(network, "_LOGITS_AT_ONCE", 1)
    model = network.Network(50, TransformerLM(**SMALL))
    windows = torch.randint(50, (9, 17), generator=torch.Generator().manual_seed(0))
    rows = model.embedding.weight
    loss = torch.nn.functional.cross_entropy((model(windows[:, :-1], rows) @ rows.T).mT, windows[:, 1:])
    expected = torch.autograd.grad(loss, list(model.parameters()))
    model.learn(windows)
    torch.testing.assert_close(tuple(each.grad for each in model.parameters()), expected)


@pytest.mark.parametrize("count", [2, 3, 21, 5000])
def test_the_development_split_shares_no_document_with_training(count):
    documents = list(map(str, range(count)))
    training, development = split_off_development(Text("text", documents))
    assert sorted(training + development) == sorted(documents)
    assert 0 < len(development) <= len(training)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"lm": "transformer"}, "needs text to train on"),
        ({"lm_text": TRAINING, "compose": True}, "Only a transformer"),
        ({"lm_text": TRAINING, "lm": "transformer", "order": 3}, "belongs to the n-gram"),
        ({"lm_text": ["one"], "lm": "transformer"}, "one short line"),
        ({"lm_text": TRAINING, "lm": TransformerLM(device="abacus")}, "no device 'abacus'"),
    ],
)
def test_options_that_cannot_be_honoured_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        evaluate([TOKENIZER], {"held out": HELD_OUT}, **options)


def test_the_command_gives_the_same_figure_and_plots_it(tmp_path):
    TOKENIZER.save(tmp_path / "model.json")
    (tmp_path / "training.txt").write_bytes("\n".join(TRAINING).encode())
    (tmp_path / "held-out.txt").write_bytes("\n".join(HELD_OUT).encode())
    command = ["evaluate", "model.json", "--text", "held-out.txt", "--lm-text", "training.txt", "--documents", "line"]
    size = [f"--{name}={value}" for name, value in SMALL.items()]
    options = ["--lm", "transformer", "--compose", "--progress", "--json", "--report", "report.html"]
    result = ctok(*command, *size, *options, cwd=tmp_path)
    [row] = json.loads(result.stdout)["rows"]
    assert row["bits_per_byte"] == pytest.approx(judged(compose=True).rows[0]["bits_per_byte"], rel=0.02)
    assert b"steps" in result.stderr
    assert "Bits per byte against tokens" in (tmp_path / "report.html").read_text(encoding="utf-8")
    assert b"--lm transformer" in ctok(*command, "--width", 16, cwd=tmp_path, check=False).stderr
