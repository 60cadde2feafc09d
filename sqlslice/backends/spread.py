"""The distribution of the errors, in a form that adds and subtracts exactly."""

import numpy as np

from sqlslice.arrays import Array
from sqlslice.backends.scale import two_valued

# A bucket holds the errors that agree in their exponent and three more bits.
_DROPPED_BITS = 49
_FIRST_BUCKET = (1023 << 3) - 1
BUCKETS = 63 * 8 + 1


def spread_of(units: Array) -> Array:
    """For each bucket, its rows and their error sum."""
    spread = np.zeros((2, BUCKETS), np.int64)
    rows: Array | int = 1
    if len(units) and (is_high := two_valued(units)) is not None:
        high = np.count_nonzero(is_high)
        units, rows = np.array([units.min(), units.max()]), np.array([len(units) - high, high])
    buckets = np.maximum((units.astype(float).view(np.int64) >> _DROPPED_BITS) - _FIRST_BUCKET, 0)
    np.add.at(spread[0], buckets, rows)
    np.add.at(spread[1], buckets, units * rows)
    return spread


def widest_distribution(spread: Array) -> tuple[Array, Array]:
    """Values and their rows, with each bucket's rows moved to its two edges in a way that keeps its sum.

    No convex function has a larger total over the true errors than over these.
    """
    edges = ((np.arange(BUCKETS + 1) + _FIRST_BUCKET) << _DROPPED_BITS).view(float)
    edges[0] = 0
    rows, sums = spread
    at_top = np.clip((sums - rows * edges[:-1]) / np.diff(edges), 0, rows)
    weights = np.append(rows - at_top, 0) + np.append(0, at_top)
    return edges[weights > 0], weights[weights > 0]


def share_above(spread: Array, units: int) -> float:
    """Roughly, the share of the rows with a larger error."""
    values, rows = widest_distribution(spread)
    return float(rows[values > units].sum() / rows.sum())
