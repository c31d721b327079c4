"""Training an imported model further."""

import unicodedata
import warnings
from collections.abc import Collection
from itertools import accumulate, pairwise
from typing import Any

from ..base import _native
from ..encoding.codec import codec_for
from ..graph import Graph, Node, NodesSequence, UnconnectedGraphs
from ..model.model import Model
from ..model.units import codes_over
from ..text.specials import NO_SPECIALS
from ..text.splitters import Pretokenizer
from .fitting import characters_left_as_text, most_common
from .options import TrainingData, TrainingOptions

_WORRYING_SHARE = 0.02
_JOINERS = "\u200c\u200d"


class EncodedWords:
    """In place of the units. Rank is not replay, so training starts from each word as the model encodes it."""

    def __init__(self, model: Model, engine_name: str, new_characters: Collection[str] | None = None) -> None:
        """With `new_characters`, each new token holds some of one of them."""
        self._new_characters = new_characters
        self._model = model.with_settings(pretokenizer=Pretokenizer.of("none"), normalizer=None)
        self._codec = codec_for(self._model, engine_name)
        self._fallback_ids = frozenset(model.vocabulary.fallback_ids.values())

    def graph(self, word: str) -> Graph:
        runs = self._runs(word)
        tokens_of = self._model.vocabulary.tokens_of
        graph: Graph = UnconnectedGraphs(NodesSequence(map(Node, tokens_of(run))) for run in runs)
        return graph

    def _runs(self, word: str) -> list[list[int]]:
        """Cut the word's ids wherever nothing may merge. A fallback token merges with nothing."""
        ids = self._codec.encode(word, NO_SPECIALS)
        is_all_new = self._new_characters is None or all(each in self._new_characters for each in word)
        if is_all_new and self._fallback_ids.isdisjoint(ids):
            return [ids]
        runs = [[ids[0]]]
        for (left, is_left_new), (right, is_right_new) in pairwise(zip(ids, self._are_new(word, ids), strict=True)):
            if (is_left_new or is_right_new) and self._fallback_ids.isdisjoint((left, right)):
                runs[-1].append(right)
            else:
                runs.append([right])
        return runs

    def _are_new(self, word: str, ids: list[int]) -> list[bool]:
        if self._new_characters is None:
            return [True] * len(ids)
        by_byte = [each in self._new_characters for each in word for _ in each.encode()]
        bounds = accumulate(map(len, self._model.vocabulary.tokens_of(ids)), initial=0)
        return [any(by_byte[start:end]) for start, end in pairwise(bounds)]

    def native_arguments(self) -> dict[str, Any]:
        def claim(word: str) -> list[int]:
            runs = self._runs(word)
            if len(runs) == 1:
                return runs[0]  # Leaves side by side: the word's own children.
            sequences = [codes_over(NodesSequence, [[token_id] for token_id in run]) for run in runs]
            return codes_over(UnconnectedGraphs, sequences)

        return {
            "tokens": self._model.vocabulary.ordinary_tokens,
            "alphabet": (),
            "grain": _native.Grain.word,
            "claim": claim,
        }


def with_leaves_for(model: Model, data: TrainingData, options: TrainingOptions) -> Model:
    """Give ids to the bytes that the model lacks, or under `characters` units to the text's common characters."""
    characters = data.characters(model.phase)
    if model.settings.units != "characters":
        return model.with_bytes("".join(characters).encode())
    known = model.vocabulary.ids
    # A line end or a tab stays a fallback token, so that old text keeps its ids.
    missing = [each for each in characters if not each.isascii() and each.encode() not in known]
    common = [each for each in missing if characters[each] >= options.fewest_occurrences]
    if options.character_coverage is not None:
        covered = set(most_common(characters_left_as_text(model, data), options.character_coverage))
        common = [each for each in common if each in covered]
    common.sort(key=lambda each: (-characters[each] * (len(each.encode()) - 1), each))
    if options.vocab_size is not None:
        common = common[: max(options.steps_left_for(model) + 1, 0) // 2]  # The other half is for merges.
    return model.with_alphabet(common)


def is_mark_or_joiner(character: str) -> bool:
    return unicodedata.category(character).startswith("M") or character in _JOINERS


def pattern_for(counts: _native.WordCounts, pretokenizer: Pretokenizer) -> Pretokenizer:
    """Return the pattern's wider form if many of the words that it cut begin with a mark or a joiner."""
    words = counts.words()
    total = sum(count for _, count in words)
    cut = sum(count for word, count in words if is_mark_or_joiner(word[0]))
    if cut <= _WORRYING_SHARE * total:
        return pretokenizer
    widened = pretokenizer.widened()
    if widened == pretokenizer:
        warnings.warn(
            f"The pattern {pretokenizer} cuts at this text's marks, where {cut / total:.0%} of its words begin, and "
            "has no wider form. No token can cross a cut.",
            stacklevel=2,
        )
    return widened
