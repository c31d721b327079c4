"""Roles, chat templates and shards after a renaming."""

import json

import pytest

from complex_tokenization import BPETokenizer, Reader, Tokenizer
from complex_tokenization.shards.reader import decoded_shards
from tests.support import SMOLLM, STORED, ctok, hub_file

CHAT = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hm<end>Yes"}]
TEMPLATE = """{# The user speaks first. #}\r
{% set user = messages | selectattr('role', 'equalto', 'user') | list %}
{% for message in messages %}
    {%- if message['role']=='user' %}{{ 'user' + message.content }}<|user|><end>
    {% elif message.role not in ["user"] %}{% generation %}{{ message.content.split("<end>")[0] ~ '\\nuser' }}
    {%- endgeneration %}{{ eos_token }}{% endif %}
{% endfor %}user{{ user | length }}"""


def with_template(folder, template):
    tokenizer = Tokenizer(special_tokens=["user", "<|user|>", "<end>"])
    tokenizer.export(folder, eos_token="<end>", chat_template=template)
    return Tokenizer.from_pretrained(folder)


@pytest.mark.parametrize(
    "names",
    [
        {"user": "<human>"},
        {"<end>": "<it's>"},
        {"user": "a\"b'\\n", "<end>": " {{ x #}\n"},
        {"user": "<end>", "<end>": "<e>"},
    ],
)
def test_a_chat_keeps_its_ids(tmp_path, names):
    transformers = pytest.importorskip("transformers")
    tokenizer = with_template(tmp_path / "old", TEMPLATE)
    tokenizer.rename_special_tokens(names)
    tokenizer.save(tmp_path / "renamed.json")
    Tokenizer.load(tmp_path / "renamed.json").export(tmp_path / "new")
    old, new = (transformers.AutoTokenizer.from_pretrained(tmp_path / name) for name in ("old", "new"))
    chat = [each | {"content": each["content"].replace("<end>", new.eos_token)} for each in CHAT]
    ids = old.apply_chat_template(CHAT)["input_ids"]
    assert {256, 257, 258} < set(ids)
    assert new.apply_chat_template(chat)["input_ids"] == ids


@pytest.mark.parametrize(("old", "printed"), [("user", "m.role"), ("<|user|>", "'<|' + m.role + '|>'")])
def test_a_token_that_a_template_puts_together_is_refused(tmp_path, old, printed):
    pytest.importorskip("jinja2")
    tokenizer = with_template(tmp_path / "old", "{% for m in messages %}{{ " + printed + " }}{% endfor %}")
    with pytest.raises(ValueError, match=r"does not spell the token out.*`chat_template`"):
        tokenizer.rename_special_tokens({old: "<new>"})
    assert old in tokenizer.special_tokens
    tokenizer.export(tmp_path / "other", chat_template=TEMPLATE)
    tokenizer = Tokenizer.from_pretrained(tmp_path / "other")
    tokenizer.rename_special_tokens({old: "<new>"})
    assert "<new>" in tokenizer.special_tokens


@pytest.mark.parametrize("old", ["A", "B", "TemplateProcessing", "left", "input_ids"])
def test_renaming_leaves_settings_that_read_like_the_token(tmp_path, old):
    for name, text in (("old", old), ("expected", "<end>")):
        BPETokenizer(special_tokens=[text]).save_pretrained(tmp_path / name, eos_token=text, add_eos_token=True)
        configuration = tmp_path / name / "tokenizer_config.json"
        settings = {"padding_side": "left", "model_input_names": ["input_ids"]}
        configuration.write_text(json.dumps(json.loads(configuration.read_text()) | settings))
    tokenizer = Tokenizer.from_pretrained(tmp_path / "old")
    tokenizer.rename_special_tokens({old: "<end>"})
    tokenizer.save(tmp_path / "renamed.json")
    expected = Tokenizer.from_pretrained(tmp_path / "expected").model.roles
    assert Tokenizer.load(tmp_path / "renamed.json").model.roles == expected


def test_roles_and_the_chat_template_follow_a_new_name(tmp_path):
    transformers = pytest.importorskip("transformers")
    hub_file(SMOLLM)
    tokenizer = Tokenizer.from_pretrained(SMOLLM)
    tokenizer.rename_special_tokens({"<|im_end|>": "<|im_start|>", "<|im_start|>": "<go>"})
    tokenizer.save_pretrained(tmp_path)
    old, new = map(transformers.AutoTokenizer.from_pretrained, (SMOLLM, tmp_path))
    chat = [{"role": "user", "content": "Hello"}]
    assert (new.bos_token, new.eos_token, len(new)) == ("<go>", "<|im_start|>", len(old))
    assert new.apply_chat_template(chat) == old.apply_chat_template(chat)


def decoded(folder, tokenizer):
    return [text for text, _ in decoded_shards(folder, tokenizer.codec, False)]


def test_old_shards_are_decoded_after_renamings(tmp_path):
    (tmp_path / "text.txt").write_text("a<a>b<b>\n")
    tokenizer = Tokenizer(special_tokens=["<a>", "<b>"])
    for number, names in enumerate([{"<a>": "<b>", "<b>": "<a>"}, {"<a>": "<c>"}]):
        reader = Reader(tmp_path / "text.txt")
        tokenizer.encode_to_shards(reader, tmp_path / str(number), allowed_special="all", end_of_text=False)
        tokenizer.rename_special_tokens(names)
    tokenizer.save(tmp_path / "model.json")
    assert ctok("decode", "model.json", "0", "1", cwd=tmp_path).stdout == b"a<b>b<c>\na<c>b<b>\n"
    for texts in (["<b>", "<a>"], ["<b>", "<c>"]):  # Their ids never meant what the shards' do.
        with pytest.raises(ValueError, match="another model"):
            decoded(tmp_path / "0", Tokenizer(special_tokens=texts))


@pytest.mark.parametrize("folder", ["shards", "shards_of_version2/llmc"])
def test_stored_shards_are_decoded_after_a_renaming(folder):
    tokenizer = Tokenizer.load(STORED / "models" / "boundless.json")
    texts = decoded(STORED / folder, tokenizer)
    tokenizer.rename_special_tokens({"<s>": "<new>"})
    assert decoded(STORED / folder, tokenizer) == [text.replace("<s>", "<new>") for text in texts]
