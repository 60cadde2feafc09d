"""SliceLine's walk down the lattice, one level at a time."""

import itertools
import time
from dataclasses import dataclass

import numpy as np

from sqlslice import progress
from sqlslice.arrays import Array, row_keys
from sqlslice.backends.binned import EVERYWHERE
from sqlslice.backends.scale import ERROR, SIZE
from sqlslice.backends.spread import share_above
from sqlslice.errors import LimitError
from sqlslice.options import STRATEGIES
from sqlslice.search.evaluator import Evaluator
from sqlslice.search.expansion import Expander
from sqlslice.search.frontier import Frontier, Siblings
from sqlslice.search.plan import Plan, TooManyCandidates, plan_level
from sqlslice.search.pool import Pool
from sqlslice.search.score import Judge
from sqlslice.search.slices import Slices

# A level with more candidates than this stores only those that matter now, so updates read the rows again.
STORED_CANDIDATES = 4_000_000
# A slice that is kept for the next level counts as this many candidates against the limit.
_FRONTIER_WEIGHT = 10
# From this many candidates times rows, a first look at only the high errors may pay.
_SCREENED_WORK = 100_000_000_000
# More rows do not count: they come in chunks, each of which a first look has to pack.
_SCREENED_ROWS = 2_000_000
_SAMPLE = 200


@dataclass(frozen=True)
class Mode:
    stores: bool = False  # the lattice outlives the run
    approximate: bool = False
    strategies: tuple[str, ...] = STRATEGIES


@dataclass
class LevelStats:
    """What became of a level's candidates. Each counts once, from `pruned_size` to `evaluated`."""

    level: int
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

    @property
    def enumerated(self) -> int:
        pruned = sum(count for name, count in vars(self).items() if name.startswith("pruned_"))
        return pruned + self.reused + self.evaluated


class LevelSearch:
    """Offers the pool every slice that may reach its threshold."""

    def __init__(self, evaluator: Evaluator, judge: Judge, pool: Pool, mode: Mode) -> None:
        self._evaluator, self._lattice = evaluator, evaluator.lattice
        self._judge, self._pool, self._mode = judge, pool, mode
        self._depth = judge.depth(len(self._lattice.predicates.features))
        self._measured: list[Slices] = []  # of the current level, if another follows
        self._overflowed = False  # it had more slices to extend than the limit lets it keep
        self.stats: list[LevelStats] = []
        self.notes: list[str] = []
        self.ended_at: int | None = None  # if the candidate limit cut the search short

    def run(self) -> None:
        for level in itertools.count(1):
            started, stats = time.perf_counter(), LevelStats(level)
            progress.report(f"Searching level {level}", 0)
            try:
                if level == 1:
                    self._first_level(stats)
                elif frontier := self._frontier(stats):
                    self._next_level(frontier, stats)
            except TooManyCandidates as excess:
                self._stop_before(level, excess.count)
                return
            stats.seconds = time.perf_counter() - started
            if stats.enumerated or level == 1:
                self.stats.append(stats)
            if level == self._depth or not self._measured:
                return

    def _first_level(self, stats: LevelStats) -> None:
        catalog = self._lattice.predicates
        usable, supported = (
            catalog.usable(self._judge.options.ranges),
            catalog.sizes() >= self._judge.loose_support,
        )
        stats.pruned_size = int((usable & ~supported).sum())
        candidates = np.flatnonzero(usable & supported).astype(np.int32)[:, None]
        known = self._lattice.known(candidates)[1]
        if not known.all():
            self._evaluator.store(candidates[~known])
        slices = Slices(candidates, self._lattice.known(candidates)[0])
        self._lattice.put(slices)
        stats.reused, stats.evaluated = int(known.sum()), int((~known).sum())
        self._consider(slices, self._lattice.totals[:, None], np.zeros((1, len(slices)), int), stats)

    def _frontier(self, stats: LevelStats) -> Frontier | None:
        """The last level's slices that can be extended. Counts the candidates that the others would make."""
        if self._overflowed:
            raise TooManyCandidates(self._judge.options.max_candidates + 1)
        catalog, measured = self._lattice.predicates, Slices.join(self._measured)
        self._measured = []
        measured = measured[np.argsort(row_keys(measured.predicates, len(catalog)), kind="stable")]
        own_threshold, threshold = self._pool.thresholds_for_deeper()
        sized, large = measured.sums[SIZE] >= 0, measured.sums[SIZE] >= self._judge.loose_support
        supported = large | ~sized
        unseeded = large & self._judge.may_reach(measured.sums, own_threshold)
        alive = (
            unseeded & self._judge.may_reach(measured.sums, threshold)
            if threshold > own_threshold
            else unseeded
        )
        siblings = Siblings(measured.predicates, catalog)
        pairs = [siblings.pairs(), *map(siblings.pairs, (supported, unseeded, alive))]
        stats.pruned_size, stats.pruned_score, stats.pruned_p2 = (a - b for a, b in itertools.pairwise(pairs))
        return Frontier(measured[alive], catalog) if pairs[-1] else None

    def _next_level(self, frontier: Frontier, stats: LevelStats) -> None:
        plan = plan_level(frontier, self._evaluator, self._judge.options.max_candidates)
        self._from_cubes(plan, stats)
        stores_all = self._mode.stores and plan.expected <= STORED_CANDIDATES
        stats.pruned_parents, to_store, done = plan.pairs, [], 0
        for candidates, parents in plan.candidates:
            progress.report(f"Searching level {stats.level}", min(done / max(plan.expected, 1), 1))
            done += len(candidates)
            slices, known = self._stored_sums(candidates, stats)
            if self._mode.approximate:
                stats.pruned_p4 += int((~known).sum())
                slices, parents, known = slices[known], parents[:, known], known[known]
            elif len(missing := np.flatnonzero(~known)):
                stats.evaluated += len(missing)
                most_error = frontier.slices.sums[ERROR][parents[:, missing]].min(axis=0)
                slices.sums[:, missing] = self._evaluate(candidates[missing], most_error, plan.expected)
            matter = self._consider(slices, frontier.slices.sums, parents, stats)
            to_store.append(slices[~known if stores_all else ~known & matter])
        stats.pruned_parents -= done
        if any(map(len, to_store)):
            self._lattice.put(Slices.join(to_store))

    def _stored_sums(self, candidates: Array, stats: LevelStats) -> tuple[Slices, Array]:
        """The candidates with their stored sums, and which of those will do."""
        slices, known, unchanged = self._lattice.level(EVERYWHERE, stats.level).look_up(candidates)
        if not known.any():
            return slices, known
        sized = slices.sums[SIZE] >= 0
        if not sized.all():
            known &= sized | ~self._judge.may_reach(slices.sums, self._pool.threshold)
        too_small = known & sized & (slices.sums[SIZE] < self._judge.support)
        settled = (
            unchanged & ~too_small & (~sized | (self._judge.best_score(slices.sums) < self._pool.threshold))
        )
        for strategy, spared in (("P1", too_small), ("P3", settled)):
            if strategy not in self._mode.strategies:
                known &= ~spared
        stats.pruned_p1 += int((known & too_small).sum())
        stats.pruned_p3 += int((known & settled).sum())
        stats.reused += int((known & ~too_small & ~settled).sum())
        return slices, known

    def _evaluate(self, candidates: Array, most_error: Array, in_level: int) -> Array:
        """Where a sample shows that it pays, the rows with high errors rule candidates out first."""
        evaluator, threshold = self._evaluator, self._pool.threshold
        if in_level * min(self._judge.rows, _SCREENED_ROWS) < _SCREENED_WORK or len(candidates) < _SAMPLE:
            return evaluator.sums(candidates).sums
        sample = slice(None, None, len(candidates) // _SAMPLE)
        passing = self._judge.may_reach(
            evaluator.screened(candidates[sample], most_error[sample]).sums, threshold
        )
        if passing.mean() + share_above(self._lattice.spread, self._lattice.scale.cut) > 0.8:
            return evaluator.sums(candidates).sums
        sums = evaluator.screened(candidates, most_error).sums
        if len(rest := np.flatnonzero(self._judge.may_reach(sums, threshold))):
            sums[:, rest] = evaluator.sums(candidates[rest]).sums
        return sums

    def _consider(self, slices: Slices, parent_sums: Array, parents: Array, stats: LevelStats) -> Array:
        """Offer the pool its contenders, and mark the slices that matter to it or to the next level."""
        chosen = self._pool.contenders(slices.sums)
        if self._judge.options.distinct:
            for places in parents:
                chosen = chosen[
                    self._pool.judge.earns_place(slices.sums[:, chosen], parent_sums[:, places[chosen]])
                ]
        self._pool.offer(slices[chosen])
        valid = (slices.sums[SIZE] >= self._judge.support) & self._judge.may_reach(
            slices.sums, self._pool.threshold
        )
        stats.valid += int(valid.sum())
        if stats.level < self._depth:
            self._measured.append(slices)
        matter = valid & (stats.level < self._depth)
        matter[chosen] = True
        return matter

    def _from_cubes(self, plan: Plan, stats: LevelStats) -> None:
        expander = Expander(plan.axes, self._lattice.predicates, self._judge.rows)
        missing, done = [] if self._mode.approximate else plan.missing, 0
        stats.reused += plan.combinations([cube.grid for cube in plan.stored])
        stats.evaluated += plan.combinations(missing)
        stats.pruned_p4 += plan.combinations(plan.missing[len(missing) :])
        for stack in expander.stacks(itertools.chain(plan.stored, self._evaluator.cubes(missing))):
            progress.report(f"Searching level {stats.level}", done / (len(plan.stored) + len(missing)))
            done, valid_before = done + len(stack), stats.valid
            for slab in expander.slabs(stack):
                contenders = slab.contenders(self._pool)
                self._pool.offer(contenders)
                if stats.level < self._depth and not self._overflowed:
                    self._measured.append(slab.extendable(self._judge, self._pool.threshold))
                    stats.valid += len(self._measured[-1])
                    self._overflowed = stats.valid * _FRONTIER_WEIGHT > plan.limit
                else:
                    stats.valid += len(contenders)
            if self._mode.stores or stats.valid > valid_before:
                for cube in stack:
                    self._lattice.put_cube(cube)

    def _stop_before(self, level: int, candidates: int) -> None:
        options, limit = self._judge.options, self._judge.options.max_candidates
        problem = f"Level {level} needs {candidates:,} candidates or more, over the limit of {limit:,}"
        advice = "raise min_support, lower alpha or bins, ignore some columns, or raise max_candidates"
        if options.max_level != "auto":
            raise LimitError(f"{problem}. Set max_level to {level - 1}, {advice}.")
        self.ended_at = level - 1
        self.notes.append(f"{problem}, so the search ended at level {level - 1}. To go deeper, {advice}.")
