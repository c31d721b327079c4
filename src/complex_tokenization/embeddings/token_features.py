"""The names of one token's features. docs/guides/embeddings.md lists the kinds."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from unicodedata import category, name, normalize

from .. import _native
from ..scripts import Script
from ..scripts.collection import Scripts
from ..scripts.protocol import PART_MARK, late_marks_of

_LONGEST_END = 4
_LONGEST_SCRIPT_END = 3
_LONGEST_LENGTH = 10
_LONGEST_READ = 64  # Characters, from each end of a token. It bounds a token's features.


class FeatureNamer:
    """The first script that gives a cluster a graph has claimed it, as in a tokenizer."""

    def __init__(self, scripts: Iterable[Script]) -> None:
        scripts = list(scripts)
        self._claims = [Scripts([script]).graph for script in scripts]
        self._part_names = {part for script in scripts for part in script.parts}
        self._late_marks = dict.fromkeys(map(ord, "".join(map(late_marks_of, scripts))))
        self._accented_scripts = {_script_of(chr(mark)) for mark in self._late_marks}

    def names_of(self, token: bytes) -> set[str]:
        """A byte that is not UTF-8 counts as a character."""
        text = token.decode(errors="surrogateescape")
        if not text:
            return set()
        if len(text) > 2 * _LONGEST_READ:
            text = text[:_LONGEST_READ] + text[-_LONGEST_READ:]
        core = text.lstrip(" ") or text
        plain = {*_of_characters(text, core), *_of_words(text), *_of_forms(core)}
        return plain.union(self._of_parts(core), self._of_unaccented(core))

    def _of_parts(self, core: str) -> Iterator[str]:
        whole_characters = core.encode(errors="ignore").decode()
        leaves = [leaf for cluster in _native.split_clusters(whole_characters) for leaf in self._leaves(cluster)]
        has_parts = "".join(leaves) != whole_characters or self._part_names.intersection(leaves)
        if has_parts:
            yield from (f"part:{leaf}" for leaf in leaves)
            yield from _ends("part ", leaves, _LONGEST_SCRIPT_END)

    def _leaves(self, cluster: str) -> list[str]:
        for claim in self._claims:
            graph = claim(cluster)
            if graph is not None:
                return list(bytes(graph).replace(PART_MARK, b"").decode())
        return list(cluster)

    def _of_unaccented(self, core: str) -> Iterator[str]:
        """Only a token with marks of the accents' script has these. For another, they would repeat other features."""
        if any(_is_mark(character) and _script_of(character) in self._accented_scripts for character in core):
            unaccented = core.translate(self._late_marks)
            yield f"unaccented:{unaccented}"
            yield from _ends("unaccented ", unaccented, _LONGEST_END)


def _ends(kind: str, symbols: Sequence[str], longest: int, separator: str = "") -> Iterator[str]:
    for length in range(1, min(longest, len(symbols)) + 1):
        yield f"{kind}prefix:{separator.join(symbols[:length])}"
        yield f"{kind}suffix:{separator.join(symbols[-length:])}"


def _of_characters(text: str, core: str) -> Iterator[str]:
    yield from (f"character:{character}" for character in text)
    yield from _ends("", core, _LONGEST_END)
    yield "space:leading" if text.startswith(" ") else "space:none"
    lower = text.lower()
    for length in (2, 3):
        yield from (f"n-gram:{lower[start : start + length]}" for start in range(len(lower) - length + 1))
    shape = [kind for kind, _ in groupby(text, category)]
    yield f"shape:{' '.join(shape)}"
    yield from _ends("shape ", shape, 2, " ")
    yield f"length:{min(len(core), _LONGEST_LENGTH)}"


def _of_words(text: str) -> Iterator[str]:
    words = text.lower().split()
    if words:
        yield f"words:{' '.join(words)}"
        yield f"first word:{words[0]}"
        yield f"last word:{words[-1]}"


def _of_forms(core: str) -> Iterator[str]:
    """The token without case and marks, and the marks without their letters."""
    decomposed = normalize("NFD", core.lower())
    bare = "".join(character for character in decomposed if not _is_mark(character))
    yield f"bare:{bare}"
    yield from _ends("bare ", bare, _LONGEST_SCRIPT_END)
    if bare != decomposed:
        marks = "".join(character if _is_mark(character) else "◌" for character in decomposed)
        yield f"marks:{marks}"
        yield from _ends("marks ", marks, _LONGEST_END)


def _is_mark(character: str) -> bool:
    return category(character).startswith("M")


def _script_of(mark: str) -> str:
    """A mark's name begins with its script, such as HEBREW, or with COMBINING."""
    return name(mark, "").partition(" ")[0]
