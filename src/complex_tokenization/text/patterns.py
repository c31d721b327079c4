"""The catalogue of named patterns."""

from dataclasses import dataclass
from typing import Any, Self

from ..base._native import Pattern, Scanner


@dataclass(frozen=True, kw_only=True)
class CatalogueEntry:
    regex: str  # The definition, for the `regex` package. The other forms must cut the same words.
    native: Pattern  # native/split/pattern.hpp explains the scanners and their options.
    oniguruma: str | None = None  # For tokenizers, if it would read `regex` differently.
    covering: str | None = None  # For tiktoken, if `regex` misses text: with a branch for what it misses.
    ends_words: bool = True  # Whether it cuts at every place that models/safe_cuts.py tries. If not, it ignores them.
    before: tuple[Self, ...] = ()  # Patterns that cut first. This one then cuts their words.

    @property
    def chain(self) -> tuple[Self, ...]:
        return (*self.before, self)


_GPT4 = (
    r"'(?i:[sdmt]|ll|ve|re)|[^\r\n\p{L}\p{N}]?+\p{L}++|\p{N}{1,3}+| ?[^\s\p{L}\p{N}]++[\r\n]*+"
    r"|\s++$|\s*[\r\n]|\s+(?!\S)|\s"
)
_SUPERWORD = r"\p{N}{1,3}| ?[^\s\p{L}\p{M}\p{N}]{2,}[\r\n/]*| +(?!\S)"
_CONTRACTIONS = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)"
_SPACES = r"\s*[\r\n]+|\s+(?!\S)|\s+"
_LLAMA3 = _CONTRACTIONS + r"|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*|" + _SPACES
_LOWER_WORD = r"[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]*[\p{Ll}\p{Lm}\p{Lo}\p{M}]+"
_UPPER_WORD = r"[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]+[\p{Ll}\p{Lm}\p{Lo}\p{M}]*"
_SYMBOLS = r" ?[^\s\p{L}\p{N}]+[\r\n/]*"
_QWEN2 = _LLAMA3.replace("{1,3}", "")


def _with_marks(pattern: str) -> str:
    """Let a run of letters go on through marks and joiners."""
    return pattern.replace(r"\p{L}++", r"\p{L}+").replace(r"\p{L}+", "\\p{L}[\\p{L}\\p{M}\u200c\u200d]*")


def after_digits(pattern: str) -> str:
    """Return one pattern that cuts as `digits` and then this one of the catalogue do. A digit is as the text's end."""
    if pattern == CATALOGUE["none"].regex:
        return r"\p{N}|\P{N}+"
    pattern = pattern.replace(r"| ?\p{N}++", "").replace(r"(?!\S)", r"(?![^\s\p{N}])")
    return r"\p{N}|" + pattern.replace("$", r"(?=\p{N}|$)")


CATALOGUE = {
    "gpt4o": CatalogueEntry(
        regex=rf"{_LOWER_WORD}{_CONTRACTIONS}?|{_UPPER_WORD}{_CONTRACTIONS}?|\p{{N}}{{1,3}}|{_SYMBOLS}|{_SPACES}",
        native=Pattern(Scanner.cased_letters, contractions=True),
    ),
    "gpt4": CatalogueEntry(
        regex=_GPT4,
        native=Pattern(Scanner.letters, contractions=True, whole_final_space=True),
        # Oniguruma reads {1,3}+ as a repeated group, and $ as the end of any line.
        oniguruma=_GPT4.replace("{1,3}+", "{1,3}").replace("$", r"\z"),
    ),
    "gpt2": CatalogueEntry(
        regex=r"'(?:[sdmt]|ll|ve|re)| ?\p{L}++| ?\p{N}++| ?[^\s\p{L}\p{N}]++|\s++$|\s+(?!\S)|\s",
        native=Pattern(Scanner.runs, contractions=True),
        oniguruma=r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+",
    ),
    "superword": CatalogueEntry(
        regex=_SUPERWORD,
        native=Pattern(Scanner.phrases),
        ends_words=False,
        covering=rf"{_SUPERWORD}|(?:[\p{{L}}\p{{M}}]++|(?!{_SUPERWORD})[\s\S])++",
    ),
    "none": CatalogueEntry(regex=r"[\s\S]+", native=Pattern(Scanner.whole), ends_words=False),
    "llama3": CatalogueEntry(regex=_LLAMA3, native=Pattern(Scanner.letters, contractions=True)),
    "qwen2": CatalogueEntry(regex=_QWEN2, native=Pattern(Scanner.letters, contractions=True, max_digits=1)),
    "qwen35": CatalogueEntry(
        regex=_CONTRACTIONS + r"|[^\r\n\p{L}\p{N}]?[\p{L}\p{M}]+|\p{N}| ?[^\s\p{L}\p{M}\p{N}]+[\r\n]*|" + _SPACES,
        native=Pattern(Scanner.letters, contractions=True, max_digits=1, marks_are_letters=True),
    ),
    "tekken": CatalogueEntry(
        regex=rf"{_LOWER_WORD}|{_UPPER_WORD}|\p{{N}}|{_SYMBOLS}|{_SPACES}",
        native=Pattern(Scanner.cased_letters, max_digits=1),
    ),
    "deepseek3": CatalogueEntry(
        before=(
            CatalogueEntry(regex=r"\p{N}{1,3}", native=Pattern(Scanner.numbers)),
            CatalogueEntry(regex="[\u4e00-\u9fa5\u3040-\u309f\u30a0-\u30ff]+", native=Pattern(Scanner.ideographs)),
        ),
        regex=(
            r"""[!"#$%&'()*+,\-./:;<=>?@\[\\\]^_`{|}~][A-Za-z]+|[^\r\n\p{L}\p{P}\p{S}]?[\p{L}\p{M}]+"""
            r"| ?[\p{P}\p{S}]+[\r\n]*|" + _SPACES
        ),
        native=Pattern(Scanner.visible_symbols),
    ),
    "digits": CatalogueEntry(
        regex=r"\p{N}", native=Pattern(Scanner.numbers, max_digits=1), covering=r"\p{N}|\P{N}+", ends_words=False
    ),
}


def _marks_entry(name: str, scanner: Scanner, **options: Any) -> CatalogueEntry:
    entry = CATALOGUE[name]
    native = Pattern(scanner, contractions=True, marks_follow_letters=True, **options)
    oniguruma = entry.oniguruma and _with_marks(entry.oniguruma)
    return CatalogueEntry(regex=_with_marks(entry.regex), native=native, oniguruma=oniguruma)


# What adapting a model makes of the patterns that cut at marks.
CATALOGUE["gpt2_marks"] = _marks_entry("gpt2", Scanner.runs)
CATALOGUE["gpt4_marks"] = _marks_entry("gpt4", Scanner.letters, whole_final_space=True)
CATALOGUE["llama3_marks"] = _marks_entry("llama3", Scanner.letters)
CATALOGUE["qwen2_marks"] = _marks_entry("qwen2", Scanner.letters, max_digits=1)

PATTERNS = {name: entry.regex for name, entry in CATALOGUE.items()}
