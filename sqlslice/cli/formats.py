"""JSON and CSV, in which users' text cannot act on a terminal or a spreadsheet."""

import json
import sys
from typing import Any

import polars as pl
import polars.selectors as cs

from sqlslice.display.text import CONTROLS, visible, visible_lines

_FORMULA = r"^(\s*[=+\-@]|[\t\r])"
_PLAIN_NUMBER = r"^[+\-]?\d+(\.\d+)?$"


def write_object(fields: dict[str, Any]) -> None:
    # Reading it back is how the json module lets NaN and infinity become null.
    finite = json.loads(json.dumps(fields), parse_constant=lambda _: None)
    _write(json.dumps(finite, indent=2) + "\n")


def write_json(rows: pl.DataFrame) -> None:
    """A list of objects."""
    # polars would write decimals as text, and DuckDB's sums of integers arrive as decimals.
    whole = rows.with_columns(cs.by_dtype(pl.Decimal(38, 0)).cast(pl.Int128))
    text = whole.with_columns(cs.decimal().cast(pl.Float64)).write_json()
    _write(CONTROLS.sub(lambda found: f"\\u{ord(found[0]):04x}", text) + "\n")


def write_csv(rows: pl.DataFrame, described: bool = False) -> None:
    """Values stay exact, so a `where` can be run. The `description` of slices is only for people."""
    if described:
        rows = rows.with_columns(description=pl.Series(map(visible, rows["description"]), dtype=pl.String))
    header = _inert(pl.Series(rows.columns)).to_frame().transpose()
    body = pl.DataFrame([_inert(column) for column in flattened(rows)])
    text = header.write_csv(include_header=False) + body.write_csv(include_header=False)
    _write(visible_lines(text) if sys.stdout.isatty() else text)


def _inert(cells: pl.Series) -> pl.Series:
    """An apostrophe before text that a spreadsheet would run. No `where` starts like that."""
    if cells.dtype != pl.String:
        return cells
    cell = pl.first()
    runs = cell.str.contains(_FORMULA) & ~cell.str.contains(_PLAIN_NUMBER)
    return (
        cells.to_frame().select(pl.when(runs).then("'" + cell).otherwise(cell)).to_series().alias(cells.name)
    )


def flattened(rows: pl.DataFrame) -> pl.DataFrame:
    """Lists and structs as JSON text."""
    return pl.DataFrame([_as_json(column) if column.dtype.is_nested() else column for column in rows])


def _as_json(column: pl.Series) -> pl.Series:
    wrapped = column.alias("v").to_frame().to_struct().struct.json_encode()
    text = wrapped.str.strip_prefix('{"v":').str.strip_suffix("}")
    return text.replace("null", None).alias(column.name)


def _write(text: str) -> None:
    sys.stdout.flush()
    sys.stdout.buffer.write(text.encode())
