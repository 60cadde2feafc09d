"""Picks the few slices of a cube that matter, without ever listing the many that do not."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import reduce

import numpy as np

from sqlslice.arrays import Array
from sqlslice.backends.scale import ERROR, LOW_TAIL, SIZE, SLACK, SQUARE
from sqlslice.features.predicates import Predicates
from sqlslice.search.cube import Cube
from sqlslice.search.pool import Pool
from sqlslice.search.score import Judge
from sqlslice.search.slices import Slices

# Single precision is twice as fast, and counts this many rows exactly.
_SINGLE_PRECISION_ROWS = 1 << 24
_SLAB_SLICES = 1 << 17
_WAITING_CELLS = 2_000_000


class Slab:
    """Float sums of slices, as measures × cubes × the predicates of each axis.

    The last place along an axis holds the parents that lack that axis.
    """

    def __init__(self, sums: Array, axes: list[Array], rounding: float) -> None:
        self._sums, self._axes, self._rounding = sums, axes, rounding
        self._shape = sums.shape[2:]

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
        parents = (self._sums[:SQUARE].take([-1], axis + 2) for axis in range(len(self._shape)))
        return reduce(np.maximum, (error * gain / np.maximum(size, 1) for size, error in parents))

    def _supported(self, chosen: Array, judge: Judge) -> Array:
        for axis in range(1, chosen.ndim):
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
        cube, *steps = np.unravel_index(places, self._sums.shape[1:])
        predicates = np.stack(
            [axis[cube, step] for axis, step in zip(self._axes, steps, strict=True)], axis=1
        )
        return Slices(predicates, self._bounds(places).astype(np.int64))


class Expander:
    """Expands the cubes of one level over the predicates that are in play for each feature."""

    def __init__(self, axes: list[Array], predicates: Predicates, rows: int) -> None:
        self._axes, self._predicates = axes, predicates
        self._precision = np.finfo(np.float32 if rows < _SINGLE_PRECISION_ROWS else np.float64)
        self._members: dict[tuple[int, int], Array] = {}

    def stacks(self, cubes: Iterable[Cube]) -> Iterator[list[Cube]]:
        """The cubes in groups of one shape. Small ones are expanded together, to spare numpy's overhead."""
        waiting: dict[tuple[int, ...], list[Cube]] = defaultdict(list)
        cells = 0
        for cube in cubes:
            lengths = [len(self._axes[feature]) + 1 for feature in cube.grid.features]
            stack = waiting[key := (*cube.grid.shape, *lengths)]
            stack.append(cube)
            if (len(stack) + 1) * max(math.prod(lengths), cube.grid.cells) > _SLAB_SLICES:
                yield waiting.pop(key)
            if (cells := cells + cube.grid.cells) > _WAITING_CELLS:
                yield from waiting.values()
                waiting, cells = defaultdict(list), 0
        yield from waiting.values()

    def slabs(self, stack: Sequence[Cube]) -> Iterator[Slab]:
        shape, features = stack[0].grid.shape, list(zip(*(cube.grid.features for cube in stack), strict=True))
        axes = [np.array([self._axes[feature] for feature in column]) for column in features]
        first, *others = (
            np.array([self._members_of(feature, width) for feature in column])
            for column, width in zip(features, shape, strict=True)
        )
        cells = np.stack([cube.cells for cube in stack], axis=1, dtype=first.dtype, casting="unsafe")
        # No term is negative, so each addition costs at most one rounding of the result.
        rounding = float(self._precision.eps) * (sum(shape) + 8)
        step = max(_SLAB_SLICES // math.prod(members.shape[1] for members in others), 1)
        for start in range(0, axes[0].shape[1], step):
            rows = np.hstack([first[:, :-1][:, start : start + step], first[:, -1:]])
            yield Slab(_expanded(cells, [rows, *others]), [axes[0][:, start:], *axes[1:]], rounding)

    def _members_of(self, feature: int, width: int) -> Array:
        """A row of 0 and 1 over the codes for each predicate, and then a row of ones."""
        if (feature, width) not in self._members:
            axis, codes = self._axes[feature][:, None], np.arange(width)
            inside = (self._predicates.low[axis] <= codes) & (codes <= self._predicates.high[axis])
            self._members[feature, width] = np.vstack([inside, np.ones(width)]).astype(self._precision.dtype)
        return self._members[feature, width]


def _expanded(cells: Array, members: Sequence[Array]) -> Array:
    """Turns each axis of codes into one of predicates.

    These are stacks of small products: a large one would wake BLAS's threads, which compete with DuckDB's.
    """
    sums, last = cells, len(members) - 1
    for axis in (0, *range(last, 0, -1)):
        matrices, before, after = members[axis], sums.shape[: axis + 2], sums.shape[axis + 3 :]
        if axis == last > 0:
            sums = sums.reshape(*before[:2], -1, *sums.shape[-2:]) @ matrices.swapaxes(1, 2)[:, None]
        else:
            sums = matrices[:, None] @ sums.reshape(*before[:2], -1, matrices.shape[2], math.prod(after))
        sums = sums.reshape(*before, matrices.shape[1], *after)
    return sums
