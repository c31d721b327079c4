"""The han script, and the tables of ideographic description sequences that say what a character is made of."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from copy import copy
from functools import cache, cached_property, lru_cache
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from typing import Any, Self

from ..base import StrPath, import_extra, whole_number
from ..graph import Graph, Node
from .protocol import SpelledScript, part

OPERANDS = dict.fromkeys("⿰⿱⿴⿵⿶⿷⿸⿹⿺⿻⿼⿽㇯", 2) | dict.fromkeys("⿲⿳", 3) | dict.fromkeys("⿾⿿〾", 1)
LONGEST_SEQUENCE = 60  # So that no graph can be too deep.

# BabelStone's table, by Andrew West, as of 2025-06-27.
URL = "https://raw.githubusercontent.com/mandel59/babelstone-ids/26ca7c6127110b831e0f099ac2ab70b830cc505d/IDS.TXT"
SHA256 = "cc2a0a97e6a51ed6ebe59870ef2af66e83f3c3c27387d79b4441bb2d791d78b1"

_OPERATOR_SET = "".join(OPERANDS)
# What stands for a component that has no code point: {7}, &CDP-8B7C;, a circled number, a question mark, or a
# character for private use.
_UNENCODED = "\x00-\x7f①-⓿？\ue000-\uf8ff\U000f0000-\U0010ffff"
_COMPONENT = f"[^{_OPERATOR_SET}{_UNENCODED}]"
_TWO_COMPONENTS = f"[⿰⿱⿴-⿽]{_COMPONENT}{{2}}"
_ENTRY = r"(?:U[+-][0-9A-Fa-f]+|[^\t]+(?=\t&))\t([^\t]+)\t(.*)"
_SEQUENCE = rf"(?:^|\t)\^?([{_OPERATOR_SET}][^{_UNENCODED}]+)\$?(?:[(\[]([^\t]*)[)\]])? *(?=\t|$)"
_compiled = cache(re.compile)  # On first use, since their wide sets take milliseconds.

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
        ids: StrPath | None = None,
        *,
        shape: str = "tree",
        depth: int | None = 1,
        rare_below: int | None = 2,
        region: str | None = None,
    ) -> None:
        if region is not None and not (isinstance(region, str) and re.fullmatch("[A-Z]", region)):
            raise ValueError(f"`region` must be one capital letter, such as 'G', 'T' or 'J', not {region!r}.")
        self.__setstate__((shape, depth, rare_below, {}, ""))
        self.table = read_table(table_path(ids), region)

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
        operands = [self._tree(symbols) for _ in range(OPERANDS[symbol])]
        return self._shaped([_OPERATORS[symbol], *operands])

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


def table_at_hand() -> Path | None:
    """Return the table that CTOK_IDS names, or the one that was fetched before."""
    if named := os.environ.get("CTOK_IDS"):
        return Path(named)
    try:
        cached = _cached_table(import_extra("pooch", "han"))
    except ImportError:
        return None
    return cached if cached.exists() else None


def _cached_table(pooch: Any) -> Path:
    return Path(pooch.os_cache("complex_tokenization"), "IDS.TXT")


def table_path(path: StrPath | None) -> Path:
    if named := path or os.environ.get("CTOK_IDS"):
        return Path(named)
    way_out = "or name a copy with Han(ids=path) or the variable CTOK_IDS"
    try:
        pooch = import_extra("pooch", "han")
    except ImportError as error:
        raise ImportError(f"The han script fetches its table. {error}, {way_out}.") from None
    cached = _cached_table(pooch)
    try:
        return Path(pooch.retrieve(URL, f"sha256:{SHA256}", cached.name, cached.parent))
    except ValueError:
        raise ValueError(f"What {URL} sent does not have the table's checksum. Try again, {way_out}.") from None
    except OSError as error:
        problem = f"The han script's table could not be fetched from {URL} ({type(error).__name__})."
        raise OSError(f"{problem} Go online, {way_out}.") from None


def read_table(path: Path, region: str | None) -> dict[str, str]:
    """Choose a usable sequence for each character: the region's, or the first, that no other has taken."""
    table: dict[str, str] = {}
    taken: set[str] = set()
    entries = dict(_entries(path))
    # Of characters that share a sequence, one in the main block gets it, and then the lowest.
    characters = sorted(entries)
    characters.sort(key=is_in_main_block, reverse=True)
    for character in characters:
        found = _compiled(_SEQUENCE).findall(entries[character])
        if region and len(found) > 1:  # Each is a sequence and its regions' letters. UCS2003 names an edition.
            found.sort(key=lambda pair: region not in pair[1].replace("UCS2003", ""))
        for sequence, _ in found:
            if character in sequence or not is_well_formed(sequence):
                continue
            if sequence not in taken:
                table[character] = sequence
                taken.add(sequence)
                break
            table.setdefault(character, sequence)
    if not table:
        raise ValueError(f"{path} has no usable sequence. Pass a table in BabelStone's, CHISE's or cjkvi's format.")
    return table


def is_in_main_block(character: str) -> bool:
    return "\u4e00" <= character <= "\u9fff"


def is_well_formed(sequence: str) -> bool:
    if _compiled(_TWO_COMPONENTS).fullmatch(sequence):  # Most are, and this is much the quicker test.
        return True
    if len(sequence) > LONGEST_SEQUENCE:
        return False
    outline = _compiled(_COMPONENT).sub("\0", sequence)  # Few outlines occur, so their answers can be kept.
    return _is_one_expression(outline)


@lru_cache(maxsize=4096)
def _is_one_expression(outline: str) -> bool:
    awaited = 1
    for symbol in outline:
        if awaited == 0 or (symbol != "\0" and symbol not in OPERANDS):
            return False
        awaited += OPERANDS.get(symbol, 0) - 1
    return awaited == 0 and len(outline) > 1


def _entries(path: Path) -> Iterator[tuple[str, str]]:
    from ..reading.reader import Reader
    from ..reading.sections import Needs

    lines = Reader(path, documents="line", format="text").texts(Needs(offered=()))
    for number, line in enumerate(lines, start=1):
        if entry := _compiled(_ENTRY).match(line):
            character, sequences = entry.groups()
            if len(character) == 1:  # CHISE also describes entities, which no text holds.
                yield character, sequences
        elif line.strip() and not line.startswith(("#", ";")):
            raise ValueError(
                f"{path}, line {number}: expected a code point, its character and sequences, with tabs between them, "
                f"not {line[:40]!r}. Pass a table in BabelStone's, CHISE's or cjkvi's format."
            )
