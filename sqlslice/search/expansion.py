"""Picks the few slices of a cube that matter, without ever listing the many that do not."""

import math
from collections.abc import Iterator
from functools import reduce

import numpy as np

from sqlslice.arrays import Array
from sqlslice.bins.predicates import Predicates
from sqlslice.engines.scale import ERROR, LOW_TAIL, SIZE, SLACK, SQUARE
from sqlslice.search.cube import Cube
from sqlslice.search.pool import Pool
from sqlslice.search.score import Judge
from sqlslice.search.slices import Slices

# Single precision is twice as fast, and counts this many rows exactly.
_SINGLE_PRECISION_ROWS = 1 << 24


class Slab:
    """Float sums of a block of a cube's slices. The last place along each axis holds their parents."""

    def __init__(self, sums: Array, axes: list[Array], rounding: float) -> None:
        self._sums, self._axes, self._rounding = sums, axes, rounding
        self._shape = sums.shape[1:]

    def contenders(self, pool: Pool) -> Slices:
        judge, size, error = pool.judge, self._sums[SIZE], self._sums[ERROR]
        slope, intercept = (term * (1 - 2 * self._rounding) for term in judge.line(pool.admission))
        chosen = error >= slope * size + intercept
        if judge.options.distinct and chosen.any():
            chosen &= error >= size * self._least_means(judge)
        places = self._supported(chosen, judge)
        if len(places) and judge.options.distinct:
            sums = self._bounds(places)
            for axis, width in enumerate(self._shape):
                stride = math.prod(self._shape[axis + 1 :])
                parents = places + (width - 1 - places // stride % width) * stride
                passing = np.flatnonzero(judge.earns_place(sums, self._bounds(parents)))
                places, sums = places[passing], sums.take(passing, axis=1)
                if not len(places):
                    break
        return self._slices(places)

    def extendable(self, judge: Judge, threshold: float) -> Slices:
        least_error = judge.line(threshold)[1] * (1 - judge.margin) * (1 - 2 * self._rounding)
        slices = self._slices(self._supported(self._sums[ERROR] >= least_error, judge))
        return slices[judge.may_reach(slices.sums, threshold)]

    def _least_means(self, judge: Judge) -> Array:
        gain = (1 + judge.options.min_gain * (1 - 2 * judge.margin)) * (1 - 3 * self._rounding)
        parents = (self._sums[:SQUARE].take([-1], axis + 1) for axis in range(len(self._shape)))
        return reduce(np.maximum, (error * gain / np.maximum(size, 1) for size, error in parents))

    def _supported(self, chosen: Array, judge: Judge) -> Array:
        for axis in range(chosen.ndim):
            chosen.swapaxes(0, axis)[-1] = False
        places = np.flatnonzero(chosen)
        return places[self._sums[SIZE].take(places) >= judge.loose_support]

    def _bounds(self, places: Array) -> Array:
        """A sums array, still of floats."""
        sums = np.empty((SLACK + 1, len(places)))
        sums[:LOW_TAIL] = self._sums.reshape(len(self._sums), -1).take(places, axis=1)
        sums[SQUARE] *= 1 - self._rounding
        sums[SLACK] = sums[ERROR] * (2 * self._rounding) + 3
        sums[ERROR] = sums[LOW_TAIL:SLACK] = sums[ERROR] * (1 + self._rounding) + 1
        return sums

    def _slices(self, places: Array) -> Slices:
        if not len(places):
            return Slices.none(len(self._axes))
        steps = np.unravel_index(places, self._shape)
        predicates = np.stack([axis[step] for axis, step in zip(self._axes, steps, strict=True)], axis=1)
        return Slices(predicates, self._bounds(places).astype(np.int64))


class Expander:
    """Expands the cubes of one level over the predicates that are in play for each feature."""

    def __init__(self, axes: list[Array], predicates: Predicates, rows: int) -> None:
        self._axes, self._predicates = axes, predicates
        self._precision = np.finfo(np.float32 if rows < _SINGLE_PRECISION_ROWS else np.float64)
        self._members: dict[tuple[int, int], Array] = {}

    def slabs(self, cube: Cube) -> Iterator[Slab]:
        first, *others = (self._axes[feature] for feature in cube.grid.features)
        members = [self._members_of(*axis) for axis in zip(cube.grid.features, cube.grid.shape, strict=True)]
        # No term is negative, so each addition costs at most one rounding of the result.
        rounding = float(self._precision.eps) * (sum(cube.grid.shape) + 8)
        for start, sums in cube.expand(members):
            yield Slab(sums, [first[start:], *others], rounding)

    def _members_of(self, feature: int, width: int) -> Array:
        if (feature, width) not in self._members:
            axis, codes = self._axes[feature][:, None], np.arange(width)
            inside = (self._predicates.low[axis] <= codes) & (codes <= self._predicates.high[axis])
            self._members[feature, width] = np.vstack([inside, np.ones(width)]).astype(self._precision.dtype)
        return self._members[feature, width]
