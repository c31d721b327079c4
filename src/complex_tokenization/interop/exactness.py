"""Advice that the refusals of several formats share."""


def another_pretokenizer(kind: str) -> str:
    """Return the remedy for a pretokenizer that cannot be exported."""
    return f"Train it with {kind}, or give it that with `with_pretokenizer` in Python."
