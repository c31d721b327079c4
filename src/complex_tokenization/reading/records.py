"""Documents from the fields of records, and records from JSON."""

import codecs
import io
import json
from collections.abc import Iterator
from itertools import islice
from typing import Any

from ..base import Batch, Block, _native
from .files import damage
from .sections import Place
from .text import last_line_end, line_blocks, utf8_chunks


def values_at(name: str, value: Any) -> list[Any] | None:
    """Return what a dotted name leads to, through each item of a list. A key that has the dots in it wins."""
    if isinstance(value, list):
        found = [values_at(name, item) for item in value]
        return None if None in found else [each for values in found for each in values or ()]
    key = name
    while key and isinstance(value, dict):
        if key in value and (values := values_at(name[len(key) + 1 :], value[key])) is not None:
            return values
        key = key.rpartition(".")[0]
    return None if name else [value]


def field_names(value: Any, path: tuple[str, ...] = ()) -> list[str]:
    """Return the first few names that could be asked for."""
    value = value[0] if isinstance(value, list) and value else value
    if not isinstance(value, dict) or not value or len(path) == 3:
        return [".".join(path)] if path else []
    return list(islice((name for key in value for name in field_names(value[key], (*path, key))), 10))


def text_of_record(record: Any, index: int, place: Place) -> str | None:
    """Return the fields' texts, joined by line ends, or None for a record that is skipped."""
    if place.needs.records:
        return place.converted(record, index)  # type: ignore[no-any-return]
    texts: list[str] = []
    for name in place.section.options.fields:
        values = values_at(name, record)
        wrong = [json.dumps(each, default=str) for each in values or () if not isinstance(each, str | bytes)]
        if values is None or wrong:
            problem = f"the field {name!r} is {wrong[0][:30]}, not a string" if wrong else f"there is no field {name!r}"
            place.report(index, problem, "Mend it", field=f"name one of {field_names(record)} with `field`")
            return None
        texts += (each if isinstance(each, str) else each.decode(errors="surrogateescape") for each in values)
    text = "\n".join(texts)
    return text if place.accepts(text, index) else None


def is_array(head: bytes) -> bool:
    return head.removeprefix(codecs.BOM_UTF8).lstrip().startswith(b"[")


def json_blocks(place: Place) -> Iterator[Block]:
    head, chunks = utf8_chunks(place)
    if is_array(head) and place.section.options.format_of(place.section.file) == "json":
        return line_blocks(_items_as_lines(chunks), last_line_end, place._replace(unit="item"), _texts_of_lines)
    return line_blocks(chunks, last_line_end, place, _texts_of_lines)


def _items_as_lines(chunks: Iterator[bytes]) -> Iterator[bytes]:
    array = _native.ArrayAsLines()
    for chunk in chunks:
        yield array.lines_of(chunk)
    if not array.is_whole:
        raise damage("the array does not end, or more follows it")


def _texts_of_lines(lines: bytes, place: Place) -> Batch:
    """The core takes one field of the usual kind. Python's parser does the rest, and says what is wrong."""
    field, *other_fields = place.section.options.fields
    is_usual = not other_fields and not place.needs.records
    packed = is_usual and _native.Documents.of_json_lines(lines, field.encode(), place.needs.suspect_bytes)
    if packed:
        return packed
    texts = (_text_of_line(line, index, place) for index, line in enumerate(io.BytesIO(lines)) if line.strip())
    return [text for text in texts if text is not None]


def _text_of_line(line: bytes, index: int, place: Place) -> str | None:
    try:
        record = json.loads(line.decode())
        if place.unit == "item" and isinstance(record, str):  # So an array of strings needs no field.
            record = {"text": record}
        problem = None if isinstance(record, dict) else "not a JSON object"
    except UnicodeDecodeError:
        place.report_bytes(index)
        return None
    except (ValueError, RecursionError) as error:
        problem = f"not JSON ({getattr(error, 'msg', error)})"
    if problem is None:
        return text_of_record(record, index, place)
    other = "one array with `format='json'`" if is_array(line) else "the file as text with `format='text'`"
    place.report(index, f"the {place.unit} is {problem}", f"Make each {place.unit} one object", format=f"read {other}")
    return None
