"""The built-in scripts by name, and any script as a model file holds it."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import Any, cast, get_args

from ..base.arguments import Record
from .grids import HangulRecord, SignWritingRecord
from .han import HanRecord
from .hebrew import HebrewRecord
from .protocol import BuiltInRecord, RegisteredScript, Script, claimed_count, late_marks_of

# Register a script here. Tuning tries them in this order.
AnyBuiltInRecord = HebrewRecord | HangulRecord | SignWritingRecord | HanRecord

_RECORDS: tuple[type[BuiltInRecord], ...] = get_args(AnyBuiltInRecord)
RECORD_OF_CLASS = {record.script_class: record for record in _RECORDS}
BUILT_IN = {str(record.__struct_config__.tag): record.script_class for record in _RECORDS}

_LEAST_CLAIMED_SHARE = 0.01


def scripts_worth_trying(clusters: Counter[str]) -> list[Script]:
    """Return the built-in scripts that claim enough of a text with these clusters. Nothing is fetched."""
    candidates: list[Script] = []
    for record in _RECORDS:
        candidates += record.candidates(clusters)
    least = _LEAST_CLAIMED_SHARE * clusters.total()
    return [script for script in candidates if claimed_count(script, clusters) >= least]


def scripts_for_features(clusters: Counter[str], own_scripts: Sequence[Script]) -> list[Script]:
    """Return the built-in scripts as they describe the most of these clusters. Nothing is fetched."""
    scripts: list[Script] = []
    for record in _RECORDS:
        own = next((script for script in own_scripts if type(script) is record.script_class), None)
        scripts += record.for_features(clusters, own)
    return scripts


class _Function(Record, tag="function"):
    name: str


class _Object(Record, tag="object", omit_defaults=True):
    name: str
    parts: str
    late_marks: str = ""

    def lowest_version(self) -> int:
        return 2 if self.late_marks else 1


ScriptRecord = AnyBuiltInRecord | _Function | _Object


class WrongHandlerError(ValueError):
    """The file is sound, but the code that it names was not passed."""


def record_of(script: Script) -> ScriptRecord:
    if type(script) in RECORD_OF_CLASS:
        record = RECORD_OF_CLASS[type(script)].of(script)
        return cast(AnyBuiltInRecord, record)
    if type(script) is RegisteredScript:
        return _Function(script.name)
    return _Object(script.name, "".join(script.parts), late_marks_of(script))


def script_of(record: ScriptRecord, handler_of: Callable[[str], Any]) -> Script:
    if isinstance(record, BuiltInRecord):
        return record.script()
    if isinstance(record, _Function):
        return RegisteredScript(record.name, handler_of(record.name))
    script: Script = handler_of(record.name)
    is_same = hasattr(script, "parts") and "".join(script.parts) == record.parts
    if not is_same or late_marks_of(script) != record.late_marks:
        late_marks = f", and whose late marks are {record.late_marks!r}" if record.late_marks else ""
        raise WrongHandlerError(
            f"handlers[{record.name!r}] is not the script that this model was trained with, whose parts are "
            f"{record.parts!r}{late_marks}. Pass that object."
        )
    return script


def handlers_of(scripts: Iterable[Script]) -> dict[str, Any]:
    """Return the users' code that loading these scripts' records will ask for."""
    handlers: dict[str, Any] = {}
    for script in scripts:
        if isinstance(script, RegisteredScript):
            handlers[script.name] = script.handler
        elif isinstance(record_of(script), _Object):
            handlers[script.name] = script
    return handlers
