"""Seeds for growth, from an exhaustive search on a coarse grid. It sees what no single column shows."""

import math
from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from sqlslice.backends.backend import Run
from sqlslice.errors import option
from sqlslice.features.fixed_bins import IS_MISSING, IS_PRESENT, adjacent_runs
from sqlslice.features.predicates import Predicate, Predicates
from sqlslice.learning.space import Rule, Space
from sqlslice.options import SearchOptions
from sqlslice.search.cache import SliceCache
from sqlslice.search.levels import LevelStats, Mode
from sqlslice.search.run import search

_GRID_BINS = 4
# Unless a depth is given, a level is searched in full while it has at most so many sets of columns: those of
# 50 columns and 4 calendar parts at level 3. Deeper levels are searched on the most promising columns.
_MOST_COLUMN_SETS = 25_000
_PROMISING_COLUMNS = 16


class Seeds(NamedTuple):
    rules: list[Rule]
    exact_level: int
    stats: list[LevelStats]
    notes: list[str]


def grid_seeds(
    cache: SliceCache, run: Run, options: SearchOptions, spaces: dict[int, Space], promising: list[int]
) -> Seeds:
    """`promising` are the features whose own errors differ most, in that order."""
    depth = min(options.depth or len(spaces), len(spaces))
    level = depth
    if options.max_level == "auto":
        too_wide = (
            level for level in range(2, depth + 1) if math.comb(len(spaces), level) > _MOST_COLUMN_SETS
        )
        level = next(too_wide, depth + 1) - 1
    seeds = _search(
        cache, run, options if level == depth else replace(options, max_level=level), spaces, spaces
    )
    if level == depth:
        return seeds
    listed = [predicate.feature for rule in seeds.rules for predicate in rule]
    deeper = _search(
        cache, run, options, spaces, list(dict.fromkeys(listed + promising))[:_PROMISING_COLUMNS]
    )
    note = (
        f"With {len(spaces):,} features, every slice was considered up to level {level}, and deeper ones "
        f"were reached by extending the best. {option('max_level', depth)} searches them all."
    )
    return Seeds(deeper.rules + seeds.rules, seeds.exact_level, seeds.stats + deeper.stats, [note])


def _search(
    cache: SliceCache, run: Run, options: SearchOptions, spaces: dict[int, Space], features: Collection[int]
) -> Seeds:
    support = options.support(cache.table.rows)
    predicates = Predicates(
        [Predicate(own, (run,)) for own in sorted(features) for run in _runs(spaces[own], support)]
    )
    sizes = predicates.sizes([feature.counts for feature in cache.features])
    ranked = search(cache.emptied(predicates), run, options, Mode(), (sizes > 0) & (sizes < cache.table.rows))
    rules = [tuple(map(predicates.__getitem__, part)) for part in ranked.listed]
    return Seeds(rules, ranked.exact_level, ranked.stats, ranked.notes)


def _runs(space: Space, support: int) -> Iterator[tuple[int, int]]:
    feature = space.feature
    if not space.has_ranges:
        codes = np.flatnonzero(space.members & (feature.counts >= support)).tolist()
        yield from ((code, code) for code in sorted(codes, key=feature.value_of))
    else:
        yield from adjacent_runs(feature.fixed_edges if feature.use == "fixed" else _quantile_edges(space))
    if space.has_missing:
        yield from (IS_PRESENT, IS_MISSING)


def _quantile_edges(space: Space) -> list[int]:
    """The first codes of about equally full bins, and the next code. A frequent value is its own bin."""
    counts = space.feature.counts
    codes = np.flatnonzero(counts[1:]) + 1
    cuts = np.arange(1, len(codes))
    if len(codes) > _GRID_BINS:
        shares = counts[codes].cumsum() / counts[codes].sum()
        nearest = np.abs(shares[:-1, None] - np.arange(1, _GRID_BINS) / _GRID_BINS).argmin(axis=0) + 1
        frequent = np.flatnonzero(np.diff(shares, prepend=0) >= 1.5 / _GRID_BINS)
        cuts = np.intersect1d(cuts, np.concatenate([nearest, frequent, frequent + 1]))
    return [1, *space.roundest_codes(codes[cuts - 1], codes[cuts])[0].tolist(), space.feature.other]
