import pickle
from itertools import product

import pytest

from tests.chats.samples import RECORDS
from tests.interop.makers import AWKWARD, ROBERTA, WHISPER
from tests.support import GPT2, SMOLLM, hub_file, sample_lines

transformers = pytest.importorskip("transformers")

from complex_tokenization.transformers import ComplexTokenizer  # noqa: E402

# SmolLM2 has no token for some control characters.
TEXTS = [*sample_lines()[::4], *(text for text in AWKWARD if "𒀀" not in text), "a<|endoftext|> <mask> 1234"]
SETTINGS = ("special_tokens_map", "all_special_ids", "chat_template", "model_max_length", "padding_side")


def pair(name, **options):
    hub_file(name)
    return ComplexTokenizer.from_pretrained(name, **options), transformers.AutoTokenizer.from_pretrained(
        name, **options
    )


def as_lists(encoding):
    return {key: column.tolist() if hasattr(column, "tolist") else column for key, column in encoding.items()}


def assert_alike(ours, theirs):
    assert as_lists(ours(TEXTS, verbose=False)) == as_lists(theirs(TEXTS, verbose=False))
    assert ours.get_vocab() == theirs.get_vocab()
    assert [getattr(ours, name) for name in SETTINGS] == [getattr(theirs, name) for name in SETTINGS]


@pytest.mark.parametrize("name", [GPT2, SMOLLM, ROBERTA])
def test_it_is_what_auto_tokenizer_gives_also_when_saved_and_loaded_again(name, tmp_path):
    ours, theirs = pair(name)
    assert isinstance(ours, ComplexTokenizer)
    assert_alike(ours, theirs)
    assert ours("a", "b c").data == theirs("a", "b c").data
    assert ours.decode(theirs.encode(TEXTS[0])) == theirs.decode(theirs.encode(TEXTS[0]))
    for each in (ours, theirs):
        each.add_special_tokens({"pad_token": "<|pad|>"})
        each.add_tokens(["नमस्ते"])
        each.padding_side = "left"
    pickle.loads(pickle.dumps(ours)).save_pretrained(tmp_path)
    assert not (tmp_path / "complex_tokenization.json").exists()
    again = transformers.AutoTokenizer.from_pretrained(tmp_path)
    assert not isinstance(again, ComplexTokenizer)
    assert_alike(again, theirs)
    assert_alike(ComplexTokenizer.from_pretrained(tmp_path), theirs)


def test_truncation_padding_and_arrays():
    ours, theirs = pair(ROBERTA)
    shapes = [{}, {"padding": True}, {"padding": "max_length"}, {"padding": True, "pad_to_multiple_of": 4}]
    sides = ["left", "right"]
    for shape, tensors, adds, *both in product(shapes, [None, "np", "pt"], [True, False], sides, sides):
        ours.padding_side, ours.truncation_side = theirs.padding_side, theirs.truncation_side = both
        options = shape | {
            "truncation": True,
            "max_length": 12,
            "add_special_tokens": adds,
            "return_token_type_ids": True,
        }
        for texts in (TEXTS, TEXTS[0], [""]) if shape or not tensors else (TEXTS[0],):
            found, expected = (each(texts, return_tensors=tensors, **options) for each in (ours, theirs))
            assert as_lists(found) == as_lists(expected), (options, tensors, both)
            assert type(found["input_ids"]) is type(expected["input_ids"])
    found, expected = (each(TEXTS[:3], padding=True) for each in (ours, theirs))
    found["input_ids"][1].clear()
    found = pickle.loads(pickle.dumps(found))
    assert (found.word_ids(1), found[1].offsets) == (expected.word_ids(1), expected[1].offsets)


def test_a_loaded_tokenizer_keeps_its_own_changes_and_its_template():
    _, theirs = pair(SMOLLM, model_max_length=77, padding_side="left")
    theirs.add_tokens(["kernel driver"])
    theirs.add_bos_token = True
    ours = ComplexTokenizer.from_tokenizer(theirs)
    assert_alike(ours, theirs)
    assert ours.add_bos_token
    assert ours.encode("a kernel driver") == theirs.encode("a kernel driver")
    messages = RECORDS["system"]["messages"]
    assert ours.apply_chat_template(messages).data == theirs.apply_chat_template(messages).data


def test_what_it_cannot_stand_in_for_is_refused():
    hub_file(WHISPER)
    with pytest.raises(ValueError, match=r"WhisperTokenizer has a \w+ of its own"):
        ComplexTokenizer.from_pretrained(WHISPER)
    with pytest.raises(ValueError, match="no backend"):
        ComplexTokenizer.from_tokenizer(transformers.ByT5Tokenizer())
    with pytest.raises(TypeError, match="not str"):
        ComplexTokenizer.from_tokenizer(GPT2)
