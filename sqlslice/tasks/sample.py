"""Samples rows by their hash, so that neither their order nor their partitions matter."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl
import pyarrow as pa

from sqlslice.arrays import Array
from sqlslice.backends.backend import Backend, ColumnAggregate
from sqlslice.features.columns import Column

SAMPLE_ROWS = 2000
# From this many rows, DuckDB drops most of them before they are exported.
_THINNED_FROM = 20_000
_THINNING_COLUMNS = 6


def as_frame(chunk: pa.Table) -> pl.DataFrame:
    """With the columns named by their places."""
    return pl.DataFrame(chunk.rename_columns(list(map(str, range(chunk.num_columns)))))


class _Smallest(NamedTuple):
    """Different rows, the first column being their hash, and how often each occurs."""

    rows: pl.DataFrame
    counts: Array


class _SmallestHashes(ColumnAggregate[_Smallest]):
    def __init__(self, key: Sequence[Column], values: Sequence[str]) -> None:
        self.columns = [_hash(key), *values]

    def partial(self, chunk: pa.Table, first_row: int, threads: int) -> _Smallest:
        hashes = as_frame(chunk.select([0])).to_series()
        # Only rows up to the last hash that can be kept are converted and sorted.
        if len(start := hashes.head(50 * SAMPLE_ROWS).unique().sort()) >= SAMPLE_ROWS:
            chunk = chunk.filter((hashes <= start[SAMPLE_ROWS - 1]).to_arrow())
        return self._smallest(as_frame(chunk), np.ones(len(chunk)))

    def merge(self, first: _Smallest, second: _Smallest) -> _Smallest:
        return self._smallest(pl.concat([first.rows, second.rows]), np.append(first.counts, second.counts))

    @staticmethod
    def _smallest(rows: pl.DataFrame, counts: Array) -> _Smallest:
        hashes = pl.DataFrame({"hash": rows.to_series(), "count": counts}).with_row_index("place")
        kept = hashes.group_by("hash").agg(pl.first("place"), pl.sum("count")).sort("hash").head(SAMPLE_ROWS)
        return _Smallest(rows[kept["place"]], kept["count"].to_numpy())


class _AllRows(ColumnAggregate[pl.DataFrame]):
    def __init__(self, values: Sequence[str]) -> None:
        self.columns = list(values)

    def partial(self, chunk: pa.Table, first_row: int, threads: int) -> pl.DataFrame:
        return as_frame(chunk)

    def merge(self, first: pl.DataFrame, second: pl.DataFrame) -> pl.DataFrame:
        return pl.concat([first, second])


def sample_rows(
    values: Sequence[str], key: Sequence[Column], rows: Backend, rows_where: Callable[[str], Backend]
) -> list[pl.Series]:
    """SQL `values`, which depend only on the columns of `key`, for about SAMPLE_ROWS rows.

    Equal rows are taken together. Each occurs at least once, and else in proportion to its number.
    """
    if len(rows) <= SAMPLE_ROWS:
        return rows.aggregate_columns(_AllRows(values)).get_columns()
    found = None
    if len(rows) >= _THINNED_FROM:
        cheap = sorted(key, key=lambda column: (column.family != "float", not column.is_ordered))
        floats = sum(column.family == "float" for column in key)
        thinning = _hash(cheap[: _THINNING_COLUMNS // (2 if floats > 2 else 1)])
        thinned = rows_where(f"{thinning} < {2**64 * SAMPLE_ROWS // len(rows)}::UBIGINT")
        found = thinned.aggregate_columns(_SmallestHashes(key, [*values, thinning]))
        if found.rows.to_series(-1).n_unique() < SAMPLE_ROWS / 4:  # those columns hardly vary
            found = None
    table, counts = found or rows.aggregate_columns(_SmallestHashes(key, values))
    repeats = np.maximum(np.round(counts * min(SAMPLE_ROWS / counts.sum(), 1)), 1).astype(np.intp)
    return table[np.repeat(np.arange(len(table)), repeats)].get_columns()[1 : len(values) + 1]


def _hash(columns: Sequence[Column]) -> str:
    return f"hash(hash({', '.join(column.sql for column in columns)}))"
