"""Which tokens are made of which."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

from ..base import _native
from ..model.model import Model
from ..model.rule import IdMerge
from .rank import Rank


def merges_by_token(model: Model) -> dict[int, list[IdMerge]]:
    """Return the merges that can make each token. By rank, only one of those that join to it ever does."""
    if isinstance(model.rule, Rank):
        by_character = model.settings.units == "characters"
        pairs = _native.last_pairs_by_merge(model.vocabulary.ordinary_tokens, model.merges, by_character)
        return {token_id: [pair] for token_id, pair in enumerate(pairs) if pair}
    merges = defaultdict(list)
    for merge in model.merges:
        merges[model.id_of(merge)].append(merge)
    return dict(merges)


def ids_that_must_stay(model: Model) -> set[int]:
    """Return the base tokens, the required ones, and all that those are made of."""
    required = ids_under(model.required_ids, merges_by_token(model)) if model.required_ids else set()
    return model.base_ids() | required


def ids_under(ids: Iterable[int], merges: Mapping[int, list[IdMerge]]) -> set[int]:
    """Return these ids, and all that they are made of."""
    found: set[int] = set()
    level = set(ids)
    while level:
        found |= level
        level = {part for each in level for merge in merges.get(each, ()) for part in merge} - found
    return found
