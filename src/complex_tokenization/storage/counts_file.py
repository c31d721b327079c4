"""The counts file: a line of JSON, arrays, and a checksum. docs/formats.md describes it."""

import zlib
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import BinaryIO

import msgspec

from ..base import Record
from ..models import CountSettings
from ..text import Pretokenizer, Records, SplitterRecord, normalizer_of, saved_form_of

FORMAT = "complex_tokenization.counts"
VERSION = 3

Arrays = tuple[bytes, ...]  # For words and then documents: their bytes, their ends and their counts.

_ARRAYS = 6
_LONGEST_HEADER = 1 << 26
_LONGEST_ARRAY = 1 << 40  # In a stream, whose size is not known.


class _Split(Record):
    pretokenizer: list[SplitterRecord]
    documents: bool


class _Version(msgspec.Struct):
    format: str
    version: int


class _Header(_Version, forbid_unknown_fields=True, omit_defaults=True):
    splits: list[_Split]
    special_tokens: tuple[str, ...]
    normalizer: str | Records | None
    weighted: bool = False  # Then the arrays come twice, the second time without the weights.


def is_counts_file(name: str) -> bool:
    return name.lower().endswith(".counts")


def write_counts(file: BinaryIO, settings: CountSettings, arrays: Iterable[Arrays], weighted: bool) -> None:
    splits = [_Split(split.records(), keeps) for split, keeps in settings.splits.items()]
    header = _Header(FORMAT, VERSION, splits, settings.special_tokens, saved_form_of(settings.normalizer), weighted)
    line = msgspec.json.encode(header) + b"\n"
    file.write(line)
    checksum = zlib.crc32(line)
    for array in chain.from_iterable(arrays):
        prefix = len(array).to_bytes(8, "little")
        file.writelines([prefix, array])
        checksum = zlib.crc32(array, zlib.crc32(prefix, checksum))
    file.write(checksum.to_bytes(4, "little"))


def read_counts(file: BinaryIO, path: str, size: int | None) -> tuple[CountSettings, list[Arrays]]:
    line = file.readline(_LONGEST_HEADER)
    try:
        start = msgspec.json.decode(line, type=_Version)
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        start = None
    if start is None or start.format != FORMAT:
        problem = f"{path} is not a counts file. Pass one that `ctok count` or `Corpus.save` wrote"
        raise ValueError(f"{problem}. If it is text, train on it under a name that does not end in .counts.")
    if not 1 <= start.version <= VERSION:
        remedy = "Upgrade complex_tokenization." if start.version > VERSION else "Count the text again."
        problem = f"{path} has format version {start.version}, and this release reads versions 1 to {VERSION}"
        raise ValueError(f"{problem}. {remedy}")
    try:
        header = msgspec.json.decode(line, type=_Header)
        splits = {Pretokenizer.of(split.pretokenizer): split.documents for split in header.splits}
        settings = CountSettings(splits, header.special_tokens, normalizer_of(header.normalizer))
        count = _ARRAYS * len(header.splits) * (2 if header.weighted else 1)
        arrays = list(_checked_arrays(file, size, count, zlib.crc32(line)))
        if not 0 < len(splits) == len(header.splits):
            raise ValueError("it has no pretokenizer, or one twice")
    except (ValueError, msgspec.DecodeError, RecursionError) as error:
        raise ValueError(f"{path} is damaged: {str(error).rstrip('.')}. Count the text again.") from None
    return settings, [tuple(arrays[first : first + _ARRAYS]) for first in range(0, len(arrays), _ARRAYS)]


def _checked_arrays(file: BinaryIO, size: int | None, count: int, checksum: int) -> Iterator[bytes]:
    for _ in range(count):
        prefix = file.read(8)
        length = int.from_bytes(prefix, "little")
        if length > (_LONGEST_ARRAY if size is None else size - file.tell() - 4):
            raise ValueError("it is cut off")
        array = file.read(length)
        yield array
        checksum = zlib.crc32(array, zlib.crc32(prefix, checksum))
    if file.read(5) != checksum.to_bytes(4, "little"):
        raise ValueError("its checksum is wrong")
