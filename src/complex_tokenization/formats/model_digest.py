"""A digest of what a model does, which does not depend on how a release writes its file."""

import hashlib
from dataclasses import astuple

import msgspec

from ..model import Model
from .script_records import record_of
from .splitter_records import records_of


def content_digest(model: Model) -> str:
    """Cover all that can change an id."""
    settings = model.settings
    content = [
        settings.units_name,
        settings.merge_size,
        settings.connected,
        records_of(settings.pretokenizer),
        settings.second_phase and astuple(settings.second_phase),
        settings.normalizer,
        [record_of(script) for script in settings.scripts],
        model.rule,
        model.ignore_merges,
        sorted(model.special_tokens.items()),
        model.alphabet,
        model.tokens,
        model.merges,
    ]
    return hashlib.sha256(msgspec.json.encode(content, order="deterministic")).hexdigest()
