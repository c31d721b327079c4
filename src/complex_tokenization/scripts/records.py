"""The built-in scripts by name and by the text that they suit, and any script as a model file holds it."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from copy import copy
from typing import Any

from msgspec.structs import asdict, astuple

from ..base import Record, warn
from .grids import Hangul, SignWriting
from .han import Han, is_in_main_block, is_well_formed, table_at_hand
from .hebrew import ORDERS, Hebrew
from .protocol import RegisteredScript, Script, late_marks_of

_LEAST_CLAIMED_SHARE = 0.01


class _Hebrew(Record, tag=Hebrew.name, omit_defaults=True):
    order: str
    accents: str = "with_letter"


class _Hangul(Record, tag=Hangul.name):
    shape: str


class _SignWriting(Record, tag=SignWriting.name):
    shape: str


class _Han(Record, tag=Han.name):
    shape: str
    depth: int | None
    rare_below: int | None
    table: dict[str, str]  # So that a model needs no other file.
    whole: str


class _Function(Record, tag="function"):
    name: str


class _Object(Record, tag="object", omit_defaults=True):
    name: str
    parts: str
    late_marks: str = ""


ScriptRecord = _Hebrew | _Hangul | _SignWriting | _Han | _Function | _Object

# Each field of a built-in script's record is an attribute of the script.
_RECORDS: dict[Any, type[ScriptRecord]] = {Hebrew: _Hebrew, Hangul: _Hangul, SignWriting: _SignWriting, Han: _Han}
BUILT_IN: dict[str, type[Script]] = {script_class.name: script_class for script_class in _RECORDS}


class WrongHandlerError(ValueError):
    """The file is valid, but the code that it names was not passed."""


def is_built_in(script: Script) -> bool:
    """A subclass is a user's own script."""
    return type(script) in _RECORDS


def record_of(script: Script) -> ScriptRecord:
    if record_class := _RECORDS.get(type(script)):
        return record_class(*(getattr(script, name) for name in record_class.__struct_fields__))
    if isinstance(script, RegisteredScript):
        return _Function(script.name)
    return _Object(script.name, "".join(script.parts), late_marks_of(script))


def script_of(record: ScriptRecord, handler_of: Callable[[str], Any]) -> Script:
    if isinstance(record, _Han):
        return _han_of(record)
    if isinstance(record, _Function):
        return RegisteredScript(record.name, handler_of(record.name))
    if not isinstance(record, _Object):
        return BUILT_IN[str(record.__struct_config__.tag)](**asdict(record))
    script: Script = handler_of(record.name)
    has_same_parts = hasattr(script, "parts") and "".join(script.parts) == record.parts
    if not has_same_parts or late_marks_of(script) != record.late_marks:
        late_marks = f", and whose late marks are {record.late_marks!r}" if record.late_marks else ""
        problem = f"handlers[{record.name!r}] is not the script that this model was trained with"
        raise WrongHandlerError(f"{problem}, whose parts are {record.parts!r}{late_marks}. Pass that object.")
    return script


def _han_of(record: _Han) -> Han:
    script = Han.__new__(Han)  # The constructor would read a table.
    script.__setstate__(astuple(record))
    for character, sequence in record.table.items():
        if len(character) != 1 or not is_well_formed(sequence):
            raise ValueError(f"the han table gives {character!r} the sequence {sequence[:80]!r}")
    return script


def handlers_of(scripts: Iterable[Script]) -> dict[str, Any]:
    """Return the users' code that loading these scripts' records will ask for."""
    own = [script for script in scripts if not is_built_in(script)]
    return {script.name: script.handler if isinstance(script, RegisteredScript) else script for script in own}


def scripts_worth_trying(clusters: Counter[str]) -> list[Script]:
    """Return the built-in scripts that claim enough of a text with these clusters. Nothing is fetched."""
    candidates = _scripts_without_tables(clusters)
    if _has_han(clusters) and (table := table_at_hand()):
        candidates.append(Han(table))
    least = _LEAST_CLAIMED_SHARE * clusters.total()
    return [script for script in candidates if _claimed_count(script, clusters) >= least]


def scripts_for_features(clusters: Counter[str], own_scripts: Sequence[Script]) -> list[Script]:
    """Return the built-in scripts as they describe the most of these clusters. Nothing is fetched."""
    scripts = _scripts_without_tables(clusters)
    han = next((copy(script) for script in own_scripts if type(script) is Han), None)
    if han:
        han.rare_below = None  # Common characters have components too.
        han.whole = ""
        return [*scripts, han]
    if _has_han(clusters):
        if table := table_at_hand():
            return [*scripts, Han(table, rare_below=None)]
        problem = "The components of Han characters were left out of the features, as no table of them is at hand"
        warn(f"{problem}. Name one in the variable CTOK_IDS, or fetch it once with complex_tokenization.scripts.Han().")
    return scripts


def _scripts_without_tables(clusters: Counter[str]) -> list[Script]:
    """Hebrew comes in the order that most of the text has, and with accents last."""
    hebrew = max(map(Hebrew, ORDERS), key=lambda script: _claimed_count(script, clusters))
    return [hebrew, Hebrew(accents="last"), Hangul(), SignWriting()]


def _has_han(clusters: Iterable[str]) -> bool:
    return any(is_in_main_block(cluster[0]) for cluster in clusters)


def _claimed_count(script: Script, clusters: Counter[str]) -> int:
    """Count the clusters that the script gives a graph, or takes marks from."""
    late_marks = frozenset(late_marks_of(script))
    claimed = (cluster for cluster in clusters if script.graph(cluster) is not None or late_marks.intersection(cluster))
    return sum(clusters[cluster] for cluster in claimed)
