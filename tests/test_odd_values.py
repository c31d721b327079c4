"""No Python value crashes the process, or spoils a tokenizer."""

import copy
import inspect
from contextlib import suppress
from functools import reduce

import numpy as np
import pytest

from complex_tokenization import Corpus, Node, NodesSequence, Tokenizer, Trainer, top_logprobs
from complex_tokenization.interop.protocol import WriteOptions
from tests.support import trained


class Text(str):
    pass


class Number:
    def __index__(self):
        return 3


def comb(depth):
    return reduce(lambda graph, _: NodesSequence([graph, Node(b"b")]), range(depth), Node(b"a"))


SCALARS = [None, True, -1, 0, 2**31, 2**32 + 1, 2**63, 10**30, 0.5, float("nan"), Number(), np.int64(2), object(), len]
SCALARS += ["", "ab", "\ud800", "a\0b", Text("hi"), np.str_("a"), b"\xff", Node(b"a"), comb(20_000)]
ODD = [*SCALARS, *([each] for each in SCALARS), [], [[]], [["a", "b"]], {}, {"a": None}, {1: 1}, {"a": ["a"]}, range(3)]
ODD += [np.array(each) for each in (3, [], [1, 2], [[1, 2]], [1.5], ["a", "b"])] + [np.arange(9.0)[::-2]]

GOOD = {"texts": ["hello"], "text": "hello", "ids": [1], "id": 1, "token": "a", "tokens": ["<x>"], "count": 1}
GOOD |= {"merges": [("x", "y")], "pretokenizer": "gpt2", "old_vocab_size": 300, "vocab_size": 330, "logits": [1.0, 2.0]}
GOOD |= {"corpora": {"a": ["aab"]}, "development": {"a": ["aab"]}}
METHODS = """add_merges add_special_tokens count decode decode_bytes encode encode_batch encode_to_numpy
    encode_with_offsets graph id_to_token refined spellings token_to_id tokenize train train_with_parity truncated
    with_pretokenizer"""


def try_each_argument(make_call):
    parameters = dict(inspect.signature(make_call()).parameters)
    if getattr(make_call(), "__name__", "") == "train_with_parity":  # Its options are those of train.
        parameters |= inspect.signature(Tokenizer().train).parameters
        del parameters["options"], parameters["texts"]
    assert all(each.kind is not each.VAR_KEYWORD for each in parameters.values()), "Its options would go untried."
    good = {name: GOOD[name] for name in parameters if name in GOOD}
    make_call()(**good)
    for name in parameters.keys() - {"client", "progress"}:
        for value in ODD:
            with suppress(TypeError, ValueError, RecursionError):
                yield make_call()(**good | {name: value})


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("method", METHODS.split())
def test_a_tokenizer_stays_lossless_whatever_it_is_passed(method):
    original, copies = trained(Tokenizer(scripts=["hangul"], special_tokens=["<s>"]), ["hello 한글"], 8), []

    def make_call():
        copies.append(copy.copy(original))
        return getattr(copies[-1], method)

    results = list(try_each_argument(make_call))
    for each in copies + results:
        if isinstance(each, Tokenizer) and each.model is not original.model:
            assert each.decode(each.encode("hello 한 é")) == "hello 한 é"
    assert original.tokenize("hello") == ["hello"]


@pytest.mark.parametrize("option", WriteOptions.__annotations__)
def test_an_export_refuses_an_odd_option_or_writes_a_folder_that_loads(option, tmp_path):
    tokenizer = Tokenizer(special_tokens=["ab", "hi"], eos_token="ab")
    for number, value in enumerate(ODD):
        folder = tmp_path / str(number)
        with suppress(TypeError, ValueError, RecursionError):
            tokenizer.save_pretrained(folder, **{"bos_token": "hi", option: value})
        if folder.exists() and not (option == "add_prefix_space" and value is True):  # No import takes that space.
            assert Tokenizer.from_pretrained(folder).get_vocab() == tokenizer.get_vocab(), number


def test_odd_logits_are_refused_or_ranked():
    for results in try_each_argument(lambda: top_logprobs):
        for result in results if isinstance(results, list) else [results]:
            assert all(logprob <= 0 for _, logprob in result.top)


def test_a_trainers_graph_may_be_deep_but_not_endless():
    assert len(Trainer(comb(200)).train(3)) == 3
    with pytest.raises(ValueError, match="200 levels"):
        Trainer(comb(201))
    with pytest.raises(ValueError, match="200 levels"):
        Trainer(graphs=[Node(b"a"), comb(100_000)])


def test_a_corpus_comes_from_count():
    with pytest.raises(TypeError, match=r"count\(texts\)"):
        Corpus(["some text"])
