"""Dropping ids from a model."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import compress

from ..model.model import Model
from ..model.rule import MergingRule


def with_only_merges(model: Model, stays: list[bool]) -> Model:
    """`stays` has a flag for each merge. Those that stay keep their phases."""
    rule = model.merging_rule("dropping merges").with_merges(list(compress(model.merges, stays)))
    settings = model.settings
    start = settings.second_phase.start if settings.second_phase else None
    if start is not None and rule.merges != model.merges[: len(rule.merges)]:
        settings = settings.with_transition(sum(stays[:start]))
    return replace(model, rule=rule, settings=settings)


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
        required_ids=tuple(new_ids[old] for old in model.required_ids),
        parent_ids=old_ids,
    )
