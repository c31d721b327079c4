"""A tokenizer's scripts, taken together."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cached_property, lru_cache
from typing import Any

from ..base.arguments import items_of
from ..graph import Graph
from .checks import CheckedScript
from .han import Han
from .hangul import Hangul
from .hebrew import Hebrew
from .protocol import Handler, Script, part
from .registered import RegisteredScript
from .restorer import Restorer
from .signwriting import SignWriting
from .spelled import GridScript, SpelledScript

BUILT_IN: dict[str, type[Script]] = {"hebrew": Hebrew, "han": Han, "hangul": Hangul, "signwriting": SignWriting}

MOST_REMEMBERED, LONGEST_REMEMBERED = 1 << 16, 16  # Clusters, and the characters of each. They bound the caches.


class Scripts:
    """The first script that gives a cluster a graph has claimed it."""

    def __init__(self, scripts: Iterable[str | Script] = ()) -> None:
        self._scripts = tuple(map(_script_of, items_of("scripts", scripts)))
        # A function may stand before the built-in script of its name, since a model file holds that one whole.
        names = Counter((script.name, _is_built_in(script)) for script in self)
        names.update((script.name, True) for script in self if _is_own_object(script))
        for (name, _), count in names.items():
            if count > 1:
                raise ValueError(f"scripts has {name!r} twice. Keep one.")
        self.parts = [part(name).value for script in self for name in dict.fromkeys(script.parts)]
        for leaf, count in Counter(self.parts).items():
            if count > 1:
                raise ValueError(f"Two scripts have the part {leaf[1:].decode()!r}. Name yours with another character.")
        self.group_parts = [part(name).value for script in self for name in script.group_parts]
        self._claims = [(each if _is_built_in(each) else CheckedScript(each)).graph for each in self]
        self._remembered = lru_cache(MOST_REMEMBERED)(self._claimed)

    def __iter__(self) -> Iterator[Script]:
        return iter(self._scripts)

    def __len__(self) -> int:
        return len(self._scripts)

    def __reduce__(self) -> tuple[Any, ...]:
        return Scripts, (self._scripts,)

    def graph(self, cluster: str) -> Graph | None:
        return self._remembered(cluster) if len(cluster) <= LONGEST_REMEMBERED else self._claimed(cluster)

    def _claimed(self, cluster: str) -> Graph | None:
        for claim in self._claims:
            if (claimed := claim(cluster)) is not None:
                return claimed
        return None

    def with_function(self, name: str, handler: Handler) -> Scripts:
        """Ask the function first. It takes the place of a script of that name, unless that has parts to decode."""
        function = RegisteredScript(name, handler)
        others = [script for script in self if script.name != name or script.parts]
        if any(script.name == name and _is_own_object(script) for script in others):
            respelled = name.upper() if name != name.upper() else name.lower()
            raise ValueError(
                f"{name!r} names a script of yours, whose parts have ids. Register the function as {respelled!r}, "
                "which is the same Unicode script."
            )
        return Scripts([function, *others])

    def fitted(self, count_characters: Callable[[], Mapping[str, int]]) -> Scripts:
        if not any(hasattr(script, "fitted") for script in self):
            return self
        counts = count_characters()
        fitted = Scripts(script.fitted(counts) if hasattr(script, "fitted") else script for script in self)
        if fitted.parts != self.parts:
            raise ValueError("A script's `fitted` changed its parts, which have their ids already. Keep them.")
        return fitted

    @cached_property
    def has_own_code(self) -> bool:
        return not all(map(_is_built_in, self))

    @cached_property
    def has_trees(self) -> bool:
        """Whether a built-in script makes any."""
        return any(isinstance(script, SpelledScript) and script.shape == "tree" for script in self)

    @cached_property
    def spelled_bytes(self) -> frozenset[int]:
        """The byte values that occur in spellings."""
        return frozenset(b"".join(self.characters()))

    def always_spells(self, character: str) -> bool:
        """Whether no graph has it as text. Han's characters are each other's components, so that is never sure."""
        grids = (script for script in self if isinstance(script, GridScript))
        return not self.has_own_code and any(script.graph(character) is not None for script in grids)

    @cached_property
    def restorer(self) -> Restorer:
        return Restorer(self.parts, self.group_parts, self.characters())

    def characters(self) -> dict[bytes, str]:
        """Map each spelling to its character. No two scripts share a part, so they cannot share a spelling."""
        return {spelling: character for script in self for character, spelling in script.spellings.items()}


def _is_built_in(script: Script) -> bool:
    return type(script) in BUILT_IN.values()


def _is_own_object(script: Script) -> bool:
    return not _is_built_in(script) and not isinstance(script, RegisteredScript)


def _script_of(value: object) -> Script:
    if isinstance(value, str):
        if value not in BUILT_IN:
            raise ValueError(f"Each name in scripts must be one of {', '.join(map(repr, BUILT_IN))}, not {value!r}.")
        return BUILT_IN[value]()
    # Looked up, not read: a script's spellings may take a while to work out.
    missing = [name for name in ("name", "parts", "group_parts", "spellings", "graph") if name not in dir(value)]
    if missing or isinstance(value, type):
        raise TypeError(
            f"Each item of scripts must be a name, or an object that follows the Script protocol, not {value!r}"
            + (f", which lacks {', '.join(missing)}. For a function, use register_script." if missing else ".")
        )
    script: Script = value  # type: ignore[assignment]
    return script
