"""Refusals of an export, and advice, that several formats share."""

from ..base.inexact import InexactError
from ..model.model import Model
from ..model.vocabulary import Kind


def another_pretokenizer(kind: str) -> str:
    """Return the remedy for a pretokenizer that cannot be exported."""
    return f"Train it with {kind}, or give it that with `with_pretokenizer` in Python."


def check_no_fallback_tokens(model: Model) -> None:
    """The writers know a token by its bytes, which a fallback token may share with an ordinary one."""
    if model.vocabulary.ids_of_kind(Kind.FALLBACK):
        raise InexactError("it has fallback tokens for bytes, which would be taken for ordinary ones there")
