"""The statement behind cubes and histograms: sum rows by the number of their cell."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np
import pyarrow as pa

from sqlslice.arrays import Array, to_arrow
from sqlslice.backends.context import ARRAY_GROUPS, ExecutionContext

ROWS_PER_STATEMENT = 1 << 23
_ROWS_PER_BATCH = 1 << 16
# Fewer rows leave most of an array of groups empty, and a hash table is quicker.
_ARRAY_ROWS, _HASHED_CELLS = 20_000, 1 << 18
# Setting up the array takes milliseconds, which it earns back from about this many rows in one statement.
_ARRAY_WORK = 800_000


def cells_per_statement(rows: int) -> int:
    return ARRAY_GROUPS if rows >= _ARRAY_ROWS else _HASHED_CELLS


def cell_type(cells: int, rows: int) -> type[np.unsignedinteger]:
    """The key's type chooses DuckDB's plan: an array for two bytes, and else a hash table."""
    return np.uint16 if cells <= ARRAY_GROUPS and rows + 8 * cells >= _ARRAY_WORK else np.uint32


def cell_batches(cells: Iterable[Array], summed: Mapping[str, Array]) -> list[pa.RecordBatch]:
    """The same rows once for each array of cell numbers. The summed columns are shared, not copied."""
    columns, names = [to_arrow(column) for column in summed.values()], ["cell", *summed]
    return [pa.record_batch([to_arrow(cell), *columns], names) for cell in cells]


def group_cells(batches: Sequence[pa.RecordBatch], cells: int, context: ExecutionContext) -> Array:
    """For each cell a column: its rows, and then the total of each summed column."""
    binned = pa.Table.from_batches(pa.Table.from_batches(batches).to_batches(_ROWS_PER_BATCH))
    result = context.session.numbers(
        "backends/group_cells", {"binned": binned}, summands=binned.schema.names[1:]
    )
    return scattered(result, cells)


def scattered(result: Sequence[Array], count: int) -> Array:
    """A result's totals as a matrix with `count` columns, placed by the number in its first column."""
    places, *columns = result
    totals, places = np.zeros((len(columns), count), np.int64), places.astype(np.intp)
    for row, column in zip(totals, columns, strict=True):
        row[places] = column
    return totals
