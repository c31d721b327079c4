"""A bare function as a script."""

from collections.abc import Mapping
from typing import Any

from ..graph import Graph
from .protocol import Handler


class RegisteredScript:
    """Hands a function the clusters that begin with a character of one Unicode script."""

    parts = group_parts = ()

    def __init__(self, name: str, handler: Handler) -> None:
        import regex

        if not callable(handler):
            raise TypeError(f"handler must be a function from a cluster to a graph, not {type(handler).__name__}.")
        try:
            if not regex.fullmatch(r"[A-Za-z_ ]+", name):
                raise regex.error(name)
            self._letter = regex.compile(rf"\p{{Script={name}}}")
        except (regex.error, TypeError):
            raise ValueError(
                f"{name!r} is not a Unicode script, such as 'Thai' or 'Devanagari'. To claim other clusters, pass an "
                "object that follows the Script protocol in `scripts`."
            ) from None
        self.name = name
        self.handler = handler

    @property
    def spellings(self) -> Mapping[str, bytes]:
        return {}

    def graph(self, cluster: str) -> Graph | None:
        return self.handler(cluster) if self._letter.match(cluster) else None

    def __reduce__(self) -> tuple[Any, ...]:
        return RegisteredScript, (self.name, self.handler)

    def __repr__(self) -> str:
        return f"{self.name} (your function)"
