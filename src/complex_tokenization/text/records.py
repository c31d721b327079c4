"""Pretokenizers as our files hold them."""

from typing import Any

import msgspec

from ..base.records import Record
from .splitters import HuggingFacePreTokenizer, NamedPattern, Pretokenizer, RegexPattern, Splitter


class _Regex(Record, tag="regex"):
    pattern: str
    flags: int


class _HuggingFace(Record, tag="huggingface"):
    config: dict[str, Any]


SplitterRecord = str | _Regex | _HuggingFace


def records_of(pretokenizer: Pretokenizer) -> list[SplitterRecord]:
    return list(map(_record_of, pretokenizer.splitters))


def pretokenizer_of(records: list[SplitterRecord]) -> Pretokenizer:
    return Pretokenizer.of(list(map(_splitter_of, records)))


def _record_of(splitter: Splitter) -> SplitterRecord:
    if isinstance(splitter, NamedPattern):
        return splitter.name
    if isinstance(splitter, RegexPattern):
        return _Regex(splitter.pattern, splitter.flags)
    return _HuggingFace(msgspec.json.decode(splitter.config))


def _splitter_of(record: SplitterRecord) -> str | Splitter:
    if isinstance(record, _Regex):
        return RegexPattern(record.pattern, record.flags)
    if isinstance(record, _HuggingFace):
        return HuggingFacePreTokenizer(msgspec.json.encode(record.config).decode())
    return record
