"""A model as it was earlier in its training."""

from dataclasses import replace

from ..base.arguments import whole_number
from ..model.model import Model
from ..model.rule import MergingRule
from ..rules.merge_graph import ids_that_must_stay
from ..rules.replay import Replay
from .renumber import keeping, with_only_merges


def after_merges(model: Model, count: int) -> Model:
    """Return the model that stops after so many merges. It keeps every id."""
    if count == 0:
        return replace(model, rule=model.rule.after(0) if isinstance(model.rule, MergingRule) else Replay())
    if not isinstance(model.rule, MergingRule):
        raise ValueError(
            f"A refined model has no merges, so it cannot stop after {count}. Give no number of merges for its "
            "tokens, or 0 for the graph that it starts from."
        )
    return model if count >= len(model.merges) else replace(model, rule=model.rule.after(count))


def truncated(model: Model, vocab_size: int) -> Model:
    """Keep the earliest merges that fit, every id that no merge made, and the required tokens."""
    rule = model.merging_rule("truncated")
    vocab_size = whole_number("vocab_size", vocab_size)
    whole_size = len(model.vocabulary)
    learned = rule.learned_ids(model)
    needed = ids_that_must_stay(model)
    kept = set(range(whole_size)).difference(learned).union(needed)
    if not len(kept) <= vocab_size <= whole_size:
        raise ValueError(
            f"vocab_size={vocab_size} is out of reach: this model can be cut to between {len(kept)} "
            f"and {whole_size} tokens."
        )
    if vocab_size == whole_size:
        return replace(model, parent_ids=tuple(range(whole_size)))
    count = 0
    while len(kept) < vocab_size:
        kept.add(learned[count])
        count += 1
    earliest = len(rule.merges_up_to(count))
    required = needed - model.base_ids()
    stays = [
        (step < earliest or model.id_of(merge) in required) and kept.issuperset((*merge, model.id_of(merge)))
        for step, merge in enumerate(model.merges)
    ]
    return keeping(with_only_merges(model, stays), sorted(kept))
