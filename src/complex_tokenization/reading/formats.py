"""The formats that can be read."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from .arrow import arrow_batches
from .cuts import Cut, cut_at_lines, uncut
from .faults import Faults
from .json_files import cut_json, json_batches
from .lines import Batch, text_batches
from .parquet import cut_at_row_groups, parquet_batches
from .records import record_batches
from .tables import csv_batches, tsv_batches


@dataclass(frozen=True)
class Format:
    name: str
    extensions: tuple[str, ...]
    batches: Callable[[Any, int, int | None, Faults], Iterator[Batch]]  # Of a file's content, from a start to an end.
    cut: Cut = uncut
    is_binary: bool = False  # It has no encoding, and is not read from front to back.


_FORMATS = (
    Format("text", (".txt",), text_batches, cut_at_lines),
    Format("jsonl", (".jsonl", ".ndjson", ".jsonlines", ".jl"), record_batches, cut_at_lines),
    Format("json", (".json",), json_batches, cut_json),
    Format("csv", (".csv",), csv_batches),
    Format("tsv", (".tsv",), tsv_batches),
    Format("parquet", (".parquet", ".pq"), parquet_batches, cut_at_row_groups, is_binary=True),
    Format("arrow", (".arrow", ".arrows", ".feather"), arrow_batches, is_binary=True),
)
FORMATS = {each.name: each for each in _FORMATS}
FORMAT_OF_EXTENSION = {extension: each.name for each in _FORMATS for extension in each.extensions}

# Among source code, these are files like any other. Julia's end in .jl.
ALSO_SOURCE_CODE = (".json", ".jl", ".csv", ".tsv")
