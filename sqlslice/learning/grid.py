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
from sqlslice.learning.coarse_bins import RUNS, CoarseBins
from sqlslice.learning.statistics import RegionStatistics
from sqlslice.measures.score import MIN_SCORE
from sqlslice.measures.sums import Sums
from sqlslice.search.cubes import contract
from sqlslice.search.slices import Slices

# The binary logarithms of the most cells in a bundle and in a cube.
_BUNDLE_BITS, _CUBE_BITS = 8, 16
# What a cube costs, and each of its cells, in rows that could be summed instead.
_CUBE_COST, _CELL_COST = 8000, 8
_LEAST_LIFT = 0.1
_CELLS_PER_REQUEST = 4_000_000
# So many cells and their slices fit the processor's cache.
_CELLS_PER_STACK = 1 << 17


class _Conjunctions(NamedTuple):
    """Those on the features of one bundle, by level, from the empty one."""

    members: Array  # a row of 0 and 1 over the bundle's cells for each
    levels: Array
    predicates: Array  # counted from the bundle's first, then NONE
    parents: Array  # the place of each parent; where there are fewer, of the last again


class Grid:
    """A predicate's number is its feature's place in `bins` times the number of RUNS, plus its run's."""

    def __init__(
        self, bins: Sequence[CoarseBins], level: int, statistics: RegionStatistics, sample: Sample
    ) -> None:
        self.bins, self._level = sorted(bins, key=lambda own: -own.bits), level
        self._scorer, self._sample = statistics.scorer, sample
        scorer, whole = statistics.scorer, statistics.totals(Region())
        self._deviation = math.sqrt(scorer.squared_deviations(whole)[0] / scorer.mass)
        # The variance of errors that are 0 or 1 grows as their mean does, and that of others as its square.
        dispersion = min(float(statistics.scaling.dispersion(whole)[0]), 1)
        self._variance_power = 1 if scorer.summands.measure.signed else 2 - dispersion

        def cost(bits: int) -> float:
            bundles, rows = len(_bundled(self.bins, bits)), scorer.rows * sample.share
            axes = min(level, bundles)
            return math.comb(bundles, axes) * (rows + _CUBE_COST + _CELL_COST * 2 ** (bits * axes))

        self._bits = min(range(2, min(_CUBE_BITS // level, _BUNDLE_BITS) + 1), key=cost)
        self._bundles = _bundled(self.bins, self._bits)
        self._first_predicates = np.cumsum([0, *map(len, self._bundles[:-1])]) * len(RUNS)

    def slices(self, run: Run, least_level: int) -> Iterator[Slices]:
        """Those from that level on that score and are clearly worse than their parents. Sums are floats."""
        width, cells = 1 << self._bits, list(map(_cells_of_codes, self._bundles))
        counts = range(1, min(self._level, len(cells)) + 1)
        cubes = [axes for count in counts for axes in combinations(range(len(cells)), count)]
        conjunctions = {count: self._stacked(self._level - count + 1) for count in counts}
        for batch in batches(width ** np.array(list(map(len, cubes))), _CELLS_PER_REQUEST):
            sums, start = (
                run(BundlesRequest(self._scorer.summands, cells, width, cubes[batch], self._sample)),
                0,
            )
            for count in counts:
                alike = np.array([axes for axes in cubes[batch] if len(axes) == count])
                for stack in batches(np.full(len(alike), width**count), _CELLS_PER_STACK):
                    end = start + len(alike[stack]) * width**count
                    yield self._test(sums[start:end], alike[stack], conjunctions[count], least_level)
                    start = end

    def _stacked(self, level: int) -> _Conjunctions:
        """Each bundle's conjunctions up to a level, padded with ones that select no rows."""
        each = [
            _conjunctions(tuple(own.bits for own in bundle), self._bits, level) for bundle in self._bundles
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

    def _test(self, cells: Sums, cubes: Array, conjunctions: _Conjunctions, least_level: int) -> Slices:
        """Of the slices that have a predicate on each axis of these cubes."""
        scorer, (members, levels, predicates, parents) = self._scorer, conjunctions
        shape = len(cells.names), len(cubes), *[members.shape[2]] * cubes.shape[1]
        dense = contract(cells.array.astype(np.float32).reshape(shape), [members[axis] for axis in cubes.T])
        sums, (slope, intercept) = Sums(cells.names, dense), scorer.line(MIN_SCORE)
        share = self._sample.share
        chosen = (sums.error >= slope * sums.mass + intercept * share) & (sums.size >= scorer.support * share)
        for axis in range(1, chosen.ndim):
            chosen.swapaxes(0, axis)[0] = False
            without = Sums(cells.names, dense.take([0], axis + 1))
            chosen &= sums.error >= sums.mass * scorer.least_child_mean(
                without.error / np.maximum(without.mass, 1)
            )
        places, flat = np.flatnonzero(chosen), Sums(cells.names, dense.reshape(len(dense), -1))
        cube, *steps = np.unravel_index(places, chosen.shape)
        own = cubes[cube], np.stack(steps, axis=1)
        level = levels[own].sum(axis=1)
        wanted = (level >= least_level) & (level <= self._level)
        places, own = places[wanted], (own[0][wanted], own[1][wanted])
        strides = members.shape[1] ** np.arange(cubes.shape[1])[::-1]
        of_parents = places[:, None, None] + (parents[own] - own[1][..., None]) * strides[:, None]

        found, passing = flat[places], np.arange(len(places))
        for column in of_parents.reshape(len(places), math.prod(of_parents.shape[1:])).T:
            passing = passing[self._is_clearly_worse(found[passing], flat[column[passing]])]
        numbers = predicates[own[0][passing], own[1][passing]].reshape(
            len(passing), math.prod(of_parents.shape[1:])
        )
        return Slices(
            -np.sort(-numbers, axis=1)[:, : self._level], Sums(found.names, found[passing].array / share)
        )

    def _is_clearly_worse(self, sums: Sums, parent: Sums) -> Array:
        """The distinct list's test against a parent, whose variance is guessed from its lift."""
        scorer, mass, parent_mass = self._scorer, np.maximum(sums.mass, 1.0), np.maximum(parent.mass, 1.0)
        mean, parent_mean = sums.error / mass, parent.error / parent_mass
        growth = np.maximum(scorer.lift(parent.mass, parent.error), _LEAST_LIFT) ** self._variance_power
        spread = np.sqrt(growth * np.maximum(parent_mass / mass - 1, 0) / parent_mass) * self._deviation
        return (mean - parent_mean > scorer.options.min_z * spread) & (
            mean >= scorer.least_child_mean(parent_mean)
        )

    def count(self, level: int) -> int:
        """Of the slices with so many predicates."""
        halved = sum(own.bits == 1 for own in self.bins)
        return sum(
            math.comb(halved, own)
            * 2**own
            * math.comb(len(self.bins) - halved, level - own)
            * len(RUNS) ** (level - own)
            for own in range(level + 1)
        )


def _bundled(bins: Sequence[CoarseBins], bits: int) -> list[list[CoarseBins]]:
    bundles, room = list[list[CoarseBins]](), 0
    for own in bins:
        if own.bits > room:
            bundles.append([])
            room = bits
        bundles[-1].append(own)
        room -= own.bits
    return bundles


def _shifts(bits: Sequence[int]) -> list[int]:
    """Where each feature's bin stands in the number of a bundle's cell."""
    return [sum(bits[:place]) for place in range(len(bits))]


def _cells_of_codes(bundle: Sequence[CoarseBins]) -> dict[int, Array]:
    shifts = _shifts([own.bits for own in bundle])
    return {own.space.number: own.bin_of_code() << shift for own, shift in zip(bundle, shifts, strict=True)}


@cache
def _conjunctions(bits: tuple[int, ...], bundle_bits: int, level: int) -> _Conjunctions:
    cells, holds = np.arange(1 << bundle_bits), list[dict[int, Array]]()
    for place, (own, shift) in enumerate(zip(bits, _shifts(bits), strict=True)):
        bins, runs = cells >> shift & (1 << own) - 1, RUNS[: 2 if own == 1 else None]
        holds.append(
            {place * len(RUNS) + run: (bins >= low) & (bins <= high) for run, (low, high) in enumerate(runs)}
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
            predicates[place, step], parents[place, step:] = (
                number,
                place_of[numbers[:step] + numbers[step + 1 :]],
            )
    return _Conjunctions(members, np.array(list(map(len, listed))), predicates, parents)
