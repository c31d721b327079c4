"""Documents from columns of Parquet or Arrow."""

import io
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

import numpy as np

from ..base import Batch, Block, import_extra
from ..base._native import Documents
from . import files
from .files import BadFileError, damage
from .records import field_names, text_of_record, values_at
from .sections import Place, Section

arrow = import_extra("pyarrow", "parquet")
parquet = import_extra("pyarrow.parquet", "parquet")

_OFFSET_TYPES = {"string": "i4", "binary": "i4", "large_string": "i8", "large_binary": "i8"}


class _Source:
    """Remembers a failed read, as pyarrow may reword it, and raises OSError for damage too."""

    def __init__(self, stored: Any) -> None:
        self._stored = stored
        self._failure: OSError | None = None
        self.size: int = stored.seek(0, io.SEEK_END)
        self.ran_out = False

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stored, name)

    def read(self, size: int) -> bytes:
        try:
            data: bytes = self._stored.read(min(size, self.size))  # A damaged file may ask for any size.
        except OSError as error:
            self._failure = error
            raise
        self.ran_out |= size > 0 and not data
        return data

    @contextmanager
    def blaming_content(self) -> Iterator[None]:
        try:
            yield
        except (arrow.ArrowException, OSError, EOFError, UnicodeError) as error:
            raise self._failure or (error if isinstance(error, MemoryError) else damage(error)) from None


@contextmanager
def _opened(file: files.File) -> Iterator[_Source]:
    can_seek = file.size is not None and not file.compression
    with file.opened(seeks=True) if can_seek else tempfile.TemporaryFile() as stored:
        if not can_seek:
            stored.writelines(file.chunks())
        source = _Source(io.BufferedReader(stored) if isinstance(stored, io.FileIO) else stored)
        with source.blaming_content():
            yield source


def row_groups(section: Section) -> list[Section]:
    with suppress(BadFileError), _opened(section.file) as source:  # Reading it will say what is wrong.
        footer = parquet.read_metadata(source)
        each = section._replace(size=section.size // max(footer.num_row_groups, 1), footer=footer)
        return [each._replace(start=group, end=group + 1) for group in range(footer.num_row_groups)]
    return [section]


def parquet_blocks(place: Place) -> Iterator[Block]:
    section = place.section
    options = {"buffer_size": files.BLOCK_BYTES, "pre_buffer": False, "page_checksum_verification": True}
    with _opened(section.file) as source:
        file = parquet.ParquetFile(source, metadata=section.footer, **options)
        columns = _columns_to_read(file.schema_arrow, place)
        place = place.after(sum(file.metadata.row_group(group).num_rows for group in range(section.start)))
        groups = range(section.start, section.end or file.num_row_groups)
        for group in groups:
            sizes = file.metadata.row_group(group)
            at_once = _rows_at_once(sizes.num_rows, sizes.total_byte_size)
            done = 0
            try:
                with source.blaming_content():
                    for rows in file.iter_batches(at_once, [group], columns, use_threads=False):
                        yield Block(rows.get_total_buffer_size(), partial(_texts_of, rows, place.after(done)))
                        done += len(rows)
                if done < sizes.num_rows:  # No checksum covers a page's header, and pyarrow passes over an unknown one.
                    raise damage(f"a row group lacks {sizes.num_rows - done:,} of its rows")
            except BadFileError as error:  # Only this group is lost, whether the file was cut or not.
                place.after(done).report_end(error)
            place = place.after(sizes.num_rows)
            place.advance(section.size // len(groups))


def arrow_blocks(place: Place) -> Iterator[Block]:
    try:
        with _opened(place.section.file) as source:
            for stored in _record_batches(source):
                columns = _columns_to_read(stored.schema, place)
                wanted = stored.select([name for name in stored.schema.names if _leads_to(name, columns)])
                wanted.validate(full=True)  # pyarrow trusts the offsets in a file, and would crash.
                at_once = _rows_at_once(len(wanted), wanted.get_total_buffer_size())
                for rows in (wanted.slice(first, at_once) for first in range(0, len(wanted), at_once)):
                    yield Block(rows.nbytes, partial(_texts_of, rows, place))
                    place = place.after(len(rows))
    except BadFileError as error:
        place.report_end(error)
    place.advance(place.section.size)


def _record_batches(source: _Source) -> Iterator[Any]:
    source.seek(0)
    if source.read(6) == b"ARROW1":
        file = arrow.ipc.open_file(source)
        yield from map(file.get_batch, range(file.num_record_batches))
        return
    source.seek(0)
    while not source.ran_out and source.tell() < source.size:  # Streams may follow each other, in joined files.
        yield from arrow.ipc.open_stream(source)
    if source.ran_out:
        raise damage("the stream lacks the mark of its end")


def _rows_at_once(rows: int, size: int) -> int:
    return min(4 * files.BLOCK_BYTES * rows // max(size, 1) + 1, 8192)  # A file's sizes understate rows that repeat.


def _leads_to(column: str, names: list[str]) -> bool:
    return any(f"{name}.".startswith(f"{column}.") for name in names)


def _columns_to_read(schema: Any, place: Place) -> list[str]:
    """Check that the fields hold text. Parquet can name a struct's child alone, but not that of a list's items."""
    if place.needs.records:
        return [name for name in schema.names if name in place.needs.records.columns] or schema.names[:1]
    outline = _outline(arrow.struct(schema))
    fields = list(place.section.options.fields)
    for name in fields:
        [kind] = values_at(name, outline) or [None]
        if not isinstance(kind, str) or not any(word in kind for word in ("string", "binary", "null")):
            problem = f"there is no column {name!r}" if kind is None else f"{name!r} holds {kind}, not text"
            raise place.refusal(0, problem, f"Name one of {field_names(outline)} with `field`")
    outer = [column for column in schema.names if _leads_to(column, fields)]
    return outer if any("list<" in str(schema.field(column).type) for column in outer) else fields


def _outline(kind: Any) -> Any:
    """Return a record of this type, with the names of types in place of values."""
    if arrow.types.is_struct(kind):
        names = [field.name for field in kind]
        return {each.name: _outline(each.type) if names.count(each.name) == 1 else "several columns" for each in kind}
    return _outline(kind.value_type) if hasattr(kind, "value_type") else str(kind).partition("<")[0]


def _texts_of(rows: Any, place: Place) -> Batch:
    """The core takes a plain column from Arrow's buffers. Python does the rest, and says what is wrong."""
    column = rows.column(0)
    is_one_field = len(place.section.options.fields) == 1 and not place.needs.records
    if is_one_field and str(column.type) in _OFFSET_TYPES and not column.null_count:
        _, offsets, data = column.buffers()
        bounds = np.frombuffer(offsets, _OFFSET_TYPES[str(column.type)], column.offset + len(column) + 1)
        if packed := Documents.of_column(bounds[column.offset :], data or b"", place.needs.suspect_bytes):
            return packed
    texts = []
    for index in range(len(rows)):
        try:
            [record] = rows.slice(index, 1).to_pylist()
            texts.append(text_of_record(_without_nulls(record) if place.needs.records else record, index, place))
        except UnicodeDecodeError:
            place.report_bytes(index)
    return [text for text in texts if text is not None]


def _without_nulls(value: Any) -> Any:
    """Arrow gives each object every field that any other in its column has."""
    if isinstance(value, dict):
        return {name: _without_nulls(each) for name, each in value.items() if each is not None}
    return list(map(_without_nulls, value)) if isinstance(value, list) else value
