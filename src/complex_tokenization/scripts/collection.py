"""A tokenizer's scripts, taken together."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property, lru_cache
from typing import Any, AnyStr, cast

from ..base.arguments import items_of, one_of
from ..graph import Graph
from .checks import CheckedScript
from .protocol import Handler, RegisteredScript, Script, late_marks_of, part
from .records import BUILT_IN, is_built_in
from .restorer import Restorer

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
        self.late_marks = None
        if marks := "".join(map(late_marks_of, self)):
            from .late_marks import LateMarks

            self.late_marks = LateMarks(marks)
            self.parts += self.late_marks.parts
        if twice := _repeated(self.parts):
            raise ValueError(f"Two scripts have the part {twice[0][1:].decode()!r}. Name yours with another character.")
        # Only users' code has its graphs checked.
        self._claims = [script.graph if is_built_in(script) else CheckedScript(script).graph for script in self]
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
    def spelled_bytes(self) -> frozenset[int]:
        """The byte values that occur in spellings."""
        return frozenset(b"".join(self.characters()))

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


def _check_names(scripts: Sequence[Script]) -> None:
    # A function may stand before the built-in script of its name, since a model file holds that one whole.
    built_in = [script.name for script in scripts if is_built_in(script)]
    functions = [script.name for script in scripts if isinstance(script, RegisteredScript)]
    own_objects = [script.name for script in scripts if _is_own_object(script)]
    if twice := _repeated(built_in + own_objects) or _repeated(functions + own_objects):
        raise ValueError(f"`scripts` has {twice[0]!r} twice. Keep one.")


def _repeated(items: list[AnyStr]) -> list[AnyStr]:
    return [item for item, count in Counter(items).items() if count > 1]


def _is_own_object(script: Script) -> bool:
    return not is_built_in(script) and not isinstance(script, RegisteredScript)


def _script_of(value: Any) -> Script:
    if isinstance(value, str):
        return BUILT_IN[one_of("Each name in `scripts`", value, BUILT_IN)]()
    # Looked up, not read: a script's spellings may take a while to work out.
    missing = [name for name in ("name", "parts", "group_parts", "spellings", "graph") if name not in dir(value)]
    if missing or isinstance(value, type):
        message = f"Each item of `scripts` must be a name, or an object that follows the Script protocol, not {value!r}"
        if missing:
            message += f", which lacks {', '.join(missing)}. For a function, use register_script"
        raise TypeError(f"{message}.")
    return cast(Script, value)
