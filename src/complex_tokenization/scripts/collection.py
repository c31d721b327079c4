"""A tokenizer's scripts, taken together."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Any

from ..base.arguments import items_of
from ..graph import Graph
from .checks import CheckedScript
from .protocol import Handler, RegisteredScript, Script, late_marks_of, part
from .records import BUILT_IN, RECORD_OF_CLASS
from .restorer import Restorer
from .spelled import GridScript, SpelledScript

if TYPE_CHECKING:
    from .late_marks import LateMarks

# These bound the caches.
MOST_REMEMBERED = 1 << 16  # Clusters.
LONGEST_REMEMBERED = 16  # Characters of a cluster.


class Scripts:
    """The first script that gives a cluster a graph has claimed it."""

    def __init__(self, scripts: Iterable[str | Script] = ()) -> None:
        self._scripts = tuple(map(_script_of, items_of("scripts", scripts)))
        _check_names(self._scripts)
        self.parts: list[bytes] = []
        self.group_parts: list[bytes] = []
        for script in self:
            self.parts += [part(name).value for name in dict.fromkeys(script.parts)]
            self.group_parts += [part(name).value for name in script.group_parts]
        self.cluster_parts = list(self.parts)  # Those of clusters' graphs, which the restorers know.
        self.late_marks = _late_marks_among(self._scripts)
        if self.late_marks:
            self.parts += self.late_marks.parts
        _check_parts(self.parts)
        self._claims = [_claim_of(script) for script in self]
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
            claimed = claim(cluster)
            if claimed is not None:
                return claimed
        return None

    def with_function(self, name: str, handler: Handler) -> Scripts:
        """Ask the function first. It takes the place of a script of that name, unless that has parts to decode."""
        function = RegisteredScript(name, handler)
        others = [script for script in self if script.name != name or script.parts or late_marks_of(script)]
        if any(script.name == name and _is_own_object(script) for script in others):
            other_case = name.upper() if name != name.upper() else name.lower()
            raise ValueError(
                f"{name!r} names a script of yours, whose parts have ids. Register the function as {other_case!r}, "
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
        return Restorer(self.cluster_parts, self.group_parts, self.characters())

    def with_late_marks_restored(self, data: bytes) -> bytes:
        """The last stage of decoding, after a restorer's."""
        return self.late_marks.restore(data)[0] if self.late_marks else data

    def text_of_token(self, token: bytes) -> bytes:
        """Write each whole spelling as its character, and any other part as its name."""
        text = self.restorer.restore(token, unfinished=None)
        return self.late_marks.with_names(text) if self.late_marks else text

    def characters(self) -> dict[bytes, str]:
        """Map each spelling to its character. No two scripts share a part, so they cannot share a spelling."""
        characters: dict[bytes, str] = {}
        for script in self:
            spellings = script.spellings
            characters.update(zip(spellings.values(), spellings, strict=True))
        return characters


def _late_marks_among(scripts: Sequence[Script]) -> LateMarks | None:
    marks = "".join(map(late_marks_of, scripts))
    if not marks:
        return None
    from .late_marks import LateMarks

    return LateMarks(marks)


def _check_names(scripts: Sequence[Script]) -> None:
    # A function may stand before the built-in script of its name, since a model file holds that one whole.
    built_in = [script.name for script in scripts if _is_built_in(script)]
    functions = [script.name for script in scripts if isinstance(script, RegisteredScript)]
    own_objects = [script.name for script in scripts if _is_own_object(script)]
    for names in (built_in + own_objects, functions + own_objects):
        for name, count in Counter(names).items():
            if count > 1:
                raise ValueError(f"scripts has {name!r} twice. Keep one.")


def _check_parts(parts: list[bytes]) -> None:
    for leaf, count in Counter(parts).items():
        if count > 1:
            raise ValueError(f"Two scripts have the part {leaf[1:].decode()!r}. Name yours with another character.")


def _claim_of(script: Script) -> Handler:
    """Only users' code has its graphs checked."""
    return script.graph if _is_built_in(script) else CheckedScript(script).graph


def _is_built_in(script: Script) -> bool:
    return type(script) in RECORD_OF_CLASS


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
        message = f"Each item of scripts must be a name, or an object that follows the Script protocol, not {value!r}"
        if missing:
            message += f", which lacks {', '.join(missing)}. For a function, use register_script"
        raise TypeError(f"{message}.")
    script: Script = value  # type: ignore[assignment]
    return script
