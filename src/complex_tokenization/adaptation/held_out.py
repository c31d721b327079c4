"""Setting some of the new text aside, so that the summary is about text that was not learned from."""

from collections.abc import Iterator

from ..corpus.countable import Uncounted, opened_sources, weighted_documents
from ..corpus.mixture import Mixture, with_sources

_EVERY = 20
_MOST_CHARACTERS = 100_000
_LONGEST = 5_000  # A longer document gives its last lines.


class SplitText:
    """Iterating gives the text to learn from, each time anew. `held_out` has the rest after the first time."""

    def __init__(self, texts: Uncounted) -> None:
        self._texts = texts
        self.held_out: list[str] = []

    def __iter__(self) -> Iterator[str]:
        self.held_out = []
        room = _MOST_CHARACTERS
        for number, (text, weight) in enumerate(weighted_documents(self._texts), start=1):
            if room > 0 and isinstance(text, str):
                cut = _start_of_held_out(text, number)
                if cut < len(text):
                    self.held_out.append(text[cut:])
                    room -= len(text) - cut
                    text = text[:cut]
            for _ in range(weight):
                yield text


def split(texts: Uncounted) -> tuple[Uncounted, list[SplitText]]:
    """Return the text to learn from, and what holds the rest: one for each source of a mixture."""
    if isinstance(texts, Mixture):
        sources = list(map(SplitText, opened_sources(texts)))
        return with_sources(texts, sources), sources
    text = SplitText(texts)
    return text, [text]


def _start_of_held_out(text: str, number: int) -> int:
    if len(text) <= _LONGEST:
        return 0 if number % _EVERY == 0 else len(text)
    start = len(text) - min(len(text) // _EVERY, _MOST_CHARACTERS)
    return text.find("\n", start) + 1 or start
