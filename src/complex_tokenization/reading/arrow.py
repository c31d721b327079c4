"""Documents from a column of an Arrow file or stream."""

from collections.abc import Iterator
from typing import Any

from ..base.extras import import_extra
from .arrow_input import ArrowInput, arrow_input
from .batches import Batch
from .columns import batch_of, column_at, path_to_column, rows_at_once
from .compression import DamagedFileError
from .faults import Faults

_FILE_SIGNATURE = b"ARROW1"


def arrow_batches(content: Any, start: int, end: int | None, faults: Faults) -> Iterator[Batch]:
    faults.unit = "row"
    with arrow_input(content, faults.file) as opened, opened.sorting_errors():
        is_file = opened.read(len(_FILE_SIGNATURE)) == _FILE_SIGNATURE
        opened.seek(0)
        for rows in _file_rows(opened) if is_file else _stream_rows(opened):
            path = path_to_column(rows.schema, faults)
            rows.validate()
            rows.column(path[0]).validate(full=True)  # pyarrow trusts the offsets in a file, and would crash.
            column = column_at(path, rows)
            at_once = rows_at_once(len(column), column.get_total_buffer_size())
            for first in range(0, len(column), at_once):
                cells = column.slice(first, at_once)
                yield batch_of(cells, faults)
                faults.done += len(cells)


def _file_rows(opened: ArrowInput) -> Iterator[Any]:
    file = import_extra("pyarrow.ipc", "parquet").open_file(opened)
    for number in range(file.num_record_batches):
        yield file.get_batch(number)


def _stream_rows(opened: ArrowInput) -> Iterator[Any]:
    """Streams may follow each other, as in files that were joined."""
    while True:
        yield from import_extra("pyarrow.ipc", "parquet").open_stream(opened)
        if opened.ran_out:
            raise DamagedFileError("the stream lacks the mark of its end")
        if opened.tell() == opened.size:
            return
