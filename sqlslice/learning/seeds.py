"""Seeds for growth, from an exhaustive search on coarse bins. It sees what no single column shows."""

import math
import time
from collections.abc import Sequence
from functools import cache
from itertools import chain, islice
from typing import NamedTuple

import numpy as np

from sqlslice.arrays import Array
from sqlslice.backends.backend import Run
from sqlslice.backends.requests import BundlesRequest, Region, Sample
from sqlslice.errors import LimitError, option, option_name
from sqlslice.features.predicates import NONE, Predicate, Rule
from sqlslice.learning.coarse_bins import RUNS, CoarseBins, QuantileBins
from sqlslice.learning.grid import Grid, Tested
from sqlslice.learning.space import Space
from sqlslice.learning.statistics import RegionStatistics
from sqlslice.measures.score import Scorer, score
from sqlslice.options.search import DEFAULT_LEVEL
from sqlslice.profiling.categories import FEW_CATEGORIES
from sqlslice.search.levels import LevelStats

# For each level, how many of the most promising features it is searched on, and how many of those get four
# bins and not two.
_FEATURES = {1: (512, 512), 2: (512, 48), 3: (64, 8), 4: (24, 0), 5: (16, 0)}
# At level 2, so many more sets of bins tell the single categories of those features apart.
_VALUE_BINS = 100
_BEST_PER_LEVEL = 200
# The features of so many of the best slices are the most promising for the next level.
_EXTENDED = 10
# So many more seeds are kept, of which the parents lack this share of the lift above 1.
_RESERVE, _HIDDEN_SHARE = 8, 0.7
# A sample has at least so many rows, and so many errors in the smallest slice that can score.
_SAMPLED_ROWS, _ERRORS_IN_A_SLICE = 12_000, 50
_MOST_SAMPLED, _SAMPLE_TOLERANCE = 0.75, 0.05
_HASHED_FEATURES = 24
# A slice is passed over if about this share of its rows lies in a better one.
_MOST_OVERLAP = 0.5


class Seeds(NamedTuple):
    rules: list[Rule]
    reserve: list[Rule]  # others, that no single column shows
    exact_level: int
    stats: list[LevelStats]
    notes: list[str]


class _Found(NamedTuple):
    score: float
    hidden: float
    runs: list[tuple[CoarseBins, int]]

    def rule(self) -> Rule:
        """With an empty bin, a run may hold all rows."""
        return tuple(sorted(bins.predicate(run) for bins, run in self.runs if bins.span(run) != (0, 1)))


def find_seeds(statistics: RegionStatistics, run: Run, deepest: int | None, most: int) -> Seeds:
    """The best slices that are apart. The whole table's coarse histograms have been read."""
    found, stats, exact_level = _search(statistics, run, deepest, distinct=True)
    depth = statistics.scorer.depth(len(statistics.spaces))
    note = (
        f"With {len(statistics.spaces):,} features, every slice was considered up to level {exact_level}, "
        f"and deeper ones were reached by extending the best. {option('max_level', depth)} searches them all."
    )
    best = _apart(found, most)
    rules, reserve = (
        [each.rule() for each in best],
        [each.rule() for each in _interactions(found) if each not in best],
    )
    return Seeds(rules, reserve, exact_level, stats, [note] * (exact_level < depth))


def best_slices(statistics: RegionStatistics, run: Run) -> list[Rule]:
    """For a plain list: those with the highest scores, however much they overlap."""
    found = _search(statistics, run, None, distinct=False)[0]
    return [each.rule() for each in _by_score(found)[: statistics.scorer.options.k]]


def best_values(statistics: RegionStatistics) -> list[Rule]:
    """The single categories with the highest scores, which coarse bins lump together with others."""
    scorer, found = statistics.scorer, list[tuple[float, Rule]]()
    options, whole = scorer.options, statistics.part(Region())
    for space in (own for own in statistics.spaces.values() if own.values and not own.has_ranges):
        bins, z = statistics.split(Region(), space.coarse).bins_and_z()
        scores = score(
            options.alpha,
            1 + (bins.rate - whole.rate) / statistics.scale,
            np.maximum(bins.mass, 1e-9) / whole.mass,
        )
        passing = space.members & (bins.size >= scorer.support) & (z >= options.min_z * options.distinct)
        codes = np.flatnonzero(passing & (scores > 0)).tolist()
        found += [(scores[code], (Predicate.of_codes(space.number, [code]),)) for code in codes]
    return [rule for _, rule in sorted(found, reverse=True)[: min(options.k, _BEST_PER_LEVEL)]]


def _search(
    statistics: RegionStatistics, run: Run, deepest: int | None, distinct: bool
) -> tuple[list[_Found], list[LevelStats], int]:
    """The best slices of each level, and the level up to which all features were searched."""
    spaces, scorer = statistics.spaces, statistics.scorer
    splits = {own: statistics.split(Region(), space.coarse) for own, space in spaces.items()}
    promising, depth = sorted(spaces, key=lambda own: -splits[own].net), scorer.depth(len(spaces))
    deepest, is_given = min(deepest or depth, depth, max(_FEATURES)), scorer.options.max_level != "auto"
    if is_given:
        _refuse_too_many(len(spaces), min(deepest, DEFAULT_LEVEL), scorer)
    bins_of = cache(lambda own, bins: QuantileBins(spaces[own], splits[own], bins))
    found, stats, exact_level, sample = list[_Found](), [], depth, _sample(spaces, run, scorer)
    lumped = (bins_of(own, 4).lumped_values(2 * scorer.support) for own in promising[: _FEATURES[2][1]])
    values = list(islice(chain.from_iterable(lumped), _VALUE_BINS))
    # One grid serves the first levels, as far as they have the same bins.
    first = 3 if len(spaces) <= _FEATURES[3][1] and not values else 2
    for level in range(min(deepest, first), deepest + 1):
        started, (count, quartered) = time.perf_counter(), _FEATURES[level]
        if is_given and level <= DEFAULT_LEVEL:
            count = len(spaces)
        elif count < len(spaces) and not is_given:
            exact_level = min(exact_level, level - 1)
        listed = [own.space.number for each in _apart(found, _EXTENDED) for own, _ in each.runs]
        features = list(dict.fromkeys(listed + promising))[:count]
        bins: list[CoarseBins] = [
            bins_of(own, 4 if place < quartered else 2) for place, own in enumerate(features)
        ]
        bins += values * (level == 2)
        grid, least_level = Grid(bins, level, statistics, sample, distinct), level if level > first else 1
        best, valid = _best(grid, run, least_level)
        found += best
        for own in range(least_level, level + 1):
            tried, seconds = grid.count(own), (time.perf_counter() - started) * (own == level)
            stats.append(LevelStats(own, tried, evaluated=tried, valid=int(valid[own]), seconds=seconds))
    return found, stats, exact_level


def _sample(spaces: dict[int, Space], run: Run, scorer: Scorer) -> Sample:
    """Enough rows to show any slice that can score, which holds a fixed share of all error."""
    sums, alpha = scorer.table.sums, scorer.options.alpha
    # How many equal errors would vary as much as the table's do.
    errors = int(sums.magnitude[0]) ** 2 / (scorer.summands.factor("square") * max(int(sums.square[0]), 1))
    share = max(_SAMPLED_ROWS / scorer.rows, _ERRORS_IN_A_SLICE / max((1 - alpha) * errors, 1))
    if share > _MOST_SAMPLED:
        return Sample()
    # The codes of a column of many categories depend on how the rows were read.
    stable = [
        own
        for own in spaces
        if spaces[own].feature.kind != "category"
        or (spaces[own].bins <= FEW_CATEGORIES and spaces[own].is_per_value)
    ]
    sample = Sample(sorted(stable, key=lambda own: -spaces[own].bins)[:_HASHED_FEATURES], share)
    # Equal rows are all in or all out, and if there are many of them, the sample has the wrong size.
    rows = run(BundlesRequest(scorer.summands, [], 1, [()], sample)).size[0]
    return sample if abs(rows / (share * scorer.rows) - 1) < _SAMPLE_TOLERANCE else Sample()


def _refuse_too_many(features: int, level: int, scorer: Scorer) -> None:
    """A given depth is searched in full or refused."""
    if (slices := math.comb(features, level) * 2**level) > (limit := scorer.options.max_candidates):
        raise LimitError(
            f"Level {level} needs {slices:,} candidates or more, over the limit of {limit:,}. Leave "
            f"{option_name('max_level')} out or set it to {level - 1}, leave some columns out with "
            f"{option('ignore')}, or raise {option_name('max_candidates')}."
        )


def _best(grid: Grid, run: Run, least_level: int) -> tuple[list[_Found], Array]:
    """The best slices that pass the grid's tests, the best hidden ones, and how many pass at each level."""
    best: Tested | None = None
    valid = np.zeros(max(_FEATURES) + 1, int)
    for tested in grid.slices(run, least_level):
        valid += np.bincount((tested.predicates != NONE).sum(axis=1), minlength=len(valid))
        best = Tested(*map(np.concatenate, zip(best, tested, strict=True))) if best else tested
        order = np.argsort(-best.scores, kind="stable")
        kept = np.union1d(
            order[:_BEST_PER_LEVEL], order[best.hidden[order] >= _HIDDEN_SHARE][:_BEST_PER_LEVEL]
        )
        best = Tested(*(each[kept] for each in best))
    return [
        _Found(
            score, hidden, [(grid.bins[own // len(RUNS)], own % len(RUNS)) for own in numbers if own != NONE]
        )
        for numbers, score, hidden in zip(*(each.tolist() for each in best or ()), strict=True)
    ], valid


def _interactions(found: Sequence[_Found]) -> list[_Found]:
    """The best slices that their parents hardly show, one for each set of features."""
    best: dict[frozenset[int], _Found] = {}
    for each in _by_score([each for each in found if len(each.runs) > 1 and each.hidden >= _HIDDEN_SHARE]):
        best.setdefault(frozenset(bins.space.number for bins, _ in each.runs), each)
    return list(best.values())[:_RESERVE]


def _by_score(found: Sequence[_Found]) -> list[_Found]:
    return sorted(found, key=lambda each: (-each.score, len(each.runs)))


def _apart(found: Sequence[_Found], most: int) -> list[_Found]:
    """The best, each unless it would overlap a better one if the features were independent."""
    found = _by_score(found)
    runs = [
        (place, own.space.number, *own.span(run))
        for place, each in enumerate(found)
        for own, run in each.runs
    ]
    owners, features, starts, ends = np.array(runs).reshape(-1, 4).T
    kept, waiting = list[_Found](), np.ones(len(found), bool)
    while len(kept) < most and waiting.any():
        kept.append(found[place := int(waiting.argmax())])
        inside: Array = np.ones(len(found))
        for run in np.flatnonzero(owners == place):
            share, same = np.full(len(found), ends[run] - starts[run]), features == features[run]
            overlap = np.minimum(ends[same], ends[run]) - np.maximum(starts[same], starts[run])
            share[owners[same].astype(int)] = np.maximum(overlap, 0) / (ends - starts)[same]
            inside *= share
        waiting &= inside < _MOST_OVERLAP
    return kept
