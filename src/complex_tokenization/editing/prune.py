"""Pruning: dropping the least used leaves of the merge graph, so that what is left still merges as it did."""

import heapq
from collections import Counter
from collections.abc import Collection, Iterable

import numpy as np

from ..base.arguments import whole_number
from ..corpus.counting import Counts
from ..corpus.uses import uses_of
from ..model.model import Model
from ..rules.merge_graph import ids_that_must_stay, merges_by_token
from .renumber import keeping, with_only_merges


def check_prunable(model: Model, vocab_size: int) -> None:
    model.merging_rule("pruned")
    size = len(model.vocabulary)
    lowest = size - len(_droppable(model))
    if not lowest <= whole_number("vocab_size", vocab_size) <= size:
        raise ValueError(
            f"vocab_size={vocab_size} is out of reach: this model can be pruned to between {lowest} and {size} tokens."
        )


def pruned(
    model: Model, corpora: Iterable[Counts], vocab_size: int, engine: str, threads: int, protected: Collection[int] = ()
) -> Model:
    uses = sum(uses_of(model, counts, engine, threads) for counts in corpora)
    count = len(model.vocabulary) - vocab_size
    dropped = _least_used_leaves(model, np.asarray(uses).tolist(), count, _droppable(model).difference(protected))
    stays = [dropped.isdisjoint((*merge, model.id_of(merge))) for merge in model.merges]
    kept = [token_id for token_id in range(len(model.vocabulary)) if token_id not in dropped]
    return keeping(with_only_merges(model, stays), kept)


def _droppable(model: Model) -> set[int]:
    return {token_id for token, token_id in model.vocabulary.ids.items() if len(token) > 1} - ids_that_must_stay(model)


def _least_used_leaves(model: Model, uses: list[float], count: int, droppable: set[int]) -> set[int]:
    """A dropped token's uses pass to what it is made of. On a tie, the later id goes first."""
    merges = merges_by_token(model)
    parts = {token_id: {part for merge in each for part in merge} for token_id, each in merges.items()}
    users = Counter(part for each in parts.values() for part in each)
    leaves = [(uses[token_id], -token_id) for token_id in droppable if not users[token_id]]
    heapq.heapify(leaves)
    dropped: set[int] = set()
    while len(dropped) < count:
        if not leaves:
            raise ValueError(
                f"Only {len(dropped):,} tokens can be pruned, not {count:,}: the others must stay. Ask for fewer."
            )
        token_id = -heapq.heappop(leaves)[1]
        dropped.add(token_id)
        for part in merges.get(token_id, [()])[0]:
            uses[part] += uses[token_id]
        for part in parts.get(token_id, ()):
            users[part] -= 1
            if not users[part] and part in droppable:
                heapq.heappush(leaves, (uses[part], -part))
    return dropped
