"""A histogram of the errors' absolute values that adds and subtracts exactly.

It has a column for each bucket, with the bucket's rows and their sum in error units.
"""

import numpy as np

from sqlslice.arrays import Array
from sqlslice.measures.summands import two_valued

# A bucket holds the errors that agree in their exponent and three more bits.
_DROPPED_BITS = 49
_FIRST_BUCKET = (1023 << 3) - 1
_BUCKETS = 63 * 8 + 1
_EDGES = np.append(0, ((np.arange(1, _BUCKETS + 1) + _FIRST_BUCKET) << _DROPPED_BITS).view(float))


def error_histogram(units: Array) -> Array:
    histogram = np.zeros((2, _BUCKETS), np.int64)
    rows: Array | int = 1
    if len(units) and (is_high := two_valued(units)) is not None:
        high = np.count_nonzero(is_high)
        units, rows = np.array([units.min(), units.max()]), np.array([len(units) - high, high])
    buckets = np.maximum((units.astype(float).view(np.int64) >> _DROPPED_BITS) - _FIRST_BUCKET, 0)
    np.add.at(histogram[0], buckets, rows)
    np.add.at(histogram[1], buckets, units * rows)
    return histogram


def widest_distribution(histogram: Array) -> tuple[Array, Array]:
    """Values and their rows, with each bucket's rows moved to its two edges in a way that keeps its sum.

    No convex function has a larger total over the true errors than over these.
    """
    rows, sums = histogram
    at_top = np.clip((sums - rows * _EDGES[:-1]) / np.diff(_EDGES), 0, rows)
    weights = np.append(rows - at_top, 0) + np.append(0, at_top)
    return _EDGES[weights > 0], weights[weights > 0]


def upper_quantile(histogram: Array, share: float) -> float:
    """The lowest edge of a bucket that at least this share of the errors other than 0 lie below."""
    running = histogram[0, 1:].cumsum()
    return float(_EDGES[running.searchsorted(share * running[-1]) + 2])
