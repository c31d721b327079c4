"""Documents from JSON Lines."""

import io
import json
from collections.abc import Callable
from operator import attrgetter

import msgspec

from .. import _native
from .faults import Faults


def record_parser(faults: Faults) -> Callable[[bytes], list[str]]:
    """Return a function from a block of whole lines to their documents."""
    record = msgspec.defstruct("Record", [("text", str)], rename={"text": faults.options.field}, gc=False)
    decode = msgspec.json.Decoder(record).decode

    def parse(block: bytes) -> list[str]:
        lines = io.BytesIO(block).readlines()
        try:
            if _native.is_utf8(block):
                return list(map(attrgetter("text"), map(decode, lines)))
        except (msgspec.DecodeError, RecursionError):
            pass
        texts = (_text_in(line, index, faults) for index, line in enumerate(lines) if line.strip())
        return [text for text in texts if text is not None]

    return parse


def _text_in(line: bytes, index: int, faults: Faults) -> str | None:
    """The slow way, which says what is wrong. Unlike msgspec it takes NaN, which Python writes."""
    name = faults.options.field
    try:
        record = json.loads(line.decode())
        if isinstance(record, dict) and isinstance(text := record.get(name), str):
            text.encode()
            return text
    except UnicodeDecodeError:
        faults.report_bytes(index)
    except UnicodeEncodeError:
        faults.report(index, f"the field {name!r} has half of a surrogate pair", "Mend the line")
    except (ValueError, RecursionError) as error:
        way_out = "JSON Lines has one whole object on each line. Mend it, read it with --format text"
        faults.report(index, f"the line is not JSON ({getattr(error, 'msg', error)})", way_out)
    else:
        if not isinstance(record, dict):
            faults.report(index, "the line is not a JSON object", "Write one object on each line")
        elif name in record:
            faults.report(index, f"the field {name!r} is {json.dumps(record[name])[:30]}, not a string", "Mend it")
        else:
            faults.report(index, f"there is no field {name!r}, only {list(record)[:10]}", "Name one with --field")
    return None
