"""Opening a model of transformers, without ever running code that comes with it."""

from __future__ import annotations

from typing import Any

from ..base.extras import import_extra


def pretrained(auto_class: str, name: str, remedy: str, **options: Any) -> Any:
    """`remedy` says what to do about a model that needs its own code."""
    loader = getattr(import_extra("transformers", "lm"), auto_class)
    try:
        return loader.from_pretrained(name, trust_remote_code=False, **options)
    except ValueError as error:
        if "trust_remote_code" not in str(error):
            raise
        raise ValueError(f"{name} needs code of its own, which this command never runs. {remedy}") from None
