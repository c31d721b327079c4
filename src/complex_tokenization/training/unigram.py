"""Training a Unigram model by likelihood: seed the candidates, estimate their probabilities, and prune."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from math import ceil, inf, log

import numpy as np
from numpy.typing import NDArray

from ..base import _native, progress_bar, warn
from ..corpus.corpus import Corpus, Counts
from ..corpus.texts import Texts
from ..models import BYTES, Model, Vocabulary
from ..models.safe_cuts import with_harmless_cuts
from ..rules import Likelihood, Replay
from ..rules.likelihood import SCORE_STEP
from ..text import SPACE_MARKER
from .data import CountedText, counts_for, source_stats
from .learner import Learner
from .options import NoRoomError, Steps, TrainingOptions
from .required import checked_texts, with_required

Numbers = NDArray[np.float64]

SEEDS_PER_TOKEN = 6
KEPT_SHARE = 0.75  # In each round.
DISCOUNT = 1.0  # Uses. A candidate was found because this text has it, so new text has it less often.
LAST_ESTIMATES = 2

_LONGEST = _native.MAX_CANDIDATE_CHARACTERS
_LEAST_USES = 0.5
_LOG_2 = 0.6931471805599453
# No token holds these, as SentencePiece's file could not: it decodes the first as a space, and refuses the second.
_SPELLED_IN_BYTES = frozenset((SPACE_MARKER, "\0"))


def train(learner: Learner, texts: Texts | Corpus, options: TrainingOptions, engine: str) -> None:
    model = learner.model
    if model.trained:
        problem = "A Unigram model is trained once"
        raise ValueError(f"{problem}. Train a new one, or give this more tokens with `ctok adapt`.")
    for name in ("num_merges", "character_coverage", "on_merge"):
        if getattr(options, name) is not None:
            raise ValueError(f"A Unigram model takes no `{name}`. Leave it out, and give the size as `vocab_size`.")
    required = [*checked_texts(options.required, model, options.max_token_bytes), *options.covered]
    required += _added_texts(model)
    smallest = len(with_required(model, required, engine).vocabulary)
    if options.size < smallest:
        needed = "the base tokens, and those that you require" if required else "the base tokens"
        raise NoRoomError(f"`vocab_size={options.size}` cannot hold {needed}. The smallest possible is {smallest}.")
    with learner.training():
        counts = counts_for(model, texts, options)
        result = trained(model, counts, merged_seeds(model, counts, options, engine), required, options, engine)
        learner.start_from(result)
        learner.dropped_shares = [counts.dropped_share]
        learner.source_stats = source_stats(result, counts.ingredients, engine, options.thread_count)
    if len(result.vocabulary) < options.size:
        short = f"Training stopped at a vocabulary of {len(result.vocabulary)}, short of `vocab_size={options.size}`"
        warn(f"{short}, because no candidate is left. Train on more text to go further.")


def _added_texts(model: Model) -> list[str]:
    """Return those of the tokens that `add_tokens` gave an untrained model. They keep their ids."""
    return [token.decode() for token in model.vocabulary.ids if len(token) > 1]


def merged_seeds(model: Model, counts: Counts, options: TrainingOptions, engine: str) -> list[str]:
    """Return the tokens of a larger BPE model. Merging heeds the thresholds, and leaves e-mail addresses out."""
    text = CountedText(counts, engine)
    parent = Model(model.settings, Vocabulary(), Replay()).with_alphabet(text.characters(model.phase))
    size = min(len(parent.vocabulary) + SEEDS_PER_TOKEN * options.size, _native.MAX_VOCABULARY)
    merging = replace(options, vocab_size=size)
    steps = Steps(*text.engine(parent, parent.phase, merging).run(merging.steps_left_for(parent)))
    return [token.decode() for token in steps.new_tokens]


def trained(
    model: Model, counts: Counts, seeds: Iterable[str], required: Sequence[str], options: TrainingOptions, engine: str
) -> Model:
    """Return the model with the best of the seeds, of the text's characters, and with the required texts."""
    selection = _Selection(model, CountedText(counts, engine), seeds, required, options)
    base_size = len(model.vocabulary) - len(_added_texts(model))  # Those count among the wanted texts.
    size = options.size - base_size - len(selection.wanted.difference(selection.texts))
    rounds = ceil(log(max(selection.size / max(size, 1), 1)) / -log(KEPT_SHARE))
    with progress_bar(options.progress, "Pruning", "rounds", rounds) as advance:
        selection.estimate()
        while selection.size > size:
            selection.estimate()
            selection.prune(selection.size - max(int(KEPT_SHARE * selection.size), size))
            advance(1)
    for _ in range(LAST_ESTIMATES):
        selection.estimate()

    scores = np.round(selection.scores() / SCORE_STEP) * SCORE_STEP
    kept = len(BYTES) + np.flatnonzero(selection.in_use[len(BYTES) :])
    kept = kept[np.argsort(-scores[kept], kind="stable")]
    score_of = dict(zip(BYTES, scores, strict=False)) | {selection.texts[each].encode(): scores[each] for each in kept}
    vocabulary = model.vocabulary.with_tokens(score_of)
    lowest = scores[selection.in_use].min()
    scores_by_id = tuple(float(score_of.get(token, lowest)) for token in vocabulary.ordinary_tokens)
    vocabulary = replace(vocabulary, scores=scores_by_id)
    # The other libraries cannot run a pattern before such a model. So the pattern has shaped the tokens, and is done.
    result = with_harmless_cuts(replace(model, vocabulary=vocabulary, rule=Likelihood(), trained=True))
    return with_required(result, required, engine)


def portable_log(numbers: Numbers) -> Numbers:
    """The last bit of NumPy's logarithm depends on the processor, and could decide between two candidates."""
    fractions, exponents = np.frexp(numbers)
    ratios = (fractions - 1) / (fractions + 1)
    series = np.polyval(2 / np.arange(35, 0, -2), ratios * ratios)  # That of the inverse hyperbolic tangent.
    return np.where(numbers > 0, ratios * series + exponents * _LOG_2, -np.inf)


class _Selection:
    """The candidates: first the bytes, which always stay, then the other characters, and then the longer texts."""

    def __init__(
        self, model: Model, data: CountedText, seeds: Iterable[str], required: Sequence[str], options: TrainingOptions
    ) -> None:
        occurrences = data.characters(model.phase)
        characters = sorted(each for each in occurrences if not each.isascii())
        self.wanted = {text for each in required for text in (each, *each)}
        too_rare = {each for each in characters if occurrences[each] < options.fewest_occurrences}
        too_long = {each for each in characters if len(each.encode()) > options.max_token_bytes}
        in_bytes = too_rare.union(too_long, _SPELLED_IN_BYTES) - self.wanted
        spellable = {*map(chr, range(0x80)), *characters} - in_bytes
        sized = (text for text in dict.fromkeys([*seeds, *required]) if 1 < len(text) <= _LONGEST)
        longer = [text for text in sized if spellable.issuperset(text) and text not in model.vocabulary.specials.ids]
        self.texts = [*(byte.decode(errors="ignore") for byte in BYTES), *characters, *longer]
        self._first_longer = len(BYTES) + len(characters)
        self.in_use = np.array([text not in in_bytes or text.isascii() for text in self.texts])
        self._is_optional = np.array([text not in self.wanted for text in self.texts])
        self._is_optional[: len(BYTES)] = False
        self._byte_counts = np.array([len(text.encode()) for text in self.texts[: self._first_longer]])
        index_of = {text: index for index, text in enumerate(self.texts[: self._first_longer])}
        self._characters = np.array([index_of[each] for text in longer for each in text], np.int64)
        self._owners = self._first_longer + np.repeat(np.arange(len(longer)), list(map(len, longer)))

        tokens = [*BYTES, *(text.encode() for text in self.texts[len(BYTES) :])]
        all_words = [each.words(model.phase.pretokenizer) for each in (data.counts, data.counts.unweighted) if each]
        is_native = data.engine_name == "native"
        self._lattices = [
            _native.Lattice(words, tokens) if is_native else ReferenceLattice(words.words(), tokens)
            for words in all_words
        ]
        self._scales = [2.0 ** (61 - words.total_bytes.bit_length()) for words in all_words]
        self._threads = options.thread_count
        self._uses = self._real_uses = np.ones(len(tokens))

    @property
    def size(self) -> int:
        """How many are in use, beside the bytes."""
        return int(self.in_use.sum()) - len(BYTES)

    def _probabilities(self) -> Numbers:
        """A character that is out is in no other token, so any probability serves for its one spelling."""
        uses = np.maximum(self._uses, _LEAST_USES) * self.in_use
        probabilities: Numbers = np.maximum(uses / uses.sum(), 1e-9 * self.in_use)
        probabilities[: self._first_longer][~self.in_use[: self._first_longer]] = 1
        return probabilities

    def scores(self) -> Numbers:
        return portable_log(self._probabilities())

    def estimate(self) -> None:
        """One step of expectation and maximization."""
        probabilities = self._probabilities()
        scaled = zip(self._lattices, self._scales, strict=True)
        uses = [lattice.expected_uses(probabilities, scale, self._threads) / scale for lattice, scale in scaled]
        self._uses, self._real_uses = uses[0], uses[-1]

    def prune(self, count: int) -> None:
        """Drop those without which the text loses the least likelihood. A character goes after all that hold it."""
        scores = self.scores()
        without = self._lattices[0].best_without(scores)
        without[: self._first_longer] = self._byte_counts * -portable_log(np.array([self.size + len(BYTES)]))
        with np.errstate(invalid="ignore"):
            worth = self._uses * np.maximum(scores - without, 0)
        worth *= np.maximum(self._real_uses - DISCOUNT, 0) / np.maximum(self._real_uses, DISCOUNT)
        worth[~self._is_optional] = np.inf
        holds = self.in_use[self._owners]
        np.maximum.at(worth, self._characters[holds], worth[self._owners[holds]])
        candidates = np.flatnonzero(self.in_use & self._is_optional)
        is_character = candidates < self._first_longer
        order = np.lexsort((-candidates, self._uses[candidates], is_character, worth[candidates]))
        self.in_use[candidates[order[:count]]] = False


class ReferenceLattice:
    """Every way to spell some counted words in candidate tokens. It is the twin of native/segment/lattice.cpp."""

    def __init__(self, words: Iterable[tuple[str, int]], candidates: Sequence[bytes]) -> None:
        self._words = list(words)
        self._size = len(candidates)
        self._ids = {token.decode(): index for index, token in enumerate(candidates) if _native.is_utf8(token)}

    def _endings(self, word: str, end: int) -> Iterator[tuple[int, int]]:
        """Yield the start and the index of each candidate that ends there, the longest first."""
        for start in range(max(end - _LONGEST, 0), end):
            if word[start:end] in self._ids:
                yield start, self._ids[word[start:end]]

    def expected_uses(self, probabilities: Numbers, scale: float, threads: int) -> NDArray[np.int64]:
        """Return how often each is used if words are spelled at random, by probability. That is times `scale`."""
        uses = np.zeros(self._size, np.int64)
        for word, count in self._words:
            # Forward: among the spellings up to each place, the share that ends with each candidate.
            sums = [1.0]
            shares = []
            for end in range(1, len(word) + 1):
                endings = self._endings(word, end)
                parts = [(start, index, sums[start] * probabilities[index]) for start, index in endings]
                total = 0.0
                for _, _, part in parts:
                    total += part
                shares += [(start, end, index, part * (1 / total)) for start, index, part in parts]
                sums.append(total)
                if not 2.0**-300 <= total <= 2.0**300:  # A power of two changes no ratio.
                    recent = slice(max(end - _LONGEST, 0), None)
                    sums[recent] = [each * (2.0**-300 if total > 1 else 2.0**300) for each in sums[recent]]
            # Backward: how often a token ends at each place.
            ending_at = [0.0] * len(word) + [scale * count]
            for start, end, index, share in reversed(shares):
                ending_at[start] += ending_at[end] * share
                uses[index] += int(ending_at[end] * share)
        return uses

    def best_without(self, scores: Numbers) -> Numbers:
        """Return for each candidate the best score of its text in other ones."""
        results = np.full(self._size, -inf)
        for text, own in self._ids.items():
            best = [0.0]
            for end in range(1, len(text) + 1 if scores[own] > -inf else 0):
                others = (best[start] + scores[index] for start, index in self._endings(text, end) if index != own)
                best.append(max(others, default=-inf))
                results[own] = best[end]
        return results
