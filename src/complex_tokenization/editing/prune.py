"""Pruning: dropping the least used leaves of the merge graph, so that what is left still merges as it did."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from .. import _native
from ..base.arguments import whole_number
from ..corpus.counting import Counts
from ..encoding.engines import codec_for
from ..model.model import Model
from ..model.rule import IdMerge
from ..rules.rank import Rank
from ..text.specials import NO_SPECIALS
from ..text.splitters import Pretokenizer
from .renumber import keeping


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
    rule = model.merging_rule("pruned").with_merges(
        [merge for merge, each in zip(model.merges, stays, strict=True) if each]
    )
    settings = model.settings
    if settings.second_phase and settings.second_phase.start is not None:
        settings = settings.with_transition(sum(stays[: settings.second_phase.start]))
    kept = [token_id for token_id in range(len(model.vocabulary)) if token_id not in dropped]
    return keeping(replace(model, rule=rule, settings=settings), kept)


def uses_of(model: Model, counts: Counts, engine: str, threads: int) -> NDArray[np.float64]:
    """Return how often the counted text uses each id."""
    phase = model.phase
    words = counts.words(phase.pretokenizer)
    weighted = words.words()
    if phase.connected:
        weighted = [("".join(weighted[word][0] for word in each), count) for each, count in words.documents()]
    elif model.settings.second_phase is None:
        model = model.with_settings(pretokenizer=Pretokenizer.of("none"))
    codec = codec_for(model.with_settings(normalizer=None), engine)
    ids, bounds = codec.encode_to_numpy(tuple(text for text, _ in weighted), NO_SPECIALS, threads)
    weights = np.repeat(np.array([count for _, count in weighted], float), np.diff(bounds))
    return np.bincount(ids, weights, len(model.vocabulary)).astype(float)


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


def _droppable(model: Model) -> set[int]:
    return {token_id for token, token_id in model.vocabulary.ids.items() if len(token) > 1} - model.base_ids()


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
