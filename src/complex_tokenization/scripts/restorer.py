"""From joined tokens back to text. This is the twin of native/decode/restorer.cpp, and it can work piece by piece."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Iterable, Mapping, Sequence

from .protocol import LARGEST_GROUP, PART_MARK

_REPLACEMENT = "\ufffd".encode()
_MARKED = re.compile(rb"\xff(?:[\x00-\x7f]|[\xc0-\xdf][\x80-\xbf]|[\xe0-\xef][\x80-\xbf]{2}|[\xf0-\xf7][\x80-\xbf]{3})")
_CUT_OFF = re.compile(rb"\xff(?:[\xc0-\xdf]|[\xe0-\xef][\x80-\xbf]?|[\xf0-\xf7][\x80-\xbf]{0,2})?\Z")


class Restorer:
    """Unless the data is `final`, each stage also returns the end that the next bytes could still change."""

    def __init__(self, parts: Iterable[bytes], group_parts: Sequence[bytes], characters: Mapping[bytes, str]) -> None:
        self._parts = set(parts)
        self._ranks = {leaf: rank for rank, leaf in enumerate(group_parts)}
        self._characters = characters
        self._spellings = sorted(self._characters)
        self._longest = max(map(len, self._spellings), default=0)

    def restore(self, data: bytes, unfinished: bytes | None = _REPLACEMENT) -> bytes:
        """`unfinished` stands for a spelling that is cut off or unknown. With None, its parts are their characters."""
        return self.unspell(self.sort_groups(data)[0], unfinished=unfinished)[0]

    def sort_groups(self, data: bytes, final: bool = True) -> tuple[bytes, bytes]:
        cut_off = None if final else _CUT_OFF.search(data)
        end = cut_off.start() if cut_off else len(data)
        out, run, done = bytearray(), list[bytes](), 0
        for match in _MARKED.finditer(data):
            if match[0] in self._ranks:
                if match.start() > done or len(run) == LARGEST_GROUP:
                    out += b"".join(sorted(run, key=self._ranks.__getitem__)) + data[done : match.start()]
                    run.clear()
                run.append(match[0])
                done = match.end()
        if not final and done == end and len(run) < LARGEST_GROUP:
            return bytes(out), b"".join(run) + data[end:]
        return bytes(out) + b"".join(sorted(run, key=self._ranks.__getitem__)) + data[done:end], data[end:]

    def unspell(self, data: bytes, final: bool = True, unfinished: bytes | None = _REPLACEMENT) -> tuple[bytes, bytes]:
        out, at = bytearray(), 0
        while match := _MARKED.search(data, at):
            start, opener = match.start(), match[0]
            out += data[at:start]
            window = data[start : start + self._longest]
            index = bisect_right(self._spellings, window)
            neighbours = self._spellings[max(index - 1, 0) : index + 1]
            known = max((_common_start(window, each) for each in neighbours), key=len, default=b"")
            at = start + len(known)
            if known in self._characters:
                out += self._characters[known].encode()
            elif len(known) < len(opener) or unfinished is None:
                out += opener[1:] if opener in self._parts else opener
                at = match.end()
            elif at == len(data) and not final:
                return bytes(out), data[start:]
            else:
                out += unfinished
                at = at if at == len(data) else max(_symbol_start(data, at), match.end())
        return bytes(out + data[at:]), b""


def _common_start(left: bytes, right: bytes) -> bytes:
    pairs = enumerate(zip(left, right, strict=False))
    return left[: next((at for at, (one, other) in pairs if one != other), len(right))]


def _symbol_start(data: bytes, at: int) -> int:
    """Step back to the start of the character or part that the spelling broke off in, so that it survives."""
    while data[at] & 0xC0 == 0x80:
        at -= 1
    return at - 1 if data[at - 1 : at] == PART_MARK else at
