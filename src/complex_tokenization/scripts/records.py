"""Scripts as a model file holds them."""

from collections.abc import Callable, Iterable
from typing import Any, cast

from ..base.records import Record
from .built_in import RECORD_OF_CLASS, AnyBuiltInRecord
from .built_in_record import BuiltInRecord
from .protocol import Script, late_marks_of
from .registered import RegisteredScript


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
