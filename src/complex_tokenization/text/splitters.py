"""Pretokenizers: from a document to words that join to it."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, chain, pairwise
from typing import Any

import msgspec

from ..base import Record, _native, import_extra
from .patterns import CATALOGUE, CatalogueEntry

# What a pattern may take: hundreds of times what a normal one does.
_SECONDS = 3
_SECONDS_PER_CHARACTER = 1e-4
_MOST_REPEATS = 100_000  # `regex` unrolls the least count of each repeat when it compiles.

_ESCAPE = r"\\[pPN]\{[\w\s=&^:.-]*\}|\\."
_SET = r"\[\^?+\]?+(?:\\.|\[:\^?\w+:\]|[^\[\]\\])*+\]"
_SYMBOL = re.compile(
    rf"(?P<atom>{_ESCAPE}|{_SET})"
    r"|(?P<nothing>\(\?[a-zV01-]*\)(?<!\(\?[01]\))|\(\?#[^\\)]*+\))"  # Flags or a comment: a count reaches past them.
    r"|(?P<count>\{(?=[0-9,])(?P<least>[0-9]*),?[0-9]*\})"
    r"|(?P<unclear>[\[{]|\(\?#)"
    r"|.",
    re.DOTALL,
)
_LAYOUT = re.compile(rf"({_ESCAPE}|{_SET}|\[.*)|\s+|#[^\n]*", re.DOTALL)
_VERBOSE_SWITCH = re.compile(r"\(\?[a-wyzV01-]*+x")


def _repeats_too_much(pattern: str, is_verbose: bool) -> bool:
    """Counts that nest multiply, and others add up. Where the nesting is unclear, all are taken to nest."""
    if pattern.startswith("(?x)"):
        pattern = pattern.removeprefix("(?x)")
        is_verbose = True
    copies = None
    if not _VERBOSE_SWITCH.search(pattern):
        without_layout = _LAYOUT.sub(r"\1", pattern) if is_verbose else pattern
        copies = _copies(without_layout)
    if copies is None:
        copies = _product_of_counts(pattern)
    return copies > _MOST_REPEATS


def _copies(pattern: str) -> int | None:
    """Return how many copies the innermost counts come to, or None for syntax that could hide a parenthesis."""
    groups = [0]  # The copies so far in each open group.
    last = 0  # Those in the item that a count would repeat.
    for symbol in _SYMBOL.finditer(pattern):
        if symbol["unclear"]:
            return None
        if symbol["count"]:
            count = _number(symbol["least"])
            if count > 1:
                groups[-1] += max(last, 1) * count - last
            last = 0
        elif symbol[0] == "(":
            groups.append(0)
            last = 0
        elif symbol[0] == ")" and len(groups) > 1:
            last = min(groups.pop(), _MOST_REPEATS + 1)
            groups[-1] += last
        elif not symbol["nothing"]:
            last = 0
    return sum(groups)


def _product_of_counts(pattern: str) -> int:
    product = 1
    for digits in re.findall(r"\{([0-9\s]+)", pattern):
        count = _number("".join(digits.split()))
        product = min(product * max(count, 1), _MOST_REPEATS + 1)
    return product


def _number(digits: str) -> int:
    return int(digits.lstrip("0")[:9] or 0)  # Nine digits are too many already.


def _endless(pattern: str, text: str) -> ValueError:
    problem = f"The pattern {pattern!r} backtracks without end on the text that begins {text[:30]!r}."
    return ValueError(f"{problem} Use a pattern without nested repeats.")


def _cut_around(text: str, spans: Iterable[tuple[int, int]]) -> list[str]:
    cuts = {0, len(text), *chain.from_iterable(spans)}
    return [text[start:end] for start, end in pairwise(sorted(cuts))]


@dataclass(frozen=True)
class NamedPattern:
    """A pattern of the catalogue."""

    name: str

    @property
    def entry(self) -> CatalogueEntry:
        return CATALOGUE[self.name]

    def native_chain(self) -> list[_native.Pattern]:
        return [entry.native for entry in self.entry.chain]

    def split(self, text: str) -> list[str]:
        return _native.Splitter(self.native_chain()).split(text)

    def __str__(self) -> str:
        return self.name


class SpaceCuts(msgspec.Struct, frozen=True, forbid_unknown_fields=True, tag="spaces"):
    """A word begins at each run of spaces, unless one of these ASCII characters comes before it.

    A SentencePiece model cuts nowhere, but none of its tokens crosses these cuts.
    """

    except_after: str = ""

    def __post_init__(self) -> None:
        if not self.except_after.isascii():
            raise ValueError("except_after must be ASCII")

    @property
    def cut(self) -> str:
        """A regular expression for where it cuts."""
        return f"(?<=[^ {re.escape(self.except_after)}])(?= )"

    def native_chain(self, cuts_at_stops: bool = False) -> list[_native.Pattern]:
        uncut = self.except_after.encode()
        return [_native.Pattern(_native.Scanner.spaces, cuts_at_stops=cuts_at_stops, uncut_after=uncut)]

    def split(self, text: str) -> list[str]:
        return _native.Splitter(self.native_chain()).split(text)

    def __str__(self) -> str:
        return f"spaces, except after {self.except_after}" if self.except_after else "spaces"


class RegexPattern(msgspec.Struct, frozen=True, forbid_unknown_fields=True, tag="regex", dict=True):
    pattern: str
    flags: int

    @cached_property
    def compiled(self) -> Any:
        import regex

        if _repeats_too_much(self.pattern, is_verbose=bool(self.flags & regex.VERBOSE)):
            problem = f"The pattern {self.pattern!r} repeats too much: its counts come to over {_MOST_REPEATS:,}"
            raise ValueError(f"{problem}. Lower them, or use + in their place.")
        try:
            return regex.compile(self.pattern, self.flags)
        except (regex.error, ValueError, KeyError, OverflowError, RecursionError) as error:
            raise ValueError(f"The pattern {self.pattern!r} is not valid: {error}.") from None

    def spans(self, text: str) -> list[tuple[int, int]]:
        """Return where the matches lie, without the empty ones."""
        timeout = _SECONDS + _SECONDS_PER_CHARACTER * len(text)
        matches = self.compiled.finditer(text, timeout=timeout)
        try:
            return [match.span() for match in matches if match[0]]
        except TimeoutError:
            raise _endless(self.pattern, text) from None

    def split(self, text: str) -> list[str]:
        return _cut_around(text, self.spans(text))

    def __str__(self) -> str:
        return f"regex:{self.pattern}"


@dataclass(frozen=True)
class HuggingFacePreTokenizer:
    config: str  # JSON, as in tokenizer.json.

    @cached_property
    def compiled(self) -> Any:
        tokenizers = import_extra("tokenizers", "huggingface")
        if not hasattr(tokenizers.pre_tokenizers.PreTokenizer, "pre_tokenize_str"):
            problem = f"tokenizers {tokenizers.__version__} cannot run a PreTokenizer alone"
            raise ImportError(f"{problem}. Run: pip install 'tokenizers<1'")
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


class _HuggingFaceRecord(Record, tag="huggingface"):
    config: dict[str, Any]


NativeSplitter = NamedPattern | SpaceCuts
Splitter = NativeSplitter | RegexPattern | HuggingFacePreTokenizer
SplitterRecord = str | SpaceCuts | RegexPattern | _HuggingFaceRecord  # As the model and counts files hold one.


@dataclass(frozen=True)
class Pretokenizer:
    """Splitters applied in turn, each to the words of the one before."""

    splitters: tuple[Splitter, ...]

    @classmethod
    def of(cls, value: object) -> Pretokenizer:
        values = value if isinstance(value, list | tuple) else [value]
        return cls(tuple(map(_splitter_of, values or ["none"])))

    def records(self) -> list[SplitterRecord]:
        return list(map(_record_of, self.splitters))

    def split(self, text: str) -> list[str]:
        words = [text]
        for splitter in self.splitters:
            words = list(chain.from_iterable(map(splitter.split, words)))
        return words

    def native(self) -> _native.Splitter:
        """Named patterns run on all threads. With any other splitter, the core calls back into Python, on one."""
        chains = [splitter.native_chain() for splitter in self.splitters if isinstance(splitter, NativeSplitter)]
        if self.is_native:
            return _native.Splitter(list(chain.from_iterable(chains)))
        return _native.Splitter.calling(self._word_ends)

    @property
    def is_native(self) -> bool:
        return all(isinstance(splitter, NativeSplitter) for splitter in self.splitters)

    def recognised(self) -> Pretokenizer:
        """Return the same cuts, by the names of our patterns wherever they have one."""
        splitters = [_named_if_ours(each) if isinstance(each, RegexPattern) else each for each in self.splitters]
        patterns = [_oniguruma_pattern(splitter) for splitter in splitters]
        for name, entry in CATALOGUE.items():
            steps = [_line_ends_escaped(each.oniguruma or each.regex) for each in entry.chain]
            for start in range(len(patterns)):
                window = slice(start, start + len(steps))
                if patterns[window] == steps:
                    splitters[window] = [NamedPattern(name)]
                    patterns[window] = [None]
        return Pretokenizer(tuple(splitters))

    def widened(self) -> Pretokenizer:
        """Return the same cuts, but with marks and joiners kept with their letters, as far as the catalogue can."""
        splitters = self.recognised().splitters
        wider = [NamedPattern(f"{each}_marks") if f"{each}_marks" in CATALOGUE else each for each in splitters]
        return self if wider == list(splitters) else Pretokenizer(tuple(wider))

    @property
    def splits_digits(self) -> bool:
        """Then no merge joins a digit to anything, even where words are joined."""
        return NamedPattern("digits") in self.splitters

    def with_digits_split(self, joins_words: bool) -> Pretokenizer:
        """A pattern that does it already stays as it is, so that llama.cpp still knows it."""
        last = self.splitters[-1]
        has_single_digits = isinstance(last, NamedPattern) and r"|\p{N}|" in last.entry.regex
        is_done = self.splits_digits or (has_single_digits and not joins_words)
        return self if is_done else Pretokenizer((NamedPattern("digits"), *self.splitters))

    def _word_ends(self, text: str) -> list[int]:
        return list(accumulate(len(word.encode()) for word in self.split(text)))

    def __str__(self) -> str:
        return ", then ".join(map(str, self.splitters))


def _named_if_ours(splitter: RegexPattern) -> Splitter:
    for name, entry in CATALOGUE.items():
        is_same_text = entry.regex == splitter.pattern and not entry.before
        if is_same_text and splitter.flags == RegexPattern(entry.regex, 0).compiled.flags:
            return NamedPattern(name)
    return splitter


def _oniguruma_pattern(splitter: Splitter) -> str | None:
    """Return the pattern of a Hugging Face step that cuts around each match."""
    if not isinstance(splitter, HuggingFacePreTokenizer):
        return None
    match msgspec.json.decode(splitter.config):
        case {"type": "Digits", "individual_digits": True}:
            return CATALOGUE["digits"].regex
        case {"type": "Split", "behavior": "Isolated", "pattern": {"Regex": str(pattern)}}:
            return _line_ends_escaped(pattern)
    return None


def _line_ends_escaped(pattern: str) -> str:
    """DeepSeek's file has the characters themselves."""
    return pattern.replace("\r", r"\r").replace("\n", r"\n")


def _record_of(splitter: Splitter) -> SplitterRecord:
    if isinstance(splitter, HuggingFacePreTokenizer):
        return _HuggingFaceRecord(msgspec.json.decode(splitter.config))
    return splitter.name if isinstance(splitter, NamedPattern) else splitter


def _splitter_of(value: Any) -> Splitter:
    if isinstance(value, Splitter):
        return value
    if isinstance(value, _HuggingFaceRecord):
        return HuggingFacePreTokenizer(msgspec.json.encode(value.config).decode())
    if isinstance(value, str):
        if value not in CATALOGUE:
            problem = f"`pretokenizer` must be one of {', '.join(map(repr, CATALOGUE))}, not {value!r}"
            raise ValueError(f"{problem}. For a pattern of your own, pass regex.compile(pattern).")
        return NamedPattern(value)
    if isinstance(value, re.Pattern):
        raise TypeError("`pretokenizer` takes patterns of `regex`, not of `re`. Use regex.compile(pattern).")
    # In this order, since Hugging Face's Split has a `pattern` that raises when it is read.
    if hasattr(value, "finditer") and isinstance(getattr(value, "pattern", None), str):
        return _named_if_ours(RegexPattern(value.pattern, int(value.flags)))
    if any(base.__name__ == "PreTokenizer" for base in type(value).__mro__):
        try:
            return HuggingFacePreTokenizer(value.__getstate__().decode())
        except Exception as error:  # tokenizers raises nothing more specific.
            raise ValueError(f"This pretokenizer cannot be saved with a model ({error}). Use a pattern.") from None
    kinds = "a name, a compiled `regex` pattern, a Hugging Face PreTokenizer or a list of those"
    raise TypeError(f"`pretokenizer` must be {kinds}, not {type(value).__name__}.")
