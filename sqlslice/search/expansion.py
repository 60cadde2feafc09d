"""Tests all slices of some cubes as one dense array of floats, and lists only the few that matter."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import partial, reduce

import numpy as np

from sqlslice.arrays import Array
from sqlslice.features.predicates import Predicates
from sqlslice.measures.score import TOLERANCE, Scorer
from sqlslice.measures.sums import Sums
from sqlslice.search.cubes import Cube, contract
from sqlslice.search.slices import Slices
from sqlslice.search.top_k import TopK

# Single precision is twice as fast, and counts this many rows exactly.
_SINGLE_PRECISION_ROWS = 1 << 24
# So many slices fit the processor's cache.
_BLOCK_SLICES = 1 << 17
_WAITING_CELLS = 2_000_000


class Expansion:
    """The sums of slices, in an array of cubes × the predicates of each axis.

    The last place along an axis holds the parents that lack that axis.
    `rounding` bounds the sums' relative error.
    """

    def __init__(self, names: tuple[str, ...], sums: Array, axes: list[Array], rounding: float) -> None:
        self._dense, self._flat = Sums(names, sums), Sums(names, sums.reshape(len(sums), -1))
        self._axes, self._rounding, self._shape = axes, rounding, sums.shape[2:]

    def candidates(self, top: TopK) -> Slices:
        """The slices that may make the list."""
        scorer, mass, error = top.scorer, self._dense.mass, self._highest_error(top.scorer)
        slope, intercept = scorer.line(top.loose_threshold, TOLERANCE + 2 * self._rounding)
        chosen = error >= slope * mass + intercept
        if scorer.options.distinct and chosen.any():
            chosen &= error >= mass * self._least_means(scorer)
        places = self._supported(chosen, scorer)
        if len(places) and scorer.options.distinct:
            parents = (partial(self._parents, places, axis) for axis in range(len(self._shape)))
            places = places[scorer.improve_on_parents(self._bounds(places), parents)]
        return self._slices(places)

    def extendable(self, scorer: Scorer, threshold: float) -> Slices:
        """The slices of which a part may reach the threshold."""
        slope, intercept = scorer.line(threshold)
        least = intercept * (1 - scorer.margin) * (1 - 2 * self._rounding) if slope >= 0 else 0
        slices = self._slices(self._supported(self._dense.magnitude >= least, scorer))
        return slices[scorer.may_reach(slices.sums, threshold)]

    def _highest_error(self, scorer: Scorer) -> Array:
        """Errors of both signs cancel, so the rounding is not relative to their sum."""
        dense = self._dense
        return (
            dense.error + dense.magnitude * (4 * self._rounding)
            if scorer.summands.measure.signed
            else dense.error
        )

    def _least_means(self, scorer: Scorer) -> Array:
        """For each slice, the mean that `min_gain` asks of it, less the rounding."""

        def least(axis: int) -> Array:
            parents = Sums(self._dense.names, self._dense.array.take([-1], axis + 2))
            lowest = parents.error - parents.magnitude * (4 * self._rounding)
            return scorer.least_child_mean(lowest / np.maximum(parents.mass, 1))

        return reduce(np.maximum, map(least, range(len(self._shape))))

    def _supported(self, chosen: Array, scorer: Scorer) -> Array:
        for axis in range(1, chosen.ndim):
            chosen.swapaxes(0, axis)[-1] = False
        places = np.flatnonzero(chosen)
        return places[self._flat.size.take(places) >= scorer.loose_support]

    def _parents(self, places: Array, axis: int, chosen: Array) -> Sums:
        places, width, stride = places[chosen], self._shape[axis], math.prod(self._shape[axis + 1 :])
        return self._bounds(places + (width - 1 - places // stride % width) * stride)

    def _bounds(self, places: Array) -> Sums:
        sums = self._flat[places].with_bounds(float)
        sums.widen(sums.magnitude * self._rounding + 1, self._rounding)
        return sums

    def _slices(self, places: Array) -> Slices:
        cube, *steps = np.unravel_index(places, self._dense.size.shape)
        predicates = np.stack(
            [axis[cube, step] for axis, step in zip(self._axes, steps, strict=True)], axis=1
        )
        bounds = self._bounds(places)
        return Slices(predicates, Sums(bounds.names, bounds.array.astype(np.int64)))


class Expander:
    """Expands the cubes of one level over the predicates that are in play for each feature."""

    def __init__(self, axes: list[Array], predicates: Predicates, scorer: Scorer) -> None:
        self._axes, self._predicates = axes, predicates
        single = scorer.rows < _SINGLE_PRECISION_ROWS and not scorer.summands.measure.mass
        self._precision = np.finfo(np.float32 if single else np.float64)
        self._members: dict[tuple[int, int], Array] = {}

    def stacks(self, cubes: Iterable[Cube]) -> Iterator[list[Cube]]:
        """The cubes in groups of one shape. Small ones are expanded together, to spare numpy's overhead."""
        waiting: dict[tuple[int, ...], list[Cube]] = defaultdict(list)
        cells = 0
        for cube in cubes:
            lengths = [len(self._axes[feature]) + 1 for feature in cube.grid.features]
            stack = waiting[key := (*cube.grid.shape, *lengths)]
            stack.append(cube)
            if (len(stack) + 1) * max(math.prod(lengths), len(cube.cells)) > _BLOCK_SLICES:
                yield waiting.pop(key)
            if (cells := cells + len(cube.cells)) > _WAITING_CELLS:
                yield from waiting.values()
                waiting, cells = defaultdict(list), 0
        yield from waiting.values()

    def expand(self, stack: Sequence[Cube]) -> Iterator[Expansion]:
        shape, features = stack[0].grid.shape, list(zip(*(cube.grid.features for cube in stack), strict=True))
        axes = [np.array([self._axes[feature] for feature in column]) for column in features]
        first, *others = (
            np.array([self._members_of(feature, width) for feature in column])
            for column, width in zip(features, shape, strict=True)
        )
        cells = np.stack([cube.cells.array for cube in stack], axis=1, dtype=first.dtype, casting="unsafe")
        cells = cells.reshape(*cells.shape[:2], *shape)
        # Each addition costs at most one rounding of the sum of its terms' absolute values.
        rounding = float(self._precision.eps) * (sum(shape) + 8)
        step = max(_BLOCK_SLICES // math.prod(members.shape[1] for members in others), 1)
        for start in range(0, axes[0].shape[1], step):
            rows = np.hstack([first[:, :-1][:, start : start + step], first[:, -1:]])
            sums = contract(cells, [rows, *others])
            yield Expansion(stack[0].cells.names, sums, [axes[0][:, start:], *axes[1:]], rounding)

    def _members_of(self, feature: int, width: int) -> Array:
        """A row of 0 and 1 over the cells for each predicate, and then a row of ones."""
        if (feature, width) not in self._members:
            members = np.vstack([self._predicates.members(self._axes[feature], width), np.ones(width)])
            self._members[feature, width] = members.astype(self._precision.dtype)
        return self._members[feature, width]
