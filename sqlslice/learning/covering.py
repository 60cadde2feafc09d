"""Sequential covering: grow seeds, keep the best, set their rows aside, and repeat."""

from collections.abc import Sequence

import numpy as np

from sqlslice import progress
from sqlslice.arrays import Array
from sqlslice.backends.requests import Axis
from sqlslice.features.predicates import Predicate
from sqlslice.learning import groups
from sqlslice.learning.growth import Growth, without
from sqlslice.learning.histograms import by_region, for_groups, regions_for
from sqlslice.learning.likelihood import gain
from sqlslice.learning.space import Rule
from sqlslice.learning.statistics import RegionStatistics, Rows
from sqlslice.measures.score import Scorer
from sqlslice.search.cache import SliceCache

_SINGLE_SEEDS = 2
MOST_ROUNDS = 4
# A predicate is broad from this share of the rows, and strong if its excess is this share of all error.
_BROAD_SHARE, _STRONG_SHARE = 0.1, 0.04
# A grown rule is kept if this share of its excess error lies outside all better ones. Down to the
# second share it is grown again without their rows.
_KEPT_SHARE, _REGROWN_SHARE = 0.75, 0.3
# A rule with this share outside all others needs no second fit, and one within another allows none.
_APART_SHARE = 0.98
_SCORE_NOISE = 0.02


class Covering:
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
        self._statistics.fetch([(Rows(), self._statistics.coarse)])
        return [
            axis.feature
            for axis in sorted(
                self._statistics.coarse, key=lambda axis: -self._statistics.split(Rows(), axis).net
            )
        ]

    def cover(self, grid_seeds: list[Rule], most: int, rounds: int) -> tuple[list[Rule], list[Rule]]:
        """The rules, and perhaps one for a broad effect that is left, which must not bend their borders."""
        growth, kept, seeds = self._growth, list[Rule](), list(grid_seeds)
        for round in range(rounds):
            progress.report("Learning predicates", round / rounds)
            outside = tuple(kept)
            small, broad = self._single_seeds(outside)
            seeds += (small if grid_seeds and not round else broad[:1] + small)[:_SINGLE_SEEDS]
            # Broad effects that outlast two rounds are mostly gradual, and more rounds would follow slopes.
            if round > 1 and broad and grid_seeds:
                return kept, list(filter(None, growth.grow([Rows(broad[0], outside)])))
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
        return kept, []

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
            if _REGROWN_SHARE <= share < _APART_SHARE or rows.inside not in rules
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
        """The best single predicates: the small or weak ones, and the broad and strong ones."""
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
        found: list[Rule] = [
            (split.predicate,)
            for split in self._growth.best_splits(Rows(), unordered)
            if split.inside.size < support and np.ptp(split.predicate.runs) == 0
        ]
        return found[:_SINGLE_SEEDS]

    def group_correlations(self, rules: list[Rule], suspects: list[Axis], given: bool) -> dict[int, float]:
        """Rho for each feature that groups the rows outside the confirmed rules."""
        if not (rules and suspects):
            return {}
        statistics, growth = self._statistics, self._growth
        wanted = [(Rows(*rows), axes) for rows, axes in regions_for(rules, [], suspects)]
        parts, sizes = for_groups(by_region(wanted, statistics.read(wanted)), len(rules), suspects)
        gains, lengths = np.array([growth.gain_and_length(Rows(rule)) for rule in rules]).T
        return groups.step_down(
            parts, sizes, lambda effects: gains / effects > lengths, self._features, self._scorer, given
        )[1]

    def allow_for_groups(self, rules: list[Rule], axes: list[Axis], rhos: dict[int, float]) -> list[Rule]:
        """Drop each predicate that chance explains once the rows of a group count as fewer."""
        growth = self._growth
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
