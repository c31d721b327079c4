"""When a plain BPE library gives exactly a model's ids."""

from collections.abc import Callable
from itertools import pairwise

from .._native import is_utf8
from ..model import BYTES, IdMerge, Model


class InexactError(ValueError):
    """A format cannot express a model. The message is the reason alone."""


def plain_merges(model: Model) -> list[IdMerge]:
    """Return merges under which always taking the lowest-ranked pair of a word encodes as the model does."""
    settings = model.settings
    if model.rule == "fewest":
        raise InexactError("it is refined, and encodes with the fewest tokens instead of by merges")
    if settings.scripts:
        raise InexactError("its scripts take characters apart")
    if settings.units not in ("utf8", "utf8_characters", "characters"):
        raise InexactError(f"its {settings.units_name} units keep tokens from crossing bounds that the format lacks")
    if model.phase.connected:
        raise InexactError("it joins words only once each is a whole token (SuperBPE's whole_words=False does not)")
    merges = [merge for merge in model.merges if len(merge) <= settings.merge_size]
    if any(len(merge) > 2 for merge in merges):
        raise InexactError("it merges three or more tokens at once")
    if model.rule == "rank":
        return merges
    if settings.units == "utf8_characters":  # A merge that straddles a character's edge never applies.
        merges = [merge for merge in merges if _respects_characters(*model.parts_of(merge))]
    # If each token is made once, and before it is used, a new pair always ranks later, and rank is replay.
    made: dict[bytes, int] = {}
    for step, merge in enumerate(merges):
        if made.setdefault(b"".join(model.parts_of(merge)), step) != step:
            raise InexactError("two of its merges make one token, and the format does not replay merges in order")
    return [
        merge for step, merge in enumerate(merges) if all(made.get(part, -1) < step for part in model.parts_of(merge))
    ]


def last_pair(token: bytes, rank_of: Callable[[bytes, bytes], int | None]) -> tuple[bytes, bytes] | None:
    """Return the pair that makes a token when its bytes are merged by rank, if they do become that token.

    What happens between two bounds that hold never depends on the text outside. So no other pair ever makes it.
    """
    pieces = [BYTES[byte] for byte in token]
    while len(pieces) > 1:
        ranked = [(rank, at) for at, pair in enumerate(pairwise(pieces)) if (rank := rank_of(*pair)) is not None]
        if not ranked:
            break
        if len(pieces) == 2:
            return pieces[0], pieces[1]
        at = min(ranked)[1]
        pieces[at : at + 2] = [pieces[at] + pieces[at + 1]]
    return None


def _respects_characters(left: bytes, right: bytes) -> bool:
    is_within_one = all(byte & 0xC0 == 0x80 for byte in (left + right)[1:])
    return is_within_one or (is_utf8(left) and is_utf8(right))
