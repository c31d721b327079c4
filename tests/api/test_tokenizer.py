import copy
import multiprocessing
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from random import Random

import numpy as np
import pytest
import regex

import complex_tokenization
from complex_tokenization import Node, NodesSequence, Tokenizer, UnconnectedGraphs, UnigramTokenizer
from complex_tokenization.rules import Rank
from tests.support import (
    VARIANTS,
    each_units,
    each_variant,
    sample_lines,
    saved_bytes,
    trained,
    with_model,
)


@pytest.fixture
def tokenizer(engine):
    return trained(Tokenizer(special_tokens=["[[cut]]", "[[", "t]]x"], engine=engine), sample_lines(), 60)


def test_public_names():
    assert sorted(complex_tokenization.__all__) == [
        "BNETokenizer",
        "BPETokenizer",
        "BoundlessBPETokenizer",
        "Corpus",
        "FastBPETrainer",
        "FullyConnectedGraph",
        "Mixture",
        "Node",
        "NodesSequence",
        "Reader",
        "Shards",
        "SuperBPETokenizer",
        "Tokenizer",
        "Trainer",
        "Tree",
        "UnconnectedGraphs",
        "UnigramTokenizer",
        "top_logprobs",
    ]


def test_a_missing_core_is_an_import_error_with_the_way_out():
    code = "import sys; sys.modules['complex_tokenization.base._native'] = None; import complex_tokenization"
    last_line = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stderr.splitlines()[-1]
    assert last_line.startswith("ImportError")
    assert "pip install ." in last_line


def test_special_tokens_are_text_unless_allowed(tokenizer):
    assert tokenizer.special_tokens == {"[[cut]]": 256, "[[": 257, "t]]x": 258}
    assert not {256, 257, 258} & set(tokenizer.encode("type [[cut]] here"))
    assert tokenizer.tokenize("[[cut]]x[[", allowed_special="all") == ["[[cut]]", "x", "[["]
    assert tokenizer.tokenize("[[cut]]x", allowed_special={"[[", "t]]x"}) == ["[[", "c", "u", "t]]x"]
    ids = tokenizer.encode("a[[cut]]b", allowed_special="all")
    assert (tokenizer.decode(ids), tokenizer.decode(ids, skip_special_tokens=True)) == ("a[[cut]]b", "ab")


def test_bad_special_tokens_are_refused(tokenizer):
    with pytest.raises(ValueError, match="empty"):
        Tokenizer(special_tokens=[""])
    with pytest.raises(TypeError, match="special_tokens"):
        tokenizer.add_special_tokens("<s>")
    with pytest.raises(TypeError, match="allowed_special"):
        tokenizer.encode("a", allowed_special="[[")
    with pytest.raises(ValueError, match="'<s>'"):
        tokenizer.encode("a", allowed_special=["<s>"])


def test_batch_methods_agree_with_encode(tokenizer):
    texts = ["", *sample_lines()[:5], "", "a[[cut]]"]
    expected = [tokenizer.encode(text, allowed_special="all") for text in texts]
    assert tokenizer.encode_batch(iter(texts), allowed_special="all") == expected
    ids, bounds = tokenizer.encode_to_numpy(texts, allowed_special="all")
    assert (ids.dtype, bounds.dtype) == (np.uint32, np.int64)
    assert [ids[bounds[index] : bounds[index + 1]].tolist() for index in range(len(texts))] == expected
    assert tokenizer.decode(ids) == "".join(texts)
    assert [array.tolist() for array in tokenizer.encode_to_numpy([])] == [[], [0]]


def test_what_is_not_text_is_refused(tokenizer):
    for call in (tokenizer.encode_batch, tokenizer.encode_to_numpy):
        for texts in ("bare", [None], 3):
            with pytest.raises(TypeError, match="texts"):
                call(texts)
    for text in (None, b"a", ["a"]):
        with pytest.raises(TypeError, match="text must be str"):
            tokenizer.encode(text)


def test_a_lone_surrogate_is_the_same_error_everywhere(tokenizer):
    text, messages = "left\udc9aright", set()
    calls = [tokenizer.encode, tokenizer.tokenize, tokenizer.encode_with_offsets, tokenizer.graph]
    batch_calls = [tokenizer.encode_batch, tokenizer.encode_to_numpy, tokenizer.add_special_tokens]
    batch_calls.append(lambda texts: tokenizer.train(texts, 100))
    for call, argument in [*((call, text) for call in calls), *((call, [text]) for call in batch_calls)]:
        with pytest.raises(ValueError, match=r"U\+DC9A, at position 4") as caught:
            call(argument)
        messages.add((caught.type, str(caught.value)))
    assert len(messages) == 1


def test_offsets_index_the_original_string(engine):
    tokenizer = Tokenizer("utf8", special_tokens=["<é>"], engine=engine)
    tokenizer.add_merges([("\\xa9", "x")])
    assert tokenizer.encode_with_offsets("g\U0001d800h")[1] == [(0, 1), *[(1, 2)] * 4, (2, 3)]
    assert tokenizer.encode_with_offsets("<é>éx", allowed_special="all")[1] == [(0, 3), (3, 4), (3, 5)]
    assert tokenizer.encode_with_offsets("") == ([], [])


def test_stream_decoding_joins_to_decode(tokenizer):
    decoder, random = tokenizer.stream_decoder(), Random(0)
    assert [decoder.step(token_id) for token_id in Tokenizer().encode("𠮷\ufffd")] == [
        "",
        "",
        "",
        "𠮷",
        "",
        "",
        "\ufffd",
    ]
    for _ in range(300):
        ids = random.choices(range(tokenizer.vocab_size), k=8)
        assert "".join(map(decoder.step, ids)) + decoder.flush() == tokenizer.decode(ids)


def test_decode_errors(tokenizer):
    assert (tokenizer.decode([0xD7]), tokenizer.decode([0xD7], errors="ignore")) == ("\ufffd", "")
    with pytest.raises(UnicodeDecodeError):
        tokenizer.decode([0xD7], errors="strict")
    for token_id in (-1, tokenizer.vocab_size, 2**40, 2**80):
        for call in (lambda bad: tokenizer.decode([1, bad]), tokenizer.id_to_token, tokenizer.stream_decoder().step):
            with pytest.raises(ValueError, match=f"id {token_id} is not"):
                call(token_id)
    for ids in ([1.0], ["1"], [[1]], 5, "12", None):
        with pytest.raises(TypeError, match="ids"):
            tokenizer.decode(ids)


def test_token_strings():
    tokenizer = Tokenizer("utf8")
    tokenizer.add_merges([("\\\\", "x"), ("\\xd7", "\\x90"), ("א", "\\xd7")])
    assert tokenizer.tokenize("אב") == ["א\\xd7", "\\x91"]
    assert tokenizer.tokenize("\\x") == ["\\\\x"]
    vocabulary = tokenizer.get_vocab()
    assert sorted(vocabulary.values()) == list(range(259))
    assert all(tokenizer.token_to_id(token) == number for token, number in vocabulary.items())
    assert [tokenizer.token_to_id(token) for token in ("\\", "\\x61", "\\xd7\\x90", "", "zz")] == [None] * 5


@pytest.mark.parametrize("merge", [("a",), ("a", "zz"), ("a", "\\"), ("a", ""), ("a", 1), "ab"])
def test_bad_merges_are_refused_and_change_nothing(merge):
    tokenizer = Tokenizer()
    with pytest.raises((TypeError, ValueError), match=r"merge|token"):
        tokenizer.add_merges([("a", "b"), merge])
    assert tokenizer.get_merges() == []


@each_units
def test_added_merges_tokenize_as_learned_ones(units):
    teacher, pupil = trained(Tokenizer(units), sample_lines(), 300), Tokenizer(units)
    pupil.add_merges(teacher.get_merges())
    assert pupil.train(sample_lines(), 320) == teacher.train(sample_lines(), 320)
    assert [pupil.tokenize(text) for text in sample_lines()] == [teacher.tokenize(text) for text in sample_lines()]


def test_graph_after_any_number_of_merges():
    tokenizer = trained(Tokenizer(), ["aé"], 2)
    a, space = Node(b"a"), Node(b" ")
    assert tokenizer.graph("aé ", 0) == UnconnectedGraphs(
        [NodesSequence([a, NodesSequence([Node(b"\xc3"), Node(b"\xa9")])]), space]
    )
    assert tokenizer.graph("aé", 1) == NodesSequence([a, Node("é".encode())])
    assert tokenizer.graph("aé") == Node("aé".encode())


@each_variant
def test_truncated_equals_training_to_that_size(variant, tmp_path):
    def train(vocab_size):
        options = {"disconnected_merges": 100} if variant.startswith("super") else {}
        tokenizer = trained(VARIANTS[variant](**options), sample_lines(), vocab_size=vocab_size - 1)
        tokenizer.add_special_tokens(["<late>"])
        return tokenizer

    large = train(600)
    for size in (257, 300, 500, 600):
        cut = large.truncated(size)
        assert cut.parent_ids == [*range(size - 1), 599]
        assert saved_bytes(with_model(cut, parent_ids=()), tmp_path) == saved_bytes(train(size), tmp_path)
        assert large.truncated(size).stats == train(size).stats
    assert large.vocab_size == 600
    for size in (256, 601):
        with pytest.raises(ValueError, match="between 257 and 600"):
            large.truncated(size)


def test_copies_are_equal_and_independent(tokenizer):
    text, pickled = sample_lines()[0], pickle.dumps(tokenizer)
    expected = tokenizer.encode(text)
    assert pickle.dumps(tokenizer) == pickled
    for clone in (pickle.loads(pickled), copy.deepcopy(tokenizer), copy.copy(tokenizer)):
        assert (clone.encode(text), clone.stats) == (expected, tokenizer.stats)
        clone.train([text], 70)
        assert clone.encode(text) != expected == tokenizer.encode(text)


INHERITED = []


def encode_with_inherited_tokenizer(texts):
    return INHERITED[-1].encode_batch(texts, threads=2)


@pytest.mark.filterwarnings("ignore:This process .* is multi-threaded")  # The threads are pytest's own.
@pytest.mark.parametrize("method", sorted({"spawn", "fork"}.intersection(multiprocessing.get_all_start_methods())))
def test_spawned_and_forked_workers_give_the_same_ids(method):
    tokenizer, texts = trained(Tokenizer(connected=True), sample_lines(), 200), sample_lines() * 60
    expected = tokenizer.encode_batch(texts, threads=2)
    INHERITED.append(tokenizer)
    encode = encode_with_inherited_tokenizer if method == "fork" else tokenizer.encode_batch
    with multiprocessing.get_context(method).Pool(1) as pool:
        assert pool.apply_async(encode, (texts,)).get(timeout=60) == expected


def test_many_threads_share_one_tokenizer():
    tokenizer = trained(Tokenizer(connected=True), sample_lines(), 300)
    texts = [" ".join(Random(seed).sample(sample_lines(), 20)) for seed in range(200)]
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(tokenizer.encode, texts)) == copy.copy(tokenizer).encode_batch(texts, threads=1)


def test_the_count_of_merges_holds_where_whole_words_skip_them():
    tokenizer = Tokenizer("utf8")
    tokenizer.add_merges([("a", "b"), ("ab", "c")])
    with_model(tokenizer, rule=Rank(tokenizer.model.merges, ignore_merges=True))
    assert [tokenizer.graph("abc", count).node_count() for count in (0, 1, 2, 3, None)] == [3, 2, 1, 1, 1]


def test_a_refined_models_graph_has_a_start_and_an_end():
    refined = trained(Tokenizer(), ["abc"], 2).refined(["abc"], 257, rule="fewest")
    assert [refined.graph("abc", count).node_count() for count in (0, None)] == [3, 1]
    with pytest.raises(ValueError, match="no merges"):
        refined.graph("abc", 1)


@pytest.mark.parametrize("whole_words", [True, False])
def test_another_pretokenizer_cuts_superbpe_past_its_transition(whole_words, tmp_path):
    tokenizer = trained(VARIANTS["super"](1, whole_words), ["ab"], 1)
    trained(tokenizer, ["ab ab"], 4)
    assert tokenizer.tokenize("ab ab") == ["ab ab"]
    changed = tokenizer.with_pretokenizer(regex.compile("b "))
    changed.save(tmp_path / "model.json")
    for each in (changed, Tokenizer.load(tmp_path / "model.json")):
        assert each.tokenize("ab ab") == ["a", "b", " ", "ab"]
        assert each.get_vocab() == tokenizer.get_vocab()
    assert "SuperBPE" in repr(tokenizer.with_pretokenizer("superword"))


@pytest.mark.parametrize("setting", [{"connected": True}, {"merge_size": 3}])
def test_unigram_refuses_the_settings_of_merges_which_its_file_could_not_load_with(setting):
    with pytest.raises(TypeError, match="takes no `connected` or `merge_size`"):
        UnigramTokenizer(**setting)


def test_a_limit_on_words_that_cannot_apply_gets_a_warning():
    with pytest.warns(UserWarning, match="`max_words=2` has no effect"):
        VARIANTS["super"](max_words=2)
