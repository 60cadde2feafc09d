"""The narrow bins on which predicates are learned. Their borders are round, and need no further pass."""

from typing import Any

import numpy as np

from sqlslice.arrays import Array
from sqlslice.features.columns import TIME_UNITS, Column
from sqlslice.features.rounding import roundest

# Beside the deciles, these quantiles keep the bins narrow in the tails, where small slices are common.
TAIL_SHARES = np.array([0.001, 0.005, 0.03, 0.97, 0.995, 0.999])
# A column with at most this many values gets a border between each two.
FEW_VALUES = 1024
_BINS_PER_QUANTILE = 80
# Times to come get this many bins, over as long again as the column spans.
_FUTURE_BINS = 400
_LARGEST_KEY = 2**62
_LARGEST_FLOAT = 1e290


def between_values(column: Column, values: Array) -> list[Any]:
    """For a column's few distinct values. Whole numbers may be codes, so each gets a bin to itself."""
    if not len(values := _usable(column, values)):
        return []
    is_whole = column.is_number and bool((values == np.floor(values)).all())
    return _points(column, values, singles=values if is_whole else values[:1])


def between_quantiles(column: Column, quantiles: Array) -> list[Any]:
    """For the sorted quantiles of a column, from its least to its greatest value."""
    if len(quantiles := np.unique(_usable(column, quantiles))) < 2:
        return []
    # The least value often marks something else, as a distance of 0 does.
    return _points(column, _subdivided(quantiles, _BINS_PER_QUANTILE), singles=quantiles[:1])


def _usable(column: Column, keys: Array) -> Array:
    if column.family == "float":
        return keys[np.abs(keys := keys.astype(float)) < _LARGEST_FLOAT]
    largest = _LARGEST_KEY
    if column.family == "time":  # within 4,000 years of 1970, which also leaves out infinity
        day = int(np.timedelta64(1, "D") / np.timedelta64(1, TIME_UNITS[column.sql_type]))  # type: ignore[call-overload]
        largest = min(largest, 4000 * 365 * day)
    return keys[np.abs(keys.astype(float)) < largest].astype(np.int64)


def _subdivided(keys: Array, parts: int) -> Array:
    offsets = np.diff(keys)[:, None] * (np.arange(parts) / parts)
    return np.unique(np.append(keys[:-1, None] + offsets.astype(keys.dtype), keys[-1]))


def _points(column: Column, edges: Array, singles: Array) -> list[Any]:
    if column.sql_type.startswith(("DATE", "TIMESTAMP")):
        future = _usable(column, np.array([edges[-1], edges[-1] + (edges[-1] - edges[0])]))
        edges = np.union1d(edges, _subdivided(future, _FUTURE_BINS))
    if column.sql_type == "FLOAT":
        edges = np.unique(edges.astype(np.float32)).astype(float)
    singles = singles if column.is_number else singles[:0]
    points = np.concatenate([roundest(column, edges[:-1], edges[1:])[0], singles, column.successor(singles)])
    return np.unique(points).tolist()
