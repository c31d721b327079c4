"""Import, then export, changes nothing that transformers shows."""

import json
from dataclasses import replace

import pytest

from complex_tokenization import BoundlessBPETokenizer, BPETokenizer, Tokenizer
from complex_tokenization.interop.side_files import CLASSES, DEFAULTS, OVERRULING
from complex_tokenization.models.vocabulary import Kind
from tests.interop.makers import MISTRAL, ROBERTA, WHISPER
from tests.support import GPT2, SMOLLM, files_in, hub_file, makers_file, sample_lines, trained, with_model

transformers = pytest.importorskip("transformers")

SHOWN = ("special_tokens_map", "chat_template", "padding_side", "truncation_side", "model_max_length")
SHOWN += ("clean_up_tokenization_spaces", "model_input_names")


def loaded(source):
    return transformers.AutoTokenizer.from_pretrained(source, trust_remote_code=True)


def shown_by(tokenizer):
    texts = [*sample_lines()[:20], "", " a  b ", *(f"a {token} b{token}" for token in tokenizer.all_special_tokens[:9])]
    single = tokenizer(texts, return_offsets_mapping=True, return_special_tokens_mask=True)
    return {
        **{name: getattr(tokenizer, name) for name in SHOWN},
        "special": set(tokenizer.all_special_tokens),
        "vocabulary": tokenizer.get_vocab(),
        "single": dict(single),
        "pairs": dict(tokenizer(texts, texts[::-1], return_token_type_ids=True)),
        "decoded": [tokenizer.batch_decode(single.input_ids, skip_special_tokens=skips) for skips in (False, True)],
    }


def assert_round_trip(source, folder):
    ours = Tokenizer.from_pretrained(source)
    ours.save(folder / "model.json")
    Tokenizer.load(folder / "model.json").save_pretrained(folder / "exported")
    before, after = shown_by(loaded(source)), shown_by(loaded(folder / "exported"))
    assert [name for name in before if before[name] != after[name]] == []
    return ours


def small_folder(folder, **configuration):
    trained(BPETokenizer(special_tokens=["<s>", "<pad>"]), sample_lines()[:9], 60).save_pretrained(folder)
    configuration = {"tokenizer_class": "PreTrainedTokenizerFast", **configuration}
    (folder / "tokenizer_config.json").write_text(json.dumps(configuration))
    return folder


@pytest.mark.parametrize("name", [GPT2, ROBERTA, WHISPER, SMOLLM])
def test_models_on_the_hub(tmp_path, name):
    hub_file(name)
    assert assert_round_trip(name, tmp_path).model.roles.eos_token


def test_named_templates_and_sides(tmp_path):
    theirs = loaded(small_folder(tmp_path / "first", padding_side="left", truncation_side="left", pad_token="<pad>"))
    theirs.chat_template = {"default": "A{{ messages }}", "tools": "B"}
    theirs.save_pretrained(tmp_path / "second")
    assert (tmp_path / "second" / "additional_chat_templates" / "tools.jinja").exists()
    roles = assert_round_trip(tmp_path / "second", tmp_path).model.roles
    assert (roles.padding_side, roles.truncation_side, len(roles.chat_template)) == ("left", "left", 2)


def test_the_files_of_older_folders(tmp_path):
    folder = small_folder(tmp_path / "old")
    roles = {"eos_token": {"content": "<s>"}, "mask_token": "<mask>", "additional_special_tokens": ["<pad>"]}
    (folder / "special_tokens_map.json").write_text(json.dumps(roles))
    (folder / "added_tokens.json").write_text(json.dumps({"<tool>": 318}))
    assert assert_round_trip(folder, tmp_path).model.roles.mask_token == "<mask>"


def test_a_token_that_only_the_configuration_lists_keeps_its_id(tmp_path):
    listed = {"318": {"content": "<late>", "special": True, "normalized": False, "lstrip": True}}
    ours = assert_round_trip(small_folder(tmp_path / "first", added_tokens_decoder=listed), tmp_path)
    ours.train(sample_lines(), vocab_size=330)
    assert ours.encode("  <late>", allowed_special="all") == [318]


def test_the_defaults_are_those_of_the_classes():
    for name, defaults in DEFAULTS.items():
        if defaults == {"padding_side": "left"}:  # Of these classes, only the side is taken.
            assert getattr(transformers, name).padding_side == "left"
            continue
        bare = getattr(transformers, name)()
        assert {key: getattr(bare, key) for key in defaults} == defaults
        assert bare.special_tokens_map.keys() <= defaults.keys()
    auto = transformers.models.auto.tokenization_auto
    names = auto.TOKENIZER_MAPPING_NAMES
    with_roles = {name: defaults for name, defaults in DEFAULTS.items() if "unk_token" in defaults}
    for model_type, name in CLASSES.items():
        assert with_roles.get(names[model_type], names[model_type]) == with_roles.get(name, name)
    generic = {model_type for model_type, name in names.items() if name == "TokenizersBackend"}
    assert generic <= CLASSES.keys()
    assert auto.MODELS_WITH_INCORRECT_HUB_TOKENIZER_CLASS - generic == set(OVERRULING)


@pytest.mark.parametrize("kind", [BPETokenizer, BoundlessBPETokenizer])
def test_saving_over_a_folder_leaves_nothing_of_the_old_tokenizer(tmp_path, kind):
    old = loaded(small_folder(tmp_path / "used", eos_token="<s>"))
    old.chat_template = {"default": "A", "tools": "B"}
    old.save_pretrained(tmp_path / "used")
    for name in ("special_tokens_map.json", "added_tokens.json", "tokenizer.model", "model.safetensors"):
        (tmp_path / "used" / name).write_text('{"eos_token": "<s>"}')
    for folder in ("used", "new"):
        trained(kind(), sample_lines()[:9], 20).save_pretrained(tmp_path / folder, force=True)
    assert files_in(tmp_path / "used").keys() - files_in(tmp_path / "new").keys() == {"model.safetensors"}
    assert (loaded(tmp_path / "used").chat_template, loaded(tmp_path / "used").eos_token) == (None, None)


@pytest.mark.parametrize("options", [{}, {"legacy": True}, {"add_prefix_space": False}])
def test_llama_as_transformers_converts_it(tmp_path, options):
    (tmp_path / "pieces").mkdir()
    (tmp_path / "pieces" / "tokenizer.model").symlink_to(makers_file(MISTRAL))
    theirs = transformers.LlamaTokenizer.from_pretrained(tmp_path / "pieces", add_bos_token=True, **options)
    theirs.save_pretrained(tmp_path / "converted")
    ours = assert_round_trip(tmp_path / "converted", tmp_path)
    texts = [*sample_lines(), " a", "  a", "<s>a</s> b", "a\u2581b\n𒀀"]
    assert ours.encode_batch(texts, allowed_special="all") == theirs(texts, add_special_tokens=False).input_ids


def test_gemma_as_transformers_builds_it(tmp_path):
    pieces = json.loads(Tokenizer.from_pretrained(makers_file(MISTRAL)).to_huggingface().to_str())["model"]
    theirs = transformers.GemmaTokenizer(vocab=pieces["vocab"], merges=list(map(tuple, pieces["merges"])))
    theirs.save_pretrained(tmp_path / "built")
    ours = assert_round_trip(tmp_path / "built", tmp_path)
    texts = [*sample_lines(), " a", "a   b", "<bos>a<eos> b"]
    assert ours.encode_batch(texts, allowed_special="all") == theirs(texts, add_special_tokens=False).input_ids


def test_bytes_with_fallback_tokens_beside_them_need_our_class(tmp_path):
    tokenizer = BPETokenizer()
    vocabulary = tokenizer.model.vocabulary.appended([b"A"])
    with_model(tokenizer, vocabulary=replace(vocabulary, kinds={256: Kind.FALLBACK}))
    for name in ("a.json", "a.tiktoken"):
        with pytest.raises(ValueError, match="fallback tokens"):
            tokenizer.export(tmp_path / name)
    tokenizer.save_pretrained(tmp_path)
    ours = pytest.importorskip("complex_tokenization.transformers").ComplexTokenizer.from_pretrained(tmp_path)
    assert (ours("A").input_ids, ours.decode([256]), len(ours.get_vocab())) == ([65], "A", 257)
