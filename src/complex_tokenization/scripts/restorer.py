"""From joined tokens back to text. This is the twin of native/decode/restorer.cpp, and it can work on a stream."""

import re
from bisect import bisect_right
from collections.abc import Iterable, Mapping, Sequence
from os.path import commonprefix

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
        in_order, _ = self.sort_groups(data)
        text, _ = self.unspell(in_order, unfinished=unfinished)
        return text

    def sort_groups(self, data: bytes, final: bool = True) -> tuple[bytes, bytes]:
        """Put each run of group parts in its script's order."""
        cut_off = None if final else _CUT_OFF.search(data)
        end = cut_off.start() if cut_off else len(data)
        out = bytearray()
        run: list[bytes] = []
        run_end = 0
        for match in _MARKED.finditer(data):
            leaf = match[0]
            if leaf not in self._ranks:
                continue
            if match.start() > run_end or len(run) == LARGEST_GROUP:
                out += b"".join(sorted(run, key=self._ranks.__getitem__))
                out += data[run_end : match.start()]
                run.clear()
            run.append(leaf)
            run_end = match.end()
        may_grow = not final and run_end == end and len(run) < LARGEST_GROUP
        if may_grow:
            return bytes(out), b"".join(run) + data[end:]
        out += b"".join(sorted(run, key=self._ranks.__getitem__))
        out += data[run_end:end]
        return bytes(out), data[end:]

    def unspell(self, data: bytes, final: bool = True, unfinished: bytes | None = _REPLACEMENT) -> tuple[bytes, bytes]:
        """Put its character in the place of each spelling."""
        out = bytearray()
        at = 0
        while match := _MARKED.search(data, at):
            start = match.start()
            opener = match[0]
            out += data[at:start]
            known = self._start_of_a_spelling(data[start : start + self._longest])
            at = start + len(known)
            if known in self._characters:
                out += self._characters[known].encode()
            elif len(known) < len(opener) or unfinished is None:  # The part stands for the character that names it.
                out += opener[1:] if opener in self._parts else opener
                at = match.end()
            elif at < len(data):  # The spelling breaks off.
                out += unfinished
                at = max(_symbol_start(data, at), match.end())
            elif final:
                out += unfinished
            else:
                return bytes(out), data[start:]
        out += data[at:]
        return bytes(out), b""

    def _start_of_a_spelling(self, window: bytes) -> bytes:
        """Return as much of the window as any spelling begins with. In sorted order, a neighbour shares the most."""
        index = bisect_right(self._spellings, window)
        neighbours = self._spellings[max(index - 1, 0) : index + 1]
        shared_lengths = [len(commonprefix([window, spelling])) for spelling in neighbours]  # noqa: RUF071
        return window[: max(shared_lengths, default=0)]


def _symbol_start(data: bytes, at: int) -> int:
    """Step back to the start of the character or part that the spelling broke off in, so that it survives."""
    while data[at] & 0xC0 == 0x80:
        at -= 1
    return at - 1 if data[at - 1 : at] == PART_MARK else at
