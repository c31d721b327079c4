"""Writing for tiktoken."""

import base64
from collections.abc import Mapping
from itertools import pairwise
from typing import Any

from ...base import _native
from ...base.errors import InexactError
from ...model.model import Model
from ...model.rule import RankedPairs
from ...model.vocabulary import Vocabulary
from ...rules.rank import Rank
from ..dialects import to_tiktoken_pattern
from ..newer_characters import newer_in
from .ranks import implied_merges


def to_tiktoken_arguments(model: Model) -> dict[str, Any]:
    """Return the arguments of `tiktoken.Encoding`."""
    pairs = model.rule.as_ranked_pairs(model)
    _check_starts_from_bytes(model)
    _check_special_tokens(model.vocabulary)
    if not _merges_as_tiktoken_does(pairs, model.vocabulary):
        raise InexactError("tiktoken joins any two tokens that make a third, which its merges do not")
    return {
        "pat_str": to_tiktoken_pattern(model.phase.pretokenizer, newer_in(model.vocabulary)),
        "mergeable_ranks": dict(model.vocabulary.ids),
        "special_tokens": dict(model.vocabulary.specials.ids),
    }


def to_rank_file(ranks: Mapping[bytes, int]) -> bytes:
    return b"".join(b"%s %d\n" % (base64.b64encode(token), rank) for token, rank in ranks.items())


def _check_starts_from_bytes(model: Model) -> None:
    is_imported = isinstance(model.rule, Rank)  # It keeps its settings.
    if model.settings.units == "characters":
        remedy = "" if is_imported else "Train it with utf8_characters units."
        raise InexactError("its units are characters, and tiktoken starts from bytes", remedy)
    if model.settings.normalizer:
        raise InexactError("it has a normalizer", "" if is_imported else "Train it without one.")
    if model.vocabulary.fallback_ids:
        raise InexactError("it has fallback tokens for bytes, which would be taken for ordinary ones there")
    if not model.vocabulary.has_every_byte:
        raise InexactError("it lacks some bytes")


def _check_special_tokens(vocabulary: Vocabulary) -> None:
    early = [text for text in vocabulary.specials.ids if not vocabulary.matching_of(text).is_late]
    for text, matching in vocabulary.matching.items():
        if matching.lstrip or matching.rstrip:
            raise InexactError(f"its added token {text!r} takes the spaces beside it")
        if any(_can_overlap(text, other) for other in early):
            raise InexactError(f"its added token {text!r} is found only after the others")
    for shorter, longer in pairwise(sorted(vocabulary.specials.ids)):
        if longer.startswith(shorter):
            raise InexactError(
                f"its special token {longer!r} begins with {shorter!r}, and tiktoken may find either",
                "Give one of them another text.",
            )


def _can_overlap(late: str, early: str) -> bool:
    endings = (late[start:] for start in range(1, len(late)))
    return early in late or any(early.startswith(ending) for ending in endings)


def _merges_as_tiktoken_does(pairs: RankedPairs, vocabulary: Vocabulary) -> bool:
    last_pairs = _native.last_pairs_by_merge(vocabulary.ordinary_tokens, pairs.merges, False)
    used = {pair for pair in last_pairs if pair}
    # tiktoken would give a token that merging never does, for a whole word.
    if not pairs.ignore_merges and len(used) < sum(len(token) > 1 for token in vocabulary.ids):
        return False
    return [merge for merge in pairs.merges if merge in used] == implied_merges(vocabulary)
