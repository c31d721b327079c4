"""Late marks: those that leave their letters, and follow the word as a unit of their own.

A *run* is a row of letters, each with its marks. Its unit goes through the letters from the last to the first, with
each one's late marks as parts, and a step to the letter before. It ends with the last late mark.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from ..base import _native
from .protocol import LARGEST_GROUP, PART_MARK, part

STEP = "◌"
REACH = 128  # A mark moves only from this many characters before its run's end, so a stream holds no more back.

# These are matched against `letters_and_marks`, which has L or M in each letter's or mark's place.
_RUN = re.compile("L[LM]*")
_LETTER = re.compile("LM*")
_CUT_OFF = re.compile(rb"\xff?(?:[\xc0-\xdf]|[\xe0-\xef][\x80-\xbf]?|[\xf0-\xf7][\x80-\xbf]{0,2})?\Z")
_NOT_TEXT = re.compile("[\udc80-\udcff]")


class Moved(NamedTuple):
    """Some of a word, up to the end of a run that has a unit, or to the word's end."""

    text: str  # Without the marks that moved.
    unit: str  # The names of its parts.
    untouched: int  # How many characters come before the first letter that lost a mark.


class LateMarks:
    def __init__(self, marks: str) -> None:
        self._marks = marks
        self._mark_set = frozenset(self._marks)
        if set(_native.letters_and_marks(self._marks)) != {"M"}:
            raise ValueError(f"`late_marks` must be combining marks, and {self._marks!r} holds another character.")
        self.parts = [part(name).value for name in (*self._marks, STEP)]
        any_part = b"|".join(map(re.escape, self.parts))
        self._longest_unit = REACH * (LARGEST_GROUP + 1)
        self._unit = re.compile(b"(?:%s){1,%d}" % (any_part, self._longest_unit))

    def split(self, word: str) -> Iterator[Moved]:
        done = 0
        if not self._mark_set.isdisjoint(word):
            kinds = _native.letters_and_marks(word)
            for run in _RUN.finditer(kinds):
                moved = self._move(word[done : run.start()], _letters_in(word, kinds, run))
                if moved:
                    yield moved
                    done = run.end()
        if done < len(word):
            yield Moved(word[done:], "", len(word) - done)

    def _move(self, before: str, letters: list[str]) -> Moved | None:
        """A letter's late marks move only if they are its last marks. Otherwise, they could not be put back."""
        slots = []
        length = 0
        touched = 0
        for index in reversed(range(len(letters))):
            stem = letters[index].rstrip(self._marks)
            late = letters[index][len(stem) :]
            can_move = 0 < len(late) <= LARGEST_GROUP and self._mark_set.isdisjoint(stem)
            if can_move and length + len(stem) <= REACH:
                letters[index] = stem
                touched = length + len(stem)
                slots.append(late)
            else:
                slots.append("")
            length += len(letters[index])
        unit = STEP.join(slots).rstrip(STEP)
        if not unit:
            return None
        text = before + "".join(letters)
        return Moved(text, unit, len(text) - touched)

    def with_names(self, data: bytes) -> bytes:
        return self._unit.sub(lambda unit: unit[0].replace(PART_MARK, b""), data)

    def joins_a_unit_to_text(self, token: bytes) -> bool:
        rest = self._unit.sub(b"", token)
        return 0 < len(rest) < len(token)

    def restore(self, data: bytes, final: bool = True) -> tuple[bytes, bytes]:
        """Put each unit's marks back. Unless the data is `final`, also return the end that more could change."""
        cut_off = None if final else _CUT_OFF.search(data, max(len(data) - 4, 0))
        end = cut_off.start() if cut_off else len(data)
        restored = []
        done = 0
        open_unit = end
        for unit in self._unit.finditer(data, 0, end):
            is_open = not final and unit.end() == end and unit[0].count(PART_MARK) < self._longest_unit
            if is_open:
                open_unit = unit.start()
                break
            names = unit[0].replace(PART_MARK, b"").decode()
            restored.append(_with_unit(data[done : unit.start()], names))
            done = unit.end()
        certain = end if final else open_unit - len("".join(_last_letters(data[done:open_unit])).encode())
        restored.append(data[done:certain])
        return b"".join(restored), data[certain:]


def _letters_in(text: str, kinds: str, run: re.Match[str]) -> list[str]:
    return [text[letter.start() : letter.end()] for letter in _LETTER.finditer(kinds, run.start(), run.end())]


def _last_letters(data: bytes) -> list[str]:
    """Return the letters of the run that ends the data, as far back as a unit reaches."""
    window = data[-4 * REACH :].rpartition(b" ")[2].decode(errors="surrogateescape")
    text = _NOT_TEXT.split(window)[-1][-REACH:]
    kinds = _native.letters_and_marks(text)
    runs = list(_RUN.finditer(kinds))
    return _letters_in(text, kinds, runs[-1]) if runs and runs[-1].end() == len(text) else []


def _with_unit(data: bytes, unit: str) -> bytes:
    """A unit that reaches past the letters is written as the names of its parts."""
    letters = _last_letters(data)
    slots = unit.split(STEP)
    if len(slots) > len(letters):
        return data + unit.encode()
    before = data[: len(data) - len("".join(letters).encode())]
    for distance, marks in enumerate(slots, start=1):
        letters[-distance] += marks
    return before + "".join(letters).encode()
