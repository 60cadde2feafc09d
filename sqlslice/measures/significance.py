"""How sure a slice's mean error is, given that it was picked as one of the worst among very many."""

import math
from statistics import NormalDist

import numpy as np

from sqlslice.arrays import Array
from sqlslice.measures.histogram import widest_distribution
from sqlslice.measures.score import Scorer
from sqlslice.measures.sums import Sums

LEVEL = 0.05
_SLICES_AT_ONCE = 1000
_NEWTON_STEPS = 20
_STEP_SIZES = np.array([3, 1, 0.3, 0.03, 0.001, 0])


def log_p_values(sums: Sums, scorer: Scorer, clip: float = math.inf) -> Array:
    """For each slice alone, a bound on the chance to be this bad if errors were dealt to rows at random.

    With `clip`, an edge of the error histogram, the sums are of errors that were cut off there.
    """
    values, rows = widest_distribution(scorer.table.histogram)
    sizes = sums.size.astype(float)
    all_subsets = [
        math.lgamma(scorer.rows + 1) - math.lgamma(size + 1) - math.lgamma(scorer.rows - size + 1)
        for size in sizes
    ]
    seen = np.array_split(
        np.stack([sizes, sums.error / scorer.mean], axis=1), len(sizes) // _SLICES_AT_ONCE + 1
    )
    values = np.minimum(values, clip) / scorer.mean
    return np.minimum(
        np.concatenate([_log_bad_subsets(values, rows, part) for part in seen]) - all_subsets, 0
    )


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


def intervals(
    sums: Sums, scorer: Scorer, log_hypotheses: Array, design_effects: Array
) -> tuple[Array, Array]:
    """Wilson's interval for each mean, for 0/1 errors scaled to the slice's first two moments."""
    mean = sums.error / sums.mass
    variance = scorer.squared_deviations(sums) / sums.mass * sums.size / sums.mass
    typical = mean + variance / mean
    chances = LEVEL / 2 * np.exp(-np.minimum(log_hypotheses, 600))
    weight = np.array([NormalDist().inv_cdf(chance) ** 2 for chance in chances]) * design_effects / sums.size
    rate = mean / typical
    centre, half = rate + weight / 2, np.sqrt(weight * rate * (1 - rate) + weight**2 / 4)
    low, high = (typical * (centre + side * half) / (1 + weight) for side in (-1, 1))
    return np.minimum(low, mean), np.maximum(high, mean)
