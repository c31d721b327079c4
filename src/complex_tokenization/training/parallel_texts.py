"""Translations of one text, which pair by line."""

from collections.abc import Iterable

from ..reading.reader import inputs_in


def in_lines(texts: Iterable[str]) -> Iterable[str]:
    """Read by lines the text files that would each be one document. All else stays as it is."""
    inputs = inputs_in(texts)
    return texts if inputs is None else inputs.by_line()
