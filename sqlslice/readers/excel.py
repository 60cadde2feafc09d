"""Reads one sheet of a workbook."""

from contextlib import suppress
from typing import Any

import pyarrow as pa

from sqlslice.errors import DataError, OptionError, option, require, suggest
from sqlslice.readers.header import HEAD_ROWS, column_names, filled, find_header, matches
from sqlslice.readers.source import File, RawRows, ReadRequest


def read_file(request: ReadRequest, file: File) -> RawRows:
    fastexcel = require("fastexcel", "excel")
    try:
        book = fastexcel.read_excel(file.path)
        sheet, rows = _choose_sheet(request, file, book)
        name = f"{file} (sheet {sheet!r})"
        header = _header(request, name, rows)
        names = column_names(request, rows, header, name, f"row {header + 1}")
        cells = book.load_sheet(sheet, header_row=None, skip_rows=header + 1, schema_sample_rows=None)
        columns = cells.to_arrow().columns
    except fastexcel.FastExcelError as error:
        reason = str(error).splitlines()[0]
        raise DataError(f"Cannot read {file}: {reason}. Check that it is a complete workbook.") from error
    source = request.view(name, _table(names, columns, rows[header:]))
    source.untyped = [column for column, kind in source.types.items() if kind == "VARCHAR"]
    source.padded = True
    return source


def _head(request: ReadRequest, book: Any, sheet: str) -> list[list[str]]:
    count = HEAD_ROWS + (request.options.header_line or 0)
    head = book.load_sheet(sheet, header_row=None, skip_rows=0, n_rows=count, dtypes="string").to_arrow()
    return [[cell or "" for cell in row.values()] for row in head.to_pylist()]


def _choose_sheet(request: ReadRequest, file: File, book: Any) -> tuple[str, list[list[str]]]:
    """The sheet that was asked for, or else the only one with data, or with the expected columns."""
    candidates: list[str] = book.sheet_names
    if wanted := request.options.sheet:
        numbered = {str(number): sheet for number, sheet in enumerate(book.sheet_names, 1)}
        sheet = (numbered | {sheet.casefold(): sheet for sheet in book.sheet_names}).get(wanted.casefold())
        if sheet is None:
            raise OptionError(f"{file} has no sheet {wanted!r}. {suggest(wanted, book.sheet_names)}")
        candidates = [sheet]
    heads = {name: rows for name in candidates if any(map(filled, rows := _head(request, book, name)))}
    if not heads:
        raise DataError(f"{file} is empty{f' on the sheet {wanted!r}' if wanted else ''}; expected a table.")
    scores = {name: max(matches(row, request.spellings) for row in rows) for name, rows in heads.items()}
    best = [name for name, score in scores.items() if score == max(scores.values())]
    best = [name for name in best if name.casefold() == (request.fallback.sheet or "").casefold()] or best
    if len(best) > 1:
        raise DataError(f"{file} has data on the sheets {str(best)[1:-1]}. Choose with {option('sheet')}.")
    if len(heads) > 1:
        request.notes.append(f"Read the sheet {best[0]!r} of {file}, which has the named columns.")
    return best[0], heads[best[0]]


def _header(request: ReadRequest, name: str, rows: list[list[str]]) -> int:
    if (line := request.options.header_line) is None:
        return find_header(rows, request.spellings)
    if not any(map(filled, rows[line - 1 : line])):
        raise OptionError(f"{option('header_line', line)} was given, but {name} has no header in that row.")
    return line - 1


def _table(names: list[str], columns: list[pa.Array], head: list[list[str]]) -> pa.Table:
    """Columns with neither a header nor a value are only margins."""
    names = [*names, *(f"column{number + 1}" for number in range(len(names), len(columns)))]
    columns = columns or [pa.nulls(0)] * len(names)
    found = zip(names, head[0], columns, strict=True)
    kept = {name: cells for name, title, cells in found if title.strip() or cells.null_count < len(cells)}
    return pa.table({name: _narrow(cells) for name, cells in kept.items()})


def _narrow(column: pa.Array) -> pa.Array:
    """A sheet keeps every number as a float, and every date with a time."""
    if pa.types.is_floating(column.type):
        with suppress(pa.ArrowInvalid):  # for fractions, and for integers that a float cannot tell apart
            whole = column.cast(pa.int64())
            whole.cast(pa.float64())
            return whole
    if pa.types.is_timestamp(column.type):
        days = column.cast(pa.date32())
        return days if days.cast(column.type).equals(column) else column.cast(pa.timestamp("us"))
    return column
