"""What we write, in llama.cpp itself."""

import subprocess
from random import Random

import pytest

from complex_tokenization import BNETokenizer, BPETokenizer, Tokenizer
from complex_tokenization.interop.gguf import EXACT_PRE, PRE
from tests.interop import llama_cpp
from tests.interop.makers import AWKWARD, LLAMA3, MISTRAL, MISTRAL_V7, real_texts
from tests.support import GPT2, SAMPLE, SMOLLM, ctok, hub_file, makers_file, random_texts, sample_lines, trained

pytest.importorskip("gguf")

SPECIALS = ["<s>", "</s>", "<|a b|>"]
TRICKY = ["a . b , c ! d 's e ' f", "x<s>y </s>", "<|a b|><s"]
ALPHABET = [*"aAbSs't 12.,!?/\n\r\t\xa0\u3000é林かשִׁकि्\u200d½$_😀", " ", " ", "'LL", "<s>"]


def random_lines():
    return [text for seed in range(400) for text in random_texts(Random(seed), ALPHABET, 6, 16)]


def assert_runs_alike(tokenizer, path, texts):
    tokenizer.save_gguf(path)
    all_ids, decoded, joined = llama_cpp.run(path, texts)
    for text, ours, theirs in zip(texts, tokenizer.encode_batch(texts, allowed_special="all"), all_ids, strict=True):
        assert ours == theirs, text
    settings = tokenizer.model.settings
    if not settings.has_space_marker:
        assert joined == texts
    if str(settings.pretokenizer) != "llama3":  # This build drops spaces there, whatever the file says.
        assert decoded == texts


@pytest.mark.parametrize("pre", [name for name in EXACT_PRE if not PRE[name].ignore_merges])
def test_each_pattern_gives_our_ids_and_the_text(tmp_path, pre):
    # Merges that were learned without cuts show every cut that differs.
    learned = trained(
        BPETokenizer("utf8", pretokenizer="none", special_tokens=SPECIALS), [*real_texts(20), *random_lines()], 3000
    )
    tokenizer = learned.with_pretokenizer(list(PRE[pre].patterns))
    texts = [*real_texts(1 if pre == "qwen35" else 10), *AWKWARD, *TRICKY, *random_lines()]
    assert_runs_alike(tokenizer, tmp_path / "a.gguf", texts)
    opened = Tokenizer.from_pretrained(tmp_path / "a.gguf")
    assert opened.encode_batch(texts[::9]) == tokenizer.encode_batch(texts[::9])


@pytest.mark.parametrize("name", ["llama3", "mistral", "llama2", "gpt2", "smollm"])
def test_open_models_go_there_too_and_when_extended(tmp_path, name):
    source = {
        "llama3": lambda: makers_file(LLAMA3),
        "mistral": lambda: makers_file(MISTRAL),
        "llama2": lambda: makers_file("llama.cpp/models/ggml-vocab-llama-spm.gguf"),
        "gpt2": lambda: hub_file(GPT2),
        "smollm": lambda: hub_file(SMOLLM),
    }[name]()
    tokenizer = Tokenizer.from_pretrained(source, family="llama3" if name == "llama3" else None)
    tokenizer.train(real_texts(40), vocab_size=tokenizer.vocab_size + 300, keep_pattern=True)
    awkward = [text for text in AWKWARD if name != "smollm" or (text.isprintable() and text.isascii())]
    assert_runs_alike(tokenizer, tmp_path / "a.gguf", [*real_texts(40), *awkward, TRICKY[0]])


def test_roles_and_the_template_come_back(tmp_path):
    tokenizer = trained(BPETokenizer(pretokenizer="qwen35", special_tokens=SPECIALS), sample_lines(), 50)
    roles = {"bos_token": "<s>", "eos_token": "</s>", "pad_token": "<|a b|>", "chat_template": "{{ messages }}"}
    tokenizer.save_gguf(tmp_path / "a.gguf", add_bos_token=True, add_eos_token=True, **roles)
    assert llama_cpp.run(tmp_path / "a.gguf", ["a"], add_special=True)[0] == [[256, 97, 257]]
    back = Tokenizer.from_pretrained(tmp_path / "a.gguf").model.roles
    assert {name: getattr(back, name) for name in roles} == roles
    assert back.ids_around() == ([256], [257])


def small(kind=BPETokenizer, **settings):
    return trained(kind(**{"pretokenizer": "qwen35", **settings}), sample_lines(), 60)


@pytest.mark.parametrize(
    ("make", "reason"),
    [
        (lambda: small(pretokenizer="gpt4o"), "gpt4o: the one of that name.*`pretokenizer='qwen35'`"),
        (lambda: small(pretokenizer="gpt4"), "lacks its pattern, gpt4"),
        (lambda: small(normalizer="nfc"), "NFC"),
        (lambda: small(units="characters"), "characters"),
        (lambda: small(BNETokenizer), "three or more"),
        (lambda: small().refined(sample_lines(), 280, rule="unigram"), "no merges"),
        (lambda: small(special_tokens=["<a>", ">long>"]), "can begin within"),
        (lambda: Tokenizer.from_pretrained(makers_file(MISTRAL_V7)), "a space after its added token"),
    ],
)
def test_what_it_would_run_otherwise_is_refused(tmp_path, make, reason):
    tokenizer = make()
    with pytest.raises(ValueError, match=reason):
        tokenizer.save_gguf(tmp_path / "a.gguf")
    assert list(tmp_path.iterdir()) == []
    assert tokenizer.export_obstacles()["gguf"]


def test_training_and_showing_say_where_a_model_runs(tmp_path):
    def places(*options):
        printed = ctok("train", SAMPLE, "-o", tmp_path / "m", "--vocab-size", 400, *options).stderr.decode()
        lines = printed[printed.index("Where it runs") :]
        assert lines in ctok("show", tmp_path / "m").stdout.decode()
        return [line.split()[1] for line in lines.splitlines()[1:]]

    assert places() == ["yes", "yes", "no:", "yes"]
    assert places("--pretokenizer", "qwen35") == ["yes"] * 4
    assert places("--refine", "--no-exportable") == ["only", "no:", "no:", "no:"]
    assert places("--refine") == ["yes", "yes", "no:", "no:"]


def test_a_tiny_llama_generates_the_same_text_there(tmp_path):
    transformers, torch = pytest.importorskip("transformers"), pytest.importorskip("torch")
    source = makers_file("llama.cpp/convert_hf_to_gguf.py").parent
    greedy = llama_cpp.program("llama-simple")  # On a busy machine, llama-completion can exit before all is printed.
    folder, sentence = tmp_path / "model", "שלום עולם, बच्चे बाज़ार जाते हैं and 林 2026."
    learned = trained(BPETokenizer(pretokenizer="qwen35", special_tokens=SPECIALS), sample_lines(), 500)
    learned.save_pretrained(folder, bos_token="<s>", eos_token="</s>", add_bos_token=True)
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    torch.manual_seed(0)
    sizes = {"hidden_size": 64, "intermediate_size": 64, "num_hidden_layers": 1, "num_attention_heads": 2}
    model = transformers.LlamaForCausalLM(transformers.LlamaConfig(vocab_size=768, eos_token_id=257, **sizes))
    ids = tokenizer(sentence + "</s>", return_tensors="pt").input_ids
    optimizer = torch.optim.AdamW(model.parameters(), 1e-2)
    for _ in range(80):
        optimizer.zero_grad()
        model(ids, labels=ids).loss.backward()
        optimizer.step()
    model.save_pretrained(folder)
    prompt = tokenizer("שלום עולם,", return_tensors="pt")
    expected = tokenizer.decode(model.generate(**prompt, max_new_tokens=60)[0], skip_special_tokens=True)
    assert expected == sentence

    ctok("export", folder, "-o", tmp_path / "model.gguf", "--llama-cpp", source)
    assert llama_cpp.run(tmp_path / "model.gguf", ["שלום עולם,"], add_special=True)[0] == prompt.input_ids.tolist()
    printed = subprocess.check_output([greedy, "-m", tmp_path / "model.gguf", "-n", "60", "שלום עולם,"])
    assert printed.decode() == f"<s>{expected}\n"

    for options, advice in [(["--llama-cpp", tmp_path], b"git clone"), (["--weights", folder], b"--llama-cpp")]:
        assert advice in ctok("export", folder, "-o", tmp_path / "b.gguf", *options, check=False).stderr
    assert sorted(path.name for path in tmp_path.iterdir()) == ["model", "model.gguf"]


def test_a_padded_gemma3_in_a_folder_named_phi3_stops_at_each_end_token(tmp_path):
    transformers, torch = pytest.importorskip("transformers"), pytest.importorskip("torch")
    source = makers_file("llama.cpp/convert_hf_to_gguf.py").parent
    greedy = llama_cpp.program("llama-simple")
    ends = [f"<stop {number}>" for number in range(6)]
    tokenizer = trained(BPETokenizer(pretokenizer="qwen35", special_tokens=ends), sample_lines(), 30)
    end_ids = [tokenizer.token_to_id(end) for end in ends]
    answers = [f"{number}{letter}" for number, letter in enumerate("ABCDEF")]
    rows = [[*tokenizer.encode(answer), end, 33, 33] for answer, end in zip(answers, end_ids, strict=True)]
    sizes = {"hidden_size": 64, "intermediate_size": 64, "num_hidden_layers": 6, "head_dim": 32}
    heads = {"num_attention_heads": 2, "num_key_value_heads": 2, "query_pre_attn_scalar": 32}
    torch.manual_seed(0)
    model = transformers.Gemma3ForCausalLM(transformers.Gemma3TextConfig(vocab_size=320, **sizes, **heads))
    optimizer = torch.optim.AdamW(model.parameters(), 3e-3)
    for _ in range(40):
        optimizer.zero_grad()
        model(torch.tensor(rows), labels=torch.tensor(rows)).loss.backward()
        optimizer.step()
    folder, path = tmp_path / "phi3-mine", tmp_path / "model.gguf"
    model.generation_config.eos_token_id = end_ids
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder, eos_token=ends[1])

    ctok("export", folder, "-o", path, "--llama-cpp", source)
    text = f"a{ends[0]}  b"
    assert llama_cpp.run(path, [text])[0] == [tokenizer.encode(text, allowed_special="all")]
    for answer in answers:
        assert subprocess.check_output([greedy, "-m", path, "-n", "4", answer[0]]).decode() == f"{answer}\n"

    model.generation_config.eos_token_id = [*end_ids, 10]
    model.save_pretrained(folder)
    with pytest.raises(ValueError, match="has 7 end tokens"):
        tokenizer.save_gguf(path, weights=folder, llama_cpp=source)
