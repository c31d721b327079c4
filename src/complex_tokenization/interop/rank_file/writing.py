"""Writing for tiktoken."""

import base64
from collections.abc import Mapping
from itertools import pairwise
from typing import Any

from ...base.inexact import InexactError
from ...model.model import Model
from ...model.rule import RankedPairs
from ...model.vocabulary import Vocabulary
from ...rules.rank import Rank, last_pair
from ..dialects import to_tiktoken_pattern
from ..exactness import check_no_fallback_tokens
from .merges import implied_merges


def to_tiktoken_arguments(model: Model) -> dict[str, Any]:
    """Return the arguments of `tiktoken.Encoding`."""
    check_no_fallback_tokens(model)
    pairs = model.rule.as_ranked_pairs(model)
    _check_starts_from_bytes(model)
    _check_special_tokens(model.vocabulary)
    if not _merges_as_tiktoken_does(pairs, model.vocabulary):
        raise InexactError("tiktoken joins any two tokens that make a third, which its merges do not")
    return {
        "pat_str": to_tiktoken_pattern(model.phase.pretokenizer),
        "mergeable_ranks": dict(model.vocabulary.ids),
        "special_tokens": dict(model.vocabulary.specials.ids),
    }


def to_rank_file(ranks: Mapping[bytes, int]) -> bytes:
    return b"".join(b"%s %d\n" % (base64.b64encode(token), rank) for token, rank in ranks.items())


def _check_starts_from_bytes(model: Model) -> None:
    if model.settings.units == "characters":
        raise InexactError(
            "its units are characters, and tiktoken starts from bytes", "Train it with utf8_characters units."
        )
    if model.settings.normalizer:
        remedy = "" if isinstance(model.rule, Rank) else "Train it without one."  # An imported model keeps its own.
        raise InexactError("it has a normalizer", remedy)
    if not model.vocabulary.has_every_byte:
        raise InexactError("it lacks some bytes")


def _check_special_tokens(vocabulary: Vocabulary) -> None:
    for shorter, longer in pairwise(sorted(vocabulary.specials.ids)):
        if longer.startswith(shorter):
            raise InexactError(
                f"its special token {longer!r} begins with {shorter!r}, and tiktoken may find either",
                "Give one of them another text.",
            )


def _merges_as_tiktoken_does(pairs: RankedPairs, vocabulary: Vocabulary) -> bool:
    ranks = {vocabulary.tokens_of(merge): rank for rank, merge in enumerate(pairs.merges)}
    used_ranks = []
    for token in vocabulary.ids:
        if len(token) == 1:
            continue
        pair = last_pair(token, ranks.get)
        if pair:
            used_ranks.append(ranks[pair])
        elif not pairs.ignore_merges:  # Merging never gives this token, and tiktoken would for a whole word.
            return False
    used_merges = [pairs.merges[rank] for rank in sorted(used_ranks)]
    return used_merges == implied_merges(vocabulary.ids)
