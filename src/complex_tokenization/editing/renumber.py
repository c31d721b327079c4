"""Dropping ids from a model."""

from collections.abc import Iterable
from dataclasses import replace

from ..model.model import Model
from ..model.rule import MergingRule


def keeping(model: Model, ids: Iterable[int]) -> Model:
    """Return the model with only these ids, in this order, which become its `parent_ids`. Its merges use no others."""
    vocabulary, old_ids = model.vocabulary.keeping(ids)
    new_ids = {old: new for new, old in enumerate(old_ids)}
    rule = model.rule
    if isinstance(rule, MergingRule):
        rule = rule.with_merges([tuple(new_ids[old] for old in merge) for merge in rule.merges])
    return replace(
        model,
        vocabulary=vocabulary,
        rule=rule,
        alphabet=tuple(sorted(new_ids[old] for old in model.alphabet)),
        roles=model.roles.renumbered(new_ids),
        parent_ids=old_ids,
    )
