"""The score, the bound on what a slice's descendants can score, and the tests of the distinct list.

All of them take upper and lower bounds on sums, and err on the side of keeping a slice.
"""

from dataclasses import dataclass

import numpy as np

from sqlslice.arrays import Array
from sqlslice.backends.scale import ERROR, HIGH_TAIL, LOW_TAIL, SIZE, SLACK, SQUARE, Scale
from sqlslice.options import SearchOptions

MIN_SCORE = 1e-12
# Scores that agree in this many bits are tied, whatever floating point did to the rest.
_SCORE_BITS = 38
# Far above floating-point error, and far below the width of a tie.
TOLERANCE = 1e-13


def rank_key(score: Array | float) -> Array:
    fraction, exponent = np.frexp(np.add(score, 1))
    return np.ldexp(np.rint(np.ldexp(fraction, _SCORE_BITS)), exponent - _SCORE_BITS) - 1


def tie_edge(score: float, side: int) -> float:
    """About the lowest (side -1) or highest (side 1) score that is tied with this one."""
    step = float(np.ldexp(1.0, np.frexp(score + 1)[1] - _SCORE_BITS))
    return float(rank_key(score)) + step * (0.5 * side - 0.1)


@dataclass(frozen=True)
class Judge:
    """A `margin` loosens every test a little, so that the stored state outlasts small updates."""

    options: SearchOptions
    scale: Scale
    rows: int
    total: int  # in error units
    peak: float  # no error has more units
    margin: float = 0

    @property
    def mean(self) -> float:
        return self.total / self.rows

    @property
    def support(self) -> int:
        return self.options.support(self.rows)

    @property
    def loose_support(self) -> int:
        return max(int(self.support * (1 - self.margin)), 1)

    def depth(self, features: int) -> int:
        return min(self.options.depth or features, features)

    def score(self, size: Array, error: Array) -> Array:
        alpha, size = self.options.alpha, np.maximum(size, 1)
        return alpha * (error / size / self.mean - 1) - (1 - alpha) * (self.rows / size - 1)

    def best_score(self, sums: Array) -> Array:
        return self.score(sums[SIZE], sums[ERROR])

    def worst_score(self, sums: Array) -> Array:
        return self.score(sums[SIZE], sums[ERROR] - sums[SLACK])

    def line(self, threshold: float) -> tuple[float, float]:
        """A slice scores at least the threshold just if `error - slope * size >= intercept`."""
        alpha = self.options.alpha
        slope = self.mean * (threshold + 2 * alpha - 1) / alpha
        return slope * (1 - TOLERANCE), self.total * (1 - alpha) / alpha * (1 - TOLERANCE)

    def may_reach(self, sums: Array, threshold: float) -> Array:
        """Whether a slice, or any part of it with enough rows, may score the threshold."""
        slope, intercept = self.line(threshold)
        slope, intercept = slope * (1 - self.margin / 4), intercept * (1 - self.margin)
        if slope >= self.peak:
            return np.zeros(sums.shape[1], bool)
        fewest_rows = max(self.loose_support, intercept / (self.peak - slope))
        tails = {0: sums[ERROR], self.scale.cut: sums[LOW_TAIL], 2 * self.scale.cut: sums[HIGH_TAIL]}
        below = [cut for cut in tails if cut <= slope]
        possible = np.logical_and.reduce(
            [tails[cut] >= intercept + (slope - cut) * fewest_rows for cut in below]
        )
        # A tail is convex in its cut, so at the slope it lies under the chord between its neighbours.
        for above in (cut for cut in tails if cut > slope):
            share = (slope - below[-1]) / (above - below[-1])
            possible &= tails[below[-1]] * (1 - share) + tails[above] * share >= intercept
        return possible

    def earns_place(self, sums: Array, parent: Array) -> Array:
        """Whether a slice's mean error is clearly above that of one parent."""
        size, parent_size = np.maximum(sums[SIZE], 1), np.maximum(parent[SIZE], 1)
        mean = sums[ERROR] / size * (1 + TOLERANCE)
        parent_mean = (parent[ERROR] - parent[SLACK]) / parent_size
        variance = self.scale.squares(parent[SQUARE]) / parent_size - (parent[ERROR] / parent_size) ** 2
        standard_error = np.sqrt(np.maximum(variance * (1 / size - 1 / parent_size), 0))
        needed = np.maximum(self.options.min_gain * parent_mean, self.options.min_z * standard_error)
        # However loose the bounds, a slice's mean can rise only by the share of rows that it drops.
        drops_enough = parent_size / size >= 1 - TOLERANCE + self.options.min_gain * (1 - 2 * self.margin)
        return drops_enough & (mean - parent_mean >= needed * (1 - 2 * self.margin))

    def is_news(self, sums: Array, covered: Array) -> Array:
        """Whether enough of a slice's excess error lies outside the rows that `covered` sums."""
        excess = sums[ERROR] * (1 + TOLERANCE) - sums[SIZE] * self.mean
        covered_excess = (covered[ERROR] - covered[SLACK]) * (1 - TOLERANCE) - covered[SIZE] * self.mean
        return covered_excess <= (1 - self.options.min_novelty) * excess
