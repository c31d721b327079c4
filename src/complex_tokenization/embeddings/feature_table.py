"""Which features each id has."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from itertools import accumulate, chain

import numpy as np
from numpy.typing import NDArray

from .. import _native
from ..api.tokenizer import Tokenizer, model_of
from ..base.public import public_in
from ..base.token_strings import token_string
from ..model.vocabulary import Kind
from ..scripts import Script
from ..scripts.built_in import scripts_for_features
from ..scripts.collection import Scripts
from .token_features import FeatureNamer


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
        raise TypeError(
            f"tok must be a Tokenizer of this package, not {type(tok).__name__}. Open the model's own with "
            "Tokenizer.from_pretrained(name)."
        )
    model = model_of(tok)
    own_scripts = model.settings.scripts
    texts = list(model.vocabulary.tokens_to_decode(skip_special_tokens=True))
    for token_id in model.vocabulary.ids_of_kind(Kind.ADDED, Kind.FALLBACK):
        texts[token_id] = b""
    if own_scripts:
        texts = list(map(own_scripts.text_of_token, texts))
    return features_of_texts(texts, scripts, list(own_scripts))


def features_of_texts(
    texts: Sequence[bytes], scripts: str | Iterable[str | Script] = "auto", own_scripts: Sequence[Script] = ()
) -> Features:
    """`texts` has each id's text, or no bytes for an id without features."""
    if isinstance(scripts, str) and scripts == "auto":
        chosen = _automatic(texts, own_scripts)
    else:
        chosen = list(Scripts(scripts))
    namer = FeatureNamer(chosen)
    return table_of([namer.names_of(text) for text in texts])


def table_of(names_by_id: Sequence[Collection[str]]) -> Features:
    """A feature of one token alone would add nothing to that token's own vector."""
    counts = Counter(chain.from_iterable(names_by_id))
    shared = sorted(name for name, count in counts.items() if count > 1)
    index_of = {name: index for index, name in enumerate(shared)}
    rows = [sorted(index_of[name] for name in names if name in index_of) for names in names_by_id]
    indices = np.fromiter(chain.from_iterable(rows), np.int64)
    bounds = np.fromiter(accumulate(map(len, rows), initial=0), np.int64)
    return Features(tuple(map(_written, shared)), indices, bounds)


def _written(name: str) -> str:
    return token_string(name.encode(errors="surrogateescape"))


def _automatic(texts: Sequence[bytes], own_scripts: Sequence[Script]) -> list[Script]:
    clusters = Counter(chain.from_iterable(_native.split_clusters(text.decode(errors="ignore")) for text in texts))
    return [*own_scripts, *scripts_for_features(clusters, own_scripts)]
