"""The catalogue of named patterns."""

from dataclasses import dataclass

from .._native import Pattern, Scanner


@dataclass(frozen=True, kw_only=True)
class CatalogueEntry:
    regex: str  # The definition, for the `regex` package. The other forms must cut the same words.
    native: Pattern  # native/split/pattern.hpp explains the scanners and their options.
    lowest_version: int  # The first version of the model and counts files that can name it.
    oniguruma: str | None = None  # For tokenizers, if it would read `regex` differently.
    covering: str | None = None  # For tiktoken, if `regex` misses text: with a branch for what it misses.


_GPT4 = (
    r"'(?i:[sdmt]|ll|ve|re)|[^\r\n\p{L}\p{N}]?+\p{L}++|\p{N}{1,3}+| ?[^\s\p{L}\p{N}]++[\r\n]*+"
    r"|\s++$|\s*[\r\n]|\s+(?!\S)|\s"
)
_SUPERWORD = r"\p{N}{1,3}| ?[^\s\p{L}\p{M}\p{N}]{2,}[\r\n/]*| +(?!\S)"

CATALOGUE = {
    "gpt4o": CatalogueEntry(
        regex=(
            r"[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]*[\p{Ll}\p{Lm}\p{Lo}\p{M}]+(?i:'s|'t|'re|'ve|'m|'ll|'d)?"
            r"|[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]+[\p{Ll}\p{Lm}\p{Lo}\p{M}]*(?i:'s|'t|'re|'ve|'m|'ll|'d)?"
            r"|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+"
        ),
        native=Pattern(Scanner.cased_letters, contractions=True),
        lowest_version=1,
    ),
    "gpt4": CatalogueEntry(
        regex=_GPT4,
        native=Pattern(Scanner.letters, contractions=True, whole_final_space=True),
        lowest_version=1,
        # Oniguruma reads {1,3}+ as a repeated group, and $ as the end of any line.
        oniguruma=_GPT4.replace("{1,3}+", "{1,3}").replace("$", r"\z"),
    ),
    "gpt2": CatalogueEntry(
        regex=r"'(?:[sdmt]|ll|ve|re)| ?\p{L}++| ?\p{N}++| ?[^\s\p{L}\p{N}]++|\s++$|\s+(?!\S)|\s",
        native=Pattern(Scanner.runs, contractions=True),
        lowest_version=1,
        oniguruma=r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+",
    ),
    "superword": CatalogueEntry(
        regex=_SUPERWORD,
        native=Pattern(Scanner.phrases),
        lowest_version=1,
        covering=rf"{_SUPERWORD}|(?:[\p{{L}}\p{{M}}]++|(?!{_SUPERWORD})[\s\S])++",
    ),
    "none": CatalogueEntry(regex=r"[\s\S]+", native=Pattern(Scanner.whole), lowest_version=1),
}

PATTERNS = {name: entry.regex for name, entry in CATALOGUE.items()}
