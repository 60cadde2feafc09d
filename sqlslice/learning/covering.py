"""Sequential covering: grow seeds, keep the best, set their rows aside, and repeat."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sqlslice import progress
from sqlslice.arrays import Array
from sqlslice.backends.requests import Region
from sqlslice.features.predicates import Rule
from sqlslice.learning.growth import Growth
from sqlslice.learning.statistics import RegionStatistics
from sqlslice.measures.score import Scorer

_SINGLE_SEEDS = 2
# A predicate is broad from this share of the rows, and strong if its excess is this share of all error.
_BROAD_SHARE, _STRONG_SHARE = 0.1, 0.04
# A grown rule is kept if this share of its excess error lies outside all better ones. Down to the
# second share it is grown again without their rows.
_KEPT_SHARE, _REGROWN_SHARE = 0.75, 0.3
# A rule with this share outside all others needs no second fit, and one within another allows none.
_APART_SHARE = 0.98
_SCORE_NOISE = 0.02
# A grown rule that others explain is a peak if it scores so many times as much as they do.
_PEAK_SCORE = 1.1


class Cover(NamedTuple):
    rules: list[Rule]
    slope: list[Rule]  # at most one, for a broad effect that is left. It must not bend the rules' borders.
    peaks: list[Rule]


class Covering:
    def __init__(self, statistics: RegionStatistics, growth: Growth, scorer: Scorer) -> None:
        self._statistics, self._growth, self._scorer = statistics, growth, scorer

    def cover(self, grid_seeds: list[Rule], reserve: list[Rule], most: int, rounds: int) -> Cover:
        """Each later round also grows the first seed of the `reserve` that is apart from the rules so far."""
        growth, found, seeds = self._growth, Cover([], [], []), list(grid_seeds)
        for round in range(rounds):
            progress.report("Learning predicates", round / rounds)
            outside = tuple(found.rules)
            small, broad = self._single_seeds(outside)
            left = self._unexplained(reserve, [outside] * len(reserve), _KEPT_SHARE) if round else []
            reserve = left[1:] if round else reserve
            # Broad effects that outlast two rounds are mostly gradual, and more rounds would follow slopes.
            slope = broad[:1] if round > 1 and grid_seeds else []
            singles = small if grid_seeds and not round else broad[:1] + small
            seeds = left[:1] + ([] if slope else seeds + singles[:_SINGLE_SEEDS])
            grown = growth.grow([Region(seed, outside) for seed in (*slope, *dict.fromkeys(seeds))])
            found.slope.extend(filter(None, grown[: len(slope)]))
            ranked = sorted(
                dict.fromkeys(filter(None, grown[len(slope) :])),
                key=lambda rule: -np.subtract(*growth.gain_and_length(Region(rule, outside))),
            )
            better = [(*outside, *ranked[:place]) for place in range(len(ranked))]
            shares = dict(
                zip(
                    ranked,
                    self._excess_shares([Region(rule, outside) for rule in ranked], better),
                    strict=True,
                )
            )
            scores = {rule: growth.score(self._statistics.part(Region(rule, outside))) for rule in ranked}
            fresh = [rule for rule in ranked if shares[rule] >= _KEPT_SHARE]
            seeds = [rule for rule in ranked if _REGROWN_SHARE <= shares[rule] < _KEPT_SHARE]
            best = max((scores[rule] for rule in fresh), default=0)
            found.rules.extend(fresh)
            found.peaks.extend(rule for rule in ranked if scores[rule] > max(best, 0) * _PEAK_SCORE)
            if slope or len(found.rules) >= most or not fresh or (round and best <= 0):
                break
            if not round:  # a seed may have grown into another problem than its own
                seeds += self.not_explained(grid_seeds, found.rules)
        return found

    def backfit(self, rules: list[Rule], seeds: list[Rule]) -> tuple[list[Rule], list[Rule]]:
        """Fit each rule again without the rows of the others, and each seed without those of the rules.

        A fit is taken unless it lowers the score there, as it would for a rule that was narrowed.
        """
        statistics, growth = self._statistics, self._growth
        apart = [Region(rule, tuple(other for other in rules if other != rule)) for rule in (*rules, *seeds)]
        shares = self._excess_shares(
            [Region(rows.inside) for rows in apart], [rows.outside for rows in apart]
        )
        loose = [
            rows
            for rows, share in zip(apart, shares, strict=True)
            if _REGROWN_SHARE <= share < _APART_SHARE or rows.inside not in rules
        ]
        fits = {
            rows.inside: fit
            for rows, fit in zip(loose, growth.grow(loose, extend=False), strict=True)
            if fit
            and growth.score(statistics.part(Region(fit, rows.outside)))
            >= growth.score(statistics.part(rows)) - _SCORE_NOISE
        }
        return list(dict.fromkeys(fits.get(rule, rule) for rule in rules)), [
            fits.get(seed, seed) for seed in seeds
        ]

    def _single_seeds(self, outside: tuple[Rule, ...]) -> tuple[list[Rule], list[Rule]]:
        """The best single predicates: the small or weak ones, and the broad and strong ones."""
        statistics, rows = self._statistics, Region((), outside)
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
            for split in self._growth.best_splits(Region(), unordered)
            if split.inside.size < support and np.ptp(split.predicate.runs) == 0
        ]
        return found[:_SINGLE_SEEDS]

    def novel(self, seeds: list[Rule]) -> list[Rule]:
        """The seeds that the better ones do not explain."""
        return self._unexplained(
            seeds, [tuple(seeds[:place]) for place in range(len(seeds))], self._scorer.options.min_novelty
        )

    def not_explained(self, seeds: list[Rule], rules: list[Rule]) -> list[Rule]:
        return self._unexplained(seeds, [tuple(rules)] * len(seeds), self._scorer.options.min_novelty)

    def _unexplained(self, seeds: list[Rule], by: list[tuple[Rule, ...]], least_share: float) -> list[Rule]:
        shares = self._excess_shares([Region(seed) for seed in seeds], by)
        return [seed for seed, share in zip(seeds, shares, strict=True) if share >= least_share]

    def _excess_shares(self, regions: Sequence[Region], outside: Sequence[tuple[Rule, ...]]) -> Array:
        """The share of each region's excess error that lies outside some more rules."""
        statistics = self._statistics
        smaller = [Region(rows.inside, rules) for rows, rules in zip(regions, outside, strict=True)]
        statistics.fetch((rows, ()) for rows in (*regions, *smaller))

        def excess(rows: Region, around: Region) -> float:
            part = statistics.part(rows)
            return float(part.error - statistics.part(Region((), around.outside)).rate * part.mass)

        return np.array(
            [
                excess(less, rows) / max(excess(rows, rows), 1e-12)
                for rows, less in zip(regions, smaller, strict=True)
            ]
        )
