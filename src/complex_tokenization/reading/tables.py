"""Documents from a column of CSV or TSV."""

import re
from collections.abc import Iterator
from functools import cache
from importlib.util import find_spec, module_from_spec
from itertools import chain, product, tee
from typing import Any

from .. import _native
from .blocks import decoded_lines, head_of, in_batches, is_valid
from .faults import Faults
from .signatures import check_is_text

_SEPARATOR_LINE = re.compile(r'"?sep=([^"\r\n])"?[,;\t]*[\r\n]*', re.IGNORECASE)
_RAW_LINES = "read raw lines with --format text"
_MOST_NAMED = 10

Dialect = dict[str, Any]


def csv_batches(content: Any, start: int, end: int | None, faults: Faults) -> Iterator[list[str]]:
    return in_batches(_texts(content, ",;\t|", faults))


def tsv_batches(content: Any, start: int, end: int | None, faults: Faults) -> Iterator[list[str]]:
    return in_batches(_texts(content, "\t,;|", faults))


@cache
def _csv() -> Any:
    """Return an instance of csv's C module that is ours alone, as each instance has one limit on a cell's length."""
    spec = find_spec("_csv")
    assert spec
    assert spec.loader
    module = module_from_spec(spec)
    spec.loader.exec_module(module)
    module.field_size_limit(min(_native.MAX_DOCUMENT_BYTES, 2**31 - 1))
    return module


def _texts(content: Any, separators: str, faults: Faults) -> Iterator[str]:
    if not check_is_text(head_of(content), faults):
        return
    with faults.reporting_bad_ends(), decoded_lines(content, faults.options.encoding) as lines:
        first = next(lines, "").removeprefix("\ufeff")
        if declared := _SEPARATOR_LINE.fullmatch(first):
            separators = declared[1]
            first = "\n"  # It still counts as a line.
        dialect, lines = _find_dialect(chain([first], lines), separators, faults)
        if dialect:
            yield from _column(_csv().reader(lines, **dialect), faults)


def _find_dialect(lines: Iterator[str], separators: str, faults: Faults) -> tuple[Dialect | None, Iterator[str]]:
    """Return the first dialect in which the header has the column, or None if there is no row; and all lines again."""
    headers = []
    for has_spaces, separator in product((False, True), separators):
        dialect = {"delimiter": separator, "skipinitialspace": has_spaces, "strict": True}
        lines, trial = tee(lines)
        try:
            header = _header(_csv().reader(trial, **dialect))
        except _csv().Error:
            continue
        if not header:
            return None, lines
        if _columns_named(faults.options.field, header):
            return dialect, lines
        headers.append(header)
    raise _missing_column(max(headers, key=len, default=[]), faults)


def _header(rows: Iterator[list[str]]) -> list[str]:
    return next((row for row in rows if "".join(row).strip()), [])


def _columns_named(name: str, header: list[str]) -> list[int]:
    """People type headers, so failing the exact name, another case or a space after it will do."""
    if name in header:
        return [index for index, cell in enumerate(header) if cell == name]
    return [index for index, cell in enumerate(header) if cell.rstrip().casefold() == name.casefold()]


def _missing_column(header: list[str], faults: Faults) -> ValueError:
    name = faults.file.name
    options = faults.options
    if not header:
        return faults.refusal(f"{name} has a stray quote in its first row", "Mend it", format=_RAW_LINES)
    if not is_valid("".join(header)):
        message = f"{name} has a header that is not valid {options.encoding}"
        return faults.refusal(message, "Name the file's real encoding with --encoding (such as cp1252)")
    names = [cell[:40] for cell in header[:_MOST_NAMED]]
    message = f"{name} has no column {options.field!r}, only {names}"
    return faults.refusal(message, "Name one with --field, or make the first row name the columns", format=_RAW_LINES)


def _column(rows: Any, faults: Faults) -> Iterator[str]:
    name = faults.options.field
    header = _header(rows)
    columns = _columns_named(name, header)
    if len(columns) > 1:
        raise ValueError(f"{faults.file.name} has {len(columns)} columns named {name!r}. Rename all but one.")
    column = columns[0]
    while True:
        faults.done = rows.line_num
        try:
            row = next(rows, None)
        except _csv().Error as error:
            _report_quotes(error, rows, column, faults)
            continue
        if row is None:
            return
        joined = "".join(row)
        if not row or (len(header) > 1 and not joined.strip()):
            continue
        if not is_valid(joined):
            faults.report_bytes(0)
        elif len(row) != len(header):
            problem = f"the row has {len(row)} cell(s), and the header has {len(header)}"
            remedy = f"Mend the row (a cell with {rows.dialect.delimiter!r} or a line break needs quotes)"
            faults.report(0, problem, remedy)
        elif not _repeats_header(row, header, column):
            yield row[column]


def _repeats_header(row: list[str], header: list[str], column: int) -> bool:
    """Files that were joined do. In a single column, it may as well be text."""
    if len(header) == 1 or not row[column].endswith(header[column]):
        return False
    return [row[0].removeprefix("\ufeff"), *row[1:]] == header


def _report_quotes(error: Exception, rows: Any, column: int, faults: Faults) -> None:
    problem = f"a quoted cell does not end as it should by line {rows.line_num} ({error})".replace("\t", "\\t")
    remedy = "Put the whole cell in quotes and double each quote in it"
    if rows.dialect.delimiter == "\t":
        remedy += f", or if this file's quotes are plain text, take the column out with `cut -f {column + 1}`"
    faults.report(0, problem, remedy)
