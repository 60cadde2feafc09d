"""Tries every slice of a level on coarse bins.

A few features make one bundle, which is one axis of a cube. So a cube on three bundles of four features
holds the slices of 64 sets of columns, and all cubes of a level have one shape and are tested as one array.
"""

import math
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import combinations, product
from typing import NamedTuple

import numpy as np

from sqlslice.arrays import Array, batches
from sqlslice.backends.backend import Run
from sqlslice.backends.requests import BundlesRequest, Region, Sample
from sqlslice.features.predicates import NONE
from sqlslice.learning.coarse_bins import RUNS, CoarseBins, bits
from sqlslice.learning.statistics import RegionStatistics
from sqlslice.measures.score import MIN_SCORE, TOLERANCE
from sqlslice.measures.sums import Sums
from sqlslice.search.cubes import contract

# The binary logarithms of the most cells in a bundle and in a cube.
_BUNDLE_BITS, _CUBE_BITS = 8, 16
# What a cube costs, and each of its cells, in rows that could be summed instead.
_CUBE_COST, _CELL_COST = 8000, 20
_LEAST_LIFT = 0.1
# A slice that scores may lie about this far below 0 on a sample.
_SAMPLED_SCORE = 0.1
_CELLS_PER_REQUEST = 4_000_000
# So many cells and their slices fit the processor's cache.
_CELLS_PER_STACK = 1 << 17


class Tested(NamedTuple):
    predicates: Array  # a row for each slice, padded with NONE
    scores: Array
    hidden: Array  # the share of its lift above 1 that none of its parents has


class _Conjunctions(NamedTuple):
    """Those on the features of one bundle, by level, from the empty one."""

    members: Array  # a row of 0 and 1 over the bundle's cells for each
    levels: Array
    predicates: Array  # counted from the bundle's first, then NONE
    parents: Array  # the place of each parent; where there are fewer, of the last again


class Grid:
    """A predicate's number is its feature's place in `bins` times the number of RUNS, plus its run's."""

    def __init__(
        self,
        bins: Sequence[CoarseBins],
        level: int,
        statistics: RegionStatistics,
        sample: Sample,
        distinct: bool,
    ) -> None:
        self.bins, self._level = sorted(bins, key=lambda own: -own.runs), level
        self._scorer, self._sample, self._distinct = statistics.scorer, sample, distinct
        scorer, whole = statistics.scorer, statistics.totals(Region())
        self._deviation = math.sqrt(scorer.squared_deviations(whole)[0] / scorer.mass)
        # The variance of errors that are 0 or 1 grows as their mean does, and that of others as its square.
        dispersion = min(float(statistics.scaling.dispersion(whole)[0]), 1)
        self._variance_power = 1 if scorer.summands.measure.signed else 2 - dispersion

        def cost(most: int) -> float:
            bundles, rows = len(_bundled(self.bins, most)), scorer.rows * sample.share
            axes = min(level, bundles)
            return math.comb(bundles, axes) * (rows + _CUBE_COST + _CELL_COST * 2 ** (most * axes))

        self._bits = min(range(2, min(_CUBE_BITS // level, _BUNDLE_BITS) + 1), key=cost)
        self._bundles = _bundled(self.bins, self._bits)
        self._first_predicates = np.cumsum([0, *map(len, self._bundles[:-1])]) * len(RUNS)

    def slices(self, run: Run, least_level: int) -> Iterator[Tested]:
        """Those from that level on that score and, if distinct, are clearly worse than their parents."""
        width, cells = 1 << self._bits, list(map(_cells_of_codes, self._bundles))
        counts = range(1, min(self._level, len(cells)) + 1)
        cubes = [axes for count in counts for axes in combinations(range(len(cells)), count)]
        conjunctions = {count: self._stacked(self._level - count + 1) for count in counts}
        for batch in batches(width ** np.array(list(map(len, cubes))), _CELLS_PER_REQUEST):
            sums = run(BundlesRequest(self._scorer.summands, cells, width, cubes[batch], self._sample))
            start = 0
            for count in counts:
                alike = np.array([axes for axes in cubes[batch] if len(axes) == count])
                for stack in batches(np.full(len(alike), width**count), _CELLS_PER_STACK):
                    end = start + len(alike[stack]) * width**count
                    yield self._test(sums[start:end], alike[stack], conjunctions[count], least_level)
                    start = end

    def _stacked(self, level: int) -> _Conjunctions:
        """Each bundle's conjunctions up to a level, padded with ones that select no rows."""
        each = [
            _conjunctions(tuple(own.runs for own in bundle), self._bits, level) for bundle in self._bundles
        ]
        most = max(len(own.levels) for own in each)
        stacked = _Conjunctions(
            *(np.zeros((len(each), most, *part.shape[1:]), part.dtype) for part in each[0])
        )
        for place, own in enumerate(each):
            for whole, part in zip(stacked, own, strict=True):
                whole[place, : len(part)] = part
        numbers = stacked.predicates + self._first_predicates[:, None, None]
        return stacked._replace(predicates=np.where(stacked.predicates == NONE, NONE, numbers))

    def _test(self, cells: Sums, cubes: Array, conjunctions: _Conjunctions, least_level: int) -> Tested:
        """Of the slices that have a predicate on each axis of these cubes."""
        members, levels, predicates, parents = conjunctions
        shape = len(cells.names), len(cubes), *[members.shape[2]] * cubes.shape[1]
        dense = contract(cells.array.astype(np.float32).reshape(shape), [members[axis] for axis in cubes.T])
        places = np.flatnonzero(self._may_pass(Sums(cells.names, dense)))
        cube, *along = np.unravel_index(places, dense.shape[1:])
        bundles, steps = cubes[cube], np.stack(along, axis=1)
        level = levels[bundles, steps].sum(axis=1)
        passing = np.flatnonzero((level >= least_level) & (level <= self._level))
        flat = Sums(cells.names, dense.reshape(len(dense), -1))
        parent_lifts = np.ones(len(places))
        for axis, dropped in product(range(cubes.shape[1]), range(parents.shape[2] * self._distinct)):
            own, step = places[passing], steps[passing, axis]
            stride = members.shape[1] ** (cubes.shape[1] - 1 - axis)
            parent = own + (parents[bundles[passing, axis], step, dropped] - step) * stride
            clear, lifts = self._against_parent(flat[own], flat[parent])
            parent_lifts[passing] = np.maximum(parent_lifts[passing], lifts)
            passing = passing[clear]
        numbers = np.hstack(list(predicates[bundles[passing], steps[passing]].swapaxes(0, 1)))
        sums = Sums(flat.names, flat[places[passing]].array / self._sample.share)
        excess = self._scorer.lift(sums.mass, sums.error) - 1
        hidden = 1 - (parent_lifts[passing] - 1) / np.maximum(excess, TOLERANCE)
        return Tested(-np.sort(-numbers, axis=1)[:, : self._level], self._scorer.best_score(sums), hidden)

    def _may_pass(self, sums: Sums) -> Array:
        """The tests that are quick on a whole array. Along each axis, the first place has no predicate."""
        scorer, share = self._scorer, self._sample.share
        slope, intercept = scorer.line(MIN_SCORE - _SAMPLED_SCORE * (share < 1))
        chosen = (sums.error >= slope * sums.mass + intercept * share) & (sums.size >= scorer.support * share)
        for axis in range(1, chosen.ndim):
            chosen.swapaxes(0, axis)[0] = False
            if self._distinct:
                rest = Sums(sums.names, sums.array.take([0], axis + 1))
                chosen &= sums.error >= sums.mass * scorer.least_child_mean(
                    rest.error / np.maximum(rest.mass, 1)
                )
        return chosen

    def _against_parent(self, sums: Sums, parent: Sums) -> tuple[Array, Array]:
        """The distinct list's test, and the parent's lift, from which its variance is guessed."""
        scorer, mass, parent_mass = self._scorer, np.maximum(sums.mass, 1.0), np.maximum(parent.mass, 1.0)
        mean, parent_mean = sums.error / mass, parent.error / parent_mass
        lift = scorer.lift(parent.mass, parent.error)
        growth = np.maximum(lift, _LEAST_LIFT) ** self._variance_power
        spread = np.sqrt(growth * np.maximum(parent_mass / mass - 1, 0) / parent_mass) * self._deviation
        clear = mean - parent_mean > scorer.options.min_z * spread
        return clear & (mean >= scorer.least_child_mean(parent_mean)), lift

    def count(self, level: int) -> int:
        """Of the slices with so many predicates."""
        by_level = [1] + [0] * level
        for own in self.bins:
            by_level[1:] = [
                same + fewer * own.runs for same, fewer in zip(by_level[1:], by_level, strict=False)
            ]
        return by_level[level]


def _bundled(bins: Sequence[CoarseBins], most_bits: int) -> list[list[CoarseBins]]:
    bundles, room = list[list[CoarseBins]](), 0
    for own in bins:
        if bits(own.runs) > room:
            bundles.append([])
            room = most_bits
        bundles[-1].append(own)
        room -= bits(own.runs)
    return bundles


def _shifts(runs: Sequence[int]) -> list[int]:
    """Where each feature's bin stands in the number of a bundle's cell."""
    return [sum(map(bits, runs[:place])) for place in range(len(runs))]


def _cells_of_codes(bundle: Sequence[CoarseBins]) -> dict[int, Array]:
    cells: dict[int, Array] = {}
    for own, shift in zip(bundle, _shifts([own.runs for own in bundle]), strict=True):
        cells[own.space.number] = cells.get(own.space.number, 0) + (own.bin_of_code() << shift)
    return cells


@cache
def _conjunctions(runs: tuple[int, ...], bundle_bits: int, level: int) -> _Conjunctions:
    cells, holds = np.arange(1 << bundle_bits), list[dict[int, Array]]()
    for place, (own, shift) in enumerate(zip(runs, _shifts(runs), strict=True)):
        bins, first = cells >> shift & (1 << bits(own)) - 1, place * len(RUNS)
        holds.append(
            {first + run: (bins >= low) & (bins <= high) for run, (low, high) in enumerate(RUNS[:own])}
        )
    listed = [
        numbers
        for count in range(level + 1)
        for chosen in combinations(holds, count)
        for numbers in product(*chosen)
    ]
    place_of = {numbers: place for place, numbers in enumerate(listed)}
    members = np.ones((len(listed), len(cells)), np.float32)
    predicates, parents = np.full((len(listed), level), NONE), np.zeros((len(listed), level), int)
    for place, numbers in enumerate(listed):
        for step, number in enumerate(numbers):
            members[place] *= holds[number // len(RUNS)][number]
            predicates[place, step] = number
            parents[place, step:] = place_of[numbers[:step] + numbers[step + 1 :]]
    return _Conjunctions(members, np.array(list(map(len, listed))), predicates, parents)
