"""Our class beside the fast backend, on a model that both can run."""

import json
import os
import pickle
import subprocess
import sys
from itertools import product

import msgspec
import pytest

from complex_tokenization import BoundlessBPETokenizer, BPETokenizer
from complex_tokenization.models.roles import Roles
from tests.support import ROOT, sample_lines, trained, with_model

transformers = pytest.importorskip("transformers")
torch = pytest.importorskip("torch")
ComplexTokenizer = pytest.importorskip("complex_tokenization.transformers").ComplexTokenizer

TEXTS = ["The children come<s> to the market.", "שלום 林 é", "a", ""]
PAIRS = ["short", "A longer second text, by some way.", "b c d e f", "x"]
TEMPLATE = (
    "{% for m in messages %}<s>{{ m.role }}: {% if m.role == 'assistant' %}{% generation %}{{ m.content }}</s>"
    "{% endgeneration %}{% else %}{{ m.content }}</s>{% endif %}{% endfor %}"
)
ROLES = {"bos_token": "<s>", "eos_token": "</s>", "pad_token": "<pad>"}
START = {"SpecialToken": {"id": "<s>", "type_id": 0}}
FIRST, SECOND = ({"Sequence": {"id": name, "type_id": type_id}} for type_id, name in enumerate("AB"))
WITH_START = {
    "type": "TemplateProcessing",
    "single": [START, FIRST],
    "pair": [START, FIRST, START, SECOND],
    "special_tokens": {"<s>": {"id": "<s>", "ids": [256], "tokens": ["<s>"]}},
}


def learned(kind=BPETokenizer, **settings):
    return trained(kind(special_tokens=ROLES.values(), **settings), sample_lines(), 300)


def both(folder, template=None):
    tokenizer = learned()
    with_model(tokenizer, roles=msgspec.convert({"post_processor": template}, Roles))
    tokenizer.save_pretrained(folder, chat_template=TEMPLATE, **ROLES)
    tokenizer.save(folder / "model.json")
    ours = ComplexTokenizer(folder / "model.json", chat_template=TEMPLATE, **ROLES)
    return ours, transformers.AutoTokenizer.from_pretrained(folder)


def outcome(call, *arguments, **options):
    try:
        return dict(call(*arguments, **options))
    except Exception:  # tokenizers raises nothing more specific.
        return "refused"


@pytest.mark.parametrize("template", [None, WITH_START], ids=["plain", "with a start token"])
@pytest.mark.parametrize("side", ["right", "left"])
def test_rows_are_the_fast_backends(tmp_path, template, side):
    ours, fast = both(tmp_path, template)
    for tokenizer in (ours, fast):
        tokenizer.padding_side = tokenizer.truncation_side = side
    inputs = [(TEXTS,), (TEXTS, PAIRS), (list(zip(TEXTS, PAIRS, strict=True)),), (TEXTS[0],), (TEXTS[1], PAIRS[1])]
    columns = dict.fromkeys(["return_offsets_mapping", "return_special_tokens_mask", "return_token_type_ids"], True)
    extras = [{}, columns, {"return_length": True, "pad_to_multiple_of": 1}, {"split_special_tokens": True}]
    answered = 0
    for texts, padding, truncation, length, specials, extra in product(
        inputs, [False, True, "max_length"], [False, True, "only_first", "only_second"], [9, 24], [True, False], extras
    ):
        options = {"padding": padding, "truncation": truncation, "add_special_tokens": specials, **extra}
        options["max_length"] = length if truncation or padding == "max_length" else None
        expected = outcome(fast, *texts, **options)
        assert outcome(ours, *texts, **options) == expected, (texts, options)
        answered += expected != "refused"
    assert answered > 600


@pytest.mark.parametrize(
    ("texts", "options"),
    [
        ((TEXTS,), {"truncation": True, "max_length": 6, "stride": 2, "return_overflowing_tokens": True}),
        ((PAIRS[0], PAIRS[1]), {"truncation": "only_second", "max_length": 12, "return_overflowing_tokens": True}),
        ((["two", " words"],), {"is_split_into_words": True, "return_offsets_mapping": True}),
        (([["two", " words"], ["one"]],), {"is_split_into_words": True, "padding": True, "pad_to_multiple_of": 8}),
    ],
)
def test_overflow_and_words(tmp_path, texts, options):
    ours, fast = both(tmp_path)
    assert dict(ours(*texts, **options)) == dict(fast(*texts, **options))


def test_vocabulary_decoding_chat_and_collators(tmp_path):
    ours, fast = both(tmp_path)
    chat = [{"role": "user", "content": "שלום"}, {"role": "assistant", "content": "林 hello"}]

    def observed(tokenizer):
        ids = tokenizer(TEXTS[0] + TEXTS[1]).input_ids
        collator = transformers.DataCollatorForLanguageModeling(tokenizer, mlm=False)
        return [
            tokenizer.get_vocab(),
            tokenizer.tokenize(TEXTS[1]),
            [tokenizer.decode(ids, skip_special_tokens=skip) for skip in (False, True)],
            [tokenizer.decode(ids[0]), tokenizer.decode([0xE6, 10**6]), tokenizer.batch_decode(torch.tensor([ids]))],
            tokenizer.convert_tokens_to_string(tokenizer.convert_ids_to_tokens(ids)),
            dict(tokenizer.apply_chat_template(chat, return_dict=True, return_assistant_tokens_mask=True)),
            collator([tokenizer(text) for text in TEXTS])["labels"].tolist(),
            transformers.DataCollatorWithPadding(tokenizer)([tokenizer(text) for text in TEXTS]).input_ids.tolist(),
            [tokenizer.add_special_tokens({"sep_token": "<sep>"}), tokenizer.add_tokens(["<new>"]), len(tokenizer)],
            tokenizer.decode(tokenizer("a<new><sep>").input_ids, skip_special_tokens=True),
        ]

    for own, theirs in zip(observed(ours), observed(fast), strict=True):
        assert own == theirs
    assert ours([]).input_ids == []
    assert ours.add_tokens(["é"]) == 1
    assert len(ours.get_vocab()) == len(ours) == ours("é").input_ids[0] + 1


@pytest.mark.filterwarnings("ignore")
def test_datasets_maps_in_two_processes(tmp_path):
    ours, _ = both(tmp_path)
    datasets = pytest.importorskip("datasets")
    before = datasets.fingerprint.Hasher.hash(ours)
    data = datasets.Dataset.from_dict({"text": sample_lines()})
    mapped = data.map(lambda rows: ours(rows["text"]), batched=True, num_proc=2)
    assert (
        mapped["input_ids"]
        == ours(sample_lines()).input_ids
        == pickle.loads(pickle.dumps(ours))(sample_lines()).input_ids
    )
    assert datasets.fingerprint.Hasher.hash(ours) == before
    assert (
        learned().get_merges() == trained(BPETokenizer(special_tokens=ROLES.values()), data["text"], 300).get_merges()
    )


@pytest.mark.parametrize(("scripts", "stop"), [([], "林"), ([], "בָּ"), (["hangul", "hebrew"], "한")])
def test_generation_streams_and_stops(tmp_path, capsys, scripts, stop):
    learned(BoundlessBPETokenizer, scripts=scripts).save_pretrained(tmp_path, **ROLES)
    tokenizer = transformers.AutoTokenizer.from_pretrained(tmp_path, trust_remote_code=False)
    script = tokenizer(f"a b {stop} and on").input_ids
    model = transformers.GPT2LMHeadModel(
        transformers.GPT2Config(vocab_size=len(tokenizer), n_embd=8, n_layer=1, n_head=1)
    )
    own = {"stopping_criteria": tokenizer.stopping_criteria(stop)}
    for stopping in [own] if scripts else [own, {"stop_strings": [stop], "tokenizer": tokenizer}]:
        model.generate(
            torch.tensor([script[:1]]),
            max_new_tokens=len(script) - 1,
            prefix_allowed_tokens_fn=lambda row, ids: [script[len(ids)]],
            streamer=transformers.TextStreamer(tokenizer),
            **stopping,
        )
        assert capsys.readouterr().out == f"a b {stop}\n"
    if scripts:
        with pytest.warns(UserWarning, match="stopping_criteria"):
            transformers.StopStringCriteria(tokenizer, [stop])


LOAD = """
import json, sys
from transformers import AutoTokenizer
trust, text, *folders = sys.argv[1:]
for folder in folders:
    tokenizer = AutoTokenizer.from_pretrained(folder, **({"trust_remote_code": True} if trust else {}))
    tokenizer.save_pretrained(folder + "-again")
    again = AutoTokenizer.from_pretrained(folder + "-again", **({"trust_remote_code": True} if trust else {}))
    print(json.dumps([tokenizer(text).input_ids, again(text).input_ids, again.decode(again(text).input_ids)]))
assert trust or "complex_tokenization" not in sys.modules
"""


@pytest.mark.parametrize(("kind", "trust"), [(BPETokenizer, ""), (BPETokenizer, "yes"), (BoundlessBPETokenizer, "yes")])
def test_a_fresh_process_loads_it_beside_any_config(tmp_path, kind, trust):
    text, tokenizer, names = "बच्चे e\u0301 1234 , the children</s>", learned(kind), ["none", "gpt2", "llama", "qwen2"]
    for name in names:
        learned(BoundlessBPETokenizer if kind is BPETokenizer else BPETokenizer).save_pretrained(tmp_path / name)
        tokenizer.save_pretrained(tmp_path / name, **ROLES)
        if name != "none":
            (tmp_path / name / "config.json").write_text(json.dumps({"model_type": name}))
    command = [sys.executable, "-c", LOAD, trust, text, *(tmp_path / name for name in names)]
    printed = subprocess.check_output(command, env=os.environ | {"HF_MODULES_CACHE": str(tmp_path / "cache")})
    ids = tokenizer.encode(text, allowed_special="all")
    assert list(map(json.loads, printed.splitlines())) == [[ids, ids, text]] * 4
    assert {path.name for path in (tmp_path / "none-again").glob("*.py")} <= {"tokenization_complex.py"}


def test_the_example_trains_and_generates(tmp_path):
    printed = subprocess.check_output([sys.executable, ROOT / "examples/tiny_korean_model.py", tmp_path]).decode()
    assert printed.startswith("저녁에 선생님이 시장")
    assert "갑니다" in printed
    assert "<end>" not in printed
