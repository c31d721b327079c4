"""Tokens and models in words that a terminal can show."""

import re

from ..base.token_strings import token_string
from ..model.model import Model
from ..model.vocabulary import BYTES
from ..scripts.protocol import PART_MARK

# Controls, line breaks, the marks that would reorder or hide what follows them, and what XML cannot hold.
_UNPRINTABLE = re.compile(
    "[\x00-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ufeff\ud800-\udfff\ufffe\uffff]"
)


def printable(text: str) -> str:
    return _UNPRINTABLE.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def readable(token: bytes, model: Model | None = None) -> str:
    """Write a token in its own script: a whole spelling as its character, and any other part as its name."""
    if PART_MARK in token and len(token) > 1:
        if model and model.settings.scripts:
            token = model.settings.scripts.text_of_token(token)
        else:
            token = token.replace(PART_MARK, b"")
    return printable(token_string(token))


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
    if phase := settings.second_phase:
        joins = "whole words" if phase.whole_words else f"fragments of up to {phase.max_words} words"
        values["second phase"] = f"{joins}, after {phase.start} merges"
    values["vocabulary"] = f"{len(model.vocabulary):,}"
    values["merges"] = f"{len(model.merges):,}"
    values["special tokens"] = " ".join(model.vocabulary.specials.ids) or "none"
    values["end token"] = model.roles.eos_token or "none"
    return [f"{name:<16}{printable(str(value))}" for name, value in values.items()]


def vocabulary_lines(model: Model, limit: int | None = None) -> list[str]:
    """List every token, or with a limit the first ones that are no single byte."""
    vocabulary = model.vocabulary
    ids = list(range(len(vocabulary)))
    if limit is not None:
        byte_ids = {vocabulary.ids.get(byte) for byte in BYTES}
        ids = [token_id for token_id in ids if token_id not in byte_ids][:limit]
    return [f'{token_id:>8}  "{readable(vocabulary.tokens[token_id], model)}"' for token_id in ids]
