"""How sure a slice's mean error is, given that it was picked as one of the worst among very many."""

import math
from statistics import NormalDist

import numpy as np

from sqlslice.arrays import Array
from sqlslice.bins.predicates import Predicates
from sqlslice.engines.scale import ERROR, SIZE, SQUARE
from sqlslice.search.score import Judge

LEVEL = 0.05


def count_hypotheses(predicates: Predicates, judge: Judge) -> float:
    """How many slices the search could have picked, whatever it pruned."""
    eligible = predicates.usable(judge.options.ranges) & (predicates.sizes() >= judge.support)
    by_level = [1.0] + [0.0] * judge.depth(len(predicates.features))
    for choices in np.bincount(predicates.feature[eligible]).tolist():
        by_level[1:] = [same + fewer * choices for same, fewer in zip(by_level[1:], by_level, strict=False)]
        by_level = [min(count, 1e250) for count in by_level]
    return max(sum(by_level[1:]), 1)


def p_values(sums: Array, totals: Array, judge: Judge, hypotheses: float) -> Array:
    """A bound on the chance that any slice would be this bad if the errors were dealt out at random.

    It is Hoeffding's bound from the table's variance and largest error, so it holds for any skew.
    """
    room = judge.peak - judge.mean
    mean_square = float(judge.scale.squares(totals[SQUARE])) / judge.rows
    variance = max(mean_square - judge.mean**2, 1e-15 * mean_square)
    usual = variance / (variance + room**2)
    seen = np.clip(usual + (sums[ERROR] / sums[SIZE] - judge.mean) * room / (variance + room**2), usual, 1)
    rest = np.maximum(1 - seen, 1e-300)
    divergence = seen * np.log(seen / usual) + rest * np.log(rest / max(1 - usual, 1e-300))
    return np.exp(np.minimum(math.log(hypotheses) - sums[SIZE] * divergence, 0))


def intervals(sums: Array, judge: Judge, hypotheses: float) -> tuple[Array, Array]:
    """Wilson's interval in error units, for 0/1 errors scaled to the slice's first two moments."""
    size, mean = sums[SIZE], sums[ERROR] / sums[SIZE]
    typical = np.maximum(judge.scale.squares(sums[SQUARE]) / sums[ERROR], mean)
    rate, weight = mean / typical, NormalDist().inv_cdf(LEVEL / 2 / hypotheses) ** 2 / size
    centre, half = rate + weight / 2, np.sqrt(weight * rate * (1 - rate) + weight**2 / 4)
    low, high = (typical * (centre + side * half) / (1 + weight) for side in (-1, 1))
    return np.minimum(low, mean), np.maximum(high, mean)
