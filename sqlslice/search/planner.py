"""Chooses, for each set of columns, between a cube and single slices, and sizes up a level's work."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from sqlslice.arrays import Array, batches, groups, locate, row_keys, tuples, unique_rows
from sqlslice.backends.binned import EVERYWHERE, Cover
from sqlslice.backends.cubes import scan_cost
from sqlslice.backends.packing import most_classes
from sqlslice.backends.patterns import merges_rows
from sqlslice.backends.requests import Grid
from sqlslice.search.cache import Lookup, SliceCache
from sqlslice.search.cubes import Cube
from sqlslice.search.frontier import Frontier

_MAX_CELLS = 1 << 20
# What counts as one candidate against the limit.
_COMBINATIONS_PER_CANDIDATE = 60
_PAIRS_PER_CANDIDATE = 5
_CELL_WEIGHT = 2
# More candidates than this are generated in batches, and counted from a sample.
_PAIRS_AT_ONCE = 2_000_000
_GROUP_PAIRS_AT_ONCE = 6_000_000
_SAMPLE = 20_000
# A set of columns that is cached slice by slice stays so, unless it has this many times the candidates now.
_GROWTH_FOR_A_CUBE = 8

# Candidates with their cached sums, and for each of their parents its place in the frontier.
Batch = tuple[Lookup, Array]


@dataclass
class CubeChoice:
    """The column sets that are read from cubes, and those cubes."""

    chosen: Array
    cached: list[Cube] = field(default_factory=list)
    missing: list[Grid] = field(default_factory=list)
    work: int = 0  # in candidates


def choose_cubes(
    cache: SliceCache,
    sets: Array,
    cells_needed: Array,
    singles: Array,
    combinations: Array | int,
    unpacked: int,
    cover: Cover = EVERYWHERE,
    limit: float = math.inf,
) -> CubeChoice:
    """Choose among sorted sets of features of one level. Past the limit on work, no cubes are listed.

    For each set, `singles` are the candidates to evaluate without a cube and `combinations` the slices to
    test with one. `unpacked` counts the predicates that would be packed into bitmaps for these alone.
    """
    features = len(cache.features)
    # Later searches may need any range, but hardly a rarer category.
    is_ordered = np.array([feature.kind != "category" for feature in cache.features])
    shapes = np.maximum(cells_needed, (cache.predicates.segment_counts(features) * is_ordered)[sets])
    cells = shapes.prod(axis=1, dtype=float)
    pays = _cubes_pay(cache, cells, combinations, singles, unpacked)
    if pays.any():
        cached_singly = cache.level(cover, sets.shape[1]).count_by(sets[pays], cache.predicates, features)
        pays[pays] = singles[pays] > _GROWTH_FOR_A_CUBE * cached_singly * (not cover)
    cached = [columns for own, columns in cache.cubes if own == cover and len(columns) == sets.shape[1]]
    cached_keys = np.sort(row_keys(np.array(cached, int).reshape(-1, sets.shape[1]), features))
    choice = CubeChoice(pays | locate(cached_keys, row_keys(sets, features))[1])
    choice.work = int(
        (cells * _CELL_WEIGHT + combinations / _COMBINATIONS_PER_CANDIDATE)[choice.chosen].sum()
    )
    places = np.flatnonzero(choice.chosen & (choice.work <= limit))
    for place, columns, needed, shape in zip(
        places, *(tuples(each[places]) for each in (sets, cells_needed, shapes)), strict=True
    ):
        if cube := cache.cube(cover, columns, needed):
            choice.cached.append(cube)
        elif pays[place]:
            choice.missing.append(Grid(columns, shape, cover))
        else:
            choice.chosen[place] = False
    return choice


def _cubes_pay(
    cache: SliceCache, cells: Array, combinations: Array | int, singles: Array, unpacked: int
) -> Array:
    """Costs are in nanoseconds, as measured on Adult, flights and Covertype."""
    rows, error_classes = cache.table.rows, int(np.count_nonzero(cache.table.histogram[0]))
    if merges_rows(cache.predicates, rows):
        return np.zeros(len(cells), bool)
    as_cubes = scan_cost(rows, cells) + 30_000 + 30 * cells + 6 * combinations
    as_cubes[cells > _MAX_CELLS] = np.inf
    with_bitmaps = 400 + rows / 50 + 50 * min(error_classes, most_classes(rows))
    savings = singles * (400 + 2 * rows if cache.summands.measure.mass else with_bitmaps) - as_cubes
    # Either plan has a fixed cost, which is spared if the other takes all sets.
    grouping, packing = 4_000_000 + 15 * rows, unpacked and 4_000_000 + rows * (30 + unpacked / 3)
    pays = savings > 0
    if packing > -savings[~pays].sum() and savings.sum() + packing > grouping:
        return np.ones(len(cells), bool)
    return pays & (savings[pays].sum() > grouping)


class LevelPlan:
    """The candidates that a frontier makes: in cubes, and singly. Nothing is planned past `limit`."""

    def __init__(self, frontier: Frontier, cache: SliceCache, limit: int) -> None:
        self.frontier, self._cache = frontier, cache
        predicates, join = cache.predicates, frontier.join
        alive = np.flatnonzero(np.bincount(frontier.slices.predicates.ravel())).astype(np.int32)
        # For each feature, its predicates that are still in play.
        self.axes = [alive[places] for places in groups(predicates.feature[alive], len(cache.features))]
        self.cubes = CubeChoice(np.empty(0, bool))
        self.pairs = join.pairs()  # of slices that make a single candidate, unless it lacks a further parent
        self._generate: Callable[[], Iterable[tuple[Array, Array]]]
        self._held: list[Batch] | None = None
        # More pairs of groups than this mean more column sets than the limit has room for as cubes.
        if (group_pairs := int(join.later_groups.sum())) <= _GROUP_PAIRS_AT_ONCE:
            left, right = self._outside_cubes(len(alive) * bool(predicates.is_range[alive].any()), limit)
            self._generate = partial(frontier.candidates, left, right)
            sample = left[:: len(left) // _SAMPLE + 1], right[:: len(left) // _SAMPLE + 1]
        else:
            parts = list(batches(join.later_groups, _GROUP_PAIRS_AT_ONCE // 4))
            self._generate = lambda: (
                batch for part in parts for batch in frontier.candidates(*join.group_pairs(part))
            )
            sample = join.numbered_group_pairs(np.arange(0, group_pairs, group_pairs // _SAMPLE + 1))
        self.singles = self._count_singles(sample, limit)  # an estimate if they are too many to hold

    @property
    def work(self) -> int:
        return self.cubes.work + self.singles

    def batches(self) -> Iterator[Batch]:
        if self._held is not None:
            return iter(self._held)
        level = self._cache.level(EVERYWHERE, self.frontier.slices.predicates.shape[1] + 1)
        return ((level.look_up(candidates), parents) for candidates, parents in self._generate())

    def combinations(self, grids: Iterable[Grid]) -> int:
        return sum(math.prod(len(self.axes[feature]) for feature in grid.features) for grid in grids)

    def _outside_cubes(self, unpacked: int, limit: int) -> tuple[Array, Array]:
        """Choose the cubes, and return the pairs of groups that they leave."""
        join, predicates = self.frontier.join, self._cache.predicates
        left, right = join.group_pairs()
        sets, set_of = unique_rows(self.frontier.column_sets(left, right), len(self.axes))
        pairs = np.bincount(set_of, join.group_sizes[left] * join.group_sizes[right])
        needed = np.array([predicates.cells_needed[axis].max(initial=0) for axis in self.axes])
        combinations = np.array([len(axis) for axis in self.axes], float)[sets].prod(axis=1)
        self.cubes = choose_cubes(self._cache, sets, needed[sets], pairs, combinations, unpacked, limit=limit)
        singly = ~self.cubes.chosen
        self.pairs = int(pairs[singly].sum())
        return left[singly[set_of]], right[singly[set_of]]

    def _count_singles(self, sample: tuple[Array, Array], limit: int) -> int:
        if self.cubes.work > limit or self.pairs > limit * _PAIRS_PER_CANDIDATE:
            return self.pairs
        if self.pairs <= _PAIRS_AT_ONCE:
            self._held = list(self.batches())
            return sum(len(lookup.slices) for lookup, _ in self._held)
        sizes = self.frontier.join.group_sizes
        sampled = sum(len(candidates) for candidates, _ in self.frontier.candidates(*sample))
        return self.pairs * sampled // int(sizes[sample[0]] @ sizes[sample[1]])
