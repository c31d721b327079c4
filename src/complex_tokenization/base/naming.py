"""Naming a class by where users import it from."""

from collections.abc import Callable
from typing import TypeVar

Class = TypeVar("Class", bound=type)


def public_in(module: str) -> Callable[[Class], Class]:
    """A pickle names a class by its module. With the promised one in it, it outlives any move of ours."""

    def rename(cls: Class) -> Class:
        cls.__module__ = module
        return cls

    return rename


public = public_in("complex_tokenization")
