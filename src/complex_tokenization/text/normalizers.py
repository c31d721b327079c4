"""Normalizers, which change a document before it is cut into words."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from itertools import chain, compress, groupby
from typing import Any
from unicodedata import combining, decomposition, normalize

from ..base import _native
from ..base._native import Prefix
from ..base.arguments import one_of

SPACE_MARKER = "\u2581"

_STRETCH = 2048  # Characters. At worst, ordering so many takes a few microseconds for each.
# Han and Hangul lie between these, and nothing after them has a class or a decomposition.
_RANGES = (range(0xC0, 0x3400), range(0xA000, 0xAC00), range(0xF900, 0x20000), range(0x2F800, 0x2FA20))


def nfc(text: str) -> str:
    """Return what `unicodedata` does. native/text/nfc.cpp is the twin of this, on the same tables.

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
    characters = list(map(chr, chain.from_iterable(_RANGES)))
    native = _native.Nfc()
    for mark in compress(characters, map(combining, characters)):
        native.set_class(ord(mark), combining(mark))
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
        yield stretch if len(stretch) < 2 * _STRETCH else _in_canonical_order(stretch)
        start = end


def _begins_with_a_mark(character: str) -> bool:
    """Some Tibetan vowels have no combining class themselves, but decompose into marks that do."""
    return combining(normalize("NFD", character)[0]) != 0


def _in_canonical_order(text: str) -> str:
    """Return the text's NFD, by a stable sort of each run of marks."""
    decomposed = (character for composed in text for character in normalize("NFD", composed))
    ordered: list[str] = []
    for _, run in groupby(decomposed, key=lambda character: combining(character) != 0):
        ordered += sorted(run, key=combining)
    return "".join(ordered)


def _marker_as_space(text: str) -> str:
    return text.replace(SPACE_MARKER, " ")


@dataclass(frozen=True, eq=False)
class Normalizer:
    """`apply` must change each grapheme cluster on its own, since offsets are traced back that way."""

    name: str  # Its saved form.
    apply: Callable[[str], str]
    prefix: Prefix = Prefix.never  # Where a space is put in front, which decoding takes away again.

    @property
    def has_space_marker(self) -> bool:
        return self.apply is _marker_as_space

    @property
    def is_nfc(self) -> bool:
        return self.apply is nfc

    def __str__(self) -> str:
        return self.name

    def __reduce__(self) -> tuple[Any, ...]:
        return normalizer_of, (self.name,)


NFC = Normalizer("nfc", nfc)

# SentencePiece writes a space as its marker. Our tokens hold spaces, so we read the marker as one.
WITH_SPACE_MARKER = {
    Prefix.never: Normalizer("space_marker", _marker_as_space),
    # Before each stretch of text between special tokens, as in SentencePiece.
    Prefix.always: Normalizer("space_prefix", _marker_as_space, Prefix.always),
    # These two are the Metaspace of tokenizers, which adds no space to text that begins with one.
    Prefix.unless_space: Normalizer("space_prefix_if_missing", _marker_as_space, Prefix.unless_space),
    Prefix.at_start: Normalizer("space_prefix_at_start", _marker_as_space, Prefix.at_start),
}

NORMALIZERS = {each.name: each for each in [NFC, *WITH_SPACE_MARKER.values()]}


def normalizer_of(name: object) -> Normalizer | None:
    return None if name is None else NORMALIZERS[one_of("normalizer", name, NORMALIZERS)]


def chosen_normalizer(name: object) -> Normalizer | None:
    """For a new tokenizer. The others come only with imported models."""
    return None if name is None else NORMALIZERS[one_of("normalizer", name, [NFC.name])]


def name_of(normalizer: Normalizer | None) -> str | None:
    return None if normalizer is None else normalizer.name


def with_prefix_space(normalizer: Normalizer | None) -> Normalizer:
    """Return what add_prefix_space of transformers makes of it. No file holds such a normalizer."""
    if normalizer and normalizer.prefix is not Prefix.never:
        return normalizer
    return Normalizer("add_prefix_space", normalizer.apply if normalizer else str, Prefix.unless_space)
