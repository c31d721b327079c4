"""Masks of templates without generation marks, held to TRL's copies that have them."""

import json
import re
from itertools import groupby

import pytest

from complex_tokenization import Reader, Shards, Tokenizer
from complex_tokenization.chats import templates
from complex_tokenization.chats.conversations import conversation_of
from complex_tokenization.chats.masks import Segmenter
from complex_tokenization.chats.templates import ChatTemplate
from complex_tokenization.models.roles import Roles
from tests.chats.samples import ANSWERED, ASKED, RECORDS, TOOLS, round_with_a_tool, trl_templates, turns
from tests.interop.makers import LLAMA3, MISTRAL_V7, QWEN, TEKKEN
from tests.support import SMOLLM, hub_file, makers_file

ROLES = Roles(bos_token="<s>", eos_token="</s>")
# The templates, and the text that only we train on (+), or only TRL does (-). docs/guides/fine-tuning.md gives reasons.
DIFFERENCES = {
    r"mistral_v2": r"\+ ",
    r"tinyllama|qwen3_(5_think|6|8|thinking_2507)(_v2)?": r"\+\n",
    r"laguna(_v2)?": r"\+<think>\n[\w .]+\n</think>",
    r"diffusion_gemma": r"\+<\|turn>model\n",
    r"nemotron_3.*|qwen3_[68]_v2": r"-<think>\n?",
    r"gemma4_v10": r"-<\|channel>thought\n",
    r"glm(4_7|5|5_1)": r"-</think>",
}


def segments_of(source, record):
    return Segmenter(ChatTemplate(source, ROLES), "(?!)").segments(conversation_of(record, None))


def differences(ours, theirs):
    masks = ([number % 2 for number, text in enumerate(each) for _ in text] for each in (ours, theirs))
    runs = groupby(zip("".join(ours), *masks, strict=True), lambda each: each[1] - each[2])
    return {"-+"[sign > 0] + "".join(each[0] for each in run) for sign, run in runs if sign}


@pytest.mark.parametrize("half", [0, 1])
def test_the_mask_is_trls_wherever_a_pair_renders_alike(half):
    sources = trl_templates()
    compared = 0
    for name in [name for name in sources if not name.endswith("_training")][half::2]:
        unmarked = ChatTemplate(sources[name], ROLES)
        marked = ChatTemplate(sources.get(f"{name}_training", sources[name]), ROLES)
        unmarked.has_marks = False
        ours, theirs = Segmenter(unmarked, "(?!)"), Segmenter(marked, "(?!)")
        for case, record in RECORDS.items():
            conversation = conversation_of(record, None)
            try:
                segments = ours.segments(conversation)
                marks = marked.render_with_marks(conversation.messages, conversation.variables)
            except ValueError as error:
                assert re.match("the chat template (says|leaves out)", str(error)), (name, case)  # noqa: PT017
                continue
            expected = re.split("|".join(templates.MARKS), marks)
            if marked.has_marks and "".join(expected) == "".join(segments):
                compared += 1
                assert not differences(theirs.segments(conversation), expected), (name, case)
                allowed = [text for names, text in DIFFERENCES.items() if re.fullmatch(names, name)]
                for each in differences(segments, expected):
                    assert any(re.fullmatch(text, each) for text in allowed), (name, case, each)
    assert compared > 300


@pytest.mark.parametrize(
    ("source", "family", "names"),
    [
        (lambda: hub_file(SMOLLM, "tokenizer_config.json") and SMOLLM, None, ["smollm2"]),
        (lambda: makers_file(LLAMA3), "llama3", ["llama3", "llama3_1", "llama3_2"]),
        (lambda: makers_file(QWEN), "qwen2", ["qwen2", "qwen2_5", "qwen3"]),
        (lambda: makers_file(MISTRAL_V7), None, ["mistral_7b_v0_3", "mistral", "phi3"]),
        (lambda: makers_file(TEKKEN), None, ["mistral_nemo"]),
    ],
    ids=["smollm2", "llama3", "qwen2", "mistral", "tekken"],
)
def test_ids_and_masks_are_those_of_transformers_on_real_tokenizers(source, family, names, tmp_path):
    transformers = pytest.importorskip("transformers")
    sources = trl_templates()
    tokenizer = Tokenizer.from_pretrained(source(), family=family)
    tokenizer.save_pretrained(tmp_path / "folder")
    theirs = transformers.AutoTokenizer.from_pretrained(tmp_path / "folder")
    compared = 0
    for name in names:
        for case, record in RECORDS.items():
            options = {"conversation": record["messages"], "tools": record.get("tools")}
            (tmp_path / "chat.jsonl").write_text(json.dumps(record))
            try:
                reader = Reader(tmp_path / "chat.jsonl")
                tokenizer.encode_to_shards(
                    reader, tmp_path / "shards", chat=True, chat_template=sources[name], force=True
                )
            except ValueError as error:
                assert "tools" in record, error  # noqa: PT017
                continue
            shards = Shards(tmp_path / "shards")
            ids = theirs.apply_chat_template(**options, chat_template=sources[name])["input_ids"]
            assert shards[0].tolist() == ids, (name, case)
            marked = sources[f"{name}_training"]
            expected = theirs.apply_chat_template(**options, chat_template=marked, return_assistant_tokens_mask=True)
            if expected["input_ids"] == ids:
                compared += 1
                assert shards.mask(0).tolist() == expected["assistant_masks"], (name, case)
    assert compared >= 6


def test_a_template_without_special_tokens_is_masked_too():
    source = (
        "{% for m in messages %}{{ m.role }}: {{ m.content }}\n\n{% endfor %}{{ 'assistant:' * add_generation_prompt }}"
    )
    segments = segments_of(source, {"messages": turns("a", "b", "c", "d")})
    assert segments == ["user: a\n\nassistant:", " b\n\n", "user: c\n\nassistant:", " d\n\n", ""]


@pytest.mark.parametrize(
    "source",
    [
        "{% for m in messages | reverse %}<{{ m.role }}>{{ m.content }}{% endfor %}",
        "{% for m in messages %}{{ m.content | length }}{{ m.content }}{% endfor %}",
        "{% for m in messages %}{{ m.content }} {% endfor %}That makes {{ messages | length }} messages.",
    ],
)
def test_a_template_with_no_sure_mask_is_refused_and_its_remedy_works(source):
    record = {"messages": turns("a", "b", "c", "d")}
    with pytest.raises(ValueError, match=r"no sure mask.*generation"):
        segments_of(source, record)
    block = "{% if m.role == 'user' %}{{ m.content }}{% else %}"
    block += "{% generation %}{{ m.content }}{% endgeneration %}{% endif %}"
    assert sorted(segments_of(source.replace("{{ m.content }}", block), record)[1::2]) == ["b", "d"]


def test_templates_run_in_the_sandbox():
    for source in ("{{ messages.__class__.__mro__ }}", "{{ messages.pop() }}", "{{ range(10**9) | list }}"):
        with pytest.raises(ValueError, match="the chat template says"):
            segments_of(source, RECORDS["one turn"])


def test_the_work_grows_with_the_length_of_a_conversation_and_not_with_its_square(monkeypatch):
    rendered = []
    render = ChatTemplate.render
    monkeypatch.setattr(ChatTemplate, "render", lambda *each: rendered.append(len(each[1])) or render(*each))
    messages = [ASKED, *(each for city in range(150) for each in round_with_a_tool(str(city))), ANSWERED]
    segments = segments_of(trl_templates()["qwen3"], {"messages": messages, "tools": TOOLS})
    assert len(segments[1::2]) == 151
    assert sum(rendered) < 15 * len(messages)
