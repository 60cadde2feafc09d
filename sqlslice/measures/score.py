"""The score, the bound on what any part of a slice can score, and the tests of the distinct list.

All of them take upper and lower bounds on sums, and err on the side of keeping a slice.
"""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from sqlslice.arrays import Array
from sqlslice.measures.summands import Summands
from sqlslice.measures.sums import Sums
from sqlslice.measures.table import TableStatistics
from sqlslice.options import SearchOptions

MIN_SCORE = 1e-12
# Scores that agree in this many bits are tied, whatever floating point did to the rest.
_SCORE_BITS = 38
# Far above floating-point error, and far below the width of a tie.
TOLERANCE = 1e-13

# Given the places of some slices, the sums of one parent of each.
ParentSums = Callable[[Array], Sums]


def score(alpha: float, lift: Any, share: Any) -> Any:
    """SliceLine's score of slices with this lift and this share of the table's mass."""
    return alpha * (lift - 1) - (1 - alpha) * (1 / share - 1)


def rank_key(score: Array | float) -> Array:
    fraction, exponent = np.frexp(np.add(score, 1))
    return np.ldexp(np.rint(np.ldexp(fraction, _SCORE_BITS)), exponent - _SCORE_BITS) - 1


def tie_edge(score: float, side: int) -> float:
    """About the lowest (side -1) or highest (side 1) score that is tied with this one."""
    step = float(np.ldexp(1.0, np.frexp(score + 1)[1] - _SCORE_BITS))
    return float(rank_key(score)) + step * (0.5 * side - 0.1)


@dataclass(frozen=True, eq=False)
class Scorer:
    """Means are in error units per unit of mass.

    A `margin` loosens every test by a small share, so that the stored sums outlast small updates.
    """

    options: SearchOptions
    table: TableStatistics
    margin: float = 0

    @property
    def summands(self) -> Summands:
        return self.table.summands

    @cached_property
    def rows(self) -> int:
        return self.table.rows

    @cached_property
    def mass(self) -> int:
        return max(int(self.table.sums.mass[0]), 1)

    @cached_property
    def mean(self) -> float:
        return int(self.table.sums.error[0]) / self.mass if self.table.sums.mass[0] else 0.0

    @cached_property
    def reference(self) -> float:
        """The mean at which a slice has a lift of 1."""
        return max(self.mean, 0.0)

    @cached_property
    def scale(self) -> float:
        """What raises the lift by 1."""
        return int(self.table.sums.magnitude[0]) / self.mass

    @cached_property
    def max_mean(self) -> float:
        """No slice has a higher mean."""
        if self.summands.measure.mass:
            return math.inf
        return float(self.summands.fixed_point("error", np.array(self.table.max_error)))

    @cached_property
    def support(self) -> int:
        return self.options.support(self.rows)

    @cached_property
    def loose_support(self) -> int:
        return max(int(self.support * (1 - self.margin)), 1)

    @property
    def can_score(self) -> bool:
        """False if no slice can score above 0, whatever its rows."""
        hopeless = self.options.alpha <= 0.5 and not self.summands.measure.signed
        return (
            not hopeless and self.scale > 0 and self.table.sums.mass[0] > 0 and self.max_mean > self.reference
        )

    def depth(self, features: int) -> int:
        return min(self.options.depth or features, features)

    def lift(self, mass: Array, error: Array) -> Array:
        return (error / np.maximum(mass, 1) + (self.scale - self.reference)) / (self.scale or 1)

    def score(self, mass: Array, error: Array) -> Array:
        scores = score(self.options.alpha, self.lift(mass, error), np.maximum(mass, 1) / self.mass)
        return np.where(mass > 0, scores, -1) if self.summands.measure.mass else scores

    def best_score(self, sums: Sums) -> Array:
        return self.score(sums.mass, sums.error)

    def worst_score(self, sums: Sums) -> Array:
        return self.score(sums.mass, sums.error - sums.slack)

    def line(self, threshold: float, slack: float = TOLERANCE) -> tuple[float, float]:
        """A slice scores at least the threshold only if `error - slope * mass >= intercept`."""
        alpha = self.options.alpha
        slope = self.reference + self.scale * (threshold + alpha - 1) / alpha
        return slope - slack * max(abs(slope), self.scale), self.scale * self.mass * (1 - alpha) / alpha * (
            1 - slack
        )

    def may_reach(self, sums: Sums, threshold: float) -> Array:
        """Whether a slice, or any part of it with enough rows, may score the threshold."""
        slope, intercept = self.line(threshold)
        slope, intercept = slope - abs(slope) * self.margin / 4, intercept * (1 - self.margin)
        measure, cut = self.summands.measure, self.summands.cut
        positive = sums.magnitude / 2 + sums.error / 2 if measure.signed else sums.error
        if slope < 0:
            return positive - slope * np.abs(sums.mass) >= intercept
        if slope >= self.max_mean:
            return np.zeros(len(sums), bool)
        least_mass = 0 if measure.mass else max(self.loose_support, intercept / (self.max_mean - slope))
        tails = {0: positive, cut: sums.low_tail, 2 * cut: sums.high_tail}
        below = [cut for cut in tails if cut <= slope]
        possible = np.logical_and.reduce(
            [tails[cut] >= intercept + (slope - cut) * least_mass for cut in below]
        )
        # A tail is convex in its cut, so at the slope it lies under the chord between its neighbours.
        for above in (cut for cut in tails if cut > slope):
            share = (slope - below[-1]) / (above - below[-1])
            possible &= tails[below[-1]] * (1 - share) + tails[above] * share >= intercept
        return possible

    def improve_on_parents(self, sums: Sums, parents: Iterable[ParentSums]) -> Array:
        """The places of the slices whose mean is clearly above that of each parent."""
        places = np.arange(len(sums))
        for parent_sums in parents:
            if len(places):
                passing = np.flatnonzero(self._improves_on(sums, parent_sums(places)))
                places, sums = places[passing], sums[passing]
        return places

    def least_child_mean(self, parent_mean: Array) -> Array:
        """What `min_gain` asks of a slice: a lift that is so much higher than its parent's."""
        gain = self.options.min_gain * (1 - 2 * self.margin)
        return parent_mean + gain * np.maximum(parent_mean + (self.scale - self.reference), 0)

    def is_novel(self, sums: Sums, covered: Sums) -> Array:
        """Whether enough of a slice's excess error lies outside the rows that `covered` sums."""
        excess = sums.error + sums.magnitude * TOLERANCE - sums.mass * self.reference
        covered_excess = (
            covered.error - covered.slack - covered.magnitude * TOLERANCE - covered.mass * self.reference
        )
        return covered_excess <= (1 - self.options.min_novelty) * excess

    def squared_deviations(self, sums: Sums) -> Array:
        """The sum over a slice's rows of (error - mean * mass) ** 2; with slack, a lower bound."""
        factor, mass = self.summands.factor, np.maximum(sums.mass, 1)
        mean = sums.error / mass
        if self.summands.measure.mass:
            explained = mean * (
                2 * factor("product") * sums.product - mean * factor("mass_square") * sums.mass_square
            )
        else:
            farthest = (
                np.maximum(sums.error, sums.slack - sums.error) if "slack" in sums.names else sums.error
            )
            explained = farthest**2.0 / mass
        return np.maximum(factor("square") * sums.square - explained, 0)

    def _improves_on(self, sums: Sums, parent: Sums) -> Array:
        mass, parent_mass = np.maximum(sums.mass, 1), np.maximum(parent.mass, 1)
        size, parent_size = np.maximum(sums.size, 1), np.maximum(parent.size, 1)
        mean = (sums.error + sums.magnitude * TOLERANCE) / mass
        parent_mean = (parent.error - parent.slack) / parent_mass
        variance = (
            self.squared_deviations(parent)
            / parent_mass
            * np.maximum(parent_size / size - 1, 0)
            / parent_mass
        )
        clear = mean - parent_mean >= self.options.min_z * np.sqrt(variance) * (1 - 2 * self.margin)
        passes = clear & (mean >= self.least_child_mean(parent_mean))
        if self.summands.measure.signed:
            return passes
        # However loose the bounds, a slice's mean can rise only by the share of mass that it drops.
        return passes & (parent_mass / mass >= 1 - TOLERANCE + self.options.min_gain * (1 - 2 * self.margin))
