"""One encoded text. Where its tokens lie is worked out only if somebody asks."""

from bisect import bisect_right
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, chain

from ..encoding.offsets import offsets_of
from ..model.model import Model
from ..model.units import Units

Span = tuple[int, int]


@dataclass
class EncodedText:
    texts: list[str]  # The text, or its words if the caller has split it.
    ids_by_text: list[list[int]]
    is_split: bool
    model: Model
    specials: frozenset[str]

    @property
    def ids(self) -> list[int]:
        return list(chain.from_iterable(self.ids_by_text))

    @cached_property
    def offsets(self) -> list[Span]:
        """As in the fast backend, an offset counts from the start of its own word."""
        return list(chain.from_iterable(map(self._offsets_in, self.texts, self.ids_by_text)))

    def _offsets_in(self, text: str, ids: list[int]) -> list[Span]:
        starts, ends = offsets_of([text], ids, self.model, self.specials)
        # A space that was put in front counts as the first character.
        spans = [(start, max(end, start + 1)) for start, end in zip(starts.tolist(), ends.tolist(), strict=True)]
        trimming = self.model.roles.trimming
        if trimming is None:
            return spans
        trimmed = []
        for (start, end), token in zip(spans, self.model.vocabulary.tokens_of(ids), strict=True):
            leading = len(token) - len(token.lstrip(b" "))
            trailing = len(token) - len(token.rstrip(b" "))
            if start == 0 and leading == 1 and trimming.add_prefix_space:
                leading = 0
            first = min(start + leading, end)
            trimmed.append((first, max(end - trailing, first) if end >= trailing else end))
        return trimmed

    @cached_property
    def word_ids(self) -> list[int] | None:
        """Return None if a token spans words."""
        if self.is_split:
            return [number for number, ids in enumerate(self.ids_by_text) for _ in ids]
        word_ends = list(accumulate(self._word_sizes()))
        numbers = []
        start = 0
        for token in self.model.vocabulary.tokens_of(self.ids):
            numbers.append(bisect_right(word_ends, start))
            start += len(token)
            if start > word_ends[numbers[-1]]:
                return None
        return numbers

    def _word_sizes(self) -> list[int]:
        """In the bytes of tokens. A special token is a word too."""
        model = self.model
        units = Units(model)
        sizes = []
        for stretch in model.stages(self.specials).cut(self.texts[0]):
            if stretch.token_id is None:
                sizes += [len(bytes(units.graph(word))) for word in model.phase.pretokenizer.split(stretch.text)]
            else:
                sizes.append(len(model.vocabulary.tokens[stretch.token_id]))
        return sizes
