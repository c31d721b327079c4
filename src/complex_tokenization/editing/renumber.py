"""Dropping ids from a model."""

from collections.abc import Iterable
from dataclasses import replace

from ..model.model import Model
from ..model.rule import MergingRule


def keeping(model: Model, ids: Iterable[int]) -> tuple[Model, tuple[int, ...]]:
    """Return the model with only these ids, and for each new id the old one. Its merges must use no others."""
    vocabulary, old_ids = model.vocabulary.keeping(ids)
    new_ids = {old: new for new, old in enumerate(old_ids)}
    rule = model.rule
    if isinstance(rule, MergingRule):
        rule = rule.with_merges([tuple(new_ids[old] for old in merge) for merge in rule.merges])
    smaller = replace(
        model,
        vocabulary=vocabulary,
        rule=rule,
        alphabet=tuple(new_ids[old] for old in model.alphabet),
        roles=model.roles.renumbered(new_ids),
        parent_ids=tuple(model.parent_ids[old] for old in old_ids if old < len(model.parent_ids)),
    )
    return smaller, old_ids
