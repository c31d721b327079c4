"""Text from a column that pyarrow has read."""

from collections.abc import Iterable
from typing import Any

from .. import _native
from ..base.extras import import_extra
from .batches import Batch
from .blocks import BLOCK_BYTES
from .faults import Faults
from .fields import first_names, path_to

_MOST_ROWS = 8192  # At once. A file's own sizes understate rows that repeat.
_OFFSET_TYPES = {"string": "i4", "binary": "i4", "large_string": "i8", "large_binary": "i8"}


def rows_at_once(rows: int, size: int) -> int:
    return min(4 * BLOCK_BYTES * rows // max(size, 1) + 1, _MOST_ROWS)


def path_to_column(schema: Any, faults: Faults) -> list[str]:
    file = faults.file.name
    name = faults.options.field
    fields = _nested(schema)
    path = path_to(name, fields)
    if path is None:
        raise ValueError(f"{file} has no column {name!r}, only {first_names(fields)}. Name one with --field.")
    kind = schema
    for key in path:
        if len(kind.get_all_field_indices(key)) > 1:
            raise ValueError(f"{file} has several columns named {key!r}. Rename all but one.")
        kind = kind.field(key).type
    if not _holds_text(kind):
        raise ValueError(f"{file} has {kind} in {name!r}. Name text with --field, among {first_names(fields)}.")
    return path


def column_at(path: list[str], rows: Any) -> Any:
    column = rows.column(path[0])
    for key in path[1:]:
        children = column.flatten()  # Unlike `field`, this keeps the nulls of the outer column.
        column = children[column.type.get_field_index(key)]
    return column


def batch_of(column: Any, faults: Faults) -> Batch:
    return _packed(column) or _texts_in(column, faults)


def _packed(column: Any) -> _native.Documents | None:
    """Take the text from Arrow's buffers, if they are of the usual kind and all cells are sound."""
    import numpy as np

    offset_type = _OFFSET_TYPES.get(str(column.type))
    if offset_type is None or column.null_count or not len(column):
        return None
    _, offsets, data = column.buffers()
    in_column = np.frombuffer(offsets, offset_type, column.offset + len(column) + 1)[column.offset :]
    return _native.Documents.of_column(in_column, data or b"")


def _texts_in(column: Any, faults: Faults) -> list[str]:
    arrow = import_extra("pyarrow", "parquet")
    try:
        strings = column if "string" in str(column.type) else column.cast(arrow.large_string())
        texts: list[str] = strings.to_pylist()
        has_null_entry = arrow.types.is_dictionary(column.type) and None in texts  # `null_count` misses those.
        if not column.null_count and not has_null_entry:
            return texts
    except (arrow.ArrowInvalid, UnicodeError):
        pass
    texts = []
    for index, cell in enumerate(column.cast(arrow.large_binary()).to_pylist()):
        if cell is not None and _native.is_utf8(cell):
            texts.append(cell.decode())
        else:
            faults.report(index, f"the field is {'null' if cell is None else 'not valid UTF-8'}", "Mend the row")
    return texts


def _nested(fields: Iterable[Any]) -> dict[str, Any]:
    is_struct = import_extra("pyarrow", "parquet").types.is_struct
    return {field.name: _nested(field.type) if is_struct(field.type) else None for field in fields}


def _holds_text(kind: Any) -> bool:
    if import_extra("pyarrow", "parquet").types.is_dictionary(kind):
        kind = kind.value_type
    name = str(kind).partition("<")[0]
    return any(word in name for word in ("string", "binary", "null"))
