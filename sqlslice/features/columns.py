"""What each SQL type is to the search: text, or keys that numpy can order."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from sqlslice.arrays import Array, to_numpy
from sqlslice.execution.templates import identifier, literal

_INTEGER_BYTES = {"TINYINT": 1, "SMALLINT": 2, "INTEGER": 4, "BIGINT": 8}
# The numpy unit in which each type's keys count.
TIME_UNITS = {
    "DATE": "D",
    "TIMESTAMP_S": "s",
    "TIMESTAMP_MS": "ms",
    "TIMESTAMP": "us",
    "TIMESTAMP_NS": "ns",
    "TIMESTAMP WITH TIME ZONE": "us",
    "TIME": "us",
}
_COMPARED_BORDERS = 64
_TABLE_CELLS = 1 << 14
_WIDE_NUMBERS = ("DECIMAL", "HUGEINT", "UHUGEINT", "BIGNUM")
_TEXT_LIKE = ("ENUM", "UUID", "TIME WITH TIME ZONE", "TIME_NS", '"NULL"')


@dataclass(frozen=True)
class Column:
    """A column of the data, or a value derived from one, such as a struct's field or a date's weekday."""

    name: str
    sql_type: str
    expression: str | None = None  # the SQL of a derived value
    derived_from: str | None = None  # the column of the data that the expression reads

    @property
    def source(self) -> str:
        return self.derived_from or self.name

    @cached_property
    def family(self) -> str | None:
        """One of integer, float, time, boolean and text; None if the column cannot be sliced."""
        kind = self.sql_type
        if kind.endswith("]"):
            return None
        if kind.removeprefix("U") in _INTEGER_BYTES:
            return "integer"
        if kind in ("FLOAT", "DOUBLE", "INTERVAL") or kind.startswith(_WIDE_NUMBERS):
            return "float"
        if kind in TIME_UNITS:
            return "time"
        if kind == "BOOLEAN":
            return "boolean"
        return "text" if kind == "VARCHAR" or kind.startswith(_TEXT_LIKE) else None

    @property
    def is_number(self) -> bool:
        return self.family in ("integer", "float")

    @property
    def is_ordered(self) -> bool:
        return self.is_number or self.family == "time"

    @cached_property
    def sql(self) -> str:
        """What is binned. Conditions compare the same expression, so they select the counted rows."""
        name = self.expression or identifier(self.name)
        if self.sql_type == "INTERVAL":
            return f"epoch({name})"
        if self.family == "float" and self.sql_type not in ("FLOAT", "DOUBLE"):
            return f"CAST({name} AS DOUBLE)"
        return f"CAST({name} AS VARCHAR)" if self.family == "text" and self.sql_type != "VARCHAR" else name

    @property
    def key_type(self) -> str:
        """A SQL type that holds the values of `sql`, and borders just beyond them."""
        wider = {
            "text": "VARCHAR",
            "integer": "HUGEINT",
            "float": "FLOAT" if self.sql_type == "FLOAT" else "DOUBLE",
        }
        return wider.get(self.family or "", self.sql_type)

    @property
    def bytes_per_value(self) -> int:
        if self.family == "boolean":
            return 1
        return 24 if self.family in ("text", None) else _INTEGER_BYTES.get(self.sql_type.removeprefix("U"), 8)

    def successor(self, keys: Any) -> Any:
        """The next key that the type can hold."""
        if self.family != "float":
            return keys + 1
        kind = np.float32 if self.sql_type == "FLOAT" else np.float64
        return np.nextafter(np.asarray(keys, kind), kind(np.inf)).astype(float)

    def show(self, key: Any) -> str:
        """A key as a person would write it."""
        if self.family == "text":
            return f"'{key}'"
        if self.family == "boolean":
            return "true" if key else "false"
        if self.family == "time":
            return self._time_text(key)
        return str(np.float32(key) if self.sql_type == "FLOAT" else key).removesuffix(".0")

    def parse(self, text: str) -> Any:
        """The key of a value that is written as by `show`, but without quotes."""
        if self.family == "time":
            return self._time_key(text)
        if self.family == "float":
            return float(np.float32(text) if self.sql_type == "FLOAT" else text)
        return text if self.family == "text" else int(text == "true" if self.family == "boolean" else text)

    def literal(self, key: Any) -> str:
        """A key as SQL that gives exactly that value."""
        if self.family == "text":
            return literal(key)
        text = self.show(key)
        if self.sql_type == "TIME":  # an untyped literal also compares with the user's own TIME_NS
            return f"'{text}'"
        if self.family == "time":
            return f"{self.sql_type.replace(' WITH TIME ZONE', 'TZ')} '{text}'"
        if self.sql_type == "FLOAT":
            return f"'{text}'::FLOAT"
        # A longer decimal literal may round differently on its way to a double.
        if self.family == "float" and (len(text) > 15 or not text.lstrip("-").replace(".", "").isdigit()):
            return f"'{text}'::DOUBLE"
        return text

    @property
    def _infinity(self) -> int:
        return 2**31 - 1 if self.sql_type == "DATE" else 2**63 - 1

    def _time_key(self, text: str) -> int:
        if text.endswith("infinity"):
            return -self._infinity if text.startswith("-") else self._infinity
        if self.sql_type == "TIME":
            text = "1970-01-02" if text == "24:00:00" else f"1970-01-01 {text}"
        return int(np.array(text.removesuffix("+00"), f"M8[{TIME_UNITS[self.sql_type]}]").astype(np.int64))

    def _time_text(self, key: int) -> str:
        if abs(key) >= self._infinity:
            return "infinity" if key > 0 else "-infinity"
        day, _, clock = str(np.array(key).astype(f"M8[{TIME_UNITS[self.sql_type]}]")).partition("T")
        clock = clock.rstrip("0").rstrip(".") if "." in clock else clock
        if self.sql_type == "TIME":
            return "24:00:00" if day != "1970-01-01" else clock
        if self.sql_type.endswith("ZONE"):
            return f"{day} {clock}+00"
        return day if clock in ("", "00:00:00") else f"{day} {clock}"


def keys_of(values: pa.Array | pa.ChunkedArray) -> tuple[Array, Array | None]:
    """The keys of the values that are present, and a mask of those rows if any is NULL or NaN."""
    keys = to_numpy(values)
    present = to_numpy(values.is_valid()).view(bool) if values.null_count else None
    if keys.dtype.kind == "f" and (missing := np.isnan(keys)).any():
        present = ~missing if present is None else present & ~missing
    return (keys, None) if present is None else (keys[present], present)


def dense_offsets(keys: Array) -> tuple[Array, Array] | None:
    """If the keys are whole numbers in a short span: each number of that span, and the keys' places in it."""
    if keys.dtype.kind == "f" or len(keys) < 256:
        return None
    low, high = int(keys.min()), int(keys.max())
    if high - low >= min(len(keys), 1 << 20) or high >= 2**63 - 1:
        return None
    if 0 <= low <= high < 4096:
        return np.arange(high + 1).astype(keys.dtype), keys.astype(np.intp)
    return np.arange(low, high + 1).astype(keys.dtype), np.subtract(
        keys, low, dtype=np.intp, casting="unsafe"
    )


def value_counts(keys: Array) -> tuple[Array, Array]:
    """The distinct keys in order, and how often each occurs."""
    if dense := dense_offsets(keys):
        span, offsets = dense
        counts = np.bincount(offsets)
        return span[counts > 0], counts[counts > 0]
    values, counts = np.unique(keys, return_counts=True)
    return values + values.dtype.type(0), counts  # adding zero turns -0.0 into 0.0


def bin_numbers(keys: Array, borders: Sequence[Any] | Array) -> Array:
    """How many of the sorted borders each key has reached."""
    if len(borders) > _COMPARED_BORDERS and (typed := _in_type(borders, keys.dtype)) is not None:
        return _looked_up(keys, typed) if len(keys) > _TABLE_CELLS else typed.searchsorted(keys, "right")
    # A few comparisons in vector registers beat a binary search, and take borders beyond the type.
    numbers = np.zeros(len(keys), np.min_scalar_type(len(borders) + 1))
    for border in borders:
        numbers += (keys >= border).view(np.uint8)
    return numbers


def _in_type(borders: Sequence[Any] | Array, kind: np.dtype) -> Array | None:
    """None unless the type holds every border exactly."""
    if kind.kind != "f" and not np.iinfo(kind).min <= borders[0] <= borders[-1] <= np.iinfo(kind).max:
        return None
    typed = np.array(borders, kind)
    return typed if typed.tolist() == list(borders) else None


def _looked_up(keys: Array, borders: Array) -> Array:
    """Cuts the span of most borders into equal cells. Only keys in a cell with a border need a search."""
    low, high = (float(borders[len(borders) * share // 16]) for share in (2, 14))
    if not 0 < high - low < np.inf:
        return borders.searchsorted(keys, "right")

    def cells(values: Array) -> Array:
        with np.errstate(over="ignore"):
            return (
                ((values.astype(float) - low) / (high - low) * _TABLE_CELLS)
                .clip(-1, _TABLE_CELLS)
                .astype(np.intp)
            )

    # The keys below the span are in cell -1, which is the table's last.
    borders_in = np.bincount(cells(borders) + 1, minlength=_TABLE_CELLS + 2)
    table = np.roll(np.where(borders_in, -1, borders_in.cumsum()), -1).astype(np.int32)
    numbers = table.take(cells(keys))
    unsure = np.flatnonzero(numbers < 0)
    numbers[unsure] = borders.searchsorted(keys.take(unsure), "right")
    return numbers
