"""Small array tools that several layers share."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

Array = NDArray[Any]
Item = TypeVar("Item")
Outcome = TypeVar("Outcome")

# Below this many values, starting threads costs more than they save.
_THREADED_VALUES = 400_000


def row_keys(rows: Array, base: int) -> Array:
    """One key per row of whole numbers below `base`. Keys are equal, and sort, exactly as the rows do."""
    if base ** rows.shape[1] >= 2**63:
        return np.ascontiguousarray(rows, ">u4").view(f"S{4 * rows.shape[1]}").ravel()
    keys = np.zeros(len(rows), np.int64)
    for column in rows.T:
        keys *= base
        keys += column
    return keys


def unique_rows(rows: Array, base: int) -> tuple[Array, Array]:
    """The distinct rows in order, and for each given row its place among them."""
    keys, inverse = np.unique(row_keys(rows, base), return_inverse=True)
    example = np.empty(len(keys), np.intp)
    example[inverse] = np.arange(len(rows))
    return rows[example], inverse


def tuples(rows: Array) -> list[tuple[int, ...]]:
    """A list for each row, as `tolist` makes, would keep the garbage collector busy."""
    return list(zip(*rows.T.tolist(), strict=True)) if rows.shape[1] else [()] * len(rows)


def locate(sorted_keys: Array, keys: Array) -> tuple[Array, Array]:
    """Where each key stands among the sorted keys, and whether it is there."""
    if not len(sorted_keys):
        return np.zeros(len(keys), np.intp), np.zeros(len(keys), bool)
    places = np.minimum(sorted_keys.searchsorted(keys), len(sorted_keys) - 1)
    return places, sorted_keys[places] == keys


def groups(labels: Array, count: int) -> list[Array]:
    """The positions of each label from 0 to `count - 1`."""
    order = np.argsort(labels, kind="stable")
    return np.split(order, np.bincount(labels, minlength=count).cumsum())[:-1]


def ragged_range(counts: Array) -> tuple[Array, Array]:
    """For counts (2, 3): the owners (0, 0, 1, 1, 1) and their steps (0, 1, 0, 1, 2)."""
    owners = np.repeat(np.arange(len(counts)), counts)
    return owners, np.arange(len(owners)) - (counts.cumsum() - counts)[owners]


def batches(weights: Array, limit: float) -> Iterator[slice]:
    """Runs of adjacent items that weigh about `limit` each."""
    totals, start = weights.cumsum(), 0
    while start < len(weights):
        end = max(int(totals.searchsorted(totals[start] - weights[start] + limit, "right")), start + 1)
        yield slice(start, end)
        start = end


def in_threads(
    work: Callable[[Item], Outcome], items: Sequence[Item], values_each: int, threads: int
) -> list[Outcome]:
    """Map work that releases the interpreter lock, as numpy and Arrow do."""
    if threads == 1 or values_each < 20_000 or values_each * len(items) < _THREADED_VALUES:
        return [work(item) for item in items]
    return list(_pool(os.getpid(), threads).map(work, items))


@cache
def _pool(process: int, threads: int) -> ThreadPoolExecutor:
    """One per process, since a fork leaves the threads behind."""
    return ThreadPoolExecutor(threads, "sqlslice")


def to_arrow(values: Array) -> pa.Array:
    """Wrap numbers without a copy. `pa.array` would import pandas, which costs more than a small search."""
    values = np.ascontiguousarray(values)
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), [None, pa.py_buffer(values)])


def to_numpy(column: pa.Array | pa.ChunkedArray, dtype: Any = None) -> Array:
    """The stored numbers of a column, without pandas. What stands in a NULL's place is undefined."""
    if isinstance(column, pa.ChunkedArray):
        column = (
            column.chunk(0)
            if column.num_chunks == 1
            else pa.concat_arrays(column.chunks or [pa.nulls(0, column.type)])
        )
    if pa.types.is_boolean(column.type):
        column = column.cast(pa.uint8())
    kind = (
        "f"
        if pa.types.is_floating(column.type)
        else "u"
        if pa.types.is_unsigned_integer(column.type)
        else "i"
    )
    stored = np.dtype(f"{kind}{column.type.byte_width}")
    values = np.frombuffer(column.buffers()[1] or b"", stored, column.offset + len(column))[column.offset :]
    return values if dtype is None else values.astype(dtype, copy=False)


def arrow_table(columns: dict[str, Array]) -> pa.Table:
    return pa.Table.from_arrays([to_arrow(values) for values in columns.values()], list(columns))


def arrow_lists(values: Array, lengths: Sequence[int] | None = None) -> pa.Array:
    """The values as lists of these lengths, or else a list for each row of a matrix."""
    counts = np.full(len(values), values.shape[1]) if lengths is None else np.array(lengths, np.int64)
    return pa.LargeListArray.from_arrays(to_arrow(np.append(0, counts.cumsum())), to_arrow(values.ravel()))
