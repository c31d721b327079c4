"""Refining: keeping the tokens that save a text most, when it is segmented into the fewest tokens."""

from collections.abc import Iterable
from dataclasses import replace
from math import ceil

import numpy as np
from numpy.typing import NDArray

from ..base import _native, one_of, progress_bar
from ..corpus.corpus import Corpus, Counts
from ..corpus.texts import Texts, counts_of
from ..models import BYTES, CountSettings, Kind, Model, Settings, Units
from ..models.safe_cuts import with_harmless_cuts
from ..rules.fewest import Fewest, Span, fewest_counts, fewest_spans
from ..rules.unigram import Unigram, scores_of
from ..training.data import source_stats, weighted_graphs
from ..training.learner import SourceStats
from ..training.options import TrainingOptions
from ..training.required import checked_texts, with_whole_tokens
from .shrinking import keeping

_DROPPED_SHARE = 0.3  # Of the excess, in a round.
_RETURNED_SHARES = (0.1, 0.05)
_DISCOUNT = 3  # Uses. A token was learned because this text has it, so new text has it less often.


class ReferenceLossScorer:
    """The twin of native/segment/loss_scorer.cpp, by brute force."""

    def __init__(self, texts: Iterable[tuple[bytes, int]], model: Model) -> None:
        self._texts = list(texts)
        self._vocabulary = model.vocabulary

    def score(self, in_use: bytes, with_unused: bool, threads: int) -> tuple[list[int], list[int]]:
        """Return two numbers for each id. `in_use` has a flag for each.

        For a token in use: its uses, and summed over those, how many more tokens the text needs without that one use.
        With `with_unused`, for another: at how many places it would save tokens, and summed over those, how many.
        """
        ids = self._vocabulary.ids
        used = {token for token, token_id in ids.items() if in_use[token_id]}
        uses = [0] * len(self._vocabulary)
        losses = [0] * len(self._vocabulary)
        for text, weight in self._texts:
            changes = _losses(text, used)
            if with_unused:
                changes |= self._savings(text, used)
            for (start, end), change in changes.items():
                token_id = ids[text[start:end]]
                uses[token_id] += weight
                losses[token_id] += weight * change
        return uses, losses

    def _savings(self, text: bytes, used: set[bytes]) -> dict[Span, int]:
        after = fewest_counts(text, used)
        savings = {}
        for start in range(len(text)):
            before = fewest_counts(text[:start], used)[0]
            for end in range(start + 1, len(text) + 1):
                saved = after[0] - (before + 1 + after[end])
                if saved > 0 and text[start:end] in self._vocabulary.ids:
                    savings[start, end] = saved
        return savings


def _losses(text: bytes, used: set[bytes]) -> dict[Span, int]:
    fewest = fewest_counts(text, used)[0]
    losses = dict.fromkeys(fewest_spans(text, used), 0)
    for start, end in losses:
        if end - start > 1:  # A byte is never dropped.
            losses[start, end] = fewest_counts(text, used, without=(start, end))[0] - fewest
    return losses


def scorer_for(model: Model, words: _native.WordCounts, engine: str) -> _native.LossScorer | ReferenceLossScorer:
    units = Units(model)
    if engine == "native":
        return _native.LossScorer(words, **units.native_arguments(), connected=model.phase.connected)
    texts = [(bytes(graph), count) for graph, count in weighted_graphs(words, units, model.phase)]
    return ReferenceLossScorer(texts, model)


def rule_for(model: Model, rule: str | None) -> str:
    """By default it is the one that exports, if the model can take that."""
    if rule is None:
        return Fewest.name if model.settings.scripts else Unigram.name
    if one_of("rule", rule, (Fewest.name, Unigram.name)) == Unigram.name and model.settings.scripts:
        problem = "The unigram rule spells plain bytes, and this model's scripts take characters apart"
        raise ValueError(f"{problem}. Train it without scripts, or leave the choice of the rule to refining.")
    return rule


def as_pool(model: Model, rule: str, options: TrainingOptions) -> Model:
    """Return the model's tokens and the required ones under the fewest rule, for refinement to choose from."""
    # With no merges left to tell the phase by, the settings become that phase's.
    model = model.in_phase(model.phase)
    own_ids = tuple(range(len(model.vocabulary)))
    unscored = replace(model.vocabulary, scores=())
    pool = replace(model, vocabulary=unscored, rule=Fewest(), trained=True, parent_ids=own_ids)
    if rule == Unigram.name:
        pool = _on_bytes(pool)
    if not pool.vocabulary.has_every_byte:
        raise ValueError("This model lacks some bytes, and the fewest rule needs them all. rule='unigram' adds them.")
    return with_whole_tokens(pool, checked_texts(options.required, pool, options.max_token_bytes), options.covered)


def size_of(pool: Model) -> int:
    return len(pool.vocabulary) - len(pool.vocabulary.ids_of_kind(Kind.UNUSED))


def refined(
    model: Model, texts: Texts | Corpus, rule: str | None, options: TrainingOptions, engine: str
) -> tuple[Model, list[SourceStats]]:
    model.check_is_lossless("refining")
    rule = rule_for(model, rule)
    pool = as_pool(model, rule, options)
    lowest = len(pool.base_ids().union(pool.required_ids))
    if not lowest <= options.size <= size_of(pool):
        advice = "For more, train it larger first."
        if options.size < lowest:
            advice = "It keeps every base token, and those that you require."
        reach = f"this model can be refined to between {lowest} and {size_of(pool)} tokens"
        raise ValueError(f"`vocab_size={options.size}` is out of reach: {reach}. {advice}")
    counts = counts_of(texts, CountSettings.of(model), options.thread_count, options.progress)
    selection = _Selection(pool, counts, engine, options.thread_count)
    with progress_bar(options.progress, "Refining", "rounds") as advance:
        for share in (0, *_RETURNED_SHARES):
            selection.return_best(ceil(share * options.size))
            while (excess := int(selection.in_use.sum()) - options.size) > 0:
                count = max(ceil(_DROPPED_SHARE * excess), options.size // 100)
                selection.drop_worst(min(excess, count))
                advance(1)
    result = keeping(pool, np.flatnonzero(selection.in_use).tolist())
    result = replace(result, parent_ids=tuple(old for old in result.parent_ids if old < len(model.vocabulary)))
    if rule == Unigram.name:
        result = _as_unigram(result, selection.uses())
    del selection  # Its memory is needed for encoding the sources.
    return result, source_stats(result, counts.ingredients, engine, options.thread_count)


def _on_bytes(model: Model) -> Model:
    """Make every byte an ordinary token. One that the model lacks takes the next id."""
    vocabulary = model.vocabulary
    kinds = dict(vocabulary.kinds)
    for byte, token_id in vocabulary.fallback_ids.items():
        del kinds[token_id]
        if byte in vocabulary.ids:
            kinds[token_id] = Kind.UNUSED
    if model.settings.has_space_marker:  # That, and how tokens are found beside it, is SentencePiece's alone.
        model = model.with_settings(normalizer=None)
        vocabulary = replace(vocabulary, matching={})
    vocabulary = replace(vocabulary, kinds=kinds).with_tokens(BYTES)
    return replace(model, vocabulary=vocabulary)


def _as_unigram(model: Model, uses: list[int]) -> Model:
    """tokenizers cannot run a pattern before such a model. So the pattern has shaped the tokens, and is done."""
    vocabulary = replace(model.vocabulary, scores=scores_of(uses))
    settings = Settings("utf8", normalizer=model.settings.normalizer)
    return with_harmless_cuts(replace(model, settings=settings, vocabulary=vocabulary, rule=Unigram(), alphabet=()))


class _Selection:
    """The tokens that are in use."""

    def __init__(self, model: Model, counts: Counts, engine: str, threads: int) -> None:
        pretokenizer = model.phase.pretokenizer
        self._scorer = scorer_for(model, counts.words(pretokenizer), engine)
        self._unweighted = counts.unweighted and scorer_for(model, counts.unweighted.words(pretokenizer), engine)
        self._threads = threads
        self.in_use = np.ones(len(model.vocabulary), bool)
        self.in_use[model.vocabulary.ids_of_kind(Kind.UNUSED)] = False
        self._optional = self.in_use.copy()
        self._optional[[*model.base_ids(), *model.required_ids]] = False

    def uses(self) -> list[int]:
        """Return how often the text uses each of the tokens."""
        all_uses, _ = self._scorer.score(self.in_use.tobytes(), False, self._threads)
        return list(np.asarray(all_uses)[self.in_use].tolist())

    def drop_worst(self, count: int) -> None:
        ranked = self._ranked(np.flatnonzero(self._optional & self.in_use), with_unused=False)
        self.in_use[ranked[:count]] = False

    def return_best(self, count: int) -> None:
        if count:
            ranked = self._ranked(np.flatnonzero(self._optional & ~self.in_use), with_unused=True)
            self.in_use[ranked[::-1][:count]] = True

    def _ranked(self, ids: NDArray[np.intp], with_unused: bool) -> NDArray[np.intp]:
        """Return these ids from the least worth to the most, and on a tie the later learned first."""
        all_uses, all_losses = self._scorer.score(self.in_use.tobytes(), with_unused, self._threads)
        uses = np.asarray(all_uses)[ids]
        losses = np.asarray(all_losses)[ids]
        real_uses = uses
        if self._unweighted:
            real_uses = np.asarray(self._unweighted.score(self.in_use.tobytes(), with_unused, self._threads)[0])[ids]
        worth = losses * np.maximum(real_uses - _DISCOUNT, 0) / np.maximum(real_uses, 1)
        return ids[np.lexsort((-ids, uses, worth))]
