"""Pretokenizers in the regex dialects of tokenizers (Oniguruma) and tiktoken (fancy-regex), and back."""

from collections.abc import Iterator
from typing import Any

import msgspec

from ..base.extras import import_extra
from ..base.inexact import InexactError
from ..text.patterns import CATALOGUE
from ..text.splitters import HuggingFacePreTokenizer, NamedPattern, Pretokenizer, RegexPattern, Splitter
from .character_classes import Dialect
from .exactness import another_pretokenizer
from .portable_patterns import portable_pattern

Step = dict[str, Any]

_ONIGURUMA = {name: entry.oniguruma or entry.regex for name, entry in CATALOGUE.items()}
_NAMES = {pattern: name for name, pattern in _ONIGURUMA.items()}


def to_steps(pretokenizer: Pretokenizer) -> list[Step]:
    """Return steps for tokenizer.json that only cut."""
    steps = []
    for splitter in pretokenizer.splitters:
        if isinstance(splitter, HuggingFacePreTokenizer):
            for step in flattened(msgspec.json.decode(splitter.config)):
                if not only_cuts(step):
                    raise InexactError(
                        f"its pretokenizer {step['type']} would drop or change text there",
                        another_pretokenizer("a pattern such as gpt4o"),
                    )
                steps.append(step)
        elif splitter != NamedPattern("none"):
            if isinstance(splitter, NamedPattern):
                pattern = _ONIGURUMA[splitter.name]
            else:
                pattern = _portable(splitter, Dialect.ONIGURUMA)
            steps.append({"type": "Split", "pattern": {"Regex": pattern}, "behavior": "Isolated", "invert": False})
    return steps


def flattened(step: Step) -> Iterator[Step]:
    if step["type"] == "Sequence":
        for inner in step["pretokenizers"]:
            yield from flattened(inner)
    else:
        yield step


def only_cuts(step: Step) -> bool:
    return step["type"] in ("Split", "Digits", "Punctuation") and step.get("behavior") != "Removed"


def splitter_of(step: Step) -> Splitter:
    """A pattern that is not one of ours runs in tokenizers itself, as only that knows its dialect."""
    if step["type"] == "Split" and step["behavior"] == "Isolated" and step["pattern"].get("Regex") in _NAMES:
        return NamedPattern(_NAMES[step["pattern"]["Regex"]])
    return HuggingFacePreTokenizer(msgspec.json.encode(step).decode())


def to_tiktoken_pattern(pretokenizer: Pretokenizer) -> str:
    """tiktoken drops what its pattern misses, so each such run gets a branch of its own."""
    match pretokenizer.splitters:
        case [NamedPattern(entry=entry)]:
            return entry.covering or entry.regex
        case [RegexPattern() as splitter]:
            return _covering(_portable(splitter, Dialect.FANCY_REGEX))
        case [HuggingFacePreTokenizer(config) as splitter]:
            step = msgspec.json.decode(config)
            if step["type"] == "Split" and step["behavior"] == "Isolated" and "Regex" in step["pattern"]:
                splitter.split("")  # Compiles it, so that only a valid pattern is rewritten.
                return _covering(portable_pattern(step["pattern"]["Regex"], Dialect.ONIGURUMA, Dialect.FANCY_REGEX))
    raise InexactError(
        "its pretokenizer is not one single pattern", another_pretokenizer("a single pattern such as gpt4o")
    )


def _covering(pattern: str) -> str:
    covering = rf"{pattern}|(?:(?!{pattern})[\s\S])+"
    _check_size(covering)
    return covering


def _check_size(pattern: str) -> None:
    """fancy-regex unrolls counts up to a size that only it can tell. A rank file can be written without it."""
    try:
        tiktoken = import_extra("tiktoken", "tiktoken")
    except ImportError:
        return
    try:
        tiktoken.Encoding("trial", pat_str=pattern, mergeable_ranks={b"a": 0}, special_tokens={})
    except ValueError as error:
        raise InexactError(
            f"tiktoken cannot compile its pattern ({error})", another_pretokenizer("a pattern with smaller counts")
        ) from None


def _portable(splitter: RegexPattern, target: Dialect) -> str:
    import regex

    if splitter.compiled.flags & ~(regex.UNICODE | regex.VERSION0):
        raise InexactError(
            "its pattern has flags, which other regex engines read differently",
            another_pretokenizer("a pattern without flags"),
        )
    return portable_pattern(splitter.pattern, Dialect.REGEX, target)
