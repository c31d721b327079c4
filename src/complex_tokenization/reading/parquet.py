"""Documents from a column of Parquet."""

from collections.abc import Iterator
from typing import Any

from ..base.extras import import_extra
from .arrow_input import ArrowInput, arrow_input
from .batches import Batch
from .blocks import BLOCK_BYTES
from .columns import batch_of, column_at, path_to_column, rows_at_once
from .compression import DamagedFileError
from .cuts import Span
from .faults import Faults
from .opening import File
from .options import Options


def cut_at_row_groups(file: File, options: Options, size: int) -> list[Span]:
    with file.open(seeks=True) as (content, _), arrow_input(content, file) as opened:
        try:
            with opened.sorting_errors():
                groups = _parquet_file(opened).num_row_groups
        except DamagedFileError:  # Reading it will say what is wrong.
            return []
    return [Span(opened.size // groups, group, group + 1) for group in range(groups)]


def parquet_batches(content: Any, start: int, end: int | None, faults: Faults) -> Iterator[Batch]:
    """Read a range of row groups, or without an `end`, all."""
    faults.unit = "row"
    with arrow_input(content, faults.file) as opened, opened.sorting_errors():
        file = _parquet_file(opened)
        path = path_to_column(file.schema_arrow, faults)
        rows_before = sum(file.metadata.row_group(group).num_rows for group in range(start))
        for group in range(start, end or file.num_row_groups):
            faults.done = rows_before
            try:
                with opened.sorting_errors():
                    yield from _group_batches(file, group, path, faults)
            except DamagedFileError as error:  # Only this group is lost, whether the file was cut or not.
                faults.report_damage(error)
            rows_before += file.metadata.row_group(group).num_rows


def _parquet_file(opened: ArrowInput) -> Any:
    parquet = import_extra("pyarrow.parquet", "parquet")
    return parquet.ParquetFile(opened, buffer_size=BLOCK_BYTES, pre_buffer=False, page_checksum_verification=True)


def _group_batches(file: Any, group: int, path: list[str], faults: Faults) -> Iterator[Batch]:
    sizes = file.metadata.row_group(group)
    at_once = rows_at_once(sizes.num_rows, sizes.total_byte_size)
    unread = sizes.num_rows
    for rows in file.iter_batches(at_once, [group], [faults.options.field], use_threads=False):
        yield batch_of(column_at(path, rows), faults)
        faults.done += len(rows)
        unread -= len(rows)
    if unread:  # No checksum covers a page's header, and pyarrow passes over a page of an unknown type.
        raise DamagedFileError(f"a row group lacks {unread:,} of its rows")
