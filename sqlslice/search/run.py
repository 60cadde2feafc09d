"""One search over a lattice: from stored sums alone if they suffice, else with the rows."""

from contextlib import suppress
from dataclasses import dataclass, field, replace

import numpy as np

from sqlslice.arrays import Array, unique_rows
from sqlslice.backends.binned import Slice
from sqlslice.backends.patterns import SLICES_PER_PATTERN
from sqlslice.backends.scale import ERROR, SIZE, SLACK, no_sums
from sqlslice.errors import LimitError
from sqlslice.options import SearchOptions
from sqlslice.search.evaluator import Ask, Evaluator, RowsNeeded
from sqlslice.search.lattice import WHOLE_TABLE, Lattice
from sqlslice.search.levels import LevelSearch, LevelStats, Mode
from sqlslice.search.pool import Pool
from sqlslice.search.ranking import Ranking, cover_of
from sqlslice.search.score import MIN_SCORE, Judge
from sqlslice.search.slices import Slices, as_rows, parents_of, stack

# How far past each threshold a search evaluates when its state is kept.
MARGIN = 0.04
# The distinct list is first sought among this many slices, and then among four times as many, and so on.
_DISTINCT_POOL = 250_000
_POOL_WEIGHT = 8
# Refining pays once exact sums for the whole pool would take this many slices times rows.
_REFINED_WORK = 200_000_000
_LOOSE = 1e-3


@dataclass
class Findings:
    judge: Judge
    listed: Slices = field(default_factory=Slices.none)
    peaks: list[float] = field(default_factory=list)
    # Of each listed slice, in the order of its predicates.
    parents: Slices = field(default_factory=Slices.none)
    covered: Array = field(default_factory=lambda: no_sums(1)[:, 0])  # the rows in any listed slice
    worst_unscored: Array = field(default_factory=lambda: no_sums(1)[:, 0])
    stats: list[LevelStats] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def search(lattice: Lattice, ask: Ask, options: SearchOptions, mode: Mode) -> Findings:
    judge = _judge(lattice, options)
    if judge.total <= 0 or options.alpha <= 0.5 or judge.peak * judge.rows <= judge.total:
        return Findings(judge)
    evaluator = Evaluator(lattice, ask, squares=options.distinct)
    if not len(lattice):
        mode = replace(mode, approximate=False)  # there is nothing to trust
    capacity = _DISTINCT_POOL if options.distinct else options.k
    while True:
        levels, pool = _fill_pool(evaluator, judge, capacity, mode)
        _refine(pool, evaluator)
        listed = Ranking(evaluator, judge, pool).slices()
        if len(listed) >= options.k or not options.distinct or pool.threshold <= MIN_SCORE:
            break
        capacity *= 4
        if capacity * _POOL_WEIGHT > options.max_candidates:
            raise LimitError(
                f"More than {capacity // 4:,} slices would have to be compared for a distinct list of "
                f"{options.k}; it has {len(listed)} so far. Set k to that, lower max_level or bins, or raise "
                "max_candidates."
            )
    if levels.ended_at:
        judge = replace(judge, options=replace(options, max_level=levels.ended_at))
    findings = Findings(judge, worst_unscored=pool.worst_unscored, stats=levels.stats, notes=levels.notes)
    if listed:
        _add_details(findings, listed, evaluator)
    return findings


def _judge(lattice: Lattice, options: SearchOptions) -> Judge:
    peak = float(lattice.scale.units(np.array(lattice.peak_bound)))
    return Judge(options, lattice.scale, lattice.rows, int(lattice.totals[ERROR]), peak)


def _fill_pool(evaluator: Evaluator, judge: Judge, capacity: int, mode: Mode) -> tuple[LevelSearch, Pool]:
    lattice, distinct = evaluator.lattice, judge.options.distinct
    loose = replace(judge, margin=MARGIN if mode.stores else 0)
    seeded = "P2" in mode.strategies and not (distinct or mode.approximate)
    seed = _stored_threshold(lattice, judge) if seeded else 0

    def attempt(evaluator: Evaluator, frontier_judge: Judge, seed: float) -> tuple[LevelSearch, Pool]:
        lattice.begin_run()
        pool = Pool(loose if distinct else judge, capacity, seed)
        levels = LevelSearch(evaluator, frontier_judge, pool, mode)
        levels.run()
        if seed and levels.ended_at:
            # The search ended early, and the slices behind the seed may lie deeper.
            return attempt(evaluator, frontier_judge, 0)
        return levels, pool

    if len(lattice) and not mode.approximate and {"P1", "P3"} <= set(mode.strategies):
        with suppress(RowsNeeded):
            return attempt(evaluator.without_rows(), judge, seed)
    filled = attempt(evaluator, judge if mode.approximate else loose, seed)
    lattice.extended = not mode.approximate
    return filled


def _refine(pool: Pool, evaluator: Evaluator) -> None:
    """If very many slices are within their bounds of the list, narrow those bounds all at once."""
    lattice, judge, slices = evaluator.lattice, pool.judge, pool.slices()
    loose = slices.predicates[slices.sums[SLACK] > _LOOSE * slices.sums[ERROR]]
    if len(loose) * judge.rows < _REFINED_WORK or len(loose) < 4 * SLICES_PER_PATTERN:
        return
    parents, owners = parents_of(loose) if judge.options.distinct else (loose[:0], np.empty(0, int))
    wanted = stack([loose, parents])
    sums, known = lattice.known(wanted)
    if (lacking := ~known | (sums[SLACK] > _LOOSE * sums[ERROR])).any():
        evaluator.store_refined(unique_rows(wanted[lacking] + 1, len(lattice.predicates) + 1)[0] - 1)
    sums = lattice.known(wanted)[0]
    passes = np.ones(len(loose), bool)
    passes[owners[~judge.earns_place(sums[:, owners], sums[:, len(loose) :])]] = False
    tight = slices[slices.sums[SLACK] <= _LOOSE * slices.sums[ERROR]]
    pool.replace(Slices.join([tight, Slices(loose, sums[:, : len(loose)])[passes]]))


def _stored_threshold(lattice: Lattice, judge: Judge) -> float:
    """A score that k stored slices still reach (the paper's P2, which looks at the last list alone)."""
    usable, scores, k = lattice.predicates.usable(judge.options.ranges), [np.zeros(0)], judge.options.k
    for (cover, depth), level in lattice.levels.items():
        if not cover and depth <= (judge.options.depth or depth):
            score = judge.worst_score(level.slices.sums)
            good = np.flatnonzero((score > 0) & (level.slices.sums[SIZE] >= judge.support))
            scores.append(score[good[usable[level.slices.predicates[good]].all(axis=1)]])
    reached = np.concatenate(scores)
    return float(np.partition(reached, -k)[-k]) if len(reached) >= k else 0


def _add_details(findings: Findings, listed: list[Slice], evaluator: Evaluator) -> None:
    """Exact sums of the listed slices, their parents and their union, and their largest errors."""
    lattice, cover, peaked = evaluator.lattice, cover_of(listed), [*listed, WHOLE_TABLE]
    own, whole = as_rows(listed), as_rows([WHOLE_TABLE])
    wanted = stack([own, whole, parents_of(own)[0]])
    sums, exact = lattice.exact(wanted)
    exact[: len(peaked)] &= [lattice.peak(*known) is not None for known in zip(peaked, sums.T, strict=False)]
    if not (exact.all() and lattice.exact(whole, cover)[1].all()):
        evaluator.store_exact(wanted[~exact], whole, cover)
        sums, _ = lattice.exact(wanted)
    peaks = {part: lattice.peak(part, column) or 0.0 for part, column in zip(peaked, sums.T, strict=False)}
    lattice.peak_bound = peaks[WHOLE_TABLE]
    lattice.peaks = {
        part: peaks[part]
        for part, column in zip(peaked, sums.T, strict=False)
        if lattice.proven_peak(column) is None
    }
    findings.listed, findings.parents = Slices(own, sums[:, : len(own)]), Slices(wanted, sums)[len(peaked) :]
    findings.peaks, findings.covered = [peaks[part] for part in listed], lattice.known(whole, cover)[0][:, 0]
    findings.judge = _judge(lattice, findings.judge.options)
    lattice.put(findings.listed)
