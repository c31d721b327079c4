"""Choosing the tokens that serve a text's languages, from a vocabulary that serves many more."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping
from math import exp, fsum, log
from typing import NamedTuple

from ..corpus.corpus import Counts, token_frequencies
from ..models import Kind, Model, ids_under
from ..text import COMMON, script_of
from .shrinking import shrunk_to

_LEAST_SHARE = 0.005  # Of the text's letters, for a script to be one of its own.
_RUN = 3  # Characters.
_COST_OF_A_STRANGE_RUN = 0.5  # In nats.
# A logarithm's last bit depends on the system. A multiple of this step adds to scores exactly, so ties stay ties.
_LOG_STEP = 2.0**-36


class Trimmed(NamedTuple):
    model: Model  # Its `parent_ids` are the old ids.
    scripts: list[str]
    lost_used: int  # How many tokens that the text uses had to go.
    lost_characters: int  # Likewise of those for single characters, without which text becomes unknown.


def trimmed(model: Model, counts: Counts, size: int, protected: Collection[int], threads: int) -> Trimmed:
    vocabulary = model.vocabulary
    merges = model.rule.merges_by_token(model)
    base_ids = model.base_ids() - set(model.alphabet)
    if vocabulary.unknown_id is not None:  # A byte is one more character to such a model.
        base_ids.difference_update(vocabulary.ids.values())
    kept = ids_under({*base_ids, *model.required_ids, *protected}, merges)
    if not len(kept) <= size < len(vocabulary) - len(set(vocabulary.ids_of_kind(Kind.UNUSED)) - kept):
        sizes = f"from {len(kept):,} to under {len(vocabulary):,} tokens"
        raise ValueError(f"`vocab_size={size}` is out of reach: this model can be trimmed to {sizes}.")
    ranking = _Ranking(model, counts, threads)
    for token_id in ranking:
        if len(kept) == size:
            break
        if token_id not in kept:
            needed = ids_under([token_id], merges) - kept
            kept |= needed if len(kept) + len(needed) <= size else set()
    result = shrunk_to(model, kept)
    return Trimmed(result, ranking.scripts, len(set(ranking.used) - kept), len(set(ranking.characters) - kept))


class _Ranking:
    """Iterating gives the ids, those that are needed most first."""

    def __init__(self, model: Model, counts: Counts, threads: int) -> None:
        self._model = model
        vocabulary = model.vocabulary
        self._texts = {token_id: token.decode(errors="ignore") for token, token_id in vocabulary.ids.items()}
        words = counts.words(model.phase.pretokenizer)
        self._occurrences = words.pieces(clusters=False)
        if not self._occurrences:
            raise ValueError("The text is empty. Give it some of each language that the model is to serve.")
        letters: Counter[str] = Counter()
        for character, count in self._occurrences.items():
            letters[script_of(character)] += count
        del letters[COMMON]
        self.scripts = [script for script, count in letters.most_common() if count >= _LEAST_SHARE * letters.total()]
        self._runs = {run for word, _ in words.words() for run in _runs_of(word)}
        uses = token_frequencies(model, counts, "native", threads).tolist()
        self.used = sorted((each for each in self._texts if uses[each]), key=lambda each: -uses[each])
        # WordPiece has a token for a character that begins a word, and one for it within.
        space = " " if model.rule.name == "wordpiece" else ""
        singles = (each for each, text in self._texts.items() if len(text.removeprefix(space)) == 1)
        self.characters = [] if vocabulary.unknown_id is None else list(singles)

    def __iter__(self) -> Iterator[int]:
        occurrences = {each: self._occurrences.get(self._texts[each][-1], 0) for each in self.characters}
        yield from sorted(filter(occurrences.get, self.characters), key=lambda each: -occurrences[each])
        yield from self.used
        yield from (each for each in self.characters if self._scripts_of(each).issubset(self.scripts))
        yield from self.characters
        if self._model.vocabulary.scores:  # What an unknown character scores follows from the lowest.
            yield min(self._texts, key=self._model.vocabulary.scores.__getitem__)
        by_scripts = defaultdict(list)
        for token_id in self._texts:
            by_scripts[self._scripts_of(token_id)].append(token_id)
        # The model saw far more of some scripts than of others, so a token is weighed against those of its own.
        offsets = {scripts: self._log_of_total(ids) for scripts, ids in by_scripts.items()}
        yield from sorted(self._texts, key=lambda each: self._unlikeliness(each, offsets))

    def _log_of_total(self, ids: list[int]) -> float:
        total = fsum(exp(-self._rarity(each)) for each in ids)
        return round(log(max(total, _LEAST_SHARE)) / _LOG_STEP) * _LOG_STEP

    def _scripts_of(self, token_id: int) -> frozenset[str]:
        return frozenset(map(script_of, self._texts[token_id])) - {COMMON}

    def _rarity(self, token_id: int) -> float:
        """In nats. Without scores, the earlier token is the more frequent."""
        is_scored = self._model.rule.name == "likelihood"
        return max(-self._model.vocabulary.scores[token_id], 0) if is_scored else log(token_id + 1)

    def _unlikeliness(self, token_id: int, offsets: Mapping[frozenset[str], float]) -> tuple[bool, float]:
        """Of a script's tokens, many are of other languages. Those have runs of characters that the text lacks."""
        scripts = self._scripts_of(token_id)
        rarity = self._rarity(token_id) + offsets[scripts]
        strange_runs = sum(run not in self._runs for run in _runs_of(self._texts[token_id]))
        return not scripts.issubset(self.scripts), rarity + _COST_OF_A_STRANGE_RUN * strange_runs


def _runs_of(text: str) -> Iterator[str]:
    text = text.lower()
    return (text[start : start + _RUN] for start in range(len(text) - _RUN + 1))
