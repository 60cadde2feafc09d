"""Splits a level's work between cubes and single candidates, and refuses a level that is too large."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from sqlslice.arrays import Array, batches, groups, locate, row_keys, tuples, unique_rows
from sqlslice.backends.binned import EVERYWHERE
from sqlslice.backends.cubes import Grid
from sqlslice.search.costs import cubes_pay
from sqlslice.search.cube import Cube
from sqlslice.search.evaluator import Evaluator
from sqlslice.search.frontier import Frontier

# What counts as one candidate against the limit.
_COMBINATIONS_PER_CANDIDATE = 60
_PAIRS_PER_CANDIDATE = 5
_CELL_WEIGHT = 2
_PAIRS_AT_ONCE = 2_000_000
_SAMPLE = 20_000
_STICKINESS = 8
_RUN_PAIRS_AT_ONCE = 6_000_000


class TooManyCandidates(Exception):
    def __init__(self, count: int) -> None:
        self.count = count


@dataclass
class Plan:
    axes: list[Array]  # for each feature, its predicates that are still in play
    limit: int
    stored: list[Cube] = field(default_factory=list)
    missing: list[Grid] = field(default_factory=list)
    pairs: int = 0  # of slices that make a single candidate, unless it lacks a further parent
    expected: int = 0  # single candidates; an estimate if they are too many to hold
    candidates: Iterable[tuple[Array, Array]] = ()  # in batches, with their parents' places
    work: int = 0

    def combinations(self, grids: Iterable[Grid]) -> int:
        return sum(math.prod(len(self.axes[feature]) for feature in grid.features) for grid in grids)

    def charge(self, work: int) -> None:
        self.work += work
        if self.work > self.limit:
            raise TooManyCandidates(self.work)


def plan_level(frontier: Frontier, evaluator: Evaluator, limit: int) -> Plan:
    catalog, siblings = evaluator.lattice.predicates, frontier.siblings
    alive = np.flatnonzero(np.bincount(frontier.slices.predicates.ravel())).astype(np.int32)
    plan = Plan([alive[places] for places in groups(catalog.feature[alive], len(catalog.features))], limit)
    plan.pairs, run_pairs = siblings.pairs(), int(siblings.later_runs.sum())
    # More pairs of runs than this mean more column sets than the limit has room for as cubes.
    if run_pairs <= _RUN_PAIRS_AT_ONCE:
        left, right = siblings.run_pairs()
        sets, set_of = unique_rows(frontier.column_sets(left, right), len(plan.axes))
        set_pairs = np.bincount(set_of, siblings.run_lengths[left] * siblings.run_lengths[right])
        unpacked = len(alive) if catalog.is_range[alive].any() else 0
        singly = ~_choose_cubes(plan, evaluator, sets, set_pairs, unpacked)
        left, right, plan.pairs = left[singly[set_of]], right[singly[set_of]], int(set_pairs[singly].sum())
        plan.candidates = frontier.candidates(left, right)
        sample = left[:: len(left) // _SAMPLE + 1], right[:: len(left) // _SAMPLE + 1]
    else:
        runs = batches(siblings.later_runs, _RUN_PAIRS_AT_ONCE // 4)
        plan.candidates = (batch for part in runs for batch in frontier.candidates(*siblings.run_pairs(part)))
        sample = siblings.numbered_run_pairs(np.arange(0, run_pairs, run_pairs // _SAMPLE + 1))
    if plan.pairs <= _PAIRS_AT_ONCE:
        plan.candidates = list(plan.candidates)
        plan.expected = sum(len(candidates) for candidates, _ in plan.candidates)
    elif plan.pairs <= limit * _PAIRS_PER_CANDIDATE:
        sampled = sum(len(candidates) for candidates, _ in frontier.candidates(*sample))
        plan.expected = (
            plan.pairs * sampled // int(siblings.run_lengths[sample[0]] @ siblings.run_lengths[sample[1]])
        )
    else:
        plan.expected = plan.pairs
    plan.charge(plan.expected)
    return plan


def _choose_cubes(plan: Plan, evaluator: Evaluator, sets: Array, pairs: Array, unpacked: int) -> Array:
    """Marks the column sets that have a stored cube or enough pairs to pay for one, and plans those cubes."""
    lattice, features = evaluator.lattice, len(plan.axes)
    codes = np.array([lattice.predicates.codes_needed[axis].max(initial=0) for axis in plan.axes])
    widths = np.array(evaluator.grid(tuple(range(features)), codes.tolist()).shape, float)
    combinations = np.array([len(axis) for axis in plan.axes], float)[sets].prod(axis=1)
    cells = widths[sets].prod(axis=1)
    pays = cubes_pay(lattice, cells, combinations, pairs, unpacked)
    # A set that was evaluated slice by slice stays so, unless it has far more candidates now.
    pays[pays] = pairs[pays] > _STICKINESS * lattice.level(EVERYWHERE, sets.shape[1]).count_by(
        sets[pays], lattice.predicates
    )
    stored = [columns for cover, columns in lattice.cubes if not cover and len(columns) == sets.shape[1]]
    stored_keys = np.sort(row_keys(np.array(stored, int).reshape(-1, sets.shape[1]), features))
    chosen = pays | locate(stored_keys, row_keys(sets, features))[1]
    plan.charge(int((cells * _CELL_WEIGHT + combinations / _COMBINATIONS_PER_CANDIDATE)[chosen].sum()))
    places = np.flatnonzero(chosen)
    for place, columns, needed in zip(places, tuples(sets[places]), tuples(codes[sets[places]]), strict=True):
        if cube := lattice.cube(EVERYWHERE, columns, needed):
            plan.stored.append(cube)
        elif pays[place]:
            plan.missing.append(evaluator.grid(columns, needed))
        else:
            chosen[place] = False
    return chosen
