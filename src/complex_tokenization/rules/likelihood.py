"""The `likelihood` rule of Unigram models: the spelling whose scores have the highest sum.

native/segment/likelihood.cpp is its twin.
"""

import re
import struct
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from math import exp, log

from ..base import _native
from ..graph import Graph, graph_of_words, words_of
from ..models import BYTES, Model, Rule, Vocabulary

# Our own scores are multiples of this. Their sums are then exact in 32 bits too, however a library adds them.
SCORE_STEP = 1 / 64
LARGEST_SCORE = 10_000

_UNKNOWN_PENALTY = 10
_LARGEST_FLOAT_SUM = 100_000  # From there, sentencepiece counts from 0 again.

Ending = tuple[int, float, bool]  # Where a token starts, its score, and whether the vocabulary has it.


@dataclass(frozen=True)
class Likelihood(Rule):
    """A character that is no token scores the lowest score less 10. It becomes the unknown token, or else its bytes."""

    sums_floats: bool = False  # In 32 bits and over the whole text, as sentencepiece does.
    cuts_at_spaces: bool = False  # Each space begins a word, as under the Metaspace of tokenizers.

    name = "likelihood"
    variant = "Unigram"
    needs_every_byte = False
    takes_scripts = False

    def check(self, model: Model) -> None:
        check_whole_characters(model)
        scores = model.vocabulary.scores
        if not scores or not all(-LARGEST_SCORE <= score <= LARGEST_SCORE for score in scores):
            raise ValueError(f"the likelihood rule needs scores from {-LARGEST_SCORE:,} to {LARGEST_SCORE:,}")
        if model.vocabulary.lacking_bytes:
            raise ValueError("the likelihood rule needs an unknown token, or all bytes")

    def stages(self, graph: Graph, model: Model) -> Iterator[Graph]:
        words = [bytes(word).decode() for word in words_of(graph)]
        if self.sums_floats:
            words = ["".join(words)]
        elif self.cuts_at_spaces:
            words = [part for word in words for part in re.split("(?= )", word)]
        yield graph_of_words(likeliest_spelling(word, model.vocabulary, self.sums_floats) for word in words)

    def native(self, model: Model) -> _native.Rule:
        vocabulary = model.vocabulary
        return _native.Rule.likelihood(vocabulary.scores, vocabulary.unknown_id, self.sums_floats, self.cuts_at_spaces)

    def native_splitter(self, model: Model) -> _native.Splitter:
        """With rounded sums, a word's spelling depends on the text before it."""
        return _native.Splitter([]) if self.sums_floats else super().native_splitter(model)


def check_whole_characters(model: Model) -> None:
    if not model.settings.is_plain("characters"):
        raise ValueError(f"the {model.rule.name} rule needs characters units, and no variant or script")
    if not _native.is_utf8(b" ".join(token for token in model.vocabulary.ids if len(token) > 1)):
        raise ValueError(f"the {model.rule.name} rule needs tokens of whole characters")


def has_exact_sums(vocabulary: Vocabulary) -> bool:
    return all((score / SCORE_STEP).is_integer() for score in set(vocabulary.scores))


def endings(word: str, end: int, vocabulary: Vocabulary) -> list[Ending]:
    """Return what may end there, the longest first."""
    starts = range(max(end - vocabulary.longest_token, 0), end)
    ids = ((start, vocabulary.ids.get(word[start:end].encode())) for start in starts)
    found = [(start, vocabulary.scores[token_id], True) for start, token_id in ids if token_id is not None]
    if not found or found[-1][0] != end - 1:
        found.append((end - 1, vocabulary.lowest_score - _UNKNOWN_PENALTY, False))
    return found


def likeliest_spelling(word: str, vocabulary: Vocabulary, sums_floats: bool) -> list[bytes]:
    """On a tie, the last token is the longest."""
    rounded = _as_float32 if sums_floats else float
    totals = [0.0]
    choices: list[Ending] = []
    origin, offset = 0, 0.0  # The totals before the first are larger by the second.
    for end in range(1, len(word) + 1):
        options = endings(word, end, vocabulary)
        sums = [rounded(rounded(score) + totals[start]) - offset * (start < origin) for start, score, _ in options]
        choices.append(options[sums.index(max(sums))])
        totals.append(max(sums))
        if sums_floats and abs(totals[end]) > _LARGEST_FLOAT_SUM:
            origin, offset, totals[end] = end, totals[end], 0.0
    return _traced_back(word, vocabulary, lambda end: choices[end - 1])


def sampled_spelling(word: str, vocabulary: Vocabulary, alpha: float, draw: Callable[[int], float]) -> list[bytes]:
    """Its chance goes by its probability to the power of `alpha`. `draw` gives a number from 0 to 1 for a byte."""
    totals = [0.0]  # The logarithm of the sum over all spellings up to each place.
    for end in range(1, len(word) + 1):
        logs = [totals[start] + alpha * score for start, score, _ in endings(word, end, vocabulary)]
        totals.append(max(logs) + log(sum(exp(each - max(logs)) for each in logs)))

    def choose(end: int) -> Ending:
        left = draw(len(word[:end].encode()))
        for ending in endings(word, end, vocabulary):
            left -= exp(totals[ending[0]] + alpha * ending[1] - totals[end])
            if left < 0:
                break
        return ending

    return _traced_back(word, vocabulary, choose)


def _traced_back(word: str, vocabulary: Vocabulary, choose: Callable[[int], Ending]) -> list[bytes]:
    """Unknown characters side by side are one token."""
    tokens: list[bytes] = []
    end = len(word)
    follows_unknown = False
    while end:
        start, _, is_known = choose(end)
        token = word[start:end].encode()
        if not is_known and vocabulary.unknown_id is None:
            tokens += (BYTES[byte] for byte in reversed(token))
        else:
            tokens.append(token + tokens.pop() if follows_unknown and not is_known else token)
        follows_unknown = not is_known
        end = start
    return tokens[::-1]


def _as_float32(number: float) -> float:
    return float(struct.unpack("f", struct.pack("f", number))[0])
