"""A digest of what a model does, which does not depend on how a release writes its file."""

import hashlib
from dataclasses import astuple

import msgspec

from ..model.model import Model
from ..scripts.records import record_of
from ..text.normalizers import name_of
from .model_record import to_record


def content_digest(model: Model) -> str:
    """Cover all that can change an id."""
    settings = model.settings
    record = to_record(model)
    content = [
        settings.units_name,
        settings.merge_size,
        settings.connected,
        settings.pretokenizer.records(),
        settings.second_phase and astuple(settings.second_phase),
        name_of(settings.normalizer),
        [record_of(script) for script in settings.scripts],
        record.rule,
        record.ignore_merges,
        sorted(record.special_tokens.items()),
        record.alphabet,
        model.vocabulary.tokens,
        record.merges,
    ]
    if record.scores or record.fallback_ids:
        content += [record.scores, sorted(record.fallback_ids)]
    if record.matching or record.aliases:
        content += [record.matching, record.aliases]
    return hashlib.sha256(msgspec.json.encode(content, order="deterministic")).hexdigest()
