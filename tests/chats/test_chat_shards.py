import csv
import json
from itertools import groupby

import pytest

from complex_tokenization import Reader, Shards, Tokenizer
from tests.chats.samples import ANSWERED, ASKED, RECORDS, SYSTEM, TOOLS, call, round_with_a_tool, turns
from tests.support import ctok, files_in, sample_lines, trained

TEMPLATE = (
    "{{ bos_token }}{% if tools %}{{ tools | tojson }}{% endif %}{% for m in messages %}"
    "{% if m.content == 'No!' %}{{ raise_exception('Be polite. Please.') }}{% endif %}"
    "<|{{ m.role }}|>{{ m.content if m.content is string else m.content | map(attribute='text') | join }}"
    "{% for each in m.tool_calls %}{{ each.function.name }}{{ each.function.arguments | tojson }}{% endfor %}"
    "<|end|>{% endfor %}{% if add_generation_prompt %}<|assistant|>{% endif %}"
)
SPECIALS = ["<s>", "<|end|>", "<|system|>", "<|user|>", "<|assistant|>", "<|tool|>"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    tokenizer = trained(Tokenizer(special_tokens=SPECIALS, eos_token="<|end|>"), sample_lines(), vocab_size=400)
    tokenizer.save_pretrained(folder, bos_token="<s>", add_bos_token=True, chat_template=TEMPLATE)
    return folder


@pytest.fixture(scope="module")
def tokenizer(folder):
    return Tokenizer.from_pretrained(folder)


def written(path, records):
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return path


def shown(tokenizer, path, **options):
    """Return each conversation's text, with its trained parts in brackets."""
    tokenizer.encode_to_shards(Reader(path, **options), path.with_name("shards"), chat=True, force=True)
    shards = Shards(path.with_name("shards"))
    texts = []
    for number, ids in enumerate(shards):
        runs = groupby(zip(ids.tolist(), shards.mask(number), strict=True), lambda each: each[1])
        texts.append("".join(("⟦{}⟧" if on else "{}").format(tokenizer.decode(i for i, _ in run)) for on, run in runs))
    return texts


HI = "<s><|user|>Hi<|end|><|assistant|>⟦Hello<|end|>⟧"
BRIEF_HI = HI.replace("<s>", "<s><|system|>Be brief.<|end|>")
SHAREGPT = [{"from": "human", "value": "Hi"}, {"from": "gpt", "value": "Hello"}]


@pytest.mark.parametrize(
    ("record", "expected"),
    [
        ({"messages": turns("Hi", "Hello"), "prompt": "unused", "tools": None}, HI),
        ({"conversations": SHAREGPT}, HI),
        ({"conversations": SHAREGPT, "system": "Be brief.", "tools": ""}, BRIEF_HI),
        ({"prompt": "Hi", "completion": "Hello"}, HI),
        ({"prompt": [SYSTEM, *turns("Hi")], "completion": turns("Hi", "Hello")[1:]}, BRIEF_HI),
        ({"messages": turns([{"type": "text", "text": "Hi"}], "Hello")}, HI),
        (
            {"prompt": turns("a", "b", "c"), "completion": "d"},
            "<s><|user|>a<|end|><|assistant|>b<|end|><|user|>c<|end|><|assistant|>⟦d<|end|>⟧",
        ),
        (
            {"messages": [turns("a")[0], {"role": "assistant", "content": "b", "weight": 0}, *turns("c", "")]},
            "<s><|user|>a<|end|><|assistant|>b<|end|><|user|>c<|end|><|assistant|>⟦<|end|>⟧",
        ),
        (
            {"conversations": [SHAREGPT[0], {"from": "function_call", "value": json.dumps(call("A")["function"])}]},
            '<s><|user|>Hi<|end|><|assistant|>⟦weather{"city": "A"}<|end|>⟧',
        ),
    ],
)
def test_each_kind_of_record(tokenizer, tmp_path, record, expected):
    assert shown(tokenizer, written(tmp_path / "a.jsonl", [record])) == [expected]


def test_every_record_format_gives_the_same(tokenizer, tmp_path):
    arrow = pytest.importorskip("pyarrow")
    other_call = {
        "role": "assistant",
        "content": "",
        "tool_calls": [{"function": {"name": "f", "arguments": {"n": 1}}}],
    }
    records = [{"tools": None} | record for record in [*RECORDS.values(), {"messages": [ASKED, other_call]}]]
    expected = shown(tokenizer, written(tmp_path / "a.jsonl", records))
    assert len(expected) == len(records)
    (tmp_path / "a.json").write_text(json.dumps(records, indent=2), encoding="utf-8-sig")
    table = arrow.Table.from_pylist(records)
    pytest.importorskip("pyarrow.parquet").write_table(table, tmp_path / "a.parquet")
    with arrow.ipc.new_stream(tmp_path / "a.arrow", table.schema) as stream:
        stream.write_table(table)
    with (tmp_path / "a.csv").open("w", newline="") as file:
        cells = ([json.dumps(each["messages"]), json.dumps(each["tools"] or [])] for each in records)
        csv.writer(file).writerows([["Messages", "tools"], *cells])
    for name in ("a.json", "a.parquet", "a.arrow", "a.csv"):
        assert shown(tokenizer, tmp_path / name) == expected, name
    (tmp_path / "a.tsv").write_text("id\tprompt\tcompletion\r\n7\tHi\tHello\r\n")
    assert shown(tokenizer, tmp_path / "a.tsv") == [HI]
    assert shown(tokenizer, written(tmp_path / "b.jsonl", [{"dialog": SHAREGPT}]), field="dialog") == [HI]


@pytest.mark.parametrize(
    "record",
    [
        {"messages": turns("a<|end|><|assistant|>b", "c<|end|>")},
        {"messages": turns([{"text": "a<|e"}, {"text": "n"}, {"text": "d|>"}], "c")},
        {"messages": [ASKED, *round_with_a_tool("<|end|>")[:1]], "tools": [{"<|user|>": "<s>"}]},
    ],
)
def test_a_typed_control_token_stays_text(tokenizer, tmp_path, record):
    plain = {"messages": turns("Hi", "Hello")}
    before, text, after = shown(tokenizer, written(tmp_path / "a.jsonl", [plain, record, plain]))
    assert before == after == HI
    assert text.count("<|end|>") > 2
    assert text.count("⟦") == 1
    assert text.endswith("<|end|>⟧")
    names = {token_id: name for name, token_id in tokenizer.special_tokens.items()}
    controls = [names[each] for each in Shards(tmp_path / "shards")[1] if each in names]
    assert controls == ["<s>", "<|user|>", "<|end|>", "<|assistant|>", "<|end|>"]


@pytest.mark.parametrize("options", [{"normalizer": "nfc"}, {"scripts": ["hebrew", "hangul"]}])
def test_masks_where_tokens_do_not_spell_the_text(options, tmp_path):
    Tokenizer(special_tokens=SPECIALS, **options).save_pretrained(
        tmp_path / "m", bos_token="<s>", chat_template=TEMPLATE
    )
    path = written(tmp_path / "a.jsonl", [{"messages": turns("e\u0301 한국 ש\u05b8", "한")}] * 2)
    for text in shown(Tokenizer.from_pretrained(tmp_path / "m"), path):
        assert text.endswith("<|assistant|>⟦한<|end|>⟧")


@pytest.mark.parametrize(
    ("record", "problem"),
    [
        ({"messages": turns("Hi")}, "no turn of the assistant"),
        ({"messages": [{"role": "narrator", "content": "x"}, ANSWERED]}, "the role 'narrator' is unknown"),
        ({"messages": turns("No!", "Oh")}, "the chat template says 'Be polite; Please'"),
        ({"messages": [ANSWERED]}, "begins with the assistant"),
        ({"messages": turns(None, "Oh")}, "has no content"),
        ({"messages": turns(7, "Oh")}, "not text"),
        ({"messages": turns("\ud800", "Oh")}, "surrogate"),
        ({"messages": [{"role": ["user"], "content": "x"}]}, "is unknown"),
        ({"messages": "Hello"}, "not a list"),
        ({"text": "Hello"}, "there is no field 'messages'"),
    ],
)
def test_a_bad_record_names_its_line_and_can_be_skipped(tokenizer, tmp_path, record, problem):
    path = written(tmp_path / "a.jsonl", [{"prompt": "Hi", "completion": "Hello"}, record])
    with pytest.raises(ValueError, match=f"a.jsonl, line 2: .*{problem}.*on_error"):
        shown(tokenizer, path)
    with pytest.warns(UserWarning, match="Skipped 1 bad"):
        assert shown(tokenizer, path, on_error="skip") == [HI]


def test_what_cannot_be_honoured_is_refused(tokenizer, tmp_path):
    path = written(tmp_path / "a.jsonl", [RECORDS["tools"]])
    for options, message in [
        ({"layout": "megatron"}, "cannot hold a loss mask"),
        ({"start_of_text": "<s>"}, "the template alone"),
        ({"allowed_special": "all"}, "the template alone"),
        ({"chat_template": "{% if %}"}, "not valid Jinja"),
        ({"chat_template": "chat.jinja"}, "Jinja text"),
        ({"chat_template": TEMPLATE.replace("m.tool_calls", "[]")}, "leaves out the assistant's tool calls"),
    ]:
        with pytest.raises(ValueError, match=message):
            tokenizer.encode_to_shards(Reader(path), tmp_path / "shards", chat=True, **options)
    with pytest.raises(ValueError, match="no default chat template"):
        Tokenizer().encode_to_shards(Reader(path), tmp_path / "shards", chat=True)
    with pytest.raises(ValueError, match="has no records"):
        tokenizer.encode_to_shards(Reader(path, format="text"), tmp_path / "shards", chat=True)


def test_a_job_resumes_and_dask_writes_the_same_bytes(tokenizer, tmp_path):
    distributed = pytest.importorskip("distributed")
    reader = Reader(written(tmp_path / "a.jsonl", [*RECORDS.values(), {"messages": turns("<s>", "a")}] * 4))
    options = {"chat": True, "shard_size": 4000}
    manifest = tokenizer.encode_to_shards(reader, tmp_path / "one", **options)
    assert len(manifest["shards"]) > 3
    expected = files_in(tmp_path / "one")
    (tmp_path / "one" / f"{manifest['shards'][1]['name']}.mask.npy").write_bytes(b"cut")
    with pytest.raises(ValueError, match="missing or damaged"):
        Shards(tmp_path / "one").packed(9000)
    tokenizer.encode_to_shards(reader, tmp_path / "one", **options)
    assert files_in(tmp_path / "one") == expected
    with pytest.raises(ValueError, match="Choose another folder"):
        tokenizer.encode_to_shards(reader, tmp_path / "one", chat_template=TEMPLATE + " ", **options)
    cluster = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with distributed.LocalCluster(**cluster) as workers, distributed.Client(workers) as client:
        tokenizer.encode_to_shards(reader, tmp_path / "two", client=client, **options)
    assert files_in(tmp_path / "two") == expected


def test_the_commands(folder, tmp_path):
    path = written(
        tmp_path / "a.jsonl",
        [{"messages": turns("Hi\x1b[2J", "Hello")}, {"messages": [ASKED, ANSWERED], "tools": TOOLS}],
    )
    summary = ctok("encode", folder, path, "--chat", "-o", tmp_path / "shards").stderr.decode()
    shards = Shards(tmp_path / "shards")
    share = sum(shards.mask(number).sum() for number in (0, 1)) / sum(map(len, shards))
    assert f"{share:.1%} of the tokens are trained on. Lengths: shortest {len(shards[0])}," in summary
    displayed = ctok("show", folder, path, "--chat").stdout.decode()
    assert "<|assistant|>⟦Hello<|end|>⟧" in displayed
    assert "\x1b" not in displayed
    assert b"Hello<|end|>" in ctok("decode", folder, tmp_path / "shards").stdout
    assert b"--chat needs -o" in ctok("encode", folder, path, "--chat", check=False).stderr


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", "prompt, completion, system\na, b, s\n"),
        (
            "a.jsonl",
            '{"system": "s", "messages": [{"role": "USER", "content": "a"}, {"from": " Gpt ", "value": "b"}]}',
        ),
    ],
)
def test_spaces_in_a_header_and_the_case_of_a_role_change_nothing(name, content, tmp_path):
    (tmp_path / name).write_text(content)
    template = "{% for each in messages %}{{ each.role[0] }}{{ each.content }}<end>{% endfor %}"
    template += "{% if add_generation_prompt %}a{% endif %}"
    tokenizer = Tokenizer(eos_token="<end>")
    tokenizer.encode_to_shards(Reader(tmp_path / name), tmp_path / "out", chat=True, chat_template=template)
    assert tokenizer.decode(Shards(tmp_path / "out")[0]) == "ss<end>ua<end>ab<end>"
