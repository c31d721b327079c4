"""All that happens to a text before it is cut into words. native/text/stages.hpp is its twin.

Tokens are found in the text as it is, and what lies between them is normalized. An imported model may have *late*
tokens too, which are found after that.
"""

import re
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from typing import NamedTuple

from ..base import _native
from ..base._native import Prefix
from .normalizers import Normalizer, native_nfc
from .specials import Matching, SpecialFinder

_WHITE_SPACE = "\t\n\v\f\r \x85\xa0\u1680\u2028\u2029\u202f\u205f\u3000" + "".join(map(chr, range(0x2000, 0x200B)))
_SPACE_RUN = re.compile(f"[{_WHITE_SPACE}]*")

Found = tuple[int, Matching]


class Stretch(NamedTuple):
    text: str  # For a token, with the white space that it took.
    token_id: int | None = None
    has_prefix: bool = False  # Its first character is a space that was added.


class Stages:
    def __init__(self, tokens: Mapping[str, Found], normalizer: Normalizer | None) -> None:
        self._normalizer = normalizer
        self._normalized: Callable[[str], str] = normalizer.apply if normalizer else str
        self._prefix = normalizer.prefix if normalizer else Prefix.never
        self.early = _Tokens({text: found for text, found in tokens.items() if not found[1].is_late})
        late = {self._late_text(text, found[1]): found for text, found in tokens.items() if found[1].is_late}
        self._late = _Tokens(late)

    def _late_text(self, text: str, matching: Matching) -> str:
        """tokenizers normalizes the token's own text too, with the prefix."""
        gets_prefix = self._prefix is Prefix.always and matching.normalized
        normal = self._normalized(text)
        return " " + normal if gets_prefix else normal

    @cached_property
    def native(self) -> _native.Stages:
        return _native.Stages(
            self.early.native_arguments(),
            self._late.native_arguments(),
            nfc=native_nfc() if self._normalizer and self._normalizer.is_nfc else None,
            has_space_marker=bool(self._normalizer and self._normalizer.has_space_marker),
            prefix=self._prefix,
        )

    def cut(self, text: str) -> Iterator[Stretch]:
        """Yield the tokens, and the documents between them."""
        for number, stretch in enumerate(self.early.cut(text)):
            if stretch.token_id is None:
                yield from self._cut_late(self._normalized(stretch.text), is_first=number == 0)
            else:
                yield stretch

    def _cut_late(self, text: str, is_first: bool) -> Iterator[Stretch]:
        is_prefixed = self._prefix is Prefix.always
        for number, stretch in enumerate(self._late.cut(" " + text if is_prefixed else text)):
            is_at_start = is_first and number == 0
            wants_space = self._prefix is Prefix.unless_space or (self._prefix is Prefix.at_start and is_at_start)
            if wants_space and stretch.token_id is None and not stretch.text.startswith(" "):
                yield Stretch(" " + stretch.text, has_prefix=True)
            else:
                yield stretch._replace(has_prefix=is_prefixed and number == 0)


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
                start = done + len(text[done:start].rstrip(_WHITE_SPACE))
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
