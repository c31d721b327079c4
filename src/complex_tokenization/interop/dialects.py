"""Pretokenizers in the regex dialects of tokenizers (Oniguruma) and tiktoken (fancy-regex), and back."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cache
from typing import Any

import msgspec

from ..base.errors import InexactError, import_extra
from ..model.vocabulary import Vocabulary
from ..text.patterns import CATALOGUE, after_digits
from ..text.splitters import (
    HuggingFacePreTokenizer,
    NamedPattern,
    NativeSplitter,
    Pretokenizer,
    RegexPattern,
    SpaceCuts,
)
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

# By category, what tokenizers and tiktoken lack. Unicode 17 also moved U+0295 from Ll to Lo.
_SINCE_UNICODE_16 = {
    "Lu": "A7CE A7D2 A7D4 A7DD A7E2 AB6C-AB6D 16EA0-16EB8 1DF40 1DF48 1DF4A 1DF4D 1DF51 1DF68 1DF6A 1DF6C 1DF6E 1DF72"
    " 1DF74 1DF76 1DF78 1DF7A 1DF7C 1DF7E",
    "Ll": "A7CF 16EBB-16ED3 1D6A6 1DF1F-1DF24 1DF2B-1DF3F 1DF41-1DF47 1DF49 1DF4B-1DF4C 1DF4E-1DF50 1DF52-1DF67 1DF69"
    " 1DF6B 1DF6D 1DF6F-1DF71 1DF73 1DF75 1DF77 1DF79 1DF7B 1DF7D 1DF7F 1DF90-1DF96",
    "Lm": "558 58B-58C 208F 209D-209F A7F1 107BB-107BF 10EC5 11DD9 16FF2-16FF3 1DFCD-1DFFF 1E6FF",
    "Lo": "295 88F C5C CDC 10940-10959 10EC6-10EC7 10ED9-10EEE 11B0A 11DB0-11DD8 11DDA-11DDB 11DF1 187F8-187FF"
    " 18CD6-18CDA 18D09-18D20 18D80-18DF2 18E00-19191 191A0-191D2 1B123-1B128 1B168 1DF80-1DF81 1E6C0-1E6DE"
    " 1E6E0-1E6E2 1E6E4-1E6E5 1E6E7-1E6ED 1E6F0-1E6F4 1E6FE 2B73A-2B73F 2B81E 2CEA2-2CEAD 323B0-33479"
    " 3D000-3FC3F",
    "Mn": "5C8-5C9 B53-B54 1ACF-1AF0 10ECB-10ECF 10EF0-10EFB 11B60 11B62-11B64 11B66 11DF0 1D127-1D128 1D25B-1D25C"
    " 1E6E3 1E6E6 1E6EE-1E6EF 1E6F5",
    "Mc": "11B61 11B65 11B67 1D250-1D252 1D25F 1D280-1D281",
    "Nd": "11DE0-11DE9",
    "Nl": "1246F 12475-1247F 12550-12686 16FF4-16FF6",
    "Ps": "2E62",
    "Pe": "2E63",
    "Po": "2E60-2E61 10ED0",
    "Sm": "1CEDD-1CEDF 1CEF0-1CEFD 1DB00-1DB1C 1F8D0-1F8D8",
    "Sc": "20C1-20C4",
    "Sk": "10EC9-10ECA",
    "So": "2B96 FBC3-FBD2 FD90-FD91 FDC8-FDCE 10ED1-10ED8 1CCFA-1CCFC 1CEBA-1CED0 1CED2-1CED4 1CEE0-1CEEF 1D1EB-1D1FF"
    " 1D253-1D25A 1D25D-1D25E 1D260-1D27F 1F1AE 1F6D8-1F6D9 1F777-1F77A 1F7DA-1F7DB 1F7F1-1F7FF 1FA54-1FA57"
    " 1FA8A-1FA8E 1FAC8 1FACC-1FACD 1FADD 1FAEA-1FAEB 1FAEF 1FAF9-1FAFA 1FBFA",
}
_MOVED = {0x295: "Ll"}
# What llama.cpp lacks besides.
_IN_UNICODE_16 = {
    "N": "10D40-10D49 116D0-116E3 11BF0-11BF9 16130-16139 16D70-16D79 1CCF0-1CCF9 1E5F1-1E5FA",
    "L": "1C89-1C8A A7CB-A7CD A7DA-A7DC 105C0-105F3 10D4A-10D65 10D6F-10D85 10EC2-10EC4 11380-11389 1138B 1138E"
    " 11390-113B5 113B7 113D1 113D3 11BC0-11BE0 13460-143FA 16100-1611D 16D40-16D6C 18CFF 1E5D0-1E5ED 1E5F0",
    "M": "897 10D69-10D6D 10EFC 113B8-113C0 113C2 113C5 113C7-113CA 113CC-113D0 113D2 113E1-113E2 11F5A 1611E-1612F"
    " 1E5EE-1E5EF",
    "P": "1B4E-1B4F 1B7F 10D6E 113D4-113D5 113D7-113D8 11BE1 16D6D-16D6F 1E5FF",
    "S": "2427-2429 31E4-31E5 10D8E-10D8F 1CC00-1CCEF 1CD00-1CEB3 1F8B2-1F8BB 1F8C0-1F8C1 1FA89 1FA8F 1FABE 1FAC6"
    " 1FADC 1FADF 1FAE9 1FBCB-1FBEF",
}
_ESCAPE = re.compile(r"\\[pP]\{\w+\}|\\.", re.DOTALL)
_DIGITS = {r"\d": r"\p{Nd}", r"\D": r"\P{Nd}"}


def _categories_in(table: dict[str, str]) -> dict[int, str]:
    categories: dict[int, str] = {}
    for category, spans in table.items():
        for span in spans.split():
            ends = [int(end, 16) for end in span.split("-")]
            categories |= dict.fromkeys(range(ends[0], ends[-1] + 1), category)
    return categories


@cache
def _newer() -> dict[int, str]:
    return _categories_in(_SINCE_UNICODE_16)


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
    lacking = _newer() | _categories_in(_IN_UNICODE_16)
    text = "".join(patterns)
    for point in sorted(_points_in(vocabulary) & (lacking.keys() - _MOVED.keys())):
        if rf"\p{{{lacking[point][0]}}}" in text:
            raise InexactError(f"its tokens hold U+{point:04X}, which is newer than llama.cpp's Unicode table")
