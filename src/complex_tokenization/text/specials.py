"""Cutting text at special tokens. This is the twin of native/text/specials.hpp."""

import re
from collections import defaultdict
from collections.abc import Iterable

_LONGEST_OPENING = 4
_FIRST_ASTRAL = "\U00010000"


class SpecialFinder:
    """Finds the leftmost special token, and then the longest.

    One pattern of them all would try each in turn. So a pattern only finds where one may open, and a set decides.
    """

    def __init__(self, specials: Iterable[str]) -> None:
        self._specials = frozenset(specials)
        width = min([_LONGEST_OPENING, *map(len, self._specials)])
        lengths = defaultdict(set)
        for special in self._specials:
            lengths[special[:width]].add(len(special))
        self._lengths_by_opening = {opening: sorted(each, reverse=True) for opening, each in lengths.items()}
        self._opening = re.compile("".join(map(_any_of, zip(*lengths, strict=True))))

    def cut(self, text: str) -> list[str]:
        """Return the documents at even indices and the special tokens between them at odd ones."""
        if not self._specials:
            return [text]
        pieces: list[str] = []
        done = at = 0
        while opening := self._opening.search(text, at):
            start = opening.start()
            at = start + 1
            for length in self._lengths_by_opening.get(opening[0], ()):
                candidate = text[start : start + length]
                if candidate in self._specials:
                    pieces += (text[done:start], candidate)
                    done = at = start + len(candidate)
                    break
        pieces.append(text[done:])
        return pieces


def _any_of(characters: Iterable[str]) -> str:
    """`re` tries a set's astral characters one by one, so one range stands for them all."""
    members = {re.escape(each) if each < _FIRST_ASTRAL else f"{_FIRST_ASTRAL}-\U0010ffff" for each in characters}
    return f"[{''.join(sorted(members))}]"
