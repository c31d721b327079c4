from __future__ import annotations

import os
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from typing import Any, Self

import msgspec

from ..base.arguments import whole_number
from ..graph import Graph, Node
from .ids_table import LONGEST_SEQUENCE, OPERANDS
from .protocol import BuiltInRecord, Script, part
from .spelled import SpelledScript, graph_by_character, shaped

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
        from .ids_table import read_table, table_path

        is_capital = isinstance(region, str) and len(region) == 1 and "A" <= region <= "Z"
        if region is not None and not is_capital:
            raise ValueError(f"region must be one capital letter, such as 'G', 'T' or 'J', not {region!r}.")
        self.__setstate__((shape, depth, rare_below, {}, ""))
        self._table = read_table(table_path(ids), region)

    def __getstate__(self) -> tuple[str, int | None, int | None, dict[str, str], str]:
        return self.shape, self.depth, self.rare_below, self._table, self._whole

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        shape, depth, rare_below, table, whole = state
        super().__init__(shape)
        self.depth = None if depth is None else whole_number("depth", depth, 1, LONGEST_SEQUENCE)
        self.rare_below = None if rare_below is None else whole_number("rare_below", rare_below, 1)
        self._table = table
        self._whole = whole

    def fitted(self, counts: Mapping[str, int]) -> Han:
        """Return the script that leaves whole the characters which these counts show to be common."""
        if self.rare_below is None:
            return self
        common = [character for character, count in counts.items() if count >= self.rare_below]
        whole = "".join(sorted(self._table.keys() & common))
        return _from_state(type(self), (self.shape, self.depth, self.rare_below, self._table, whole))

    @cached_property
    def _sequences(self) -> dict[str, str]:
        sequences = dict(self._table)
        for character in self._whole:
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

    def graph(self, cluster: str) -> Graph | None:
        """Return a cluster's graph, or None to leave it to the units."""
        return graph_by_character(cluster, self._character_graph)

    def _character_graph(self, character: str) -> Graph | None:
        sequence = self._sequences.get(character)
        if sequence is None:
            return None
        if self.shape == "tree":
            return _tree(iter(sequence))
        leaves = [_OPERATORS.get(symbol) or Node(symbol.encode()) for symbol in sequence]
        return shaped("sequence", leaves)

    def __repr__(self) -> str:
        return f"Han(shape={self.shape!r}, depth={self.depth}, rare_below={self.rare_below})"


class HanRecord(BuiltInRecord, tag=Han.name):
    """It holds the table itself, so that a model needs no other file. The fields are those of the script's state."""

    script_class = Han

    shape: str
    depth: int | None
    rare_below: int | None
    table: dict[str, str]
    whole: str  # The characters that were too common to take apart.

    @classmethod
    def of(cls, script: Han) -> Self:
        return cls(*script.__getstate__())

    def script(self) -> Han:
        from .ids_table import is_well_formed

        script = _from_state(Han, msgspec.structs.astuple(self))
        for character, sequence in self.table.items():
            if len(character) != 1 or not is_well_formed(sequence):
                raise ValueError(f"the han table gives {character!r} the sequence {sequence[:80]!r}")
        return script

    @classmethod
    def candidates(cls, clusters: Counter[str]) -> list[Script]:
        """Reading the table takes a while, and fetching it is not ours to decide."""
        from .ids_table import table_at_hand

        table = table_at_hand() if _has_han(clusters) else None
        return [Han(table)] if table else []

    @classmethod
    def for_features(cls, clusters: Counter[str], own: Han | None) -> list[Script]:
        """Common characters have components too."""
        from .ids_table import table_at_hand

        if own is not None:
            shape, depth, _, own_table, _ = own.__getstate__()
            return [_from_state(Han, (shape, depth, None, own_table, ""))]
        if not _has_han(clusters):
            return []
        table = table_at_hand()
        if table is None:
            warnings.warn(
                "The components of Han characters were left out of the features, as no table of them is at hand. "
                "Name one in the variable CTOK_IDS, or fetch it once with complex_tokenization.scripts.Han().",
                stacklevel=6,
            )
            return []
        return [Han(table, rare_below=None)]


def _has_han(clusters: Iterable[str]) -> bool:
    from .ids_table import is_in_main_block

    return any(is_in_main_block(cluster[0]) for cluster in clusters)


def _from_state(cls: type[Han], state: tuple[Any, ...]) -> Han:
    """Unlike the constructor, this reads no table."""
    script = cls.__new__(cls)
    script.__setstate__(state)
    return script


def _tree(symbols: Iterator[str]) -> Graph:
    """Read one expression: a component, or an operator and its operands."""
    symbol = next(symbols)
    if symbol not in OPERANDS:
        return Node(symbol.encode())
    children: list[Graph] = [_OPERATORS[symbol]]
    for _ in range(OPERANDS[symbol]):
        children.append(_tree(symbols))
    return shaped("tree", children)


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
