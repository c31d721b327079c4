"""The features of each token, and the table of them."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, chain, groupby
from unicodedata import category, name, normalize

import numpy as np
from numpy.typing import NDArray

from ..api.tokenizer import Tokenizer
from ..base import _native, public_in, token_string
from ..models import Kind
from ..scripts import Script
from ..scripts.collection import Scripts
from ..scripts.protocol import PART_MARK, late_marks_of
from ..scripts.records import scripts_for_features

_LONGEST_END = 4
_LONGEST_SCRIPT_END = 3
_LONGEST_LENGTH = 10
_LONGEST_READ = 64  # Characters, from each end of a token. It bounds a token's features.


class _FeatureNamer:
    """The first script that gives a cluster a graph has claimed it, as in a tokenizer."""

    def __init__(self, scripts: list[Script]) -> None:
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


@public_in("complex_tokenization.embeddings")
@dataclass(frozen=True, eq=False, repr=False)
class Features:
    """The features of each id. `features[id]` lists their names, and `len(features)` is the number of ids.

    Attributes:
        names: each feature's name, such as "suffix:ing", in sorted order.
        indices, bounds: id `i` has the features `indices[bounds[i]:bounds[i + 1]]`, as in a CSR matrix.
    """

    names: tuple[str, ...]
    indices: NDArray[np.int64]
    bounds: NDArray[np.int64]

    def __len__(self) -> int:
        return len(self.bounds) - 1

    def __getitem__(self, token_id: int) -> list[str]:
        if not 0 <= token_id < len(self):
            raise IndexError(f"The id {token_id} is not in the vocabulary, whose ids run from 0 to {len(self) - 1}.")
        indices = self.indices[self.bounds[token_id] : self.bounds[token_id + 1]]
        return [self.names[index] for index in indices.tolist()]

    def __repr__(self) -> str:
        return f"<Features: {len(self.names):,} of {len(self):,} tokens>"


def features(tok: Tokenizer, *, scripts: str | Iterable[str | Script] = "auto") -> Features:
    """Return the features that two or more of the tokenizer's tokens share. Special and fallback tokens have none.

    Args:
        scripts: those whose graphs give features, as for `Tokenizer`. "auto" is the tokenizer's own, and then each
            built-in one. Han needs its table, which "auto" never fetches.
    """
    if not isinstance(tok, Tokenizer):
        raise TypeError(f"`tok` must be a Tokenizer, as Tokenizer.from_pretrained gives, not {type(tok).__name__}.")
    own_scripts = tok.model.settings.scripts
    texts = tok.model.vocabulary.tokens_to_decode(skip_special_tokens=True)
    for token_id in tok.model.vocabulary.ids_of_kind(Kind.ADDED, Kind.FALLBACK):
        texts[token_id] = b""
    if own_scripts:
        texts = list(map(own_scripts.text_of_token, texts))
    return features_of_texts(texts, scripts, list(own_scripts))


def features_of_texts(
    texts: Sequence[bytes], scripts: str | Iterable[str | Script] = "auto", own_scripts: Sequence[Script] = ()
) -> Features:
    """`texts` has each id's text, or no bytes for an id without features."""
    if isinstance(scripts, str) and scripts == "auto":
        clusters = Counter(chain.from_iterable(_native.split_clusters(text.decode(errors="ignore")) for text in texts))
        namer = _FeatureNamer([*own_scripts, *scripts_for_features(clusters, own_scripts)])
    else:
        namer = _FeatureNamer(list(Scripts(scripts)))
    return table_of([namer.names_of(text) for text in texts])


def table_of(names_by_id: Sequence[Collection[str]]) -> Features:
    """A feature of one token alone would add nothing to that token's own vector."""
    counts = Counter(chain.from_iterable(names_by_id))
    shared = sorted(name for name, count in counts.items() if count > 1)
    index_of = {name: index for index, name in enumerate(shared)}
    rows = [sorted(index_of[name] for name in names if name in index_of) for names in names_by_id]
    indices = np.fromiter(chain.from_iterable(rows), np.int64)
    bounds = np.fromiter(accumulate(map(len, rows), initial=0), np.int64)
    strings = tuple(token_string(name.encode(errors="surrogateescape")) for name in shared)
    return Features(strings, indices, bounds)


def rows_fit(rows: int, vocab_size: int) -> bool:
    """Models pad their vocabularies to a round size. With many more rows, the tokenizer is another model's."""
    return vocab_size <= rows <= 1.1 * vocab_size + 512
