"""Checks on what callers pass, and on what files hold."""

import operator
import os
from collections.abc import Collection, Iterable, Iterator
from numbers import Real
from typing import Any, TypeVar

import msgspec

Item = TypeVar("Item")
StrPath = str | os.PathLike[str]

LARGEST_COUNT = 2**62


def _spelled(name: str) -> str:
    """Put an argument's name in backticks, so that the command line can turn it into its flag."""
    return f"`{name}`" if name.isidentifier() else name


def whole_number(name: str, value: Any, lowest: int = 0, highest: int = LARGEST_COUNT) -> int:
    if isinstance(value, bool) or not hasattr(value, "__index__"):
        raise TypeError(f"{_spelled(name)} must be a whole number, not {value!r}.")
    number = operator.index(value)
    if number < lowest:
        raise ValueError(f"{_spelled(name)} must be at least {lowest}, not {number}.")
    if number > highest:
        raise ValueError(f"{_spelled(name)} must be at most {highest:,}, not {number:,}.")
    return number


def real_number(name: str, value: object) -> float:
    if isinstance(value, bool) or not isinstance(value, Real):
        raise TypeError(f"{_spelled(name)} must be a number, not {value!r}.")
    return float(value)


def flag(name: str, value: object) -> bool:
    if not isinstance(value, bool):
        raise TypeError(f"{_spelled(name)} must be True or False, not {value!r}.")
    return value


def one_of(name: str, value: object, choices: Collection[str]) -> str:
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{_spelled(name)} must be one of {', '.join(map(repr, choices))}, not {value!r}.")
    return value


def items_of(name: str, items: Iterable[Item]) -> Iterator[Item]:
    """Iterate over a collection, refusing a bare string, which would silently give its characters."""
    if isinstance(items, str | bytes | os.PathLike):
        raise TypeError(f"{_spelled(name)} must be a list, not a bare {type(items).__name__}. Put it in [ ].")
    try:
        return iter(items)
    except TypeError:
        raise TypeError(f"{_spelled(name)} must be a list or another iterable, not {type(items).__name__}.") from None


def one_or_several(name: str, names: str | Iterable[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(items_of(name, names))


def thread_count(threads: int | None) -> int:
    if threads is not None:
        return whole_number("threads", threads, 1, 4096)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class Record(msgspec.Struct, forbid_unknown_fields=True):
    """An unknown field is refused, since passing over it could change ids."""
