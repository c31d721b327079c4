"""Scripts as a model file holds them."""

from collections.abc import Callable, Iterable
from typing import Any

import msgspec

from ..base.records import Record
from . import Han, Hangul, Hebrew, Script, SignWriting
from .registered import RegisteredScript


class _Hebrew(Record, tag="hebrew"):
    order: str


class _Hangul(Record, tag="hangul"):
    shape: str


class _SignWriting(Record, tag="signwriting"):
    shape: str


class _Han(Record, tag="han"):
    shape: str
    depth: int | None
    rare_below: int | None
    table: dict[str, str]
    whole: str


class _Function(Record, tag="function"):
    name: str


class _Object(Record, tag="object"):
    name: str
    parts: str


ScriptRecord = _Hebrew | _Hangul | _SignWriting | _Han | _Function | _Object


class WrongHandlerError(ValueError):
    """The file is sound, but the code that it names was not passed."""


def record_of(script: Script) -> ScriptRecord:
    if type(script) is Hebrew:
        return _Hebrew(script.order)
    if type(script) is Hangul:
        return _Hangul(script.shape)
    if type(script) is SignWriting:
        return _SignWriting(script.shape)
    if type(script) is Han:
        return _Han(*script.__getstate__())
    if type(script) is RegisteredScript:
        return _Function(script.name)
    return _Object(script.name, "".join(script.parts))


def script_of(record: ScriptRecord, handler_of: Callable[[str], Any]) -> Script:
    match record:
        case _Hebrew(order):
            return Hebrew(order)
        case _Hangul(shape):
            return Hangul(shape)
        case _SignWriting(shape):
            return SignWriting(shape)
        case _Han():
            han = Han._of(*msgspec.structs.astuple(record))
            han._check_table()
            return han
        case _Function(name):
            return RegisteredScript(name, handler_of(name))
    script: Script = handler_of(record.name)
    if not hasattr(script, "parts") or "".join(script.parts) != record.parts:
        raise WrongHandlerError(
            f"handlers[{record.name!r}] is not the script that this model was trained with, whose parts are "
            f"{record.parts!r}. Pass that object."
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
