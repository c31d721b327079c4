"""The steps that imported normalizers are made of. native/text/ has their twins.

Each gives its result in *changes*, from which offsets into the original text follow.
"""

import re
import struct
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from ..base import _native

SPACE_MARKER = "\u2581"
WHITE_SPACE = "\t\n\v\f\r \x85\xa0\u1680\u2028\u2029\u202f\u205f\u3000" + "".join(map(chr, range(0x2000, 0x200B)))

Ranges = Sequence[Sequence[int]]  # The first and the last code point of each.

_LONGEST_KEY = 256
_SHORT_CLUSTER = 5  # Bytes.


class Change(NamedTuple):
    start: int
    end: int
    text: str  # What takes the place of those characters.


class Step(ABC):
    @abstractmethod
    def changes(self, text: str) -> Iterator[Change]:
        """Yield them in order."""

    @abstractmethod
    def native(self) -> _native.Step: ...

    def apply(self, text: str) -> str:
        parts: list[str] = []
        done = 0
        for start, end, new in self.changes(text):
            parts += (text[done:start], new)
            done = end
        return "".join([*parts, text[done:]])


@dataclass(frozen=True)
class CharacterTable(Step):
    replaced: Mapping[str, str] = field(default_factory=dict)
    dropped: Ranges = ()
    set_apart: Ranges = ()  # These get a space on each side.

    @cached_property
    def _patterns(self) -> tuple[re.Pattern[str], re.Pattern[str]]:
        both = (self.dropped, self.set_apart)
        sets = ("".join(rf"\U{first:08x}-\U{last:08x}" for first, last in ranges) for ranges in both)
        dropped, set_apart = (re.compile(f"[{each}]" if each else "(?!)") for each in sets)
        return dropped, set_apart

    def changes(self, text: str) -> Iterator[Change]:
        dropped, set_apart = self._patterns
        new = {each: self.replaced[each] for each in self.replaced.keys() & set(text)}
        new |= {each: f" {each} " for each in set_apart.findall(text)}
        new |= dict.fromkeys(dropped.findall(text), "")
        return (Change(at, at + 1, new[each]) for at, each in enumerate(text if new else "") if each in new)

    def native(self) -> _native.Step:
        table = _native.CharacterTable()
        for old, new in self.replaced.items():
            table.set(ord(old), ord(old), new, False)
        for first, last in self.set_apart:
            table.set(first, last, " ", True)
        for first, last in self.dropped:
            table.set(first, last, "", False)
        return table


@dataclass(frozen=True)
class CharacterMap(Step):
    """SentencePiece's precompiled map: a size, a double-array trie of that size, and replacements that end in NUL.

    sentencepiece takes the longest match, and leaves the `kept` texts alone. tokenizers goes `by_clusters`: the
    shortest match in a short cluster stands for all of it, and in any other each character is looked up alone.
    """

    map: bytes
    by_clusters: bool
    kept: tuple[str, ...] = ()

    @cached_property
    def _parts(self) -> tuple[tuple[int, ...], bytes]:
        size = int.from_bytes(self.map[:4], "little")
        return struct.unpack_from(f"<{size // 4}I", self.map, 4), self.map[4 + size :]

    def _matches(self, text: str) -> Iterator[tuple[int, str]]:
        """Yield the length and the replacement of each key that begins the text, the shortest first."""
        units, replacements = self._parts
        node = _offset_of(units[0])
        size = 0
        for length, character in enumerate(text, start=1):
            for byte in character.encode():
                node ^= byte
                size += 1
                if not byte or size > _LONGEST_KEY or node >= len(units) or units[node] & 0x800000FF != byte:
                    return
                has_leaf = units[node] & 0x100
                node ^= _offset_of(units[node])
            start = units[node] & 0x7FFFFFFF if has_leaf and node < len(units) else len(replacements)
            if start < len(replacements) and replacements[start] & 0xC0 != 0x80:
                yield length, replacements[start : replacements.index(0, start)].decode()

    def changes(self, text: str) -> Iterator[Change]:
        return self._by_clusters(text) if self.by_clusters else self._by_longest(text)

    def _by_clusters(self, text: str) -> Iterator[Change]:
        start = 0
        for cluster in _native.split_clusters(text):
            if len(cluster.encode()) <= _SHORT_CLUSTER and (shortest := next(self._matches(cluster), None)):
                yield Change(start, start + len(cluster), shortest[1])
            elif len(cluster) > 1:
                for at, character in enumerate(cluster, start):
                    yield from (Change(at, at + 1, new) for _, new in self._matches(character))
            start += len(cluster)

    def _by_longest(self, text: str) -> Iterator[Change]:
        at = 0
        while at < len(text):
            length = max((len(each) for each in self.kept if text.startswith(each, at)), default=0)
            if not length and (longest := max(self._matches(text[at : at + _LONGEST_KEY]), default=None)):
                length, new = longest
                yield Change(at, at + length, new)
            at += length or 1

    def native(self) -> _native.Step:
        return _native.CharacterMap(self.map, self.by_clusters, [(text, 0, False, False) for text in self.kept])


def _offset_of(unit: int) -> int:
    return (unit >> 10) << ((unit & 0x200) >> 6)


@dataclass(frozen=True)
class Replacement(Step):
    old: str
    new: str
    takes_runs: bool = False  # More of the last character go with it.

    def apply(self, text: str) -> str:
        return super().apply(text) if self.takes_runs else text.replace(self.old, self.new)

    def changes(self, text: str) -> Iterator[Change]:
        pattern = re.escape(self.old) + "+" * self.takes_runs
        return (Change(*each.span(), self.new) for each in re.finditer(pattern, text))

    def native(self) -> _native.Step:
        return _native.Replacement(self.old, self.new, self.takes_runs)


@dataclass(frozen=True)
class Stripping(Step):
    left: bool
    right: bool

    def changes(self, text: str) -> Iterator[Change]:
        start = len(text) - len(text.lstrip(WHITE_SPACE)) if self.left else 0
        end = max(len(text.rstrip(WHITE_SPACE)), start) if self.right else len(text)
        return iter([Change(0, start, ""), Change(end, len(text), "")])

    def native(self) -> _native.Step:
        return _native.Stripping(self.left, self.right)


@dataclass(frozen=True)
class WordSpaces(Step):
    """Leaves one space before each word, and no other. That space has no place in the original text."""

    before_first: bool = True
    marker_suffices: bool = False  # A word that begins with the marker gets none.
    trims_markers: bool = False  # Markers at the end go too.

    def changes(self, text: str) -> Iterator[Change]:
        end = len(text.rstrip(" " + SPACE_MARKER * self.trims_markers))
        done = 0
        for word in re.finditer("[^ ]+", text[:end]):
            yield Change(done, word.start(), "")
            if (done or self.before_first) and not (self.marker_suffices and word[0].startswith(SPACE_MARKER)):
                yield Change(word.start(), word.start(), " ")
            done = word.end()
        yield Change(end, len(text), "")

    def native(self) -> _native.Step:
        return _native.WordSpaces(self.before_first, self.marker_suffices, self.trims_markers)


MARKER_AS_SPACE = Replacement(SPACE_MARKER, " ")
