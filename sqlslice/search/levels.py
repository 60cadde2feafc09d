"""SliceLine's walk down the lattice, one level at a time."""

import itertools
import time
from dataclasses import dataclass
from functools import partial

import numpy as np

from sqlslice import progress
from sqlslice.arrays import Array, row_keys
from sqlslice.measures.score import Scorer
from sqlslice.measures.sums import Sums
from sqlslice.options import STRATEGIES
from sqlslice.search.cache import Lookup
from sqlslice.search.evaluator import Evaluator
from sqlslice.search.expansion import Expander
from sqlslice.search.frontier import Frontier, PrefixJoin
from sqlslice.search.planner import LevelPlan
from sqlslice.search.slices import Slices
from sqlslice.search.top_k import TopK

# A level with more candidates than this caches only those that matter now, so updates read the rows again.
CACHED_CANDIDATES = 4_000_000
# A slice that is kept for the next level counts as this many candidates against the limit.
_FRONTIER_WEIGHT = 10
# From this many candidates times rows, a first look at only the high errors pays.
_SCREENED_WORK = 100_000_000_000
# More rows do not count: they come in chunks, each of which a first look has to pack.
_SCREENED_ROWS = 2_000_000


@dataclass(frozen=True)
class Mode:
    stores: bool = False  # the cache outlives the search
    approximate: bool = False
    strategies: tuple[str, ...] = STRATEGIES


@dataclass
class LevelStats:
    """What became of a level's candidates. Each counts once, from `pruned_size` to `evaluated`."""

    level: int
    enumerated: int = 0
    pruned_size: int = 0
    pruned_score: int = 0
    pruned_parents: int = 0
    pruned_p1: int = 0
    pruned_p2: int = 0
    pruned_p3: int = 0
    pruned_p4: int = 0
    reused: int = 0
    evaluated: int = 0
    valid: int = 0
    seconds: float = 0


class LevelSearch:
    """Offers `top` every slice of the usable predicates that may reach its threshold.

    A level is planned strictly if the cache can answer it. Else it is planned with the `loose` scorer's
    margin, so that the sums that are read now also serve after small updates.
    """

    def __init__(
        self, evaluator: Evaluator, usable: Array, strict: Scorer, loose: Scorer, top: TopK, mode: Mode
    ) -> None:
        self._evaluator, self._cache, self._usable = evaluator, evaluator.cache, usable
        self._strict, self._loose, self._top, self._mode = strict, loose, top, mode
        self._depth, self._limit = strict.depth(len(self._cache.features)), strict.options.max_candidates
        self._measured: list[Slices] = []  # of the current level, if another follows
        self._extendable = 0  # of those, from cubes
        self.stats: list[LevelStats] = []
        self.excess: tuple[int, int] | None = None  # the level that passed the limit, and its candidates

    def run(self) -> None:
        for level in range(1, self._depth + 1):
            started = time.perf_counter()
            progress.report(f"Searching level {level}", 0)
            stats = self._first_level() if level == 1 else self._next_level(level)
            if self.excess:
                return
            stats.seconds = time.perf_counter() - started
            if stats.enumerated or level == 1:
                self.stats.append(stats)
            if not self._measured:
                return

    def _first_level(self) -> LevelStats:
        cache = self._cache
        sizes = cache.predicates.sizes([feature.counts for feature in cache.features])
        candidates = np.flatnonzero(self._usable & (sizes >= self._loose.loose_support)).astype(np.int32)[
            :, None
        ]
        sums, known = cache.known(candidates)
        if (~known & (sizes[candidates[:, 0]] >= self._strict.support)).any():
            cache.extended_levels.add(1)
            self._evaluator.cache_sums(candidates[~known])
            slices = Slices(candidates, cache.known(candidates)[0])
        else:
            slices = Slices(candidates, sums)[known]
        cache.put(slices)
        stats = LevelStats(1, int(self._usable.sum()), reused=int(known.sum()))
        stats.pruned_size, stats.evaluated = stats.enumerated - len(slices), len(slices) - stats.reused
        self._consider(slices, cache.table.sums, np.zeros((1, len(slices)), int), stats)
        return stats

    def _next_level(self, level: int) -> LevelStats:
        if self._extendable * _FRONTIER_WEIGHT > self._limit:
            self.excess = level, self._limit + 1
            return LevelStats(level)
        measured, self._measured, self._extendable = Slices.join(self._measured), [], 0
        measured = measured[
            np.argsort(row_keys(measured.predicates, len(self._cache.predicates)), kind="stable")
        ]
        stats, plan = self._choose_plan(measured, level)
        if plan and plan.work > self._limit:
            self.excess = level, plan.work
        elif plan:
            self._from_cubes(plan, stats)
            self._singly(plan, stats)
        return stats

    def _choose_plan(self, measured: Slices, level: int) -> tuple[LevelStats, LevelPlan | None]:
        cache, mode = self._cache, self._mode
        has_sums = any(key == ((), level) and len(own.slices) for key, own in cache.levels.items()) or any(
            len(features) == level for _, features in cache.cubes
        )
        if self._loose.margin and has_sums and {"P1", "P3"} <= set(mode.strategies):
            stats, plan = self._plan(measured, level, self._strict)
            if plan is None or (plan.work <= self._limit and self._is_cached(plan)):
                return stats, plan
        if not mode.approximate:
            cache.extended_levels.add(level)
        return self._plan(measured, level, self._loose)

    def _plan(self, measured: Slices, level: int, scorer: Scorer) -> tuple[LevelStats, LevelPlan | None]:
        """Plan for the slices that can be extended, and count the candidates that the others would make."""
        own_threshold, threshold = self._top.thresholds_for_deeper()
        large = measured.sums.size >= scorer.loose_support
        unseeded = large & scorer.may_reach(measured.sums, own_threshold)
        alive = (
            unseeded & scorer.may_reach(measured.sums, threshold) if threshold > own_threshold else unseeded
        )
        join = PrefixJoin(measured.predicates, self._cache.predicates)
        pairs = [join.pairs(), *map(join.pairs, (large | (measured.sums.size < 0), unseeded, alive))]
        stats = LevelStats(level, enumerated=pairs[0] - pairs[-1])
        stats.pruned_size, stats.pruned_score, stats.pruned_p2 = (a - b for a, b in itertools.pairwise(pairs))
        if not pairs[-1]:
            return stats, None
        return stats, LevelPlan(Frontier(measured[alive], self._cache.predicates), self._cache, self._limit)

    def _is_cached(self, plan: LevelPlan) -> bool:
        return not plan.cubes.missing and all(self._sufficient(lookup).all() for lookup, _ in plan.batches())

    def _sufficient(self, lookup: Lookup) -> Array:
        """Which cached sums will do. Those without a size do only while they rule their slice out."""
        if (sized := lookup.slices.sums.size >= 0).all():
            return lookup.found
        return lookup.found & (sized | ~self._strict.may_reach(lookup.slices.sums, self._top.threshold))

    def _singly(self, plan: LevelPlan, stats: LevelStats) -> None:
        caches_all, parent_sums = (
            self._mode.stores and plan.singles <= CACHED_CANDIDATES,
            plan.frontier.slices.sums,
        )
        to_cache, done = [], 0
        for lookup, parents in plan.batches():
            progress.report(f"Searching level {stats.level}", min(done / max(plan.singles, 1), 1))
            slices, known = lookup.slices, self._reused(lookup, stats)
            done += len(slices)
            if self._mode.approximate:
                stats.pruned_p4 += int((~known).sum())
                slices, parents, known = slices[known], parents[:, known], known[known]
            elif len(missing := np.flatnonzero(~known)):
                stats.evaluated += len(missing)
                most_error = parent_sums.error[parents[:, missing]].min(axis=0)
                slices.sums[missing] = self._evaluate(slices.predicates[missing], most_error, plan.singles)
            matter = self._consider(slices, parent_sums, parents, stats)
            to_cache.append(slices[~known if caches_all else ~known & matter])
        stats.enumerated += plan.pairs
        stats.pruned_parents = plan.pairs - done
        if any(map(len, to_cache)):
            self._cache.put(Slices.join(to_cache))

    def _reused(self, lookup: Lookup, stats: LevelStats) -> Array:
        """The candidates that need no evaluation, counted by the strategy that spares it."""
        if not lookup.found.any():
            return lookup.found
        scorer, sums, known = self._strict, lookup.slices.sums, self._sufficient(lookup).copy()
        too_small = known & (sums.size >= 0) & (sums.size < scorer.support)
        settled = (
            lookup.unchanged
            & ~too_small
            & ((sums.size < 0) | (scorer.best_score(sums) < self._top.threshold))
        )
        for strategy, spared in (("P1", too_small), ("P3", settled)):
            if strategy not in self._mode.strategies:
                known &= ~spared
        stats.pruned_p1 += int((known & too_small).sum())
        stats.pruned_p3 += int((known & settled).sum())
        stats.reused += int((known & ~too_small & ~settled).sum())
        return known

    def _evaluate(self, candidates: Array, most_error: Array, in_level: int) -> Sums:
        evaluator, scorer = self._evaluator, self._loose
        work = in_level * min(scorer.rows, _SCREENED_ROWS)
        if work < _SCREENED_WORK or evaluator.merged or not scorer.summands.measure.is_plain:
            return evaluator.sums(candidates).sums
        return evaluator.screened(
            candidates, most_error, partial(scorer.may_reach, threshold=self._top.threshold)
        )

    def _consider(self, slices: Slices, parent_sums: Sums, parents: Array, stats: LevelStats) -> Array:
        """Offer the slices that may be listed, and mark those that matter to the list or the next level."""
        chosen = self._top.candidates(slices.sums)
        if self._strict.options.distinct:
            lookups = (partial(_taken, parent_sums, places[chosen]) for places in parents)
            chosen = chosen[self._top.scorer.improve_on_parents(slices.sums[chosen], lookups)]
        self._top.offer(slices[chosen])
        valid = (slices.sums.size >= self._strict.support) & self._loose.may_reach(
            slices.sums, self._top.threshold
        )
        stats.valid += int(valid.sum())
        if stats.level < self._depth:
            self._measured.append(slices)
        matter = valid & (stats.level < self._depth)
        matter[chosen] = True
        return matter

    def _from_cubes(self, plan: LevelPlan, stats: LevelStats) -> None:
        expander, cached = Expander(plan.axes, self._cache.predicates, self._strict), plan.cubes.cached
        missing, done = [] if self._mode.approximate else plan.cubes.missing, 0
        reused, unknown = (
            plan.combinations(cube.grid for cube in cached),
            plan.combinations(plan.cubes.missing),
        )
        stats.enumerated += reused + unknown
        stats.reused += reused
        stats.pruned_p4, stats.evaluated = (unknown, 0) if self._mode.approximate else (0, unknown)
        for stack in expander.stacks(itertools.chain(cached, self._evaluator.cubes(missing))):
            progress.report(f"Searching level {stats.level}", done / (len(cached) + len(missing)))
            done, valid_before = done + len(stack), stats.valid
            for expansion in expander.expand(stack):
                self._top.offer(valid := expansion.candidates(self._top))
                if stats.level < self._depth and self._extendable * _FRONTIER_WEIGHT <= self._limit:
                    self._measured.append(valid := expansion.extendable(self._loose, self._top.threshold))
                    self._extendable += len(valid)
                stats.valid += len(valid)
            if self._mode.stores or stats.valid > valid_before:
                for cube in stack:
                    self._cache.put_cube(cube)


def _taken(sums: Sums, places: Array, chosen: Array) -> Sums:
    return sums[places[chosen]]
