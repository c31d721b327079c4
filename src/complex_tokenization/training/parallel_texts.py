"""Translations of one text, which pair by line."""

from collections.abc import Iterable

from ..reading.reader import Inputs


def in_lines(texts: Iterable[str]) -> Iterable[str]:
    """Read by lines the text files that would each be one document. All else stays as it is."""
    return texts.by_line() if isinstance(texts, Inputs) else texts
