"""Pretokenizers in the regex dialects of tokenizers (Oniguruma) and tiktoken (fancy-regex), and back."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cache
from typing import Any

import msgspec

from ..base import InexactError, import_extra, packaged_table
from ..models import Vocabulary
from ..text import HuggingFacePreTokenizer, NamedPattern, Pretokenizer, RegexPattern, SpaceCuts
from ..text.patterns import CATALOGUE, after_digits
from ..text.splitters import NativeSplitter
from .portable_patterns import Dialect, code_range, pattern_refusal, portable_pattern

Step = dict[str, Any]

# These match every character, so a Split that keeps only their matches drops nothing.
_COVERING = {
    entry.oniguruma or entry.regex for entry in CATALOGUE.values() if entry.covering is None and not entry.before
}


def to_steps(pretokenizer: Pretokenizer, newer: frozenset[int] = frozenset()) -> list[Step]:
    """Return steps for tokenizer.json that only cut. `newer` is what `newer_in` finds in the vocabulary."""
    steps: list[Step] = []
    for splitter in pretokenizer.splitters:
        if isinstance(splitter, HuggingFacePreTokenizer):
            for step in flattened(msgspec.json.decode(splitter.config)):
                cutting = cutting_step(step)
                if cutting is None:
                    reason = f"its pretokenizer {step['type']} would drop or change text there"
                    raise pattern_refusal(reason, "a pattern such as gpt4o")
                steps.append(cutting)
        elif splitter != NamedPattern("none"):
            patterns = _oniguruma_patterns(splitter, newer)
            is_digits = patterns == [CATALOGUE["digits"].regex]  # Other readers of the file know it by this name.
            steps += [{"type": "Digits", "individual_digits": True}] if is_digits else map(isolating_step, patterns)
    return steps


def _oniguruma_patterns(splitter: NativeSplitter | RegexPattern, newer: frozenset[int]) -> list[str]:
    if isinstance(splitter, NamedPattern):
        return [fitted_to(newer, entry.oniguruma or entry.regex) for entry in splitter.entry.chain]
    if isinstance(splitter, SpaceCuts):
        return [splitter.cut]
    return [fitted_to(newer, _portable(splitter, Dialect.ONIGURUMA), Dialect.REGEX)]


def isolating_step(pattern: str) -> Step:
    return {"type": "Split", "pattern": {"Regex": pattern}, "behavior": "Isolated", "invert": False}


def flattened(step: Step | None, members: str = "pretokenizers") -> list[Step]:
    if not step:
        return []
    if step["type"] != "Sequence":
        return [step]
    return [inner for member in step[members] for inner in flattened(member, members)]


def cutting_step(step: Step) -> Step | None:
    """Return the step in its plainest form, or None if it may do more than cut."""
    if step["type"] not in ("Split", "Digits", "Punctuation"):
        return None
    if step.get("behavior") != "Removed":
        return step
    pattern = step.get("pattern", {}).get("Regex")
    return isolating_step(pattern) if step.get("invert") and pattern in _COVERING else None


def pretokenizer_of_steps(steps: list[Step], last: Sequence[str] = ()) -> Pretokenizer:
    """A pattern that is not one of ours runs in tokenizers itself, as only that knows its dialect."""
    named = _recognised(map(_in_usual_form, steps), last)
    return named if named.is_native else _recognised(steps, last)


def _recognised(steps: Iterable[Step], last: Sequence[str]) -> Pretokenizer:
    splitters = [HuggingFacePreTokenizer(msgspec.json.encode(step).decode()) for step in steps]
    return Pretokenizer.of([*splitters, *last]).recognised()


def _in_usual_form(step: Step) -> Step:
    """Take back what `fitted_to` spelled out in a pattern of the catalogue."""
    if r"\x{" not in step.get("pattern", {}).get("Regex", ""):
        return step
    usual = (each.oniguruma or each.regex for entry in CATALOGUE.values() for each in entry.chain)
    return next((isolating_step(pattern) for pattern in usual if isolating_step(spelled_out(pattern)) == step), step)


def to_tiktoken_pattern(pretokenizer: Pretokenizer, newer: frozenset[int] = frozenset()) -> str:
    """tiktoken drops what its pattern misses, so each such run gets a branch of its own."""
    match pretokenizer.splitters:
        case [NamedPattern(entry=entry)] if not entry.before:
            return fitted_to(newer, entry.covering or entry.regex)
        case [NamedPattern("digits"), NamedPattern(entry=entry)] if not entry.before:
            return fitted_to(newer, after_digits(entry.covering or entry.regex))
        case [RegexPattern() as splitter]:
            return _covering(fitted_to(newer, _portable(splitter, Dialect.FANCY_REGEX), Dialect.REGEX))
        case [HuggingFacePreTokenizer(config) as splitter]:
            step = msgspec.json.decode(config)
            if step["type"] == "Split" and step["behavior"] == "Isolated" and "Regex" in step["pattern"]:
                splitter.split("")  # Compiles it, so that only a valid pattern is rewritten.
                return _covering(portable_pattern(step["pattern"]["Regex"], Dialect.ONIGURUMA, Dialect.FANCY_REGEX))
    raise pattern_refusal("its pretokenizer is not one single pattern", "a single pattern such as gpt4o")


def _covering(pattern: str) -> str:
    covering = rf"{pattern}|(?:(?!{pattern})[\s\S])+"
    # fancy-regex unrolls counts up to a size that only it can tell. A rank file can be written without it.
    with suppress(ImportError):
        tiktoken = import_extra("tiktoken", "tiktoken")
        try:
            tiktoken.Encoding("trial", pat_str=covering, mergeable_ranks={b"a": 0}, special_tokens={})
        except ValueError as error:
            reason = f"tiktoken cannot compile its pattern ({error})"
            raise pattern_refusal(reason, "a pattern with smaller counts") from None
    return covering


def _portable(splitter: RegexPattern, target: Dialect) -> str:
    import regex

    if splitter.compiled.flags & ~(regex.UNICODE | regex.VERSION0):
        reason = "its pattern has flags, which other regex engines read differently"
        raise pattern_refusal(reason, "a pattern without flags")
    return portable_pattern(splitter.pattern, Dialect.REGEX, target)


# The characters that other libraries class differently, since their Unicode tables are older than ours.
# A pattern keeps its usual form, which other programs know, unless the vocabulary holds such a character.

_MOVED = {0x295: "Ll"}  # Its category in Unicode 16.
_ESCAPE = re.compile(r"\\[pP]\{\w+\}|\\.", re.DOTALL)
_DIGITS = {r"\d": r"\p{Nd}", r"\D": r"\P{Nd}"}


@cache
def _newer(age: str = "since_unicode_16") -> dict[int, str]:
    """Return the category of each code point in that table of newer_characters.toml."""
    categories: dict[int, str] = {}
    for category, spans in packaged_table("interop/newer_characters.toml")[age].items():
        for span in spans.split():
            ends = [int(end, 16) for end in span.split("-")]
            categories |= dict.fromkeys(range(ends[0], ends[-1] + 1), category)
    return categories


def _points_in(vocabulary: Vocabulary) -> set[int]:
    return set(map(ord, set(b"\n".join(vocabulary.ids).decode(errors="ignore"))))


def newer_in(vocabulary: Vocabulary) -> frozenset[int]:
    """Return the code points in its tokens that tokenizers and tiktoken class differently."""
    return frozenset(_points_in(vocabulary) & _newer().keys())


def fitted_to(held: frozenset[int], pattern: str, dialect: Dialect | None = None) -> str:
    """Spell the newer characters out if the pattern would misread one that is held. No dialect means our own table."""
    names = (_DIGITS.get(escape, escape)[3:-1] for escape in _ESCAPE.findall(pattern)) if held else ()
    changes = (change for name in set(names) if name for change in _changes(name, dialect))
    return spelled_out(pattern, dialect) if any(held & change for change in changes) else pattern


def spelled_out(pattern: str, dialect: Dialect | None = None) -> str:
    def mended(match: re.Match[str]) -> str:
        escape = _DIGITS.get(match[0], match[0])
        name = escape[3:-1]
        gained, lost = map(_ranges, _changes(name, dialect)) if name else ("", "")
        if not (gained or lost):
            return match[0]
        kept = rf"[^\P{{{name}}}{lost}]" if lost else rf"\p{{{name}}}"
        return f"[^{kept}{gained}]" if escape[1] == "P" else f"[{kept}{gained}]"

    return _ESCAPE.sub(mended, pattern)


@cache
def _changes(name: str, dialect: Dialect | None) -> tuple[frozenset[int], frozenset[int]]:
    """Return what a property has gained since Unicode 16, and what it has lost."""
    before = {point for point in _newer() if _MOVED.get(point, "Cn").startswith(name)}
    if dialect is None:
        now = {point for point, category in _newer().items() if category.startswith(name)}
    else:
        import regex

        now = set(map(ord, regex.findall(rf"\p{{{name}}}", "".join(map(chr, _newer())))))
    return frozenset(now - before), frozenset(before - now)


def _ranges(points: frozenset[int]) -> str:
    firsts = sorted(point for point in points if point - 1 not in points)
    lasts = sorted(point for point in points if point + 1 not in points)
    return "".join(map(code_range, firsts, lasts))


def check_known_to_llama_cpp(vocabulary: Vocabulary, patterns: Iterable[str]) -> None:
    """Its patterns are built in, so nothing can be spelled out. Those that we write do not tell case."""
    lacking = _newer() | _newer("in_unicode_16")
    text = "".join(patterns)
    for point in sorted(_points_in(vocabulary) & (lacking.keys() - _MOVED.keys())):
        if rf"\p{{{lacking[point][0]}}}" in text:
            raise InexactError(f"its tokens hold U+{point:04X}, which is newer than llama.cpp's Unicode table")
