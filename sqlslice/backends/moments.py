"""Sums over slices that are given as SQL conditions, on any backend and in one pass.

Rows are grouped into cells by the conditions that they meet, so the cells also tell how slices overlap.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import polars as pl
import pyarrow as pa

from sqlslice.arrays import Array
from sqlslice.backends.backend import Backend, ColumnAggregate
from sqlslice.measures.measure import Measure

# What each row adds to each sum, in SQL that DuckDB and polars both read.
MOMENTS = {
    "size": "CAST(sqlslice_mass >= 0 AS BIGINT)",
    "error_sum": "sqlslice_error",
    "mass": "sqlslice_mass",
    "magnitude": "abs(sqlslice_error)",
    "error_squares": "sqlslice_error * sqlslice_error",
    "mass_squares": "sqlslice_mass * sqlslice_mass",
    "products": "sqlslice_error * sqlslice_mass",
}
MOMENT_TYPES = {name: pl.Int64 if name == "size" else pl.Float64 for name in MOMENTS}
MEAN = pl.when(pl.col("mass") > 0).then(pl.col("error_sum") / pl.col("mass"))
# The sum over the rows of (error - mean * mass) ** 2.
DEVIATIONS = (pl.col("error_squares") - MEAN * (2 * pl.col("products") - MEAN * pl.col("mass_squares"))).clip(
    0
)
_BITS = 62

Aggregates = Mapping[str, tuple[pl.Expr, Literal["sum", "min", "max"]]]


class _Grouped(ColumnAggregate[pl.DataFrame]):
    def __init__(self, keys: Mapping[str, str], values: Mapping[str, str], aggregates: Aggregates) -> None:
        self.columns = [*keys.values(), *values.values()]
        self._keys, self._names, self._aggregates = list(keys), [*keys, *values], aggregates

    def partial(self, chunk: pa.Table, first_row: int, threads: int) -> pl.DataFrame:
        rows = pl.DataFrame(chunk.rename_columns(self._names))
        return self._reduce(
            rows.select(*self._keys, **{name: of for name, (of, _) in self._aggregates.items()})
        )

    def merge(self, first: pl.DataFrame, second: pl.DataFrame) -> pl.DataFrame:
        return self._reduce(pl.concat([first, second]))

    def _reduce(self, rows: pl.DataFrame) -> pl.DataFrame:
        return rows.group_by(self._keys).agg(
            getattr(pl, function)(name) for name, (_, function) in self._aggregates.items()
        )


def grouped(
    rows: Backend, keys: Mapping[str, str], values: Mapping[str, str], aggregates: Aggregates
) -> pl.DataFrame:
    """A row for each combination of keys. `keys` and `values` name SQL, and the aggregates read `values`."""
    return rows.aggregate_columns(_Grouped(keys, values, aggregates)).sort(list(keys))


@dataclass(frozen=True)
class Cells:
    frame: pl.DataFrame  # for each cell, its keys and its moments
    inside: Array  # (conditions, cells): whether the cell's rows meet the condition

    def totals(self) -> pl.DataFrame:
        """The moments of each condition's rows."""
        moments = self.frame.select(*MOMENTS).to_numpy()
        sums = np.array([moments[own].sum(axis=0) for own in self.inside]).reshape(-1, len(MOMENTS))
        return pl.DataFrame(sums, list(MOMENTS), orient="row").cast(pl.Schema(MOMENT_TYPES))

    def overlaps(self, amount: pl.Expr) -> Array:
        """For each two conditions, an amount in the rows that meet both, as a share of that in either."""
        shared = (self.inside * self.frame.select(amount.cast(float)).to_series().to_numpy()) @ self.inside.T
        either = shared.diagonal()[:, None] + shared.diagonal() - shared
        return np.divide(shared, either, out=np.zeros_like(shared), where=either > 0)


def read_cells(
    rows: Backend,
    measure: Measure,
    conditions: Sequence[str],
    by: Mapping[str, str] | None = None,
    largest: Mapping[str, str] | None = None,
) -> Cells:
    """`by` names more expressions that split the cells, and `largest` those whose maximum each cell gets."""
    # TRY, because a condition may be older than the rows and fail to convert one of their values.
    bits = [
        f"CASE WHEN TRY({condition}\n) THEN {1 << place % _BITS}::BIGINT ELSE 0 END"
        for place, condition in enumerate(conditions)
    ]
    words = {
        f"bits_{start // _BITS}": " + ".join(bits[start : start + _BITS]) or "0"
        for start in range(0, len(bits) or 1, _BITS)
    }
    values = {
        "sqlslice_error": measure.error,
        "sqlslice_mass": measure.mass or "1::DOUBLE",
        **(largest or {}),
    }
    aggregates: Aggregates = {
        **{name: (pl.sql_expr(sql), "sum") for name, sql in MOMENTS.items()},
        **{name: (pl.col(name), "max") for name in largest or {}},
    }
    frame = grouped(rows, {**(by or {}), **words}, values, aggregates)
    places = np.arange(len(conditions))
    packed = frame.select(*words).to_numpy().T[places // _BITS]
    return Cells(frame.drop(*words), (packed >> (places % _BITS)[:, None] & 1).astype(bool))
