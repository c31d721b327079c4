"""All that happens to a text before it is cut into words. native/text/stages.hpp is its twin.

Tokens are found in the text as it is, and what lies between them is normalized. An imported model may have *late*
tokens too, which are found after that.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

from ..base import Prefix, _native
from .normalizers import Normalizer, applied
from .specials import Matching, SpecialFinder
from .steps import WHITE_SPACE, Step

_SPACE_RUN = re.compile(f"[{WHITE_SPACE}]*")

Span = tuple[int, int]
Found = tuple[int, Matching]


class Stretch(NamedTuple):
    text: str  # For a token, with the white space that it took.
    token_id: int | None = None
    has_prefix: bool = False  # Its first character is a space that was added.
    origins: Sequence[Span] = ()  # If they were asked for: where in the original text each character comes from.


class Stages:
    def __init__(self, tokens: Mapping[str, Found], normalizer: Normalizer | None) -> None:
        self._normalizer = normalizer or Normalizer("none")
        self._prefix = self._normalizer.prefix
        self.early = _Tokens({text: found for text, found in tokens.items() if not found[1].is_late})
        late = {self._late_text(text, found[1]): found for text, found in tokens.items() if found[1].is_late}
        self._late = _Tokens({text: found for text, found in late.items() if text})

    def _late_text(self, text: str, matching: Matching) -> str:
        """tokenizers normalizes the token's own text too, with the prefix."""
        gets_prefix = self._prefix is Prefix.always and matching.normalized
        is_as_it_is = matching.user_defined and self._normalizer.is_lossy
        normal = text if is_as_it_is else applied(self._normalizer.steps, text)
        return " " + normal if gets_prefix else normal

    @cached_property
    def native(self) -> _native.Stages:
        tokens = self.early.native_arguments(), self._late.native_arguments()
        return _native.Stages(*tokens, *self._normalizer.native, self._prefix)

    def cut(self, text: str, traces: bool = False) -> Iterator[Stretch]:
        """Yield the tokens, and the documents between them. With `traces`, each has its `origins`."""
        whole = Stretch(text, origins=[(at, at + 1) for at in range(len(text))] if traces else ())
        for number, stretch in enumerate(_with_origins(self.early.cut(text), whole)):
            if stretch.token_id is None:
                start = stretch.origins[0][0] if traces else None
                yield from self._cut_late(_through(self._normalizer.steps, stretch), number == 0, start)
            else:
                yield stretch

    def _cut_late(self, whole: Stretch, is_first: bool, start: int | None) -> Iterator[Stretch]:
        is_prefixed = self._prefix is Prefix.always
        whole = _prefixed(whole, start) if is_prefixed else whole
        for number, stretch in enumerate(_with_origins(self._late.cut(whole.text), whole)):
            stretch = stretch if stretch.token_id is not None else _through(self._normalizer.spacing, stretch)
            is_at_start = is_first and number == 0
            wants_space = self._prefix is Prefix.unless_space or (self._prefix is Prefix.at_start and is_at_start)
            if not stretch.text:
                continue
            if wants_space and stretch.token_id is None and not stretch.text.startswith(" "):
                yield _prefixed(stretch, stretch.origins[0][0] if stretch.origins else None)
            else:
                yield stretch._replace(has_prefix=is_prefixed and number == 0)


def _prefixed(stretch: Stretch, start: int | None) -> Stretch:
    return Stretch(" " + stretch.text, None, True, () if start is None else [(start, start), *stretch.origins])


def _with_origins(stretches: Iterator[Stretch], whole: Stretch) -> Iterator[Stretch]:
    done = 0
    for stretch in stretches:
        yield stretch._replace(origins=whole.origins[done : done + len(stretch.text)]) if whole.origins else stretch
        done += len(stretch.text)


def _through(steps: Sequence[Step], stretch: Stretch) -> Stretch:
    text, _, _, origins = stretch
    for step in steps:
        if origins:
            origins = _moved(origins, step, text)
        text = step.apply(text)
    return Stretch(text, origins=origins) if steps else stretch


def _moved(origins: Sequence[Span], step: Step, text: str) -> list[Span]:
    """What takes the place of some characters comes from all of them. What is put in has no width."""
    moved: list[Span] = []
    done = 0
    for start, end, new in step.changes(text):
        moved += origins[done:start]
        if new:
            moved += [(origins[start][0], origins[end - 1][1] if end > start else origins[start][0])] * len(new)
        done = end
    return [*moved, *origins[done:]]


class _Tokens:
    def __init__(self, by_text: Mapping[str, Found]) -> None:
        self._by_text = by_text

    @cached_property
    def _finder(self) -> SpecialFinder:
        return SpecialFinder(self._by_text)

    def native_arguments(self) -> list[tuple[str, int, bool, bool]]:
        return [(text, token_id, how.lstrip, how.rstrip) for text, (token_id, how) in self._by_text.items()]

    def cut(self, text: str) -> Iterator[Stretch]:
        """A token may be found in the white space that the one before it took."""
        parts = self._finder.cut(text)
        end = 0
        found: list[tuple[int, int, int]] = []  # Each token's id, start and end.
        done = 0
        for before, token in zip(parts[::2], parts[1::2], strict=False):
            token_id, matching = self._by_text[token]
            start = end + len(before)
            end = start + len(token)
            if matching.lstrip and start > done:
                start = done + len(text[done:start].rstrip(WHITE_SPACE))
            done = _SPACE_RUN.match(text, max(end, done)).end() if matching.rstrip else end  # type: ignore[union-attr]
            if found and found[-1][2] > start:
                previous_id, previous_start, _ = found[-1]
                found[-1] = (previous_id, previous_start, start)
            found.append((token_id, start, done))
        done = 0
        for token_id, start, end in found:
            if start > done:
                yield Stretch(text[done:start])
            yield Stretch(text[start:end], token_id)
            done = end
        if done < len(text):
            yield Stretch(text[done:])
