"""How a stretch of text can be cut, whatever stands around it."""

import json
import re
from collections.abc import Callable, Iterator
from functools import lru_cache
from itertools import accumulate, pairwise, product
from typing import Any

from ..base import _native
from .patterns import CATALOGUE
from .splitters import NativeSplitter, RegexPattern, Splitter

# Between them, these bring out every cut of the patterns that `is_predictable` accepts.
_BEFORE_WORD = ("", "..", "a", "A", "1", " ", "\n")
_AFTER_WORD = ("", "s", "1", "\n", "e", "l", ".", "..", " ", " s", "A")
# What a joiner or a virama needs before it to keep the next character in its cluster.
_BEFORE_CLUSTER = ("", "\U0001f469", "\u0915", "\u0915\u094d")

_LLAMA_BRANCHES = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+| ?[^\s\p{L}\p{N}]+[\r\n]*"
_GPT2_BRANCHES = "'s|'t|'re|'ve|'m|'ll|'d"
_KNOWN_PATTERNS = (*(entry.regex for entry in CATALOGUE.values() if not entry.before), _LLAMA_BRANCHES, _GPT2_BRANCHES)
_KNOWN_BRANCHES = frozenset(branch for pattern in _KNOWN_PATTERNS for branch in pattern.split("|"))
_RUN_OF_ONE_CLASS = re.compile(r"( \?)?(\\[pP]\{\w+\}|\\[dDsSwW]|\[(\\.|[^\[\]\\])+\]|[\w .])(\+\+?)?")
_PREDICTABLE_STEPS = (
    "BertPreTokenizer",
    "ByteLevel",
    "CharDelimiterSplit",
    "Digits",
    "Metaspace",
    "Punctuation",
    "Whitespace",
    "WhitespaceSplit",
)


@lru_cache(maxsize=16)
def is_predictable(splitter: Splitter) -> bool:
    """Whether a few neighbours show all that it can do. A pattern for UUIDs, say, needs a whole one."""
    if isinstance(splitter, NativeSplitter):
        return True
    if isinstance(splitter, RegexPattern):
        return _is_predictable_pattern(splitter.pattern)
    return _is_predictable_step(json.loads(splitter.config))


def _is_predictable_pattern(pattern: str) -> bool:
    return all(branch in _KNOWN_BRANCHES or _RUN_OF_ONE_CLASS.fullmatch(branch) for branch in pattern.split("|"))


def _is_predictable_step(step: dict[str, Any]) -> bool:
    if step["type"] == "Sequence":
        return all(map(_is_predictable_step, step["pretokenizers"]))
    if step["type"] != "Split":
        return step["type"] in _PREDICTABLE_STEPS
    if "String" in step["pattern"]:
        return len(step["pattern"]["String"]) == 1
    return _is_predictable_pattern(step["pattern"]["Regex"])


def can_be_in_one_word(text: str, splitter: Splitter) -> bool:
    return any(not _inner(cuts, text) for cuts in _cuts_in_contexts(text, splitter.split))


def as_whole_words(text: str, split: Callable[[str], list[str]]) -> Iterator[list[str]]:
    """Yield each way in which the text can be a row of whole words."""
    seen = set()
    for cuts in _cuts_in_contexts(text, split):
        inner = _inner(cuts, text)
        if 0 in cuts and len(text) in cuts and inner not in seen:
            seen.add(inner)
            bounds = (0, *inner, len(text))
            yield [text[start:end] for start, end in pairwise(bounds)]


def _cuts_in_contexts(text: str, split: Callable[[str], list[str]]) -> Iterator[list[int]]:
    """Yield the bounds of the words in each context, counted from the start of the text."""
    own_characters = dict.fromkeys(text[:8])
    befores = (*_BEFORE_WORD, *own_characters)
    for before, after in product(befores, _AFTER_WORD):
        words = split(before + text + after)
        yield list(accumulate(map(len, words), initial=-len(before)))


def _inner(cuts: list[int], text: str) -> tuple[int, ...]:
    return tuple(cut for cut in cuts if 0 < cut < len(text))


def can_be_in_one_cluster(text: str, unfinished: bytes) -> bool:
    """`unfinished` holds the first bytes of one more character."""
    if not text:
        return True
    return _is_in_a_cluster(text) and (not unfinished or _can_go_on(text[-1], unfinished))


def _is_in_a_cluster(text: str) -> bool:
    last_clusters = (_native.split_clusters(before + text)[-1] for before in _BEFORE_CLUSTER)
    return any(len(cluster) >= len(text) for cluster in last_clusters)


def _utf8_length(first_byte: int) -> int:
    if first_byte < 0xE0:
        return 2
    return 3 if first_byte < 0xF0 else 4


@lru_cache(maxsize=4096)
def _can_go_on(character: str, unfinished: bytes) -> bool:
    missing = _utf8_length(unfinished[0]) - len(unfinished)
    if missing == 3:  # Too many to try, and whole planes have marks.
        return True
    endings = product(range(0x80, 0xC0), repeat=missing)
    completions = ((unfinished + bytes(ending)).decode(errors="ignore") for ending in endings)
    return any(_is_in_a_cluster(character + each) for each in completions if each)
