"""Training an imported model further."""

import unicodedata
from collections.abc import Mapping
from itertools import groupby
from typing import Any

from .. import _native
from ..encoding.engines import codec_for
from ..graph import Graph, Node, NodesSequence, UnconnectedGraphs
from ..model.model import Model
from ..model.units import codes_over
from ..model.vocabulary import BYTES
from ..text.specials import NO_SPECIALS
from ..text.splitters import Pretokenizer
from .options import TrainingOptions

_WORRYING_SHARE = 0.05


class EncodedWords:
    """In place of the units. Rank is not replay, so training starts from each word as the model encodes it."""

    def __init__(self, model: Model, engine_name: str) -> None:
        self._model = model.with_settings(pretokenizer=Pretokenizer.of("none"), normalizer=None)
        self._codec = codec_for(self._model, engine_name)
        self._fallback_ids = frozenset(model.vocabulary.fallback_ids.values())

    def graph(self, word: str) -> Graph:
        runs = self._runs(self._codec.encode(word, NO_SPECIALS))
        tokens_of = self._model.vocabulary.tokens_of
        graph: Graph = UnconnectedGraphs(NodesSequence(map(Node, tokens_of(run))) for run in runs)
        return graph

    def _runs(self, ids: list[int]) -> list[list[int]]:
        """A fallback token merges with nothing, so it is a run of its own."""
        runs: list[list[int]] = []
        for is_fallback, group in groupby(ids, self._fallback_ids.__contains__):
            run = list(group)
            runs += [[token_id] for token_id in run] if is_fallback else [run]
        return runs

    def native_arguments(self) -> dict[str, Any]:
        def claim(word: str) -> list[int]:
            ids = self._codec.encode(word, NO_SPECIALS)
            if self._fallback_ids.isdisjoint(ids):
                return ids  # Leaves side by side: the word's own children.
            runs = [codes_over(NodesSequence, [[token_id] for token_id in run]) for run in self._runs(ids)]
            return codes_over(UnconnectedGraphs, runs)

        return {
            "tokens": self._model.vocabulary.ordinary_tokens,
            "alphabet": (),
            "grain": _native.Grain.word,
            "claim": claim,
        }


def with_leaves_for(model: Model, characters: Mapping[str, int], options: TrainingOptions) -> Model:
    """Give ids to the bytes that the model lacks, or under `characters` units to the text's common characters."""
    if model.settings.units != "characters":
        return model.with_tokens(BYTES[byte] for byte in sorted(set("".join(characters).encode())))
    known = model.vocabulary.ids
    # A line end or a tab stays a fallback token, so that old text keeps its ids.
    missing = [each for each in characters if not each.isascii() and each.encode() not in known]
    common = [each for each in missing if characters[each] >= options.min_frequency]
    common.sort(key=lambda each: (-characters[each] * (len(each.encode()) - 1), each))
    if options.vocab_size is not None:
        common = common[: max(options.steps_left_for(model) + 1, 0) // 2]  # The other half is for merges.
    return model.with_alphabet(common)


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
