"""Each kind of model and folder is adapted rightly, or refused with what to do."""

import json
import os
import shutil
import subprocess
import sys
import wave

import numpy as np
import pytest

from complex_tokenization import BPETokenizer
from complex_tokenization.adaptation import adapt
from complex_tokenization.base.atomic import new_folder
from tests.adaptation.samples import HINDI, SIZES
from tests.interop.makers import WHISPER
from tests.support import hub_file, sample_lines, trained

transformers = pytest.importorskip("transformers")
torch = pytest.importorskip("torch")
safetensors = pytest.importorskip("safetensors.torch")

from benchmarks.architectures import NEW_TEXT, TOKENS, check, outcome, saved_tiny  # noqa: E402


@pytest.fixture(scope="module")
def tokenizer():
    return trained(BPETokenizer(), sample_lines(), TOKENS - 256)


@pytest.fixture
def old(tmp_path, tokenizer):
    """A folder with a Llama."""
    saved_tiny("llama", tmp_path / "old")
    tokenizer.save_pretrained(tmp_path / "old")
    return tmp_path / "old"


def adapted(old):
    adapt(old, NEW_TEXT, old.parent / "new", add=12)
    return old.parent / "new"


def change_weights(folder, change):
    tensors = safetensors.load((folder / "model.safetensors").read_bytes())
    tensors = {name: each.clone() for name, each in (tensors | change(tensors)).items() if each is not None}
    safetensors.save_file(tensors, folder / "model.safetensors", {"format": "pt"})


def change_configuration(folder, **changes):
    fields = json.loads((folder / "config.json").read_bytes()) | changes
    (folder / "config.json").write_text(json.dumps({key: each for key, each in fields.items() if each is not None}))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("kind", ["bart", "modernbert", "t5gemma", "gemma3", "nemotron_h"])
def test_it_loads_and_gives_its_old_logits(tmp_path, tokenizer, kind):
    assert outcome(kind, tokenizer, tmp_path) == ("right", "")


def test_trocr_generates(tmp_path, tokenizer):
    encoder = transformers.ViTConfig(image_size=16, **SIZES)
    decoder = transformers.TrOCRConfig(vocab_size=TOKENS, d_model=16, decoder_layers=1, decoder_ffn_dim=16)
    configuration = transformers.VisionEncoderDecoderConfig.from_encoder_decoder_configs(encoder, decoder)
    transformers.VisionEncoderDecoderModel(configuration).save_pretrained(tmp_path / "old")
    tokenizer.save_pretrained(tmp_path / "old")
    model = transformers.VisionEncoderDecoderModel.from_pretrained(adapted(tmp_path / "old"))
    logits = model(torch.zeros(1, 3, 16, 16), decoder_input_ids=torch.tensor([[TOKENS + 11]])).logits
    assert logits.shape[-1] == TOKENS + 12


def test_a_model_with_code_of_its_own_may_nest_its_configuration(old):
    inner = json.loads((old / "config.json").read_bytes())
    (old / "config.json").write_text(json.dumps({"model_type": "own", "auto_map": {}, "llm_config": inner}))
    new = adapted(old)
    configuration = transformers.LlamaConfig(**json.loads((new / "config.json").read_bytes())["llm_config"])
    model = transformers.LlamaForCausalLM.from_pretrained(new, config=configuration)
    assert model(torch.tensor([[TOKENS + 11]])).logits.shape[-1] == TOKENS + 12


def test_the_tables_of_multi_token_prediction_grow_too(old):
    copies = {
        "model.layers.2.embed_tokens.weight": "model.embed_tokens.weight",
        "model.layers.2.shared_head.head.weight": "lm_head.weight",
    }
    change_weights(old, lambda tensors: {copy: tensors[name] for copy, name in copies.items()})
    tensors = safetensors.load_file(adapted(old) / "model.safetensors")
    assert all(torch.equal(tensors[copy], tensors[name]) for copy, name in copies.items())


def test_a_model_that_its_class_ties_stays_tied(tmp_path, tokenizer):
    old = tmp_path / "old"
    model = saved_tiny("gemma", old)
    tokenizer.save_pretrained(old)
    change_configuration(old, tie_word_embeddings=None)
    change_weights(old, lambda tensors: {"lm_head.weight": tensors["model.embed_tokens.weight"]})
    assert check(model, adapted(old), [TOKENS]) == "right"


def test_no_new_token_takes_the_id_of_a_picture_past_the_last_row(old):
    change_configuration(old, image_token_id=TOKENS)
    assert str(TOKENS) not in json.loads((adapted(old) / "id_map.json").read_bytes())["pieces"]


@pytest.mark.parametrize(
    ("head", "reason"),
    [
        ({"lm_head.weight": torch.zeros(TOKENS - 8, 32)}, "lm_head.weight has the shape"),
        ({"lm_head.weight": torch.zeros(TOKENS * 16, 1, dtype=torch.uint8)}, "before it is quantized"),
        ({"lm_head.weight": None, "lm_head.qweight": torch.zeros(4, TOKENS).int()}, "before it is quantized"),
        ({"lm_head.weight": torch.zeros(TOKENS, 32, dtype=torch.int8)}, "unquantized floats"),
        ({"draft_head.weight": torch.zeros(32, TOKENS)}, "draft_head.weight may have a row for each id"),
    ],
)
def test_a_table_that_cannot_grow_is_refused(old, head, reason):
    change_weights(old, lambda tensors: head)
    with pytest.raises(ValueError, match=reason):
        adapted(old)


@pytest.mark.parametrize(
    ("kind", "reason"), [("gemma3n_text", "mean something other"), ("mllama_text_model", "one row")]
)
def test_ids_that_are_not_all_text_are_refused(old, kind, reason):
    sizes = {"vocab_size": TOKENS + 20, "vocab_size_per_layer_input": TOKENS} if "gemma" in kind else {}
    architecture = "Gemma3nForCausalLM" if "gemma" in kind else "MllamaForCausalLM"
    fields = {"model_type": kind, "architectures": [architecture], "vocab_size": TOKENS, "pad_token_id": 0, **sizes}
    (old / "config.json").write_text(json.dumps(fields))
    with pytest.raises(ValueError, match=f"{reason}.*name its file"):
        adapted(old)
    assert not adapt(old / "tokenizer.json", NEW_TEXT, old.parent / "new", add=12).has_weights


@pytest.mark.parametrize(
    ("name", "new_name", "remedy"),
    [
        ("generation_config.json", "adapter_config.json", "merge_and_unload"),
        ("model.safetensors", "model.fp16.safetensors", 'with variant="fp16", and save it'),
        ("model.safetensors", "model-00001-of-00001.safetensors", "no model.safetensors.index.json"),
        ("config.json", "other.json", "no config.json"),
    ],
)
def test_weights_are_never_ignored(old, name, new_name, remedy):
    (old / name).rename(old / new_name)
    with pytest.raises(ValueError, match=remedy):
        adapted(old)


def test_all_is_carried_over_but_the_old_tokenizer_and_stale_weights(old):
    carried = ["chat_template.json", "video_preprocessor_config.json", "LICENSE.md", "USE_POLICY.md", "spk_dict.pt"]
    carried += ["assets/logo.png", "1_Pooling/config.json", "2_Dense/model.safetensors"]
    stale = ["pytorch_model.bin", "model.fp16.safetensors", "consolidated.00.pth", "q4.gguf", "optimizer.pt"]
    stale += ["tokenizer.model", "vocab.json", "merges.txt", "onnx/model.onnx", "onnx/config.json", ".git/config"]
    for name in carried + stale:
        (old / name).parent.mkdir(exist_ok=True)
        (old / name).write_text("{}")
    new = adapted(old)
    assert [name for name in carried + stale if (new / name).exists()] == carried


def test_the_working_folder_is_filled_and_not_replaced(old, monkeypatch):
    (old.parent / "new").mkdir()
    monkeypatch.chdir(old.parent / "new")
    adapt(old, NEW_TEXT, ".", add=12)
    assert transformers.AutoModelForCausalLM.from_pretrained(".").config.vocab_size == TOKENS + 12
    assert not [name for name in os.listdir() if name.startswith(".")]  # noqa: PTH208


@pytest.mark.parametrize("is_there", [False, True])
def test_a_rerun_clears_a_killed_jobs_draft_and_spares_a_live_one(tmp_path, is_there):
    if is_there:
        (tmp_path / "new").mkdir()
    program = (
        "from complex_tokenization.base.atomic import new_folder\n"
        "with new_folder('new') as draft: (draft / 'half').touch(); print(flush=True); input()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", program], cwd=tmp_path, **pipes) as job:
        job.stdout.readline()
        with pytest.raises(OSError, match="Another job"), new_folder(tmp_path / "new"):
            pass
        job.kill()
    assert list(tmp_path.rglob("half"))
    with new_folder(tmp_path / "new") as draft:
        (draft / "whole").touch()
    assert [path.name for path in tmp_path.rglob("*")] == ["new", "whole"]


def spoken(text, path):
    if not shutil.which("espeak-ng"):
        pytest.skip("needs espeak-ng")
    subprocess.run(["espeak-ng", "-s", "130", "-w", path, text], check=True)
    with wave.open(str(path)) as file:
        samples = np.frombuffer(file.readframes(file.getnframes()), np.int16) / 32768
        times = np.arange(0, len(samples), file.getframerate() / 16_000)
    return np.interp(times, np.arange(len(samples)), samples).astype(np.float32)


@pytest.mark.filterwarnings("ignore")
def test_whisper_transcribes_as_before_and_writes_its_new_tokens(tmp_path):
    hub_file(WHISPER, "model.safetensors")
    speech = spoken("The weather is good today, and we will go to the market.", tmp_path / "speech.wav")
    result = adapt(WHISPER, HINDI, tmp_path / "new", add=100)
    old, new = (
        transformers.pipeline("automatic-speech-recognition", each) for each in (WHISPER, str(tmp_path / "new"))
    )
    greedy = {"num_beams": 1, "max_new_tokens": 30}
    heard = old(speech, return_timestamps=True, generate_kwargs=greedy)
    assert "market" in heard["text"]
    assert new(speech, return_timestamps=True, generate_kwargs=greedy) == heard

    new.tokenizer.save_pretrained(tmp_path / "again")
    tokenizer = transformers.AutoTokenizer.from_pretrained(tmp_path / "again", language="hi", task="transcribe")
    assert type(tokenizer) is transformers.WhisperTokenizer
    line = " ".join(HINDI[0].split()[:4])
    labels = tokenizer(line).input_ids
    prompt = ["<|startoftranscript|>", "<|hi|>", "<|transcribe|>", "<|notimestamps|>"]
    assert tokenizer.convert_ids_to_tokens(labels[:4]) == prompt
    assert labels[4:-1] == result.tokenizer.encode(line)
    assert None in [result.old_ids[each] for each in labels]
    # A trained model would choose these labels. The pipeline must then give their text.
    forced = {"prefix_allowed_tokens_fn": lambda _, ids: [labels[len(ids)]], "language": "hi", **greedy}
    assert new(speech, generate_kwargs=forced)["text"] == line
    timed = [tokenizer.convert_tokens_to_ids("<|0.00|>"), *labels[4:-1], tokenizer.convert_tokens_to_ids("<|1.00|>")]
    assert tokenizer.decode(timed, decode_with_timestamps=True) == f"<|0.00|>{line}<|1.00|>"
