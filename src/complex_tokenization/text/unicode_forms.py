"""Python's Unicode data, as the core's normal forms.

`unicodedata` itself orders a run of marks by insertion, which is quadratic, and does not look for Ctrl-C.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import chain, compress
from unicodedata import combining, decomposition, normalize

from ..base import _native
from .steps import Change, Step

# Han and Hangul lie between these, and nothing after them has a class or a decomposition.
_RANGES = (range(0xC0, 0x3400), range(0xA000, 0xAC00), range(0xF900, 0x20000), range(0x2F800, 0x2FA20))


@dataclass(frozen=True)
class ByClusters(Step):
    """A normal form of Unicode, which changes each grapheme cluster on its own. Only the core has it."""

    make_native: Callable[[], _native.Step]

    @cached_property
    def _form(self) -> _native.Step:
        return self.make_native()

    def apply(self, text: str) -> str:
        return self._form.normalize(text)

    def changes(self, text: str) -> Iterator[Change]:
        start = 0
        for cluster in _native.split_clusters(text) if self.apply(text) != text else ():
            if (new := self.apply(cluster)) != cluster:
                yield Change(start, start + len(cluster), new)
            start += len(cluster)

    def native(self) -> _native.Step:
        return self._form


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
