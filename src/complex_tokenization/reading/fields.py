"""Finding a field, whose name may be a path with dots, among nested ones."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

_MOST_NAMED = 10
_DEEPEST_NAMED = 3


def path_to(name: str, fields: Any) -> list[str] | None:
    """Return the keys that lead to a field. A key that has the dots in it wins over nested ones."""
    if not isinstance(fields, dict):
        return None
    if name in fields:
        return [name]
    dot = name.rfind(".")
    while dot >= 0:
        outer = name[:dot]
        inner = path_to(name[dot + 1 :], fields.get(outer))
        if inner:
            return [outer, *inner]
        dot = name.rfind(".", 0, dot)
    return None


def first_names(fields: dict[str, Any]) -> list[str]:
    """Return some names that could be asked for."""
    return list(islice(_names(fields, _DEEPEST_NAMED), _MOST_NAMED))


def _names(fields: dict[str, Any], depth: int) -> Iterator[str]:
    for name, value in fields.items():
        if isinstance(value, dict) and value and depth > 1:
            yield from (f"{name}.{inner}" for inner in _names(value, depth - 1))
        else:
            yield name
