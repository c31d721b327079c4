"""Character classes, rewritten so that Oniguruma and fancy-regex hold the characters that their own engine does."""

import re
import sys
from enum import Enum
from functools import cache, lru_cache
from itertools import pairwise

from ..base.extras import import_extra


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

_SURROGATES = range(0xD800, 0xE000)
NO_CHARACTER = r"[^\x{0}-\x{10ffff}]"


def portable_class(syntax: str, dialect: Dialect) -> str:
    """Rewrite what matches one character: a literal, a dot, an escape or brackets."""
    if _has_opposites(syntax):
        return as_ranges(syntax, dialect)
    if _SHARED.fullmatch(syntax):
        return syntax
    with_shared_classes = _ESCAPE.sub(lambda escape: r"\d" if escape[0] in _WORD_CLASSES else escape[0], syntax)
    if dialect is Dialect.REGEX and _SHARED.fullmatch(with_shared_classes):
        return _ESCAPE.sub(lambda escape: _WORD_CLASSES.get(escape[0], escape[0]), syntax)
    return as_ranges(syntax, dialect)


def _has_opposites(syntax: str) -> bool:
    """`regex` takes negated brackets that hold a class and its opposite for any character, instead of none."""
    has_class = re.search(r"\\[sdwp]", syntax)
    has_negated_class = re.search(r"\\[SDWP]", syntax)
    return syntax.startswith("[^") and bool(has_class and has_negated_class)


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
    before = range(_SURROGATES.start)
    after = range(_SURROGATES.stop, sys.maxunicode + 1)
    return "".join(map(chr, before)), "".join(map(chr, after))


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
    if first == last:
        return rf"\x{{{first:x}}}"
    return rf"\x{{{first:x}}}-\x{{{last:x}}}"
