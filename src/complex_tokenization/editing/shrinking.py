"""Making a model smaller while it still merges: truncating and pruning."""

import heapq
from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import replace
from itertools import compress

import numpy as np

from ..base import whole_number
from ..corpus.corpus import Corpus, Counts, token_frequencies
from ..corpus.texts import Texts, counts_of
from ..models import CountSettings, MergingRule, Model
from ..rules import Replay


def shrunk_to(model: Model, kept: set[int], dropped_steps: Collection[int] = ()) -> Model:
    """Keep these ids, and the merges among them but for those at `dropped_steps`. The merges keep their phases."""
    if isinstance(model.rule, MergingRule):
        stays = [kept.issuperset((*merge, model.id_of(merge))) for merge in model.merges]
        stays = [is_kept and step not in dropped_steps for step, is_kept in enumerate(stays)]
        rule = model.rule.with_merges(list(compress(model.merges, stays)))
        settings = model.settings
        start = settings.second_phase.start if settings.second_phase else None
        if start is not None and rule.merges != model.merges[: len(rule.merges)]:
            settings = settings.with_transition(sum(stays[:start]))
        model = replace(model, rule=rule, settings=settings)
    return keeping(model, sorted(kept))


def keeping(model: Model, ids: Iterable[int]) -> Model:
    """Return the model with only these ids, in this order, which become its `parent_ids`. Its merges use no others."""
    vocabulary, old_ids = model.vocabulary.keeping(ids)
    new_ids = {old: new for new, old in enumerate(old_ids)}
    rule = model.rule
    if isinstance(rule, MergingRule):
        rule = rule.with_merges([tuple(new_ids[old] for old in merge) for merge in rule.merges])
    alphabet = tuple(sorted(new_ids[old] for old in model.alphabet if old in new_ids))
    required_ids = tuple(new_ids[old] for old in model.required_ids)
    model = replace(model, vocabulary=vocabulary, rule=rule, roles=model.roles.renumbered(new_ids))
    return replace(model, alphabet=alphabet, required_ids=required_ids, parent_ids=old_ids)


def after_merges(model: Model, count: int) -> Model:
    """Return the model that stops after so many merges. It keeps every id."""
    if count == 0:
        return replace(model, rule=model.rule.after(0) if isinstance(model.rule, MergingRule) else Replay())
    if not isinstance(model.rule, MergingRule):
        problem = f"A {model.rule.variant or 'refined'} model has no merges, so it cannot stop after {count}"
        raise ValueError(f"{problem}. Give no number of merges for its tokens, or 0 for the graph that it starts from.")
    return model if count >= len(model.merges) else replace(model, rule=model.rule.after(count))


def truncated(model: Model, vocab_size: int) -> Model:
    """Keep the earliest merges that fit, every id that no merge made, and the required tokens."""
    rule = model.merging_rule("truncated")
    vocab_size = whole_number("vocab_size", vocab_size)
    whole_size = len(model.vocabulary)
    learned = rule.learned_ids(model)
    needed = model.ids_that_must_stay()
    kept = set(range(whole_size)).difference(learned).union(needed)
    if not len(kept) <= vocab_size <= whole_size:
        raise _out_of_reach(vocab_size, "cut", len(kept), whole_size)
    if vocab_size == whole_size:
        return replace(model, parent_ids=tuple(range(whole_size)))
    count = 0
    while len(kept) < vocab_size:
        kept.add(learned[count])
        count += 1
    earliest = len(rule.merges_up_to(count))
    required = needed - model.base_ids()
    late = {step for step in range(earliest, len(model.merges)) if model.id_of(model.merges[step]) not in required}
    return shrunk_to(model, kept, late)


def _out_of_reach(size: int, how: str, low: int, high: int) -> ValueError:
    return ValueError(f"vocab_size={size} is out of reach: this model can be {how} to between {low} and {high} tokens.")


def pruned_for(
    model: Model, texts: Texts | Corpus, vocab_size: int, engine: str, threads: int, progress: bool
) -> Model:
    model.merging_rule("pruned")
    size = len(model.vocabulary)
    lowest = size - len(_droppable(model))
    if not lowest <= whole_number("vocab_size", vocab_size) <= size:
        raise _out_of_reach(vocab_size, "pruned", lowest, size)
    return pruned(model, [counts_of(texts, CountSettings.of(model), threads, progress)], vocab_size, engine, threads)


def pruned(
    model: Model, corpora: Iterable[Counts], vocab_size: int, engine: str, threads: int, protected: Collection[int] = ()
) -> Model:
    uses = sum(token_frequencies(model, counts, engine, threads) for counts in corpora)
    count = len(model.vocabulary) - vocab_size
    dropped = _least_used_leaves(model, np.asarray(uses).tolist(), count, _droppable(model).difference(protected))
    return shrunk_to(model, set(range(len(model.vocabulary))) - dropped)


def _droppable(model: Model) -> set[int]:
    return {token_id for token, token_id in model.vocabulary.ids.items() if len(token) > 1} - model.ids_that_must_stay()


def _least_used_leaves(model: Model, uses: list[float], count: int, droppable: set[int]) -> set[int]:
    """A dropped token's uses pass to what it is made of. On a tie, the later id goes first."""
    merges = model.rule.merges_by_token(model)
    parts = {token_id: {part for merge in each for part in merge} for token_id, each in merges.items()}
    users = Counter(part for each in parts.values() for part in each)
    leaves = [(uses[token_id], -token_id) for token_id in droppable if not users[token_id]]
    heapq.heapify(leaves)
    dropped: set[int] = set()
    while len(dropped) < count:
        if not leaves:
            raise ValueError(f"Only {len(dropped):,} tokens can be pruned, not {count:,}. Ask for fewer.")
        token_id = -heapq.heappop(leaves)[1]
        dropped.add(token_id)
        for part in merges.get(token_id, [()])[0]:
            uses[part] += uses[token_id]
        for part in parts.get(token_id, ()):
            users[part] -= 1
            if not users[part] and part in droppable:
                heapq.heappush(leaves, (uses[part], -part))
    return dropped
