"""Pretokenizers: from a document to words that join to it."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Any

from .. import _native
from ..base.extras import import_extra
from .repeats import MOST_REPEATS, repeats_too_much

# What the native scanners do, as regular expressions.
PATTERNS = {
    "gpt4o": (
        r"[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]*[\p{Ll}\p{Lm}\p{Lo}\p{M}]+(?i:'s|'t|'re|'ve|'m|'ll|'d)?"
        r"|[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]+[\p{Ll}\p{Lm}\p{Lo}\p{M}]*(?i:'s|'t|'re|'ve|'m|'ll|'d)?"
        r"|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+"
    ),
    "gpt4": (
        r"'(?i:[sdmt]|ll|ve|re)|[^\r\n\p{L}\p{N}]?+\p{L}++|\p{N}{1,3}+| ?[^\s\p{L}\p{N}]++[\r\n]*+"
        r"|\s++$|\s*[\r\n]|\s+(?!\S)|\s"
    ),
    "gpt2": r"'(?:[sdmt]|ll|ve|re)| ?\p{L}++| ?\p{N}++| ?[^\s\p{L}\p{N}]++|\s++$|\s+(?!\S)|\s",
    "superword": r"\p{N}{1,3}| ?[^\s\p{L}\p{M}\p{N}]{2,}[\r\n/]*| +(?!\S)",
    "none": r"[\s\S]+",
}

_SECONDS, _SECONDS_PER_CHARACTER = 3, 1e-4  # What a pattern may take: hundreds of times what a sound one does.


def _endless(pattern: str, text: str) -> ValueError:
    return ValueError(
        f"The pretokenizer {pattern!r} backtracks without end on the text that begins {text[:30]!r}. Use a pattern "
        "without nested repeats."
    )


def _cut_around(text: str, spans: Iterable[tuple[int, int]]) -> list[str]:
    cuts = sorted({0, len(text), *(cut for span in spans for cut in span)})
    return [text[start:end] for start, end in pairwise(cuts)]


@dataclass(frozen=True)
class NamedPattern:
    name: str

    def native(self) -> _native.Splitter:
        return _native.Splitter(_native.Pattern[self.name])

    def split(self, text: str) -> list[str]:
        return self.native().split(text)

    def __str__(self) -> str:
        return self.name


@dataclass(frozen=True)
class RegexPattern:
    pattern: str
    flags: int

    @cached_property
    def compiled(self) -> Any:
        import regex

        if repeats_too_much(self.pattern, is_verbose=bool(self.flags & regex.VERBOSE)):
            raise ValueError(
                f"The pattern {self.pattern!r} repeats too much: its counts come to over {MOST_REPEATS:,}. "
                "Lower them, or use + in their place."
            )
        try:
            return regex.compile(self.pattern, self.flags)
        except (regex.error, ValueError, KeyError, OverflowError, RecursionError) as error:
            raise ValueError(f"The pattern {self.pattern!r} is not valid: {error}.") from None

    def split(self, text: str) -> list[str]:
        matches = self.compiled.finditer(text, timeout=_SECONDS + _SECONDS_PER_CHARACTER * len(text))
        try:
            return _cut_around(text, (match.span() for match in matches if match[0]))
        except TimeoutError:
            raise _endless(self.pattern, text) from None

    def __str__(self) -> str:
        return f"regex:{self.pattern}"


@dataclass(frozen=True)
class HuggingFacePreTokenizer:
    config: str  # JSON, as in tokenizer.json.

    @cached_property
    def compiled(self) -> Any:
        tokenizers = import_extra("tokenizers", "huggingface")
        if not hasattr(tokenizers.pre_tokenizers.PreTokenizer, "pre_tokenize_str"):
            raise ImportError(
                f"tokenizers {tokenizers.__version__} cannot run a PreTokenizer alone. Run: pip install 'tokenizers<1'"
            )
        empty_model = '{"type": "BPE", "vocab": {}, "merges": []}'
        try:
            file = tokenizers.Tokenizer.from_str(f'{{"model": {empty_model}, "pre_tokenizer": {self.config}}}')
        except Exception as error:  # tokenizers raises nothing more specific.
            raise ValueError(f"tokenizers cannot read the pretokenizer {self.config}: {error}.") from None
        return file.pre_tokenizer

    def split(self, text: str) -> list[str]:
        try:
            return _cut_around(text, (span for _, span in self.compiled.pre_tokenize_str(text)))
        except BaseException as error:  # Its regex engine gives up with a panic, which is no Exception.
            if type(error).__name__ == "PanicException":
                raise _endless(self.config, text) from None
            raise

    def __str__(self) -> str:
        return f"huggingface:{self.config}"


Splitter = NamedPattern | RegexPattern | HuggingFacePreTokenizer


@dataclass(frozen=True)
class Pretokenizer:
    """Splitters applied in turn, each to the words of the one before."""

    splitters: tuple[Splitter, ...]

    @property
    def lowest_version(self) -> int:
        """The first version of the model and counts files that can name these."""
        return 1

    @classmethod
    def of(cls, value: object) -> Pretokenizer:
        values = value if isinstance(value, list | tuple) else [value]
        return cls(tuple(map(_splitter_of, values or ["none"])))

    def split(self, text: str) -> list[str]:
        words = [text]
        for splitter in self.splitters:
            words = [part for word in words for part in splitter.split(word)]
        return words

    def native(self) -> _native.Splitter:
        match self.splitters:
            case [NamedPattern() as only]:
                return only.native()
        return _native.Splitter.calling(lambda text: list(accumulate(len(word.encode()) for word in self.split(text))))

    def __str__(self) -> str:
        return ", then ".join(map(str, self.splitters))


def _named_if_ours(splitter: RegexPattern) -> Splitter:
    names = (name for name, pattern in PATTERNS.items() if pattern == splitter.pattern)
    name = next(names, None)
    return (
        NamedPattern(name) if name and splitter.flags == RegexPattern(splitter.pattern, 0).compiled.flags else splitter
    )


def _splitter_of(value: Any) -> Splitter:
    if isinstance(value, Splitter):
        return value
    if isinstance(value, str):
        if value not in PATTERNS:
            raise ValueError(
                f"pretokenizer must be one of {', '.join(map(repr, PATTERNS))}, not {value!r}. "
                "For a pattern of your own, pass regex.compile(pattern)."
            )
        return NamedPattern(value)
    if isinstance(value, re.Pattern):
        raise TypeError("pretokenizer takes patterns of the `regex` package, not of `re`. Use regex.compile(pattern).")
    # In this order, since Hugging Face's Split has a `pattern` that raises when it is read.
    if hasattr(value, "finditer") and isinstance(getattr(value, "pattern", None), str):
        return _named_if_ours(RegexPattern(value.pattern, int(value.flags)))
    if any(base.__name__ == "PreTokenizer" for base in type(value).__mro__):
        try:
            return HuggingFacePreTokenizer(value.__getstate__().decode())
        except Exception as error:  # tokenizers raises nothing more specific.
            raise ValueError(f"This pretokenizer cannot be saved with a model ({error}). Use a pattern.") from None
    raise TypeError(
        "pretokenizer must be a name, a compiled `regex` pattern, a Hugging Face PreTokenizer or a list of those, "
        f"not {type(value).__name__}."
    )
