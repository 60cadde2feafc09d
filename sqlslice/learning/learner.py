"""Learns slices by sequential covering: grow seeds, keep the best, set their rows aside, and repeat."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from sqlslice import progress
from sqlslice.arrays import Array
from sqlslice.backends.backend import Run
from sqlslice.backends.binned import Slice
from sqlslice.backends.requests import Axis
from sqlslice.features.fixed_bins import fixed_predicates, usable
from sqlslice.features.predicates import Predicate, Predicates
from sqlslice.learning import groups
from sqlslice.learning.grid import Seeds, grid_seeds
from sqlslice.learning.growth import Growth, without
from sqlslice.learning.histograms import by_region, for_groups, regions_for
from sqlslice.learning.likelihood import gain
from sqlslice.learning.space import Rule, spaces_of
from sqlslice.learning.statistics import RegionStatistics, Rows
from sqlslice.measures.score import Scorer
from sqlslice.options import SearchOptions
from sqlslice.search.cache import SliceCache
from sqlslice.search.levels import LevelStats

# Learning looks for at least so many slices, so that a shorter list is the start of a longer one.
_LEAST_SLICES = 10
_SINGLE_SEEDS = 2
_MOST_ROUNDS = 4
# A predicate is broad from this share of the rows, and strong if its excess is this share of all error.
_BROAD_SHARE, _STRONG_SHARE = 0.1, 0.04
# A grown rule is kept if this share of its excess error lies outside all better ones. Down to the second share it
# is grown again without their rows.
_KEPT_SHARE, _REGROWN_SHARE = 0.75, 0.3
# A rule with this share outside all others needs no second fit.
_APART_SHARE = 0.98
_SCORE_NOISE = 0.02


@dataclass
class Learned:
    """What learning found, beside the predicates."""

    options: SearchOptions
    slices: list[Slice]
    small: list[Slice]  # those that may be listed without the support
    groups: list[Axis]  # of the features that may group the rows
    exact_level: int
    notes: list[str]
    rows: int  # at the time
    changed: int = 0  # rows added and removed since
    stats: list[LevelStats] = field(default_factory=list)  # of the search for seeds, until it is reported


def learn(
    cache: SliceCache,
    run: Run,
    options: SearchOptions,
    group: str | bool | None,
    grid_level: int | None = None,
) -> tuple[Predicates, Learned]:
    """Seeds have at most `grid_level` predicates, and may grow to the options' depth."""
    scorer, spaces = Scorer(options, cache.table), spaces_of(cache.features)
    rules, others, severe = list[Rule](), list[Rule](), list[Rule]()
    seeds, suspects = Seeds([], scorer.depth(len(cache.features)), [], []), list[Axis]()
    if scorer.can_score and spaces:
        learner = _Learner(
            cache, RegionStatistics(run, scorer, spaces, options.least_rows(scorer.rows)), scorer
        )
        suspects = learner.suspected_groups(group)
        wider = replace(options, k=max(options.k, _LEAST_SLICES))
        if grid_level:
            wider = replace(wider, max_level=min(grid_level, options.depth or grid_level))
        seeds = grid_seeds(cache, run, wider, spaces, learner.promising_features())
        rules = learner.cover(seeds.rules[:_LEAST_SLICES], wider.k)
        rules, others = learner.backfit(rules, learner.not_explained(seeds.rules[:_LEAST_SLICES], rules))
        rules = learner.allow_for_groups(rules, suspects, bool(group))
        severe = learner.severe_values()
        others += seeds.rules[_LEAST_SLICES * options.distinct :]
    predicates = _in_order({each for rule in (*rules, *others, *severe) for each in rule}, cache)
    number = {predicate: place for place, predicate in enumerate(predicates.listed)}
    slices = [tuple(map(number.__getitem__, rule)) for rule in rules]
    small = list(dict.fromkeys(slices + [(number[predicate],) for (predicate,) in severe]))
    small *= options.min_support is None
    return predicates, Learned(
        options, slices, small, suspects, seeds.exact_level, seeds.notes, scorer.rows, stats=seeds.stats
    )


def _in_order(learned: set[Predicate], cache: SliceCache) -> Predicates:
    """With every predicate of the features whose bins the user chose; by column and then by value."""
    features = cache.features
    if any(feature.use == "fixed" for feature in features):
        fixed = fixed_predicates(features)
        existing = zip(fixed.listed, usable(fixed, features, ranges=True), strict=True)
        learned |= {each for each, exists in existing if exists and features[each.feature].use == "fixed"}

    def order(predicate: Predicate) -> tuple:
        feature, (low, high) = features[predicate.feature], predicate.runs[0]
        value = [feature.value_of(low)] if feature.kind == "category" and 0 < low <= feature.bins else []
        return predicate.feature, high == 0, predicate.runs[-1][1] > feature.other, value, predicate.runs

    return Predicates(sorted(learned, key=order))


class _Learner:
    def __init__(self, cache: SliceCache, statistics: RegionStatistics, scorer: Scorer) -> None:
        self._features, self._statistics, self._scorer = cache.features, statistics, scorer
        self._growth = Growth(statistics, scorer, scorer.depth(len(statistics.spaces)))

    def suspected_groups(self, group: str | bool | None) -> list[Axis]:
        statistics = self._statistics
        progress.report("Learning predicates", 0)
        axes = groups.group_axes(self._features, statistics.spaces, group)
        wanted = [
            (Rows(), statistics.coarse),
            (Rows(), [axis for axis in axes if axis not in statistics.coarse]),
        ]
        sums = statistics.read(wanted)
        statistics.find_splits(wanted[:1], sums)
        (totals, own), (_, hashed) = by_region(wanted, sums)
        return (
            axes
            if group
            else groups.suspects(
                axes, (totals, {**own, **hashed}), self._features, statistics.spaces, self._scorer
            )
        )

    def promising_features(self) -> list[int]:
        return [
            axis.feature
            for axis in sorted(
                self._statistics.coarse, key=lambda axis: -self._statistics.split(Rows(), axis).net
            )
        ]

    def cover(self, grid_seeds: list[Rule], most: int) -> list[Rule]:
        growth, kept, seeds = self._growth, list[Rule](), list(grid_seeds)
        for round in range(_MOST_ROUNDS):
            progress.report("Learning predicates", round / _MOST_ROUNDS)
            outside = tuple(kept)
            small, broad = self._single_seeds(outside)
            # Broad effects that outlast two rounds are gradual, and more rounds would follow their slopes.
            if round > 1 and broad and grid_seeds:
                break
            seeds += (small if grid_seeds and not round else broad[:1] + small)[:_SINGLE_SEEDS]
            grown = dict.fromkeys(
                filter(None, growth.grow([Rows(seed, outside) for seed in dict.fromkeys(seeds)]))
            )
            ranked = sorted(
                grown, key=lambda rule: -np.subtract(*growth.gain_and_length(Rows(rule, outside)))
            )
            better = [(*outside, *ranked[:place]) for place in range(len(ranked))]
            shares = self._excess_shares([Rows(rule, outside) for rule in ranked], better)
            fresh = [rule for rule, share in zip(ranked, shares, strict=True) if share >= _KEPT_SHARE]
            seeds = [
                rule
                for rule, share in zip(ranked, shares, strict=True)
                if _REGROWN_SHARE <= share < _KEPT_SHARE
            ]
            kept += fresh
            scores = [growth.score(self._statistics.part(Rows(rule, outside))) for rule in fresh]
            if len(kept) >= most or not fresh or (round and max(scores) <= 0):
                break
            if not round:  # a seed may have grown into another problem than its own
                seeds += self.not_explained(grid_seeds, kept)
        return kept

    def backfit(self, rules: list[Rule], seeds: list[Rule]) -> tuple[list[Rule], list[Rule]]:
        """Fit each rule again without the rows of the others, and each seed without those of the rules.

        A fit is taken unless it lowers the score there, as it would for a rule that was narrowed.
        """
        statistics, growth = self._statistics, self._growth
        apart = [Rows(rule, tuple(other for other in rules if other != rule)) for rule in (*rules, *seeds)]
        shares = self._excess_shares([Rows(rows.inside) for rows in apart], [rows.outside for rows in apart])
        loose = [
            rows
            for rows, share in zip(apart, shares, strict=True)
            if share < _APART_SHARE or rows.inside not in rules
        ]
        fits = {
            rows.inside: fit
            for rows, fit in zip(loose, growth.grow(loose, extend=False), strict=True)
            if fit
            and growth.score(statistics.part(Rows(fit, rows.outside)))
            >= growth.score(statistics.part(rows)) - _SCORE_NOISE
        }
        return list(dict.fromkeys(fits.get(rule, rule) for rule in rules)), [
            fits.get(seed, seed) for seed in seeds
        ]

    def _single_seeds(self, outside: tuple[Rule, ...]) -> tuple[list[Rule], list[Rule]]:
        """The best single predicates: the small or weak ones, and the broad and strong ones, which the grid sees."""
        statistics, rows = self._statistics, Rows((), outside)
        statistics.fetch([(rows, statistics.coarse)])
        region, small, broad = statistics.part(rows), list[Rule](), list[Rule]()
        for split in self._growth.best_splits(rows, statistics.spaces):
            part = split.inside
            excess = (part.error - region.rate * part.mass) / (statistics.scale * region.mass)
            seeds = broad if part.size >= _BROAD_SHARE * region.size and excess >= _STRONG_SHARE else small
            if len(seeds) < _SINGLE_SEEDS:
                seeds.append((split.predicate,))
        return small, broad

    def severe_values(self) -> list[Rule]:
        """Single values that are too rare for the grid. Growth clips errors, and so may pass over theirs."""
        statistics, support = self._statistics, self._scorer.support
        unordered = [own for own, space in statistics.spaces.items() if not space.has_ranges]
        return [
            (split.predicate,)
            for split in self._growth.best_splits(Rows(), unordered)
            if split.inside.size < support and np.ptp(split.predicate.runs) == 0
        ][:_SINGLE_SEEDS]

    def allow_for_groups(self, rules: list[Rule], suspects: list[Axis], given: bool) -> list[Rule]:
        """Drop each predicate that chance explains once the rows of a group count as fewer."""
        if not (rules and suspects):
            return rules
        statistics, growth = self._statistics, self._growth
        wanted = [(Rows(*rows), axes) for rows, axes in regions_for(rules, [], suspects)]
        parts, sizes = for_groups(by_region(wanted, statistics.read(wanted)), len(rules), suspects)
        gains, lengths = np.array([growth.gain_and_length(Rows(rule)) for rule in rules]).T
        _, rhos = groups.step_down(
            parts, sizes, lambda effects: gains / effects > lengths, self._features, self._scorer, given
        )
        axes = [axis for axis in suspects if rhos.get(axis.feature)]
        pending, settled = rules if axes else [], [] if axes else rules
        while pending:
            weak = list(zip(pending, self._weakest_predicates(pending, axes, rhos), strict=True))
            settled += [rule for rule, predicate in weak if predicate is None]
            shorter = [rest for rule, each in weak if each and (rest := without(rule, each.feature))]
            pending = list(
                dict.fromkeys(filter(None, growth.grow([Rows(rule) for rule in shorter], extend=False)))
            )
        return list(dict.fromkeys(settled))

    def not_explained(self, seeds: list[Rule], rules: list[Rule]) -> list[Rule]:
        shares = self._excess_shares([Rows(seed) for seed in seeds], [tuple(rules)] * len(seeds))
        return [
            seed
            for seed, share in zip(seeds, shares, strict=True)
            if share >= self._scorer.options.min_novelty
        ]

    def _excess_shares(self, regions: Sequence[Rows], outside: Sequence[tuple[Rule, ...]]) -> Array:
        """The share of each region's excess error that lies outside some more rules."""
        statistics = self._statistics
        smaller = [Rows(rows.inside, rules) for rows, rules in zip(regions, outside, strict=True)]
        statistics.fetch((rows, ()) for rows in (*regions, *smaller))

        def excess(rows: Rows, around: Rows) -> float:
            part = statistics.part(rows)
            return float(part.error - statistics.part(Rows((), around.outside)).rate * part.mass)

        return np.array(
            [
                excess(less, rows) / max(excess(rows, rows), 1e-12)
                for rows, less in zip(regions, smaller, strict=True)
            ]
        )

    def _weakest_predicates(
        self, rules: list[Rule], axes: list[Axis], rhos: dict[int, float]
    ) -> list[Predicate | None]:
        """For each rule, the predicate with the least gain after the design effect, unless that suffices."""
        statistics = self._statistics
        regions = dict.fromkeys(
            Rows(without(rule, own)) for rule in rules for own in (-1, *(each.feature for each in rule))
        )
        wanted = [(rows, axes) for rows in regions]
        bins = {
            rows: own
            for rows, (_, own) in zip(regions, by_region(wanted, statistics.read(wanted)), strict=True)
        }

        def net(rule: Rule, predicate: Predicate) -> float:
            rows, parent = Rows(rule), Rows(without(rule, predicate.feature))
            effect = max(
                groups.design_effect(rhos[own], bins[rows][own].size, bins[parent][own].size)
                for own in bins[rows]
            )
            dispersion = statistics.scaling.dispersion(statistics.totals(parent))[0]
            gained = gain(statistics.part(rows), statistics.part(parent), dispersion * effect)
            # Where groups hardly matter, growth has judged the predicate already, and on fewer rows.
            return (
                float(gained) - statistics.spaces[predicate.feature].length(predicate)
                if effect > 1.3
                else np.inf
            )

        nets = [min((net(rule, predicate), predicate) for predicate in rule) for rule in rules]
        return [predicate if least <= self._growth.threshold else None for least, predicate in nets]
