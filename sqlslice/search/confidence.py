"""How sure a slice's mean error is, given that it was picked as one of the worst among very many."""

import math
from statistics import NormalDist

import numpy as np

from sqlslice.arrays import Array
from sqlslice.backends.scale import ERROR, SIZE, SQUARE
from sqlslice.backends.spread import widest_distribution
from sqlslice.features.predicates import Predicates
from sqlslice.search.score import Judge

LEVEL = 0.05
_SLICES_AT_ONCE = 1000
_NEWTON_STEPS = 20
_STEP_SIZES = np.array([3, 1, 0.3, 0.03, 0.001, 0])


def count_hypotheses(predicates: Predicates, judge: Judge) -> float:
    """How many slices the search could have picked, whatever it pruned."""
    eligible = predicates.usable(judge.options.ranges) & (predicates.sizes() >= judge.support)
    by_level = [1.0] + [0.0] * judge.depth(len(predicates.features))
    for choices in np.bincount(predicates.feature[eligible]).tolist():
        by_level[1:] = [same + fewer * choices for same, fewer in zip(by_level[1:], by_level, strict=False)]
        by_level = [min(count, 1e250) for count in by_level]
    return max(sum(by_level[1:]), 1)


def p_values(sums: Array, spread: Array, judge: Judge, hypotheses: float) -> Array:
    """A bound on the chance that any slice would be this bad if the errors were dealt out at random."""
    values, rows = widest_distribution(spread)
    sizes = sums[SIZE].astype(float)
    all_subsets = [
        math.lgamma(judge.rows + 1) - math.lgamma(size + 1) - math.lgamma(judge.rows - size + 1)
        for size in sizes
    ]
    seen = np.array_split(
        np.stack([sizes, sums[ERROR] / judge.mean], axis=1), len(sizes) // _SLICES_AT_ONCE + 1
    )
    bad_subsets = np.concatenate([_log_bad_subsets(values / judge.mean, rows, part) for part in seen])
    return np.exp(np.minimum(math.log(hypotheses) + bad_subsets - all_subsets, 0))


def _log_bad_subsets(values: Array, rows: Array, seen: Array) -> Array:
    """Chernoff's bound on how many sets of rows have the seen size and at least the seen error sum.

    Any tilt (a, b >= 0) gives one: the product of 1 + exp(a + b * error), over exp(a * size + b * sum).
    Newton's method only makes it tighter.
    """
    basis = np.stack([np.ones_like(values), values])
    share = np.minimum(seen[:, 0] / rows.sum(), 1 - 1e-12)
    tilt = np.stack([np.log(share / (1 - share)), np.zeros(len(seen))], axis=1)
    bound, each = np.full(len(seen), np.inf), np.arange(len(seen))
    for _ in range(_NEWTON_STEPS):
        chance = (1 + np.tanh(tilt @ basis / 2)) / 2
        gradient = (chance * rows) @ basis.T - seen
        curvature = ((chance * (1 - chance) * rows)[:, None] * basis) @ basis.T
        step = np.linalg.solve(curvature * (1 + 1e-9 * np.eye(2)) + 1e-9 * np.eye(2), gradient[..., None])
        tilts = np.maximum(tilt - _STEP_SIZES[:, None, None] * step[..., 0], [-np.inf, 0])
        bounds = np.logaddexp(0, tilts @ basis) @ rows - (tilts * seen).sum(axis=2)
        best, earlier = bounds.argmin(axis=0), bound
        tilt, bound = tilts[best, each], bounds[best, each]
        if (earlier - bound < 0.1).all():
            break
    return bound


def intervals(sums: Array, judge: Judge, hypotheses: float) -> tuple[Array, Array]:
    """Wilson's interval in error units, for 0/1 errors scaled to the slice's first two moments."""
    size, mean = sums[SIZE], sums[ERROR] / sums[SIZE]
    typical = np.maximum(judge.scale.squares(sums[SQUARE]) / sums[ERROR], mean)
    rate, weight = mean / typical, NormalDist().inv_cdf(LEVEL / 2 / hypotheses) ** 2 / size
    centre, half = rate + weight / 2, np.sqrt(weight * rate * (1 - rate) + weight**2 / 4)
    low, high = (typical * (centre + side * half) / (1 + weight) for side in (-1, 1))
    return np.minimum(low, mean), np.maximum(high, mean)
