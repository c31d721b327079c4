"""A tokenizer's scripts, taken together, and the checks that a user's script is lossless."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property, lru_cache
from itertools import groupby, pairwise
from typing import Any, AnyStr, cast

from ..base import _native, items_of, one_of
from ..graph import FullyConnectedGraph, Graph, Node, NodesSequence, Tree
from .protocol import LARGEST_GROUP, PART_MARK, Handler, RegisteredScript, Script, has_part, late_marks_of, part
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
        self._claims = [script.graph if is_built_in(script) else _CheckedScript(script).graph for script in self]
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
            problem = f"{name!r} names a script of yours, whose parts have ids"
            raise ValueError(f"{problem}. Register the function as {other_case!r}, which is the same Unicode script.")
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


_DEEPEST = _native.MAX_GRAPH_DEPTH - 3  # The units may put levels under a leaf.


class _CheckedScript:
    """Checks a script's tables at once, and each graph as it is given."""

    def __init__(self, script: Script) -> None:
        self._script = script
        self._parts = set(map(part, script.parts))
        self._group = list(map(part, script.group_parts))
        if problem := next(self._problems_with_tables(), None):
            raise ValueError(f"The script {script.name!r} {problem}.")
        characters = {spelling: character for character, spelling in script.spellings.items()}
        self._restorer = Restorer(self._parts, self._group, characters)

    def graph(self, cluster: str) -> Graph | None:
        graph = self._script.graph(cluster)
        if graph is not None and (problem := next(self._problems_with_graph(graph, cluster), None)):
            raise ValueError(f"The script {self._script.name!r} gave the cluster {cluster!r} a graph that {problem}.")
        return graph

    def _problems_with_tables(self) -> Iterator[str]:
        if not self._parts.issuperset(self._group) or len(set(self._group)) < len(self._group):
            yield "has group_parts that repeat, or are not among its parts"
        spellings = self._script.spellings
        for character, spelling in spellings.items():
            if len(character) != 1 or not isinstance(spelling, bytes) or not self._is_parts_and_text(spelling):
                yield f"spells {character!r} as {spelling!r}. It must be bytes: a part of its own, then parts or text"
        for shorter, longer in pairwise(sorted(spellings.values())):
            if longer.startswith(shorter):
                yield f"has the spelling {longer!r}, which equals or begins with another. End each in a part of its own"

    def _is_parts_and_text(self, spelling: bytes) -> bool:
        before, *after_marks = spelling.split(PART_MARK)  # After each mark come a part's name, and any text.
        if before or not after_marks or not all(each and _native.is_utf8(each) for each in after_marks):
            return False
        return self._parts.issuperset(part(each.decode()[0]) for each in after_marks)

    def _problems_with_graph(self, graph: Graph, cluster: str) -> Iterator[str]:
        """Take only the first, since each check relies on those before it."""
        yield from self._problems_with_shapes(graph, 0)
        leaves = list(graph.leaves())
        for leaf in leaves:
            if has_part(leaf) and leaf not in self._parts:
                yield f"has the leaf {leaf.value!r}, which is neither text nor one of its parts"
        if leaves and leaves[0] in self._group:
            yield "begins with a group part. Put a letter before the group"
        for is_group, run in groupby(leaves, self._group.__contains__):
            if is_group and len(list(run)) > LARGEST_GROUP:
                yield f"has over {LARGEST_GROUP} group parts in a row. Return None for such a cluster"
        joined = b"".join(leaves)
        if self._restorer.restore(joined, unfinished=PART_MARK) != cluster.encode():
            decoded = self._restorer.restore(joined).decode(errors="replace")
            yield f"decodes to {decoded!r}, not to the cluster"

    def _problems_with_shapes(self, vertex: object, depth: int) -> Iterator[str]:
        if depth > _DEEPEST:
            yield f"is over {_DEEPEST} levels deep"
        elif type(vertex) is FullyConnectedGraph:
            expected = [leaf for leaf in self._group if leaf in vertex.nodes]
            if list(vertex.nodes) != expected:
                yield "has a FullyConnectedGraph of other than distinct group parts, in the order of group_parts"
        elif type(vertex) is NodesSequence or type(vertex) is Tree:
            for child in vertex.nodes:
                yield from self._problems_with_shapes(child, depth + 1)
        elif not isinstance(vertex, Node):
            yield f"has a {type(vertex).__name__}. Use Node, NodesSequence, Tree and FullyConnectedGraph"
