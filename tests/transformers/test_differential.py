"""Whatever users call, our class and the fast backend answer alike."""

import copy
import pickle
import shutil
import warnings
from itertools import product

import pytest

from complex_tokenization import BoundlessBPETokenizer, BPETokenizer, Tokenizer
from complex_tokenization.interop.transformers_folder import STANDARD_CLASS, STANDARD_SHIM
from tests.interop.makers import ROBERTA
from tests.support import ctok, hub_file, sample_lines, trained
from tests.transformers.test_transformers import PAIRS, ROLES, TEMPLATE, TEXTS, learned

transformers = pytest.importorskip("transformers")
pytest.importorskip("torch")
ComplexTokenizer = pytest.importorskip("complex_tokenization.transformers").ComplexTokenizer

WORDS = ["The", "children", "שלום", "<s>", "林x", " to"]
CHAT = [{"role": "user", "content": "a <s> <tool> b"}, {"role": "assistant", "content": "林"}]
SHIM = {}
exec(STANDARD_SHIM, SHIM)


def both(folder, tokenizer=None, **options):
    """The fast one is the standard folder's own class, as trust_remote_code=True gives it."""
    tokenizer = tokenizer or learned()
    roles = {**ROLES, "chat_template": TEMPLATE + "<tool>"}
    tokenizer.save_pretrained(folder, **roles)
    tokenizer.save(folder / "model.json")
    return ComplexTokenizer(folder / "model.json", **roles, **options), SHIM[STANDARD_CLASS].from_pretrained(
        folder, **options
    )


def saved_and_loaded(tokenizer, folder):
    shutil.rmtree(folder, ignore_errors=True)
    transformers.PreTrainedTokenizerBase.save_pretrained(tokenizer, folder)
    return type(tokenizer).from_pretrained(folder)


def places(batch):
    rows = []
    for row in range(len(batch.encodings)):
        rows += [batch.tokens(row), batch.word_ids(row), batch.sequence_ids(row), batch[row].offsets]
        for index, sequence in product(range(len(batch[row])), range(batch[row].n_sequences)):
            if batch.sequence_ids(row)[index] is not None:
                rows += [batch.token_to_chars(row, index), batch.token_to_word(row, index)]
                rows += [batch.token_to_sequence(row, index)]
            rows += [batch.char_to_token(row, index, sequence), batch.char_to_word(row, index, sequence)]
            rows += [batch.word_to_tokens(row, index, sequence), batch[row].word_to_chars(index, sequence)]
    return rows


def answers(tokenizer):
    ids = tokenizer(TEXTS[0]).input_ids
    yield dict(tokenizer(TEXTS, PAIRS, padding=True, return_token_type_ids=True, return_special_tokens_mask=True))
    yield dict(tokenizer(text=TEXTS[1], text_target=PAIRS[1]))
    yield places(tokenizer(TEXTS[:3], PAIRS[:3], padding=True, truncation=True, max_length=24))
    yield places(pickle.loads(pickle.dumps(tokenizer([WORDS], is_split_into_words=True))))
    yield tokenizer.tokenize(TEXTS[1], PAIRS[1]), tokenizer.tokenize(TEXTS[1], pair="b", add_special_tokens=True)
    yield [tokenizer.num_special_tokens_to_add(pair) for pair in (False, True)], tokenizer.is_fast, len(tokenizer)
    yield tokenizer.convert_ids_to_tokens([*ids, 10**6]), tokenizer.convert_ids_to_tokens(10**6)
    yield (
        tokenizer.convert_ids_to_tokens(ids, skip_special_tokens=True),
        tokenizer.convert_tokens_to_ids(["a", "no such"]),
    )
    yield tokenizer.convert_tokens_to_string(["a", "Ġ", "no such"]), tokenizer.vocab, tokenizer.get_added_vocab()
    yield tokenizer.decode(ids), tokenizer.decode([0, 97, *ids], skip_special_tokens=True), tokenizer.decode([])
    yield tokenizer.decode(tokenizer.encode("a . b"), clean_up_tokenization_spaces=True)
    yield tokenizer.get_special_tokens_mask(ids, already_has_special_tokens=True), tokenizer.all_special_ids
    yield tokenizer.special_tokens_map, tokenizer.pad_token_id, tokenizer.added_tokens_decoder
    yield tokenizer.encode("a <tool> the <x> b")
    yield dict(tokenizer.pad([{"input_ids": ids}, {"input_ids": ids[:1]}]))
    yield dict(tokenizer.apply_chat_template(CHAT, return_assistant_tokens_mask=True))
    yield dict(tokenizer.apply_chat_template([CHAT, CHAT[:1]], sanitize_control_tokens=True, padding=True))


def assert_alike(ours, fast):
    for number, (own, theirs) in enumerate(zip(answers(ours), answers(fast), strict=True)):
        assert own == theirs, number


CHANGES = {
    "nothing": lambda tokenizer: None,
    "a start": lambda tokenizer: setattr(tokenizer, "add_bos_token", True),
    "an end": lambda tokenizer: setattr(tokenizer, "add_eos_token", True),
    "a byte for padding": lambda tokenizer: setattr(tokenizer, "pad_token_id", 0),
    "the end for padding": lambda tokenizer: setattr(tokenizer, "pad_token", "</s>"),
    "added tokens": lambda tokenizer: tokenizer.add_tokens(["<tool>", "he"]),
    "a stripping token": lambda tokenizer: tokenizer.add_tokens(
        transformers.AddedToken("<x>", lstrip=True, rstrip=True)
    ),
    "a role": lambda tokenizer: tokenizer.add_special_tokens({"sep_token": "<x>"}),
}


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize("options", [{}, {"add_bos_token": True, "add_prefix_space": True}], ids=["plain", "adding"])
def test_the_methods_before_and_after_saving(tmp_path, change, options):
    pair = both(tmp_path / "first", **options)
    assert len({CHANGES[change](tokenizer) for tokenizer in pair}) == 1
    assert_alike(copy.deepcopy(pair[0]), pair[1])
    assert_alike(*(saved_and_loaded(tokenizer, tmp_path / "again") for tokenizer in pair))


@pytest.mark.parametrize("options", [{}, {"add_prefix_space": True}])
def test_the_pipelines(tmp_path, options):
    pair = both(tmp_path, add_eos_token=True, **options)
    sizes = {"vocab_size": len(pair[0]), "n_embd": 8, "n_layer": 1, "n_head": 1, "pad_token_id": 258, "num_labels": 3}
    calls = [
        ("text-generation", transformers.GPT2LMHeadModel, TEXTS[:2], {"max_new_tokens": 4, "do_sample": False}),
        ("text-generation", transformers.GPT2LMHeadModel, CHAT[:1], {"max_new_tokens": 4, "do_sample": False}),
        ("text-classification", transformers.GPT2ForSequenceClassification, TEXTS[:3], {"batch_size": 2}),
        ("feature-extraction", transformers.GPT2Model, TEXTS[1], {}),
        ("token-classification", transformers.GPT2ForTokenClassification, TEXTS[:2], {"aggregation_strategy": "first"}),
        ("token-classification", transformers.GPT2ForTokenClassification, [WORDS], {"is_split_into_words": True}),
    ]
    for task, kind, inputs, arguments in calls:
        model = kind(transformers.GPT2Config(**sizes)).eval()
        with warnings.catch_warnings(action="ignore"):
            ours, fast = (transformers.pipeline(task, model, tokenizer=each)(inputs, **arguments) for each in pair)
        assert ours == fast, task
        assert ours


def test_offsets_are_trimmed_as_robertas_are(tmp_path):
    Tokenizer.from_pretrained(hub_file(ROBERTA)).save(tmp_path / "model.json")
    ours, fast = (
        ComplexTokenizer(tmp_path / "model.json"),
        transformers.PreTrainedTokenizerFast(tokenizer_file=hub_file(ROBERTA)),
    )
    texts = [" a  b   é 林 ", "a b"]
    assert (
        ours(texts, return_offsets_mapping=True).offset_mapping
        == fast(texts, return_offsets_mapping=True).offset_mapping
    )


@pytest.mark.parametrize("kind", ["bpe", "unigram", "characters", "boundless"])
def test_an_export_adds_tokens_and_a_space_by_itself(tmp_path, kind):
    tokenizer = learned(BoundlessBPETokenizer if kind == "boundless" else BPETokenizer)
    if kind == "characters":
        tokenizer = learned(units="characters")
    if kind == "unigram":
        tokenizer = tokenizer.refined(sample_lines(), 500, rule="unigram")
    tokenizer.save(tmp_path / "model.json")
    options = ["--bos-token", "<s>", "--eos-token", "</s>", "--add-bos-token", "--add-eos-token", "--add-prefix-space"]
    ctok("export", tmp_path / "model.json", "-o", tmp_path / "folder", *options)
    batch = transformers.AutoTokenizer.from_pretrained(tmp_path / "folder")(WORDS[:3], is_split_into_words=True)
    by_word = [tokenizer.encode(f" {word}") for word in WORDS[:3]]
    assert batch.input_ids == [256, *by_word[0], *by_word[1], *by_word[2], 257]
    assert batch.word_ids() == [None, *(number for number, ids in enumerate(by_word) for _ in ids), None]


def test_what_it_cannot_honour_is_refused(tmp_path):
    trained(BoundlessBPETokenizer(), ["to be"] * 3, 9).save_pretrained(tmp_path)
    ours = ComplexTokenizer.from_pretrained(tmp_path)
    assert ours("be to").word_ids()[-1] == 1
    for call, advice in [
        (lambda: ours("to be").word_ids(), "is_split_into_words"),
        (lambda: ours("a", add_prefix_space=True), "from_pretrained"),
        (lambda: setattr(ours, "add_bos_token", True), "add_special_tokens"),
        (lambda: ours.add_tokens(transformers.AddedToken("<x>", single_word=True)), "single_word"),
        (lambda: ComplexTokenizer.from_pretrained(tmp_path, special_tokens_pattern="bos"), "Drop it"),
    ]:
        with pytest.raises(ValueError, match=advice):
            call()
