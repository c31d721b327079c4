"""A vocabulary with characters that other libraries' Unicode tables lack exports exactly, or is refused."""

import subprocess
import sys
from random import Random

import pytest
import regex

from complex_tokenization import BPETokenizer, Tokenizer
from complex_tokenization.interop.dialects import _newer, spelled_out
from complex_tokenization.interop.portable_patterns import SHARED_PROPERTIES, Dialect
from complex_tokenization.text.patterns import PATTERNS
from tests.interop import llama_cpp
from tests.interop.test_patterns_exported import members_in_each_engine
from tests.support import random_texts, trained

NEWER = "\u0295\u0558\ua7ce\u1acf\U00011de0\u2e60\u20c1\U000323b0"
TEXTS = random_texts(Random(0), [*NEWER, *"aA1 .'s\n"], 2, 6) + [
    text for seed in range(40) for text in random_texts(Random(seed), [*NEWER, *"aaA1  .'s\n"])
]
EVERY = "".join(chr(point) for point in range(0x40000) if not 0xD800 <= point < 0xE000)  # Later planes have no news.


@pytest.mark.parametrize(
    "pattern", [*PATTERNS, ["digits", "gpt2"], regex.compile(r"\p{Ll}+|\d+|[^\P{Lu}A]\w|\p{Han}+|\p{C}")], ids=str
)
def test_exports_give_the_same_ids_and_come_back(tmp_path, pattern):
    ours = trained(BPETokenizer(pretokenizer=pattern), TEXTS * 2, 150)
    ids = ours.encode_batch(TEXTS)
    assert [each.ids for each in ours.to_huggingface().encode_batch(TEXTS)] == ids
    if pattern != "deepseek3":
        assert list(map(ours.to_tiktoken().encode_ordinary, TEXTS)) == ids
    ours.export(tmp_path / "tokenizer.json")
    again = Tokenizer.from_pretrained(tmp_path / "tokenizer.json")
    assert again.encode_batch(TEXTS) == ids
    if isinstance(pattern, str | list):
        assert again.model.phase.pretokenizer == ours.model.phase.pretokenizer


def test_the_table_is_whole():
    for name in SHARED_PROPERTIES:
        source = rf"\p{{{name}}}"
        exported = spelled_out(source, Dialect.REGEX)
        assert len(set(members_in_each_engine(source, exported, EVERY))) == 1, name
        if len(name) <= 2 and name[0] != "C":
            assert spelled_out(source) == exported


def test_a_pattern_that_misreads_nothing_keeps_its_usual_form():
    tokenizer = trained(BPETokenizer(pretokenizer="qwen35"), ["a\u0295b"] * 2, 3)
    assert "x{" not in tokenizer.to_huggingface().to_str()
    assert tokenizer.export_obstacles()["gguf"] is None


@pytest.mark.parametrize("character", ["\u0558", "\U000105c0"])
def test_gguf_refuses_them(character):
    tokenizer = trained(BPETokenizer(pretokenizer="qwen35"), [f"a{character}b"] * 2, 5)
    assert f"U+{ord(character):04X}" in tokenizer.export_obstacles()["gguf"]


def test_the_table_has_all_that_llama_cpp_lacks():
    llama_cpp.program("llama-tokenize")
    code = (
        "import ctypes, sys; flags = ctypes.CDLL(sys.argv[1])._Z26unicode_cpt_flags_from_cptj;"
        "sys.stdout.buffer.write(bytes(flags(point) & 255 for point in range(0x40000)))"
    )
    flags = subprocess.check_output([sys.executable, "-c", code, llama_cpp.FOLDER / "lib" / "libllama.so"])
    listed = _newer().keys() | _newer("in_unicode_16").keys()
    for name, bit in {"N": 2, "L": 4, "M": 16, "P": 32, "S": 64}.items():
        theirs = {point for point, each in enumerate(flags) if each & bit}
        assert theirs ^ set(map(ord, regex.findall(rf"\p{{{name}}}", EVERY))) <= listed
