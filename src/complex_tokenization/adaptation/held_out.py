"""Setting some of the new text aside, so that the summary is about text that was not learned from."""

from collections.abc import Iterator
from functools import cached_property
from itertools import count

from ..base.passages import parted
from ..corpus.mixture import Mixture, with_sources
from ..corpus.texts import Texts, opened_sources, weighted_documents

_EVERY = 20  # Passages.
_MOST_CHARACTERS = 100_000


class SplitText:
    """Iterating gives the text to learn from, each time anew. `held_out` has the rest after the first time."""

    def __init__(self, texts: Texts) -> None:
        self._texts = texts
        self.held_out: list[str] = []

    def __iter__(self) -> Iterator[str]:
        self.held_out = []
        every = max(_EVERY, self._characters // _MOST_CHARACTERS)
        are_held_out = (number % every == every // 2 for number in count())
        for document, weight in weighted_documents(self._texts):
            for is_held_out, text in parted(document, self._characters, are_held_out):
                if is_held_out:
                    self.held_out.append(text)
                else:
                    yield from (text for _ in range(weight))

    @cached_property
    def _characters(self) -> int:
        """This costs a pass, and lets what is held out come from all over the text."""
        total = 0
        for document, _ in weighted_documents(self._texts):
            if not isinstance(document, str):
                raise TypeError(f"Each item of texts must be str, not {type(document).__name__}.")
            total += len(document)
        return total


def split(texts: Texts) -> tuple[Texts, list[SplitText]]:
    """Return the text to learn from, and what holds the rest: one for each source of a mixture."""
    if isinstance(texts, Mixture):
        sources = list(map(SplitText, opened_sources(texts)))
        return with_sources(texts, sources), sources
    text = SplitText(texts)
    return text, [text]
