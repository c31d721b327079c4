"""What there is to say about a model."""

from ..model.model import Model
from ..model.settings import SecondPhase
from ..model.vocabulary import BYTES
from .readable import printable, readable


def setting_lines(model: Model) -> list[str]:
    settings = model.settings
    values: dict[str, object] = {
        "variant": settings.variant,
        "units": settings.units_name,
        "pretokenizer": settings.pretokenizer,
        "scripts": ", ".join(map(repr, settings.scripts)) or "none",
        "merge size": settings.merge_size,
        "normalizer": settings.normalizer or "none",
        "rule": model.rule.name,
        "tie break": settings.tie_break,
    }
    if settings.second_phase:
        values["second phase"] = _described(settings.second_phase)
    values["vocabulary"] = f"{len(model.vocabulary):,}"
    values["merges"] = f"{len(model.merges):,}"
    values["special tokens"] = " ".join(model.vocabulary.specials.ids) or "none"
    values["end token"] = model.roles.eos_token or "none"
    return [f"{name:<16}{printable(str(value))}" for name, value in values.items()]


def _described(phase: SecondPhase) -> str:
    joins = "whole words" if phase.whole_words else f"fragments of up to {phase.max_words} words"
    return f"{joins}, after {phase.start} merges"


def vocabulary_lines(model: Model, limit: int | None = None) -> list[str]:
    """List every token, or with a limit the first ones that are no single byte."""
    vocabulary = model.vocabulary
    ids = list(range(len(vocabulary)))
    if limit is not None:
        byte_ids = {vocabulary.ids.get(byte) for byte in BYTES}
        other_ids = [token_id for token_id in ids if token_id not in byte_ids]
        ids = other_ids[:limit]
    return [f'{token_id:>8}  "{readable(vocabulary.tokens[token_id], model)}"' for token_id in ids]
