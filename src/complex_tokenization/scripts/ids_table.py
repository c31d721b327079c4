"""Tables of ideographic description sequences, which say what a Han character is made of."""

import os
import re
from collections.abc import Iterator
from functools import cache, lru_cache
from pathlib import Path
from types import ModuleType

from ..base.errors import import_extra

OPERANDS = dict.fromkeys("⿰⿱⿴⿵⿶⿷⿸⿹⿺⿻⿼⿽㇯", 2) | dict.fromkeys("⿲⿳", 3) | dict.fromkeys("⿾⿿〾", 1)
LONGEST_SEQUENCE = 60  # So that no graph can be too deep.

# BabelStone's table, by Andrew West, as of 2025-06-27.
URL = "https://raw.githubusercontent.com/mandel59/babelstone-ids/26ca7c6127110b831e0f099ac2ab70b830cc505d/IDS.TXT"
SHA256 = "cc2a0a97e6a51ed6ebe59870ef2af66e83f3c3c27387d79b4441bb2d791d78b1"

_OPERATORS = "".join(OPERANDS)
# What stands for a component that has no code point: {7}, &CDP-8B7C;, a circled number, a question mark, or a
# character for private use.
_UNENCODED = "\x00-\x7f①-⓿？\ue000-\uf8ff\U000f0000-\U0010ffff"
_COMPONENT = f"[^{_OPERATORS}{_UNENCODED}]"
_TWO_COMPONENTS = f"[⿰⿱⿴-⿽]{_COMPONENT}{{2}}"
_ENTRY = r"(?:U[+-][0-9A-Fa-f]+|[^\t]+(?=\t&))\t([^\t]+)\t(.*)"
_SEQUENCE = rf"(?:^|\t)\^?([{_OPERATORS}][^{_UNENCODED}]+)\$?(?:[(\[]([^\t]*)[)\]])? *(?=\t|$)"
_compiled = cache(re.compile)  # On first use, since their wide sets take milliseconds.


def table_at_hand() -> Path | None:
    """Return the table that CTOK_IDS names, or the one that was fetched before."""
    if named := os.environ.get("CTOK_IDS"):
        return Path(named)
    try:
        cached = _cached_table(import_extra("pooch", "han"))
    except ImportError:
        return None
    return cached if cached.exists() else None


def _cached_table(pooch: ModuleType) -> Path:
    return Path(pooch.os_cache("complex_tokenization"), "IDS.TXT")


def table_path(path: str | os.PathLike[str] | None) -> Path:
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
        raise OSError(
            f"The han script's table could not be fetched from {URL} ({type(error).__name__}). Go online, {way_out}."
        ) from None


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
