"""What a token's text looks like. These are guesses, for a person to judge."""

import regex

from ..text.unicode_scripts import COMMON, script_of

MIXED = "Mixed"
# Scripts that one language writes side by side in a word.
_WRITTEN_TOGETHER = ({"Han", "Hiragana", "Katakana"}, {"Han", "Hangul"}, {"Han", "Bopomofo"})
_LONGEST_WORD = 32  # Characters.

_PERSONAL = {
    "an address or a handle": r"@\w{3}",
    "a long number": r"\d(?:[.-]?\d){5}",
    "a user name or an identifier": r"^ ?(?=\w{14})\p{Ll}*+(?:\p{Lu}\p{Ll}++){3,}+$",
}
_BOILERPLATE = {
    "a repeated run": r"(\S{1,4}?)\1{5}",
    "a part of a link": r"(?i)^\W?(?:https?|www)\b|://|^\.(?:com|org|net|html?|php|aspx?|jpe?g|png)$",
    "markup": r"&(?:amp|nbsp|quot|gt|lt|#\d+);?$|</?[a-z]+>",
    "text in the wrong encoding": r"[ÃÂ][\x80-\xbf]|â€|\ufffd",
}


def _compiled(patterns: dict[str, str]) -> list[tuple[str, regex.Pattern[str]]]:
    return [(reason, regex.compile(pattern)) for reason, pattern in patterns.items()]


_PERSONAL_PATTERNS = _compiled(_PERSONAL)
_BOILERPLATE_PATTERNS = _compiled(_BOILERPLATE)


def scripts_in(text: str) -> set[str]:
    if text.isascii():
        return {"Latin"} if text.lower() != text.upper() else set()
    return set(map(script_of, text)) - {COMMON}


def script_of_token(scripts: set[str]) -> str:
    if len(scripts) <= 1:
        return next(iter(scripts), COMMON)
    return "Han" if any(scripts <= together for together in _WRITTEN_TOGETHER) else MIXED


def why_personal(text: str) -> str | None:
    return next((reason for reason, pattern in _PERSONAL_PATTERNS if pattern.search(text)), None)


def why_boilerplate(text: str) -> str | None:
    reason = next((reason for reason, pattern in _BOILERPLATE_PATTERNS if pattern.search(text)), None)
    return reason or ("very long" if len(text.strip()) > _LONGEST_WORD else None)
