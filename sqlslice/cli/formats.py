"""JSON and CSV, in which users' text cannot act on a terminal or a spreadsheet."""

import json
import re
import sys
from typing import Any

import polars as pl
import polars.selectors as cs

from sqlslice.display.text import CONTROLS, visible_lines

_FORMULA = r"^(\s*[=+\-@]|[\t\r])"
_PLAIN_NUMBER = r"^[+\-]?\d+(\.\d+)?$"


def write_object(fields: dict[str, Any]) -> None:
    # Reading it back is how the json module lets NaN and infinity become null.
    finite = json.loads(json.dumps(fields), parse_constant=lambda _: None)
    _write(json.dumps(finite, indent=2) + "\n")


def write_json(rows: pl.DataFrame) -> None:
    """A list of objects."""
    text = _writable(rows).with_columns(cs.decimal().cast(pl.Float64)).write_json()
    _write(CONTROLS.sub(lambda found: f"\\u{ord(found[0]):04x}", text) + "\n")


def write_csv(rows: pl.DataFrame) -> None:
    """Text that a spreadsheet would run gets a leading apostrophe. A `where` never starts like a formula."""
    rows = flattened(rows)
    names = {name: f"'{name}" for name in rows.columns if re.match(_FORMULA, name)}
    cell = cs.string()
    runs = cell.str.contains(_FORMULA) & ~cell.str.contains(_PLAIN_NUMBER)
    text = (
        rows.with_columns(pl.when(runs).then(cell.str.replace("^", "'")).otherwise(cell))
        .rename(names)
        .write_csv()
    )
    _write(visible_lines(text) if sys.stdout.isatty() else text)


def flattened(rows: pl.DataFrame) -> pl.DataFrame:
    """Lists and structs as JSON text."""
    rows = _writable(rows)
    return rows.with_columns(_as_json(column) for column in rows if column.dtype.is_nested())


def _as_json(column: pl.Series) -> pl.Series:
    wrapped = column.alias("v").to_frame().to_struct().struct.json_encode()
    text = wrapped.str.strip_prefix('{"v":').str.strip_suffix("}")
    return text.set(column.is_null(), None).alias(column.name)


def _writable(rows: pl.DataFrame) -> pl.DataFrame:
    """Only types that every format has. DuckDB's sums of integers arrive as decimals."""
    return rows.with_columns(
        cs.binary().bin.encode("hex"),
        (cs.categorical() | cs.enum()).cast(pl.String),
        cs.duration().dt.to_string("iso"),
        cs.by_dtype(pl.Decimal(38, 0)).cast(pl.Int128),
    )


def _write(text: str) -> None:
    sys.stdout.flush()
    sys.stdout.buffer.write(text.encode())
