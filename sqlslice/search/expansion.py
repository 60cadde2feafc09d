"""Picks the few slices of a cube that matter, without ever listing the many that do not."""

from collections.abc import Iterator
from functools import reduce

import numpy as np

from sqlslice.arrays import Array
from sqlslice.bins.predicates import Predicates
from sqlslice.engines.scale import ERROR, LOW_TAIL, SIZE, SLACK, SQUARE, no_sums
from sqlslice.search.cube import Cube
from sqlslice.search.pool import Pool
from sqlslice.search.score import TOLERANCE, Judge
from sqlslice.search.slices import Slices


class Slab:
    """Float sums of a block of a cube's slices. The last place along each axis holds their parents."""

    def __init__(self, sums: Array, axes: list[Array]) -> None:
        self._sums, self._axes = sums, axes
        self._shape = sums.shape[1:]

    def contenders(self, pool: Pool) -> Slices:
        judge, size, error = pool.judge, self._sums[SIZE], self._sums[ERROR]
        slope, intercept = judge.line(pool.admission)
        chosen = error - slope * size >= intercept
        if judge.options.distinct:
            chosen &= error >= size * self._least_means(judge)
        places = self._supported(chosen, judge)
        if judge.options.distinct:
            for axis, width in enumerate(self._shape):
                if len(places):
                    stride = int(np.prod(self._shape[axis + 1 :]))
                    parents = places + (width - 1 - places // stride % width) * stride
                    places = places[judge.earns_place(self._bounds(places), self._bounds(parents))]
        return self._slices(places)

    def extendable(self, judge: Judge, threshold: float) -> Slices:
        least_error = judge.line(threshold)[1] * (1 - judge.margin)
        slices = self._slices(self._supported(self._sums[ERROR] >= least_error, judge))
        return slices[judge.may_reach(slices.sums, threshold)]

    def _least_means(self, judge: Judge) -> Array:
        gain = 1 + judge.options.min_gain * (1 - 2 * judge.margin) - 4 * TOLERANCE
        parents = (self._sums.take([-1], axis + 1) for axis in range(len(self._shape)))
        return reduce(np.maximum, (sums[ERROR] * gain / np.maximum(sums[SIZE], 1) for sums in parents))

    def _supported(self, chosen: Array, judge: Judge) -> Array:
        chosen &= self._sums[SIZE] >= judge.loose_support
        for axis in range(chosen.ndim):
            chosen.swapaxes(0, axis)[-1] = False
        return np.flatnonzero(chosen)

    def _bounds(self, places: Array) -> Array:
        size, error, square = self._sums.reshape(len(self._sums), -1).take(places, axis=1)
        sums = no_sums(len(places))
        sums[SIZE], sums[SQUARE] = size, square * (1 - TOLERANCE)
        sums[SLACK] = error * TOLERANCE + 2
        sums[ERROR] = sums[LOW_TAIL:SLACK] = error * (1 + TOLERANCE / 2) + 1
        return sums

    def _slices(self, places: Array) -> Slices:
        if not len(places):
            return Slices.none(len(self._axes))
        steps = np.unravel_index(places, self._shape)
        return Slices(
            np.stack([axis[step] for axis, step in zip(self._axes, steps, strict=True)], axis=1),
            self._bounds(places),
        )


class Expander:
    """Expands the cubes of one level over the predicates that are in play for each feature."""

    def __init__(self, axes: list[Array], predicates: Predicates) -> None:
        self._axes, self._predicates = axes, predicates
        self._members: dict[tuple[int, int], Array] = {}

    def slabs(self, cube: Cube) -> Iterator[Slab]:
        first, *others = (self._axes[feature] for feature in cube.grid.features)
        members = [self._members_of(*axis) for axis in zip(cube.grid.features, cube.grid.shape, strict=True)]
        for start, sums in cube.expand(members):
            yield Slab(sums, [first[start:], *others])

    def _members_of(self, feature: int, width: int) -> Array:
        if (feature, width) not in self._members:
            axis, codes = self._axes[feature][:, None], np.arange(width)
            inside = (self._predicates.low[axis] <= codes) & (codes <= self._predicates.high[axis])
            self._members[feature, width] = np.vstack([inside, np.ones(width)])
        return self._members[feature, width]
