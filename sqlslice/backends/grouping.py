"""The statement behind cubes: sum rows by the number of their cell."""

import math
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import pyarrow as pa

from sqlslice import progress
from sqlslice.arrays import Array, batches, to_arrow
from sqlslice.backends.context import ARRAY_GROUPS, ExecutionContext

_ROWS_PER_STATEMENT = 1 << 23
_ROWS_PER_BATCH = 1 << 16
# DuckDB sums a two-byte key in an array. For a single sum, that beats a hash table from about this many rows
# in a statement. For more sums, it takes too long to set up.
_ARRAY_ROWS = 300_000

# A cube's axes, as places in a list of codes, and how many cells it has along each.
Cuboid = tuple[Sequence[int], Sequence[int]]


def group_cuboids(
    cuboids: Sequence[Cuboid],
    codes: Sequence[Array] | Mapping[int, Array],
    summed: Mapping[str, Array],
    context: ExecutionContext,
    counts: bool = True,
) -> Iterator[Array]:
    """For each cuboid, a column for each cell: with `counts` its rows, and then each summed column's total.

    One statement reads the rows once for each of several cuboids. The summed columns are shared, not copied.
    """
    columns, names = [to_arrow(column) for column in summed.values()], ["cell", *summed]
    rows, cells = len(columns[0]), np.array([math.prod(shape) for _, shape in cuboids])
    for batch in batches(np.maximum(cells / ARRAY_GROUPS, rows / _ROWS_PER_STATEMENT), 1):
        if batch.start:
            progress.report("Summing cubes", batch.start / len(cuboids))
        starts = [0, *cells[batch].cumsum().tolist()]
        in_array = (
            len(columns) + counts == 1
            and starts[-1] <= ARRAY_GROUPS
            and rows * len(cells[batch]) >= _ARRAY_ROWS
        )
        numbers = (
            _cell_numbers(cuboid, codes, start, np.uint16 if in_array else np.uint32)
            for cuboid, start in zip(cuboids[batch], starts, strict=False)
        )
        binned = pa.Table.from_batches(pa.record_batch([to_arrow(own), *columns], names) for own in numbers)
        tables = {"binned": pa.Table.from_batches(binned.to_batches(_ROWS_PER_BATCH))}
        result = context.session.numbers("backends/group_cells", tables, summands=names[1:], counts=counts)
        yield from np.split(scattered(result, starts[-1]), starts[1:-1], axis=1)


def _cell_numbers(
    cuboid: Cuboid, codes: Sequence[Array] | Mapping[int, Array], start: int, kind: type
) -> Array:
    axes, shape = cuboid
    cell: Array = codes[axes[0]].astype(kind)
    for axis, width in zip(axes[1:], shape[1:], strict=True):
        cell *= width
        cell += codes[axis]
    cell += start
    return cell


def scattered(result: Sequence[Array], count: int) -> Array:
    """A result's totals as a matrix with `count` columns, placed by the number in its first column."""
    places, *columns = result
    totals, places = np.zeros((len(columns), count), np.int64), places.astype(np.intp)
    for row, column in zip(totals, columns, strict=True):
        row[places] = column
    return totals
