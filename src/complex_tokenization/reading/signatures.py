"""Telling from its first bytes that a file is not the text it is taken for. This only ever refuses a file."""

import codecs
import re
from functools import cache
from typing import NamedTuple

from .faults import Faults


class _Kind(NamedTuple):
    signature: bytes  # A pattern, long enough that no text begins so.
    name: str
    remedy: str
    format: str | None = None


def _compressed(signature: bytes, program: str, extension: str) -> _Kind:
    remedy = f"Rename it to end in {extension}, or pass it through `{program} -d`"
    return _Kind(signature, f"compressed with {program}", remedy)


_KINDS = (
    _Kind(rb"PAR1\x15", "Parquet", "Rename it to end in .parquet", "parquet"),
    _Kind(rb"ARROW1\0\0|\xff{4}...\0.\0\0\0", "Arrow", "Rename it to end in .arrow", "arrow"),
    _Kind(rb".{257}ustar(\x0000|  \0)", "a tar archive", "Unpack it with `tar -xf`, and name what it holds"),
    _Kind(
        rb"PK\x03\x04.*(\[Content_Types\]\.xml|docProps/|xl/w|vnd\.oasis\.opendocument)|\xd0\xcf\x11\xe0\xa1\xb1",
        "a workbook or an office document",
        "Save it as CSV or as text",
    ),
    _Kind(rb"PK\x03\x04|PK\x05\x06", "a zip archive", "Unpack it with `unzip`, and name what it holds"),
    _Kind(rb"7z\xbc\xaf\x27\x1c|Rar!\x1a\x07", "a 7z or RAR archive", "Unpack it, and name what it holds"),
    _compressed(rb"\x1f\x8b\x08", "gzip", ".gz"),
    _compressed(rb"\xfd7zXZ\0", "xz", ".xz"),
    _compressed(rb"BZh[1-9]1AY&SY", "bzip2", ".bz2"),
    _compressed(rb"\x28\xb5\x2f\xfd|\x50\x2a\x4d\x18", "zstd", ".zst"),
    _Kind(rb"\x04\x22\x4d\x18", "compressed with LZ4", "Decompress it"),
    _Kind(rb"%PDF-\d\.\d\s+% ?[\x80-\xff]", "a PDF document", "Save its text as a text file"),
    _Kind(rb"SQLite format 3\0", "an SQLite database", "Export the table as CSV"),
    _Kind(
        rb'\{"format":"complex_tokenization\.counts"',
        "a counts file",
        "Pass the text itself. Only counting, training and auditing take counts, under a name that ends in .counts",
    ),
)

_MARKS = {  # UTF-32's begins with UTF-16's.
    "utf-32": (codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE),
    "utf-16": (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE),
}
_ANY_MARK = (*_MARKS["utf-32"], *_MARKS["utf-16"])

# In UTF-16, the high bytes of the letters that can pass for UTF-8: most alphabets, and kana.
_HIGH_BYTES = bytes([*range(0x20), 0x30])


def looks_like_text(head: bytes) -> bool:
    """Whether a file that begins so can be UTF-8."""
    return not (_kind_of(head) or _marked_encoding(head) or _unmarked_encoding(head))


def check_is_text(head: bytes, faults: Faults) -> bool:
    """Raise an error for a file that is something else, or return False if it is skipped."""
    if kind := _kind_of(head):
        by_option = {"format": f"pass --format {kind.format}"} if kind.format else {}
        faults.report_file(f"is {kind.name}, not text", kind.remedy, **by_option)
        return False
    _check_mark(head, faults)
    if faults.options.encoding.startswith(tuple(_MARKS)):
        return True
    if encoding := _unmarked_encoding(head):
        problem = f"has NULs between its letters, as {encoding.upper()} without a byte order mark does"
        faults.report_file(problem, f"Save it as {faults.options.encoding}", encoding=f"pass --encoding {encoding}")
        return False
    return True


def _check_mark(head: bytes, faults: Faults) -> None:
    encoding = faults.options.encoding
    marked = _marked_encoding(head)
    place = f"{faults.file.name}, line 1"
    if marked and not encoding.startswith(marked):
        message = f"{place}: the bytes are not valid {encoding}, but begin as {marked.upper()} does"
        raise faults.refusal(message, f"Save the file as {encoding}", encoding=f"pass --encoding {marked}")
    if encoding in _MARKS and not marked and len(head) >= 4:
        message = f"{place}: {encoding} needs a byte order mark, and there is none"
        raise faults.refusal(
            message, f"Name the file's real encoding with --encoding, such as {encoding}-le or {encoding}-be"
        )


def _kind_of(head: bytes) -> _Kind | None:
    if not _any_signature().match(head):  # One search is enough for text.
        return None
    return next(kind for kind in _KINDS if re.match(kind.signature, head, re.DOTALL))


@cache
def _any_signature() -> re.Pattern[bytes]:
    return re.compile(b"|".join(kind.signature for kind in _KINDS), re.DOTALL)


def _marked_encoding(head: bytes) -> str | None:
    if not head.startswith(_ANY_MARK):
        return None
    return next((encoding for encoding, marks in _MARKS.items() if head.startswith(marks)))


def _unmarked_encoding(head: bytes) -> str | None:
    if b"\0" not in head or head.count(0) < 2:
        return None
    if _is_utf32_le(head):
        return "utf-32-le"
    whole_characters = head[: len(head) // 4 * 4]
    if _is_utf32_le(whole_characters[::-1]):
        return "utf-32-be"
    if _are_high_and_low(head[1::2], head[::2]):
        return "utf-16-le"
    if _are_high_and_low(head[::2], head[1::2]):
        return "utf-16-be"
    return None


def _is_utf32_le(head: bytes) -> bool:
    if len(head) < 8:
        return False
    lowest = head[::4]
    return not any(head[3::4]) and max(head[2::4]) <= 2 and lowest.count(0) < len(lowest) / 4


def _are_high_and_low(high: bytes, low: bytes) -> bool:
    """Text that truly holds NULs has them at odd and even places alike, or among ordinary letters."""
    others = high.translate(None, _HIGH_BYTES)
    return high.count(0) > 4 * low.count(0) and len(others) < len(high) / 4
