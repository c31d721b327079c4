"""Text that training must not learn from."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Self

from ..base import items_of, warn
from .splitters import RegexPattern

NAMED_BANS = {
    "email": r"(?<![\w.%+-])[\w.%+-]++@[\w-]++(?:\.[\w-]++)++",
    "url": r"(?i:https?://|ftp://|www\.)\S++",
    "long_number": r"\d(?:[ .-]?\d){6,}+",
}


@dataclass(frozen=True)
class Ban:
    patterns: tuple[RegexPattern, ...]

    @classmethod
    def of(cls, banned: Iterable[Any]) -> Self | None:
        patterns = tuple(map(_pattern_of, items_of("banned", banned)))
        for pattern in patterns:
            pattern.spans("")  # So that a faulty one costs no reading.
        return cls(patterns) if patterns else None

    @property
    def is_ready_made(self) -> bool:
        return all(each.pattern in NAMED_BANS.values() for each in self.patterns)

    def rest_of(self, text: str) -> list[str]:
        """Return the stretches between the matches, each of which is then a document."""
        if not isinstance(text, str):
            raise TypeError(f"Each item of texts must be str, not {type(text).__name__}.")
        stretches = []
        free_from = 0
        for start, end in sorted(span for pattern in self.patterns for span in pattern.spans(text)):
            stretches.append(text[free_from:start])
            free_from = max(free_from, end)
        stretches.append(text[free_from:])
        return stretches


def _pattern_of(value: Any) -> RegexPattern:
    if isinstance(value, str):
        _warn_if_nearly_a_name(value)
        return RegexPattern(NAMED_BANS.get(value, value), 0)
    if hasattr(value, "finditer") and type(value).__module__ != "re" and isinstance(value.pattern, str):
        return RegexPattern(value.pattern, int(value.flags))
    raise TypeError(f"Each item of `banned` must be a string or a compiled `regex` pattern, not {value!r}.")


def _warn_if_nearly_a_name(pattern: str) -> None:
    """Any word is a valid pattern, so a misspelled name would let the private text through in silence."""
    letters = pattern.lower().replace("-", "").replace("_", "").replace(" ", "").removesuffix("s")
    for name in NAMED_BANS:
        if pattern != name and letters == name.replace("_", ""):
            warn(f"{pattern!r} bans only that very text. The ready-made pattern is {name!r}.")
