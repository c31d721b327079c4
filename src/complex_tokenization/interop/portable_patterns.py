"""Rewriting a pattern so that another engine cuts as its own does."""

import re
import sys
from dataclasses import dataclass, replace
from enum import Enum
from functools import cache, lru_cache
from itertools import pairwise
from math import inf

from ..base import InexactError, import_extra


class Dialect(Enum):
    """A regex engine: ours, that of tokenizers, or that of tiktoken."""

    REGEX = "regex"
    ONIGURUMA = "oniguruma"
    FANCY_REGEX = "fancy-regex"


# All three engines read these alike, on every code point where their Unicode tables agree.
SHARED_PROPERTIES = (
    *("L", "Lu", "Ll", "Lt", "Lm", "Lo", "M", "Mn", "Mc", "Me", "N", "Nd", "Nl", "No"),
    *("P", "Pc", "Pd", "Ps", "Pe", "Pi", "Pf", "Po", "S", "Sm", "Sc", "Sk", "So"),
    *("Z", "Zs", "Zl", "Zp", "C", "Cc", "Cf", "Co", "Alphabetic", "White_Space"),
    *("Arabic", "Cyrillic", "Devanagari", "Greek", "Han", "Hangul", "Hebrew", "Hiragana", "Katakana", "Latin", "Thai"),
)

# What \w is to `regex`. Oniguruma's lacks the joiners, and outside brackets it has ² and ½.
_WORD = r"\p{Alphabetic}\p{M}\p{Nd}\p{Pc}\x{200c}\x{200d}"
_WORD_CLASSES = {r"\w": f"[{_WORD}]", r"\W": f"[^{_WORD}]"}

_SHARED_CLASS = rf"\\[sSdD]|\\[pP]\{{(?:{'|'.join(SHARED_PROPERTIES)})\}}"
_SHARED_ESCAPE = r"\\[rnt]|\\u(?![dD][89a-fA-F])[0-9a-fA-F]{4}|\\x[0-7][0-9a-fA-F]|\\[ -/:;=?@\[-`{-~]"
_MEMBER = rf"(?:{_SHARED_ESCAPE}|[^\\\[\]-])"
# A hyphen is shared only at either end, or between two characters.
_SHARED_BRACKETS = rf"\[\^?+-?(?:{_SHARED_CLASS}|{_MEMBER}(?:-{_MEMBER})?)*+-?\]"
_SHARED = re.compile(rf"{_SHARED_CLASS}|{_SHARED_ESCAPE}|{_SHARED_BRACKETS}|[^\\]")
_ESCAPE = re.compile(r"\\.", re.DOTALL)

NO_CHARACTER = r"[^\x{0}-\x{10ffff}]"


def portable_class(syntax: str, dialect: Dialect) -> str:
    """Rewrite what matches one character: a literal, a dot, an escape or brackets."""
    # `regex` takes negated brackets that hold a class and its opposite for any character, instead of none.
    if syntax.startswith("[^") and re.search(r"\\[sdwp]", syntax) and re.search(r"\\[SDWP]", syntax):
        return as_ranges(syntax, dialect)
    if _SHARED.fullmatch(syntax):
        return syntax
    with_shared_classes = _ESCAPE.sub(lambda escape: r"\d" if escape[0] in _WORD_CLASSES else escape[0], syntax)
    if dialect is Dialect.REGEX and _SHARED.fullmatch(with_shared_classes):
        return _ESCAPE.sub(lambda escape: _WORD_CLASSES.get(escape[0], escape[0]), syntax)
    return as_ranges(syntax, dialect)


@lru_cache(maxsize=256)
def as_ranges(syntax: str, dialect: Dialect) -> str:
    """Ask a class's own engine about every character, and list the answer as ranges, which need no Unicode table."""
    ranges = []
    for characters in _all_characters():
        first = ord(characters[0])
        for start, end in _runs(syntax, dialect, characters):
            ranges.append(code_range(first + start, first + end - 1))
    return f"[{''.join(ranges)}]" if ranges else NO_CHARACTER


@cache
def _all_characters() -> tuple[str, str]:
    """Return those before the surrogates, and those after."""
    return "".join(map(chr, range(0xD800))), "".join(map(chr, range(0xE000, sys.maxunicode + 1)))


def _runs(syntax: str, dialect: Dialect, characters: str) -> list[tuple[int, int]]:
    """Return the spans of a class's members among consecutive characters."""
    pattern = f"(?:{syntax})+"
    if dialect is Dialect.REGEX:
        import regex

        return [match.span() for match in regex.finditer(pattern, characters)]
    tokenizers = import_extra("tokenizers", "huggingface")
    # A Split would give the spans, but takes several times as long.
    mark = "\0" if "\0" not in characters else chr(sys.maxunicode)
    replacer = tokenizers.normalizers.Replace(tokenizers.Regex(pattern), mark)
    marked = replacer.normalize_str(characters)
    first = ord(characters[0])
    runs = []
    for before, after in pairwise(marked.split(mark)):
        start = ord(before[-1]) + 1 - first if before else 0
        end = ord(after[0]) - first if after else len(characters)
        runs.append((start, end))
    return runs


def code_range(first: int, last: int) -> str:
    return rf"\x{{{first:x}}}" if first == last else rf"\x{{{first:x}}}-\x{{{last:x}}}"


_PORTABLE_ESCAPE = r"\\[pP]\{[A-Za-z_]+\}|\\[sSdDwWrnt]|\\u[0-9a-fA-F]{4}|\\x[0-7][0-9a-fA-F]|\\[^0-9A-Za-z<>]"
_BRACKETS = rf"\[\^?+(?:{_PORTABLE_ESCAPE}|(?!&&|--|~~)[^\\\[\]])+\]"
_ONE_CHARACTER = re.compile(rf"{_PORTABLE_ESCAPE}|{_BRACKETS}|[^\\\[\](){{}}^$|*+?]")
_OPENING = re.compile(r"\((?:\?(?:[:=!>]|<[=!])|(?![?*]))")
_CLOSING = re.compile(r"\)")
_BAR = re.compile(r"\|")
_CONTRACTIONS = re.compile(r"\(\?i:((?:'[a-z]{1,2}\|?)+)\)")
# Oniguruma reads a + or ? after braces as one more repeat.
_REPEAT = re.compile(r"(?P<sign>[*+?])(?P<mode>[+?]?)|\{(?P<least>[0-9]{1,6})(?:,(?P<most>[0-9]{0,6}))?\}(?![+?])")
_COUNTS_OF_SIGNS = {"*": (0, inf), "+": (1, inf), "?": (0, 1)}
_LIGATURES = re.compile("ss|st|ff|fi|fl")  # Without case, Oniguruma alone takes ß or a ligature for these.

_LOOKAHEADS = ("(?=", "(?!")
_LOOKBEHINDS = ("(?<=", "(?<!")
_HIGHEST_COUNT = 100_000  # Oniguruma's limit.
_DEEPEST = 60  # fancy-regex stops at 64, and the branch for skipped text takes two.


@dataclass(frozen=True)
class _Fragment:
    """A rewritten fragment of a pattern, and what its structure says about its matches."""

    text: str
    shortest: float = 1
    longest: float = 1
    tries_nothing_early: bool = False  # Whether it may try an empty match before a longer one.
    is_plain: bool = True  # Whether it is free of lookarounds, atomic groups and possessive repeats.


def portable_pattern(pattern: str, dialect: Dialect, target: Dialect) -> str:
    """Return the rewritten pattern, or raise InexactError. The pattern must be valid in its own dialect."""
    whole = _Parser(pattern, dialect, target).branches(depth=0)
    if whole.shortest == 0:
        better = "a pattern in which every branch takes at least one character"
        raise pattern_refusal("its pattern can match nothing at all, where other engines cut", better)
    return whole.text


def pattern_refusal(reason: str, better: str) -> InexactError:
    return InexactError(reason, f"Train it with {better}, or give it that with `with_pretokenizer` in Python.")


def _unportable(what: str) -> InexactError:
    reason = f"its pattern has {what}, which other regex engines may read differently"
    return pattern_refusal(reason, "a pattern without that")


@dataclass
class _Parser:
    pattern: str
    dialect: Dialect
    target: Dialect
    position: int = 0

    def _take(self, syntax: re.Pattern[str]) -> re.Match[str] | None:
        match = syntax.match(self.pattern, self.position)
        if match:
            self.position = match.end()
        return match

    def branches(self, depth: int) -> _Fragment:
        """Read to the end of a group, or at depth 0 to the end of the pattern."""
        if depth > _DEEPEST:
            raise _unportable(f"groups more than {_DEEPEST} deep")
        branches = [self._sequence(depth)]
        while self._take(_BAR):
            branches.append(self._sequence(depth))
        is_closed = self._take(_CLOSING) if depth else self.position == len(self.pattern)
        if not is_closed:
            raise _unportable(f"the syntax at the start of `{self.pattern[self.position :][:20]}`")
        either = _either(branches)
        all_vary = len(branches) > 1 and all(branch.shortest < branch.longest for branch in branches)
        if all_vary and depth > 0 and self.target is Dialect.FANCY_REGEX:
            # It would factor out a beginning that all branches share, and so try them in another order.
            return replace(either, text=f"{either.text}|{NO_CHARACTER}")
        return either

    def _sequence(self, depth: int) -> _Fragment:
        fragments = []
        while fragment := self._item(depth):
            repeat = self._take(_REPEAT)
            fragments.append(_repeated(fragment, repeat) if repeat else fragment)
        shortest = sum(fragment.shortest for fragment in fragments)
        longest = sum(fragment.longest for fragment in fragments)
        tries_nothing_early = shortest == 0 and any(fragment.tries_nothing_early for fragment in fragments)
        is_plain = all(fragment.is_plain for fragment in fragments)
        return _Fragment("".join(each.text for each in fragments), shortest, longest, tries_nothing_early, is_plain)

    def _item(self, depth: int) -> _Fragment | None:
        if character := self._take(_ONE_CHARACTER):
            return _Fragment(portable_class(character[0], self.dialect))
        if contractions := self._take(_CONTRACTIONS):
            return _without_case(contractions[1], self.dialect)
        if opening := self._take(_OPENING):
            return _group(opening[0], self.branches(depth + 1), self.target)
        return None


def _either(branches: list[_Fragment]) -> _Fragment:
    shortest = min(branch.shortest for branch in branches)
    longest = max(branch.longest for branch in branches)
    tries_nothing_early = any(branch.shortest == 0 for branch in branches[:-1]) or branches[-1].tries_nothing_early
    is_plain = all(branch.is_plain for branch in branches)
    return _Fragment("|".join(branch.text for branch in branches), shortest, longest, tries_nothing_early, is_plain)


def _group(opening: str, inner: _Fragment, target: Dialect) -> _Fragment:
    text = f"{opening}{inner.text})"
    if opening in _LOOKBEHINDS and not inner.is_plain:
        if inner.shortest != inner.longest or inner.longest == 0:  # `regex` alone matches it backwards.
            raise _unportable("a lookaround, an atomic group or a possessive repeat in a lookbehind of no fixed length")
        unsupported = (*_LOOKAHEADS, "(?<!") if opening == "(?<=" else _LOOKAHEADS
        if target is Dialect.ONIGURUMA and any(each in inner.text for each in unsupported):
            raise _unportable("a lookaround inside a lookbehind")
    elif opening in _LOOKBEHINDS and inner.shortest == 0:  # It always matches, and Oniguruma cannot compile some.
        text = f"{opening})"
    if opening in _LOOKAHEADS + _LOOKBEHINDS:
        return _Fragment(text, shortest=0, longest=0, is_plain=False)
    if opening == "(?>":
        return replace(inner, text=text, is_plain=False)
    return replace(inner, text=f"(?:{inner.text})")  # Oniguruma takes no capture in a negative lookbehind.


def _counts(repeat: re.Match[str]) -> tuple[float, float]:
    if repeat["sign"]:
        return _COUNTS_OF_SIGNS[repeat["sign"]]
    least = int(repeat["least"])
    if repeat["most"] is None:
        return least, least
    return least, int(repeat["most"]) if repeat["most"] else inf


def _repeated(fragment: _Fragment, repeat: re.Match[str]) -> _Fragment:
    least, most = _counts(repeat)
    if least > most or least > _HIGHEST_COUNT or _HIGHEST_COUNT < most < inf:
        raise _unportable(f"the count {repeat[0]}")
    if fragment.longest == 0:
        raise _unportable("a repeat of what takes no character")
    is_empty_in_places = fragment.shortest == 0 and not fragment.is_plain
    if least > 1 and is_empty_in_places:  # Oniguruma leaves a repeat at an empty round, with rounds still due.
        raise _unportable(f"the count {repeat[0]} on a group that can match nothing in some places")
    if most > 1 and fragment.tries_nothing_early:  # The engines differ on whether an empty round ends the repeat.
        raise _unportable("a repeat of a group that tries to match nothing first")
    shortest = fragment.shortest * least
    longest = fragment.longest * most if most else 0
    tries_nothing_early = fragment.tries_nothing_early or (repeat["mode"] == "?" and shortest == 0)  # It is lazy.
    is_plain = fragment.is_plain and repeat["mode"] != "+"  # That is possessive.
    # Oniguruma repeats a lookaround only in a capture.
    text = f"({fragment.text})" if is_empty_in_places else fragment.text
    return _Fragment(text + repeat[0], shortest, longest, tries_nothing_early, is_plain)


def _without_case(contractions: str, dialect: Dialect) -> _Fragment:
    """Rewrite the inside of a group such as (?i:'s|'ll)."""
    has_ligature = _LIGATURES.search(contractions)
    if has_ligature and dialect is Dialect.ONIGURUMA:
        raise _unportable(f"the letters {has_ligature[0]} without case")
    text = f"(?i:{contractions})"
    if has_ligature or "i" in contractions:  # `regex` alone takes İ for an i.
        in_all_cases = re.sub("[a-z]", lambda letter: as_ranges(f"(?i:{letter[0]})", dialect), contractions)
        text = f"(?:{in_all_cases})"
    lengths = [len(branch) for branch in contractions.split("|")]
    return _Fragment(text, shortest=min(lengths), longest=max(lengths))
