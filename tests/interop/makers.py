"""Open models as their makers' own code runs them."""

import sys
from collections.abc import Callable
from functools import cache
from importlib import import_module
from random import Random
from types import ModuleType
from typing import NamedTuple
from unittest.mock import patch

import pytest

from complex_tokenization import Tokenizer
from tests.support import GPT2, LANGUAGES, MAKERS, ROOT, SMOLLM, hub_file, makers_file, parallel, random_texts

MISTRAL = "mistral_common/data/tokenizer.model.v1"
MISTRAL_V7 = "mistral_common/data/mistral_instruct_tokenizer_241114.model.v7"
TEKKEN = "mistral_common/data/tekken_240911.json"
LLAMA3 = "llama_models/llama3/tokenizer.model"
QWEN = "dashscope/resources/qwen.tiktoken"
ROBERTA, WHISPER = "FacebookAI/roberta-base", "openai/whisper-tiny"

AWKWARD = [
    *("", " ", "  ", " a", "a ", "\n", "a\n\n b", "\t\tx \r\n", " " * 70 + "a" + " " * 19, "\u3000\xa0\u2028 x"),
    *("I'M don't WE'LL", "1234567 ١٢٣٤ ½²", "e\u0301 \u212b \u1100\u1161\u11a8", "👩\u200d👩\u200d👧 🇮🇱"),
    *("\x00\x7f", "\ufeffa", "ᚠᛇᚻ 𒀀", "<0x41>", "<0xZZ> <0", "a" * 3000, "-" * 130, "> </a>"),
]


class Maker(NamedTuple):
    ours: Tokenizer
    encode: Callable[[str], list[int]]  # With nothing added.
    finds_special_tokens: bool = True


def makers_module(name):
    """Import it and leave no trace, since transformers acts otherwise when it sees Mistral's package."""
    package = name.partition(".")[0]
    makers_file(package)
    for needed in ("tiktoken", "pydantic_extra_types", "jsonschema"):
        pytest.importorskip(needed)
    if package == "dashscope":  # Its __init__ is a client for a web service.
        sys.modules[package] = ModuleType(package)
        sys.modules[package].__path__ = [str(MAKERS / package)]
        sys.modules["dashscope.tokenizers"] = ModuleType("dashscope.tokenizers")
        sys.modules["dashscope.tokenizers"].__path__ = [str(MAKERS / package / "tokenizers")]
    try:
        with patch.object(sys, "path", [*sys.path, str(MAKERS)]):
            return import_module(name)
    finally:
        for each in [each for each in sys.modules if each.partition(".")[0] == package]:
            del sys.modules[each]


def _llama(family):
    path = makers_file(f"llama_models/{family}/tokenizer.model")
    theirs = makers_module(f"llama_models.{family}.tokenizer").Tokenizer(path)
    ours = Tokenizer.from_pretrained(path, family=family)
    assert ours.special_tokens == theirs.special_tokens
    return Maker(ours, lambda text: theirs.encode(text, bos=False, eos=False, allowed_special="all"))


def _qwen():
    path = makers_file(QWEN)
    theirs = makers_module("dashscope.tokenizers.qwen_tokenizer").QwenTokenizer(str(path))
    ours = Tokenizer.from_pretrained(path, family="qwen2")
    assert ours.special_tokens == theirs._special_tokens
    return Maker(ours, theirs.encode)


def _tekken():
    theirs = makers_module("mistral_common.tokens.tokenizers.tekken").Tekkenizer.from_file(makers_file(TEKKEN))
    ours = Tokenizer.from_pretrained(makers_file(TEKKEN))
    assert list(ours.special_tokens) == theirs.vocab()[:1000]
    assert ours.vocab_size == theirs.n_words
    return Maker(ours, lambda text: theirs.encode(text, bos=False, eos=False), False)


def _sentencepiece(name):
    theirs = pytest.importorskip("sentencepiece").SentencePieceProcessor(model_file=str(makers_file(name)))
    return Maker(Tokenizer.from_pretrained(makers_file(name)), theirs.encode, False)


def _tokenizer_json(path):
    theirs = pytest.importorskip("tokenizers").Tokenizer.from_file(str(path))
    return Maker(Tokenizer.from_pretrained(path), lambda text: theirs.encode(text, add_special_tokens=False).ids)


_MAKERS = {
    "llama3": lambda: _llama("llama3"),
    "llama4": lambda: _llama("llama4"),
    "qwen2": _qwen,
    "tekken": _tekken,
    "mistral": lambda: _sentencepiece(MISTRAL),
    "mistral-v7": lambda: _sentencepiece(MISTRAL_V7),
    "olmo2": lambda: _tokenizer_json(makers_file("olmo_data/tokenizers/allenai_dolma2.json")),
    "olmo": lambda: _tokenizer_json(makers_file("olmo_data/tokenizers/allenai_gpt-neox-olmo-dolma-v1_5.json")),
    "neox": lambda: _tokenizer_json(
        makers_file("olmo_data/tokenizers/allenai_eleuther-ai-gpt-neox-20b-pii-special.json")
    ),
    "gpt2": lambda: _tokenizer_json(hub_file(GPT2)),
    "smollm": lambda: _tokenizer_json(hub_file(SMOLLM)),
    "roberta": lambda: _tokenizer_json(hub_file(ROBERTA)),
    "whisper": lambda: _tokenizer_json(hub_file(WHISPER)),
}
NAMES = list(_MAKERS)


def maker(name):
    return _MAKERS[name]()


@cache
def real_texts(step=1):
    """The twenty languages, and source code."""
    code = [path.read_text(encoding="utf-8") for path in sorted((ROOT / "native").glob("*/*.cpp"))]
    return [line for language in LANGUAGES for line in parallel(language)[::step]] + code[::step]


def texts_with_added_tokens(tokens):
    tokens = sorted(tokens, key=len)
    some = [*tokens[:6], *tokens[-3:], *Random(0).sample(tokens, min(len(tokens), 6))]
    return [text for seed in range(60) for text in random_texts(Random(seed), [*some, *"ab<  \n\u2581é" * 2], 6, 8)]


def assert_same_ids(ours, encode, texts, allowed="all"):
    for text, ids in zip(texts, ours.encode_batch(texts, allowed_special=allowed), strict=True):
        assert ids == encode(text), text


def assert_exports_alike(ours, texts):
    exported = ours.to_huggingface()
    assert_same_ids(ours, lambda text: exported.encode(text, add_special_tokens=False).ids, texts)
    return exported
