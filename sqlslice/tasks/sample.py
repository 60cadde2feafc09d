"""Samples rows by their hash, so that neither their order nor their partitions matter."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from sqlslice.arrays import Array, to_numpy
from sqlslice.backends.backend import Backend, ColumnAggregate
from sqlslice.features.columns import Column

SAMPLE_ROWS = 2000
# From this many rows, DuckDB drops most of them before they are exported.
_THINNED_FROM = 100_000
_THINNING_COLUMNS = 6


class _Smallest(NamedTuple):
    """Different rows, the first column being their hash, and how often each occurs."""

    table: pa.Table
    counts: Array


class _SmallestHashes(ColumnAggregate[_Smallest]):
    def __init__(self, key: Sequence[Column], values: Sequence[str]) -> None:
        self.columns = [_hash(key), *values]

    def partial(self, chunk: pa.Table, first_row: int, threads: int) -> _Smallest:
        return self._smallest(chunk, np.ones(len(chunk)))

    def merge(self, first: _Smallest, second: _Smallest) -> _Smallest:
        return self._smallest(
            pa.concat_tables([first.table, second.table]), np.append(first.counts, second.counts)
        )

    @staticmethod
    def _smallest(table: pa.Table, counts: Array) -> _Smallest:
        _, firsts, places = np.unique(to_numpy(table.column(0)), return_index=True, return_inverse=True)
        return _Smallest(table.take(firsts[:SAMPLE_ROWS]), np.bincount(places, counts)[:SAMPLE_ROWS])


class _AllRows(ColumnAggregate[pa.Table]):
    def __init__(self, values: Sequence[str]) -> None:
        self.columns = list(values)

    def partial(self, chunk: pa.Table, first_row: int, threads: int) -> pa.Table:
        return chunk

    def merge(self, first: pa.Table, second: pa.Table) -> pa.Table:
        return pa.concat_tables([first, second])


def sample_rows(
    values: Sequence[str], key: Sequence[Column], rows: Backend, rows_where: Callable[[str], Backend]
) -> pa.Table:
    """SQL `values`, which depend only on the columns of `key`, for about SAMPLE_ROWS rows.

    Equal rows are taken together. Each occurs at least once, and else in proportion to its number.
    """
    if len(rows) <= SAMPLE_ROWS:
        return rows.aggregate_columns(_AllRows(values))
    found = None
    if len(rows) >= _THINNED_FROM:
        cheap = sorted(key, key=lambda column: (column.family != "float", not column.is_ordered))
        thinning = _hash(cheap[:_THINNING_COLUMNS])
        thinned = rows_where(f"{thinning} < {2**64 * SAMPLE_ROWS // len(rows)}::UBIGINT")
        found = thinned.aggregate_columns(_SmallestHashes(key, [*values, thinning]))
        if len(found.table.columns[-1].unique()) < SAMPLE_ROWS / 4:  # those columns hardly vary
            found = None
    table, counts = found or rows.aggregate_columns(_SmallestHashes(key, values))
    repeats = np.maximum(np.round(counts * min(SAMPLE_ROWS / counts.sum(), 1)), 1).astype(np.intp)
    return table.select(range(1, len(values) + 1)).take(np.repeat(np.arange(len(table)), repeats))


def _hash(columns: Sequence[Column]) -> str:
    return f"hash(hash({', '.join(column.sql for column in columns)}))"
