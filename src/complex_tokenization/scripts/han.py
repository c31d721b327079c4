import os
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from copy import copy
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from typing import Any, Self

from ..base.arguments import whole_number
from ..graph import Graph, Node
from . import ids_table
from .ids_table import LONGEST_SEQUENCE, OPERANDS
from .protocol import SpelledScript, part

_OPERATORS = {operator: part(operator) for operator in sorted(OPERANDS)}


class Han(SpelledScript):
    """A character as its Ideographic Description Sequence: 好 is ⿰, 女, 子.

    Args:
        ids: the table. By default the file that CTOK_IDS names, or else BabelStone's, fetched once.
        shape: "tree" merges an operator with all its operands at once, "sequence" merges any neighbours.
        depth: how many times over components are taken apart. None goes all the way.
        rare_below: characters that the first training sees this often stay whole. None takes all apart.
        region: whose form of a character to prefer, as a letter of the table's, such as "J". By default the first.
    """

    name = "han"
    parts = tuple(_OPERATORS)

    def __init__(
        self,
        ids: str | os.PathLike[str] | None = None,
        *,
        shape: str = "tree",
        depth: int | None = 1,
        rare_below: int | None = 2,
        region: str | None = None,
    ) -> None:
        if region is not None and not (isinstance(region, str) and re.fullmatch("[A-Z]", region)):
            raise ValueError(f"`region` must be one capital letter, such as 'G', 'T' or 'J', not {region!r}.")
        self.__setstate__((shape, depth, rare_below, {}, ""))
        self.table = ids_table.read_table(ids_table.table_path(ids), region)

    def __getstate__(self) -> tuple[str, int | None, int | None, dict[str, str], str]:
        return self.shape, self.depth, self.rare_below, self.table, self.whole

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        shape, depth, rare_below, table, whole = state
        super().__init__(shape)
        self.depth = None if depth is None else whole_number("depth", depth, 1, LONGEST_SEQUENCE)
        self.rare_below = None if rare_below is None else whole_number("rare_below", rare_below, 1)
        self.table = table
        self.whole = whole  # The characters that are too common to take apart.

    def fitted(self, counts: Mapping[str, int]) -> Self:
        """Return the script that leaves whole the characters which these counts show to be common."""
        if self.rare_below is None:
            return self
        common = [character for character, count in counts.items() if count >= self.rare_below]
        fitted = copy(self)  # By its state, and so without the cached sequences.
        fitted.whole = "".join(sorted(self.table.keys() & common))
        return fitted

    @cached_property
    def _sequences(self) -> dict[str, str]:
        sequences = dict(self.table)
        for character in self.whole:
            sequences.pop(character, None)
        if self.depth != 1:
            sequences = _expanded(sequences, self.depth or LONGEST_SEQUENCE)
        # Backwards, so that of the characters which share a sequence, the first keeps it.
        owners = dict(zip(reversed(sequences.values()), reversed(sequences), strict=True))
        return dict(zip(owners.values(), owners, strict=True))

    @property
    def spellings(self) -> dict[str, bytes]:
        """For each character that it takes apart, the joined leaves that stand for it."""
        joined = "\n".join(self._sequences.values()).encode()
        for operator, leaf in _OPERATORS.items():
            joined = joined.replace(operator.encode(), leaf)
        return dict(zip(self._sequences, joined.splitlines(), strict=True))

    def _character_graph(self, character: str) -> Graph | None:
        sequence = self._sequences.get(character)
        if sequence is None:
            return None
        if self.shape == "tree":
            return self._tree(iter(sequence))
        return self._shaped([_OPERATORS.get(symbol) or Node(symbol.encode()) for symbol in sequence])

    def _tree(self, symbols: Iterator[str]) -> Graph:
        """Read one expression: a component, or an operator and its operands."""
        symbol = next(symbols)
        if symbol not in OPERANDS:
            return Node(symbol.encode())
        children: list[Graph] = [_OPERATORS[symbol]]
        for _ in range(OPERANDS[symbol]):
            children.append(self._tree(symbols))
        return self._shaped(children)

    def __repr__(self) -> str:
        return f"Han(shape={self.shape!r}, depth={self.depth}, rare_below={self.rare_below})"


def _expanded(sequences: dict[str, str], depth: int) -> dict[str, str]:
    """Put their own sequences in the place of components, but for those that would hold themselves."""
    symbols = set("".join(sequences.values()))
    components = symbols.intersection(sequences).difference(OPERANDS)
    links = {component: components.intersection(sequences[component]) for component in components}
    components -= _on_cycles(links)
    replacements = {ord(component): sequences[component] for component in components}

    def expand(sequence: str) -> str:
        for _ in range(depth - 1):
            deeper = sequence.translate(replacements)
            if not len(sequence) < len(deeper) <= LONGEST_SEQUENCE:
                break
            sequence = deeper
        return sequence

    return {character: expand(sequence) for character, sequence in sequences.items()}


def _on_cycles(links: Mapping[str, Iterable[str]]) -> set[str]:
    """Return the vertices that both reach a cycle and are reached from one."""
    backward: dict[str, list[str]] = {vertex: [] for vertex in links}
    for vertex, targets in links.items():
        for target in targets:
            backward[target].append(vertex)
    return _blocked(links) & _blocked(backward)


def _blocked(links: Mapping[str, Iterable[str]]) -> set[str]:
    sorter = TopologicalSorter(links)
    left = set(links)
    with suppress(CycleError):  # The sorter still hands out all that no cycle blocks.
        sorter.prepare()
    while ready := sorter.get_ready():
        sorter.done(*ready)
        left.difference_update(ready)
    return left
