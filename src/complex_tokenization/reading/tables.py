"""Documents from columns of CSV or TSV."""

import io
import re
from collections.abc import Iterator
from importlib.util import find_spec, module_from_spec
from itertools import chain, islice, product, tee
from typing import Any

from ..base import MAX_DOCUMENT_BYTES, Block, batched, is_utf8
from . import files
from .files import BadFileError
from .sections import Place
from .text import cut_anew, last_line_end, utf8_chunks

_SEPARATOR_LINE = re.compile(r'"?sep=([^"\r\n])"?[,;\t]*[\r\n]*', re.IGNORECASE)
_USUAL_RECORD_BYTES = 2048
_NEEDLESSLY_QUOTED = re.compile(r'"[^",;]*"')

# An instance of csv's C module that is ours alone, as each instance has one limit on a cell's length.
_spec: Any = find_spec("_csv")
csv: Any = module_from_spec(_spec)
_spec.loader.exec_module(csv)
csv.field_size_limit(MAX_DOCUMENT_BYTES)


def table_blocks(place: Place) -> Iterator[Block]:
    """Only parsing finds where a row ends, so it is done while reading."""
    blocks = cut_anew(utf8_chunks(place)[1], lambda data: last_line_end(data) or data.rfind(b"\r", 0, -1) + 1)
    lines = (line for data, _ in blocks for line in io.StringIO(data.decode(errors="surrogateescape"), newline=""))
    separators = "\t,;|" if place.section.options.format_of(place.section.file) == "tsv" else ",;\t|"
    first = next(lines, "")
    if declared := _SEPARATOR_LINE.fullmatch(first):
        separators = declared[1]
        first = "\n"  # It still counts as a line.
    texts = _texts(chain([first], lines), separators, place)
    size_of = (lambda item: _USUAL_RECORD_BYTES) if place.needs.records else (lambda text: len(text) + 1)
    for batch in batched(texts, files.BLOCK_BYTES, size_of):
        yield Block.parsed(sum(map(size_of, batch)), batch)


def _texts(lines: Iterator[str], separators: str, place: Place) -> Iterator[str]:
    """Read with the first dialect in which the first row has the columns."""
    options = place.section.options
    quoting = csv.QUOTE_NONE if options.quoting is False else csv.QUOTE_MINIMAL
    records = place.needs.records
    fields = records.columns if records else options.fields
    widest: list[str] = []
    for has_spaces, separator in product((False, True), separators if options.header else separators[0]):
        dialect = {"delimiter": separator, "skipinitialspace": has_spaces, "quoting": quoting}
        lines, trial = tee(lines)
        first_row = next((row for row in csv.reader(trial, **dialect) if "".join(row).strip()), None)
        if first_row is None:
            return iter(())
        header = first_row if options.header else [str(number + 1) for number in range(len(first_row))]
        found = {name: _columns_named(name, header) for name in fields}
        if any(len(each) > 1 for each in found.values()):
            raise place.refusal(0, f"several columns are named as one of {list(fields)}", "Rename all but one")
        # A record may lack some columns, so a space before a name must not pass for that.
        misses_spaces = records and any(cell.startswith(" ") and cell.strip().casefold() in fields for cell in header)
        if (any if records else all)(found.values()) and (has_spaces or not misses_spaces):
            return _cells(lines, dialect, header, [(name, found[name][0]) for name in fields if found[name]], place)
        widest = max(widest, header, key=len)
    names = [cell[:40] for cell in widest[:10]]
    problem = f"there is no column {(' or ' if records else ' and ').join(map(repr, fields[:4]))}, only {names}"
    remedy = "Name one with `field`, or if no row names the columns, pass `header=False` and a column's number"
    raise place.refusal(0, problem, remedy, encoding="name the file's real `encoding`", format="pass `format='text'`")


def _columns_named(name: str, header: list[str]) -> list[int]:
    """People type headers, so failing the exact name, another case or a space after it will do."""
    exact = [index for index, cell in enumerate(header) if cell == name]
    return exact or [index for index, cell in enumerate(header) if cell.rstrip().casefold() == name.casefold()]


def _cells(
    lines: Iterator[str], dialect: Any, header: list[str], named: list[tuple[str, int]], place: Place
) -> Iterator[Any]:
    options = place.section.options
    columns = [column for _, column in named]
    # Spreadsheets quote the cells of TSV, and most corpora do not. Nothing in the name says which it is.
    is_in_doubt = dialect["delimiter"] == "\t" and options.quoting is None
    awaits_header = options.header
    for index, row, written in _rows(lines, dialect, place):
        if awaits_header:
            awaits_header = row is not None and not "".join(row).strip()
            is_in_doubt &= not written[0].startswith('"')
        elif is_in_doubt and '"' in written[0] and _reads_without_quoting(written, row, len(header), columns):
            remedy = "Pass `quoting=False` if its quotes are plain text, or `quoting=True` if a spreadsheet wrote it"
            raise place.refusal(index, "a cell begins with a quote, and the file's quoting is in doubt", remedy)
        elif row is None:
            remedy = "Put the whole cell in quotes and double each quote in it, or pass `quoting=False`"
            place.report(index, f"a quoted cell does not end as it should by line {index + len(written)}", remedy)
        elif not row or (len(header) > 1 and not "".join(row).strip()):
            continue
        elif not is_utf8("".join(row).encode(errors="surrogatepass")):
            place.report_bytes(index)
        elif len(row) != len(header):
            remedy = f"Mend the row (a cell with {dialect['delimiter']!r} or a line end needs quotes)"
            place.report(index, f"the row has {len(row)} cell(s), and the first has {len(header)}", remedy)
        # Files that were joined repeat their header. In a single column, it may as well be text.
        elif len(header) == 1 or not options.header or [row[0].removeprefix("\ufeff"), *row[1:]] != header:
            if place.needs.records:
                yield from filter(None, [place.converted({name: row[column] for name, column in named}, index)])
            elif place.accepts(text := "\n".join([row[column] for column in columns]), index):
                yield text


def _rows(lines: Iterator[str], dialect: Any, place: Place) -> Iterator[tuple[int, list[str] | None, list[str]]]:
    """Yield each row's first line, its cells or None if its quotes are wrong, and its lines as they are written."""
    lines, written = tee(chain(lines))  # A tee of a tee would leave the caller's behind, holding every line.
    rows = csv.reader(lines, strict=True, **dialect)
    while True:
        index = rows.line_num
        try:
            row = next(rows)
        except csv.Error:
            row = None
        except StopIteration:
            return
        except BadFileError as error:
            return place.after(index).report_end(error)
        yield index, row, list(islice(written, rows.line_num - index))


def _reads_without_quoting(written: list[str], row: list[str] | None, width: int, columns: list[int]) -> bool:
    """Whether what was read as one row would do as well as rows whose quotes are text, and give other documents."""
    plain_rows = [line.rstrip("\r\n").split("\t") for line in written if line.strip()]
    if any(len(cells) != width for cells in plain_rows):
        return False
    return len(written) > 1 or row is None or any(_NEEDLESSLY_QUOTED.fullmatch(plain_rows[0][at]) for at in columns)
