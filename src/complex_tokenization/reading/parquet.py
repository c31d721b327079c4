"""Documents from a column of Parquet."""

import io
from collections.abc import Iterator
from typing import Any

from .. import _native
from ..extras import import_extra
from .blocks import BLOCK_BYTES
from .faults import Faults
from .files import File

_MOST_ROWS = 8192  # At once. A file's own sizes understate rows that repeat.


def count_row_groups(file: File) -> int:
    """Return 0 for a damaged file. Reading it will say what is wrong."""
    try:
        with file.open(seeks=True) as (content, _):
            return int(import_extra("pyarrow.parquet", "parquet").ParquetFile(content).num_row_groups)
    except (ValueError, OSError):
        return 0


def row_batches(content: Any, start: int, end: int | None, faults: Faults) -> Iterator[list[str]]:
    """Read a range of row groups, or without an `end`, all."""
    parquet, arrow = import_extra("pyarrow.parquet", "parquet"), import_extra("pyarrow", "parquet")
    name = faults.options.field
    try:
        source = content if faults.file.size is not None else io.BytesIO(content.read())
        file = parquet.ParquetFile(source, buffer_size=BLOCK_BYTES, pre_buffer=False)
        if name not in (names := file.schema_arrow.names):
            raise ValueError(f"{faults.file.name} has no column {name!r}, only {names[:10]}. Name one with --field.")
        faults.done = sum(file.metadata.row_group(group).num_rows for group in range(start))
        groups = range(start, end or file.num_row_groups)
        stored = sum(file.metadata.row_group(group).total_byte_size for group in groups)
        count = sum(file.metadata.row_group(group).num_rows for group in groups)
        at_once = min(4 * BLOCK_BYTES * count // max(stored, 1) + 1, _MOST_ROWS)
        for rows in file.iter_batches(at_once, groups, [name], use_threads=False):
            yield _texts_in(rows[name], arrow, faults)
            faults.done += len(rows)
    except ConnectionError:
        raise
    except (arrow.ArrowException, OSError, EOFError) as error:
        faults.report_damage(error)


def _texts_in(column: Any, arrow: Any, faults: Faults) -> list[str]:
    kind = getattr(column.type, "value_type", None) if arrow.types.is_dictionary(column.type) else column.type
    if not any(word in str(kind).partition("<")[0] for word in ("string", "binary", "null")):
        raise ValueError(f"{faults.file.name} has {kind} in {faults.options.field!r}. Name text with --field.")
    is_text = "string" in str(kind)
    try:
        if not column.null_count:
            return list(column.to_pylist() if is_text else column.cast(arrow.large_string()).to_pylist())
    except (arrow.ArrowException, UnicodeError):
        pass
    texts = []
    for index, cell in enumerate(column.cast(arrow.large_binary()).to_pylist()):
        if cell is not None and _native.is_utf8(cell):
            texts.append(cell.decode())
        else:
            faults.report(index, f"the field is {'null' if cell is None else 'not valid UTF-8'}", "Mend the row")
    return texts
