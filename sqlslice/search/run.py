"""One search over a cache's predicates. It reads rows only for the sums that the cache lacks."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from itertools import combinations

import numpy as np

from sqlslice.arrays import Array, unique_rows
from sqlslice.backends.backend import Run
from sqlslice.backends.binned import EVERYWHERE, Slice
from sqlslice.backends.patterns import SLICES_PER_PATTERN
from sqlslice.errors import LimitError, option, option_name
from sqlslice.measures.score import MIN_SCORE, Scorer
from sqlslice.measures.sums import Sums
from sqlslice.options import SearchOptions
from sqlslice.search.cache import WHOLE_TABLE, SliceCache
from sqlslice.search.evaluator import Evaluator
from sqlslice.search.levels import LevelSearch, LevelStats, Mode
from sqlslice.search.ranking import Ranking, cover_of, improve_on_cached_parents
from sqlslice.search.slices import Slices, as_rows, parents_of, stack
from sqlslice.search.top_k import TopK

# How far past each threshold a search evaluates when its cache is stored.
MARGIN = 0.04
# The distinct list is first sought among this many slices, and then among four times as many, and so on.
_DISTINCT_CAPACITY = 250_000
_CAPACITY_WEIGHT = 8
# Refining pays once exact sums for all of the best slices would take this many slices times rows.
_REFINED_WORK = 200_000_000
_LOOSE = 1e-3
_SMALL_LATTICE = 3000


@dataclass
class Ranked:
    """A list of slices, and what the search did to find it."""

    scorer: Scorer
    listed: list[Slice]
    exact_level: int  # up to which every slice was considered
    worst_unscored: Sums
    stats: list[LevelStats] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    went_deeper: bool = False  # than `exact_level`, on some slices only


@dataclass
class Details:
    """Exact figures for a list."""

    sums: Sums
    max_errors: list[float]
    reported: Sums
    parents: Sums  # of each slice, in the order of its predicates
    covered: Sums  # of the rows in any of the slices


def search(
    cache: SliceCache,
    run: Run,
    options: SearchOptions,
    mode: Mode,
    usable: Array,
    small: Mapping[Slice, int] | None = None,
) -> Ranked:
    """List slices of the `usable` predicates. The `small` ones need only so many rows, not the support."""
    scorer = Scorer(options, cache.table)
    ranked = Ranked(scorer, [], scorer.depth(len(cache.features)), cache.summands.no_sums(1))
    if not scorer.can_score or not usable.any():
        return ranked
    evaluator = Evaluator(cache, run, squares=options.distinct)
    mode = replace(mode, approximate=mode.approximate and len(cache) > 0)  # else there is nothing to trust
    if options.learn and not len(cache):
        _cache_small_lattice(evaluator, usable, ranked.exact_level)
    capacity = _DISTINCT_CAPACITY if options.distinct else options.k
    while True:
        levels, top = _walk_levels(evaluator, usable, scorer, capacity, mode)
        _refine(top, evaluator)
        ranked.listed = Ranking(evaluator, scorer, top, small or {}).slices()
        if len(ranked.listed) >= options.k or not options.distinct or top.threshold <= MIN_SCORE:
            break
        if (capacity := 4 * capacity) * _CAPACITY_WEIGHT > options.max_candidates:
            raise LimitError(
                f"More than {capacity // 4:,} slices would have to be compared for a distinct list of "
                f"{options.k}; it has {len(ranked.listed)} so far. Set {option_name('k')} to that, lower "
                f"{option_name('max_level')} or {option_name('bins')}, or raise "
                f"{option_name('max_candidates')}."
            )
    ranked.worst_unscored, ranked.stats = top.worst_unscored, levels.stats
    if levels.excess:
        ranked.exact_level = levels.excess[0] - 1
        ranked.notes.append(_past_the_limit(options, *levels.excess))
    return ranked


def add_details(listed: list[Slice], cache: SliceCache, run: Run) -> Details:
    """Also keeps the cache's largest errors and reported sums to those of this list."""
    cover, detailed = cover_of(listed), [*listed, WHOLE_TABLE]
    own, whole, names = as_rows(listed), as_rows([WHOLE_TABLE]), tuple(cache.summands.measure.reported)
    wanted = stack([own, whole, parents_of(own)[0]])
    sums, exact = cache.exact(wanted)
    exact[: len(detailed)] &= [
        cache.max_error(part, sums[[place]]) is not None and (part in cache.reported or not names or not part)
        for place, part in enumerate(detailed)
    ]
    if listed and not (exact.all() and cache.exact(whole, cover)[1].all()):
        Evaluator(cache, run).cache_exact(wanted[~exact], whole, cover, reported=bool(names))
        sums, _ = cache.exact(wanted)
    largest = {part: cache.max_error(part, sums[[place]]) for place, part in enumerate(detailed)}
    if (overall := largest[WHOLE_TABLE]) is not None:
        cache.table.max_error = overall
    cache.max_errors = {
        part: value
        for place, (part, value) in enumerate(largest.items())
        if value is not None and cache.proven_max_error(sums[[place]]) is None
    }
    cache.reported = {part: cache.reported[part] for part in listed if names}
    cache.put(Slices(own, sums[: len(own)]))
    reported = np.array([*cache.reported.values()], np.int64).reshape(len(listed), len(names)).T
    covered = cache.known(whole, cover)[0] if listed else cache.summands.no_sums(1)
    max_errors = [largest[part] or 0.0 for part in listed]
    return Details(sums[: len(own)], max_errors, Sums(names, reported), sums[len(detailed) :], covered)


def _cache_small_lattice(evaluator: Evaluator, usable: Array, depth: int) -> None:
    """A request costs more than a few slices do, so a lattice that is small in all is read in one."""
    numbers, feature = np.flatnonzero(usable).tolist(), evaluator.cache.predicates.feature
    if sum(math.comb(len(numbers), level) for level in range(1, depth + 1)) > _SMALL_LATTICE:
        return
    levels = (
        np.array([*combinations(numbers, level)], np.int32).reshape(-1, level)
        for level in range(1, depth + 1)
    )
    slices = stack([own[(np.diff(feature[own]) > 0).all(axis=1)] for own in levels])
    if evaluator.merged or len(slices) <= SLICES_PER_PATTERN:
        evaluator.cache_exact(slices, slices[:0], EVERYWHERE, bool(evaluator.cache.summands.measure.reported))
    else:
        evaluator.cache_sums(slices)


def _walk_levels(
    evaluator: Evaluator, usable: Array, scorer: Scorer, capacity: int, mode: Mode
) -> tuple[LevelSearch, TopK]:
    cache, distinct = evaluator.cache, scorer.options.distinct
    loose = replace(scorer, margin=MARGIN if mode.stores else 0)
    seeded = "P2" in mode.strategies and not (distinct or mode.approximate)
    # If the limit ends the search early, the slices behind the seed may lie deeper than it went.
    for seed in (_cached_threshold(cache, usable, scorer) if seeded else 0, 0):
        cache.begin_search()
        top = TopK(loose if distinct else scorer, capacity, seed)
        levels = LevelSearch(evaluator, usable, scorer, scorer if mode.approximate else loose, top, mode)
        levels.run()
        if levels.excess and scorer.options.max_level != "auto":
            raise LimitError(_past_the_limit(scorer.options, *levels.excess))
        if not (seed and levels.excess):
            break
    return levels, top


def _past_the_limit(options: SearchOptions, level: int, candidates: int) -> str:
    problem = (
        f"Level {level} needs {candidates:,} candidates or more, over the limit of {options.max_candidates:,}"
    )
    advice = (
        f"raise {option_name('min_support')}, lower {option_name('alpha')} or {option_name('bins')}, leave "
        f"some columns out with {option('ignore')}, or raise {option_name('max_candidates')}"
    )
    if options.max_level != "auto":
        return f"{problem}. Set {option_name('max_level')} to {level - 1}, {advice}."
    return f"{problem}, so the search ended at level {level - 1}. To go deeper, {advice}."


def _refine(top: TopK, evaluator: Evaluator) -> None:
    """If very many slices are within their bounds of the list, narrow those bounds all at once."""
    cache, scorer, slices = evaluator.cache, top.scorer, top.slices()
    is_loose = slices.sums.slack > _LOOSE * slices.sums.magnitude
    loose = slices.predicates[is_loose]
    if len(loose) * scorer.rows < _REFINED_WORK or len(loose) < 4 * SLICES_PER_PATTERN:
        return
    wanted = stack([loose, parents_of(loose)[0]]) if scorer.options.distinct else loose
    sums, known = cache.known(wanted)
    if (lacking := ~known | (sums.slack > _LOOSE * sums.magnitude)).any():
        distinct = unique_rows(wanted[lacking] + 1, len(cache.predicates) + 1)[0] - 1
        cache.put(evaluator.sums(distinct, refinements=2))
    refined = Slices(loose, cache.known(loose)[0])
    top.replace(
        Slices.join([slices[~is_loose], refined[improve_on_cached_parents(refined, cache, scorer)[0]]])
    )


def _cached_threshold(cache: SliceCache, usable: Array, scorer: Scorer) -> float:
    """A score that k cached slices still reach (the paper's P2, which looks at the last list alone)."""
    scores, k = [np.zeros(0)], scorer.options.k
    for (cover, depth), level in cache.levels.items():
        if not cover and depth <= (scorer.options.depth or depth):
            score = scorer.worst_score(level.slices.sums)
            good = np.flatnonzero((score > 0) & (level.slices.sums.size >= scorer.support))
            scores.append(score[good[usable[level.slices.predicates[good]].all(axis=1)]])
    reached = np.concatenate(scores)
    return float(np.partition(reached, -k)[-k]) if len(reached) >= k else 0
