"""Unicode's normal forms, in linear time. native/text/nfc.cpp is the twin of this, on the same tables."""

from collections.abc import Iterable, Iterator
from functools import cache
from itertools import chain, compress, groupby
from unicodedata import combining, decomposition, normalize

from ..base import _native

_STRETCH = 2048  # Characters. At worst, ordering so many takes a few microseconds for each.
# Han and Hangul lie between these, and nothing after them has a class or a decomposition.
_RANGES = (range(0xC0, 0x3400), range(0xA000, 0xAC00), range(0xF900, 0x20000), range(0x2F800, 0x2FA20))


def nfc(text: str) -> str:
    """Return what `unicodedata` does.

    `unicodedata` orders a run of marks by insertion, which is quadratic, and does not look for Ctrl-C. So it gets a
    text in short stretches, and a long run of marks only once that is in order.
    """
    if len(text) <= _STRETCH or text.isascii():
        return normalize("NFC", text)
    done = []
    last = ""  # The next stretch begins with a starter, which can compose with this character and no earlier one.
    for stretch in _stretches(text):
        normal = normalize("NFC", last + stretch)
        done.append(normal[:-1])
        last = normal[-1]
    done.append(last)
    return "".join(done)


@cache
def native_nfc() -> _native.Nfc:
    return native_form(map(chr, chain.from_iterable(_RANGES)), composes=True)


def native_form(known: Iterable[str], composes: bool) -> _native.Nfc:
    """Other characters stay as they are. Without `composes`, it only puts the marks of decomposed text in order."""
    characters = list(known)
    native = _native.Nfc(composes)
    for mark in compress(characters, map(combining, characters)):
        native.set_class(ord(mark), combining(mark))
    if not composes:
        return native
    with_any_decomposition = compress(characters, map(decomposition, characters))
    decomposing = [character for character in with_any_decomposition if not decomposition(character).startswith("<")]
    kept = {character for character in decomposing if normalize("NFC", character) == character}
    for character in kept:
        first, second = (int(code, 16) for code in decomposition(character).split())
        native.add_composition(first, second, ord(character))
    for character in decomposing:
        native.add_decomposition(ord(character), list(map(ord, normalize("NFD", character))), character in kept)
    return native


def _stretches(text: str) -> Iterator[str]:
    """Cut the text before starters, which no mark moves past."""
    start = 0
    while start < len(text):
        end = start + _STRETCH
        while end < len(text) and _begins_with_a_mark(text[end]):
            end += 1
        stretch = text[start:end]
        yield stretch if len(stretch) < 2 * _STRETCH else nfd(stretch)
        start = end


def _begins_with_a_mark(character: str) -> bool:
    """Some Tibetan vowels have no combining class themselves, but decompose into marks that do."""
    return combining(normalize("NFD", character)[0]) != 0


def nfd(text: str) -> str:
    """Decompose, and sort each run of marks stably."""
    decomposed = (character for composed in text for character in normalize("NFD", composed))
    ordered: list[str] = []
    for _, run in groupby(decomposed, key=lambda character: combining(character) != 0):
        ordered += sorted(run, key=combining)
    return "".join(ordered)
