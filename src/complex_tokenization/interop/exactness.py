"""When a plain BPE library gives exactly a model's ids."""

from collections.abc import Callable
from itertools import pairwise

from .._native import is_utf8
from ..model import BYTES, IdMerge, Model
from ..tokens import token_string


class InexactError(ValueError):
    """A format cannot express a model. The message is the reason alone, and `remedy` says how to be rid of it."""

    def __init__(self, reason: str, remedy: str = "") -> None:
        super().__init__(reason)
        self.remedy = remedy


def another_pretokenizer(kind: str) -> str:
    """Return the remedy for a pretokenizer that cannot be exported."""
    return f"Train it with {kind}, or give it that with `with_pretokenizer` in Python."


def plain_merges(model: Model) -> list[IdMerge]:
    """Return merges under which always taking the lowest-ranked pair of a word encodes as the model does."""
    _check_settings(model)
    merges = [merge for merge in model.merges if len(merge) <= model.settings.merge_size]
    if any(len(merge) > 2 for merge in merges):
        raise InexactError("it merges three or more tokens at once", "Train BPE, which merges pairs.")
    if model.rule == "rank":
        return list(dict.fromkeys(merges))  # A repeated pair has its first rank here, and would have its last there.
    if model.settings.units == "utf8_characters":  # A merge that straddles a character's edge never applies.
        merges = [merge for merge in merges if _respects_characters(*model.parts_of(merge))]
    return _replay_as_ranks(model, merges)


def _check_settings(model: Model) -> None:
    settings = model.settings
    if model.rule == "fewest":
        raise InexactError(
            "it is refined, and encodes with the fewest tokens instead of by merges", "Train it without refining."
        )
    if settings.scripts:
        raise InexactError("its scripts take characters apart", "Train it without scripts.")
    if settings.units not in ("utf8", "utf8_characters", "characters"):
        raise InexactError(
            f"its {settings.units_name} units keep tokens from crossing bounds that the format lacks",
            "Train it with utf8_characters units.",
        )
    if model.phase.connected:
        raise InexactError(
            "it joins words only once each is a whole token",
            "Train BPE, or SuperBPE with whole_words=False (`ctok train --variant super --no-whole-words`).",
        )


def _replay_as_ranks(model: Model, merges: list[IdMerge]) -> list[IdMerge]:
    """If each token is made once, and before it is used, a new pair always ranks later, and rank is replay."""
    made: dict[bytes, int] = {}
    for step, merge in enumerate(merges):
        token = b"".join(model.parts_of(merge))
        if token in made:
            raise InexactError(
                f"two of its merges make the token {token_string(token)!r}, and the format does not replay merges in "
                "order",
                "In Python, give a new tokenizer only the first merge that makes each token, with `add_merges`.",
            )
        made[token] = step
    applying = []
    for step, merge in enumerate(merges):
        if all(made.get(part, -1) < step for part in model.parts_of(merge)):
            applying.append(merge)
    return applying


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
