"""Tokens in a form that a terminal can show."""

import re

from ..base import token_string
from ..models import Model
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
