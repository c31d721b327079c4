"""Training an imported model further."""

import unicodedata
from collections.abc import Iterable
from typing import Any

from .. import _native
from ..encoding.engines import codec_for
from ..graph import Graph, Node, NodesSequence
from ..model.model import Model
from ..model.vocabulary import BYTES
from ..text.specials import NO_SPECIALS
from ..text.splitters import Pretokenizer

_WORRYING_SHARE = 0.05


class EncodedWords:
    """In place of the units. Rank is not replay, so training starts from each word as the model encodes it."""

    def __init__(self, model: Model, engine_name: str) -> None:
        self._model = model.with_settings(pretokenizer=Pretokenizer.of("none"), normalizer=None)
        self._codec = codec_for(self._model, engine_name)

    def graph(self, word: str) -> Graph:
        ids = self._codec.encode(word, NO_SPECIALS)
        graph: Graph = NodesSequence(map(Node, self._model.vocabulary.tokens_of(ids)))
        return graph

    def native_arguments(self) -> dict[str, Any]:
        def claim(word: str) -> list[int]:
            return self._codec.encode(word, NO_SPECIALS)  # Leaves side by side: the word's own children.

        return {
            "tokens": self._model.vocabulary.ordinary_tokens,
            "alphabet": (),
            "grain": _native.Grain.word,
            "claim": claim,
        }


def with_bytes_of(model: Model, characters: Iterable[str]) -> Model:
    return model.with_tokens(BYTES[byte] for byte in sorted(set("".join(characters).encode())))


def warning_about_marks(counts: _native.WordCounts) -> str | None:
    words = counts.words()
    total = sum(count for _, count in words)
    cut = sum(count for word, count in words if unicodedata.category(word[0]).startswith("M"))
    if cut <= _WORRYING_SHARE * total:
        return None
    return (
        f"This model's pattern cuts words at vowel signs and other marks, where {cut / total:.0%} of this text's "
        "words begin, and no token can cross a cut. Change it with --pretokenizer gpt4o, or in Python with "
        "with_pretokenizer('gpt4o')."
    )
