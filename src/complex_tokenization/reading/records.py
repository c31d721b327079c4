"""Documents from JSON Lines."""

from __future__ import annotations

import io
import json
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import Any

import msgspec

from .. import _native
from .batches import Batch
from .blocks import is_valid
from .faults import Faults
from .fields import first_names, path_to
from .lines import line_batches


def record_batches(content: Any, start: int, end: int | None, faults: Faults) -> Iterator[Batch]:
    return line_batches(content, start, end, faults, _record_parser(faults))


def text_of_record(record: dict[str, Any], index: int, faults: Faults) -> str | None:
    """Return None for a record that is skipped."""
    name = faults.options.field
    path = path_to(name, record)
    if path is None:
        faults.report(index, f"there is no field {name!r}, only {first_names(record)}", "Name one with --field")
        return None
    value: Any = record
    for key in path:
        value = value[key]
    if not isinstance(value, str):
        problem = f"the field {name!r} is {_described(value)}, not a string"
        faults.report(index, problem, f"Mend the {faults.unit}", field="name another with --field")
        return None
    if not is_valid(value):
        faults.report(index, f"the field {name!r} has half of a surrogate pair", f"Mend the {faults.unit}")
        return None
    return value


def _described(value: object) -> str:
    if isinstance(value, dict):
        return f"an object with {first_names(value)}, which a dot reaches"
    if isinstance(value, list):
        return "an array"
    return json.dumps(value)[:30]


def _record_parser(faults: Faults) -> Callable[[bytes], Batch]:
    """Return a function from a block of whole lines to their documents."""
    decoder = _quick_decoder(faults.options.field)

    def parse(block: bytes) -> Batch:
        if decoder and (documents := _quick_documents(block, decoder)):
            return documents
        lines = io.BytesIO(block).readlines()
        texts = (_text_in(line, index, faults) for index, line in enumerate(lines) if line.strip())
        return [text for text in texts if text is not None]

    return parse


@lru_cache
def _quick_decoder(name: str) -> msgspec.json.Decoder[Any] | None:
    """It checks each record, and leaves the text as it is written."""
    try:
        record = msgspec.defstruct("Record", [("text", msgspec.Raw)], rename={"text": name}, gc=False)
    except ValueError:  # It takes no name with a quote or a backslash.
        return None
    return msgspec.json.Decoder(record)


def _quick_documents(block: bytes, decoder: msgspec.json.Decoder[Any]) -> _native.Documents | None:
    try:
        records = decoder.decode_lines(block)
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        return None
    # msgspec would also take two objects on a line, or one over several.
    if len(records) != _native.count_object_lines(block) or not records or not _native.is_utf8(block):
        return None
    return _native.Documents.of_records(records, len(block))


def _text_in(line: bytes, index: int, faults: Faults) -> str | None:
    """The slow way, which finds nested fields and says what is wrong. It also takes NaN, which Python writes."""
    try:
        record = json.loads(line.decode())
    except UnicodeDecodeError:
        faults.report_bytes(index)
        return None
    except (ValueError, RecursionError) as error:
        _report_line(line, index, f"the line is not JSON ({getattr(error, 'msg', error)})", faults)
        return None
    if not isinstance(record, dict):
        _report_line(line, index, "the line is not a JSON object", faults)
        return None
    return text_of_record(record, index, faults)


def _report_line(line: bytes, index: int, problem: str, faults: Faults) -> None:
    other_format = "read raw lines with --format text"
    if line.lstrip().startswith(b"[") and faults.options.format_of(faults.file) != "json":
        other_format = "read a file that is one array with --format json"
    faults.report(index, problem, "Write one whole object on each line", format=other_format)
