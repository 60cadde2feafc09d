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


def log_p_values(sums: Sums, scorer: Scorer, reported: Sums | None = None) -> Array:
    """For each slice alone, the chance to lie this far above the reference if its true mean did not."""
    if scorer.summands.measure.is_plain:
        return log_permutation_p_values(sums, scorer)
    excess = np.maximum(sums.error - scorer.reference * sums.mass, 0)
    return _log_bennett(excess, *null_spread(sums, scorer, reported))


def log_p_value_above_0(sums: Sums, scorer: Scorer) -> float:
    """For the whole table or most of it, the chance of so high a mean signed error if the true one were 0."""
    names = tuple(scorer.summands.measure.reported)
    reported = Sums(names, np.array([[scorer.table.total(name)] for name in names]))
    return float(_log_bennett(np.maximum(sums.error, 0.0), *null_spread(sums, scorer, reported))[0])


def null_spread(sums: Sums, scorer: Scorer, reported: Sums | None) -> tuple[Array, Array]:
    """The variance of each slice's sum of errors by chance, and the size of the steps by which it rises.

    A slice's own squares do not suffice: picked for its high mean, it may lack rare negative errors.
    """
    summands, table = scorer.summands, scorer.table.sums
    squares, all_squares = (summands.factor("square") * each.square for each in (sums, table))
    # Each error weighted by its own size: the size of those errors that make up most of a sum.
    typical, table_typical = squares / np.maximum(sums.magnitude, 1), all_squares / max(table.magnitude[0], 1)
    if not summands.measure.signed:
        share = np.maximum(sums.mass_square, 1) / max(table.mass_square[0], 1)
        return share * scorer.squared_deviations(table), np.maximum(typical, table_typical)
    positive = np.maximum(sums.magnitude / 2 + sums.error / 2, 1)
    if reported is not None and "loss_mean_total" in reported.names:
        # Where the losses are small, so are the differences between two models.
        own_loss = reported.named("loss_mean_total") / np.maximum(sums.mass, 1)
        ratio = np.abs(own_loss) * scorer.mass / max(scorer.table.total("loss_mean_total"), 1)
        table_typical = table_typical * np.minimum(ratio, 1)
    variance = np.maximum(squares, 2 * positive * table_typical)
    if reported is None:
        return variance, np.zeros(len(sums))

    def in_square_units(name: str) -> tuple[Array, float]:
        shift = summands.exponents[name] - 2 * summands.exponents["error"]
        total = max(scorer.table.total(name), 1)
        return np.ldexp(reported.named(name), min(shift, 200)), math.ldexp(total, min(max(shift, -200), 200))

    positive_squares, all_positive_squares = in_square_units("positive_square")
    if summands.measure.variance:
        own, whole = in_square_units("variance")
        step = positive_squares / positive
        # If the model is off everywhere, errors vary more than it says.
        return np.maximum(own * np.maximum(all_squares / whole, 1), step**2), step
    # The negative errors are taken to have as long a tail, against the positive ones, as in the whole table.
    return np.maximum(variance, positive_squares * all_squares / all_positive_squares), np.zeros(len(sums))


def _log_bennett(excess: Array, variance: Array, step: Array) -> Array:
    """Bennett's bound on a sum's excess over its mean. With steps of size 0 it is the Gaussian one."""
    variance = np.maximum(variance, 1)
    ratio = np.maximum(excess * step / variance, 1e-4)
    return -(excess**2) / variance * ((1 + ratio) * np.log1p(ratio) - ratio) / ratio**2


def log_permutation_p_values(sums: Sums, scorer: Scorer, clip: float = math.inf) -> Array:
    """For a plain measure, a bound on the chance to be this bad if errors were dealt to rows at random.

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
    sums: Sums, scorer: Scorer, log_hypotheses: Array, design_effects: Array, reported: Sums | None = None
) -> tuple[Array, Array]:
    """Wilson's interval for each mean, for 0/1 errors scaled to the slice's first two moments.

    Signed errors get a normal interval, with the variance that their p-values take.
    """
    mass = sums.mass.astype(float)
    mean, variance = sums.error / mass, scorer.squared_deviations(sums) / mass**2
    chances = LEVEL / 2 * np.exp(-np.minimum(log_hypotheses, 600))
    z_squares = np.array([NormalDist().inv_cdf(chance) ** 2 for chance in chances]) * design_effects
    if scorer.summands.measure.signed:
        half = np.sqrt(z_squares * np.maximum(variance, null_spread(sums, scorer, reported)[0] / mass**2))
        return mean - half, mean + half
    rows = sums.size
    if scorer.summands.measure.mass:  # Kish's effective number
        rows = np.clip(
            mass**2 / np.maximum(scorer.summands.factor("mass_square") * sums.mass_square, 1), 1, rows
        )
    return wilson(mean, mean + variance * rows / mean, z_squares / rows)


def wilson(mean: Array, top: Array | float, weight: Array) -> tuple[Array, Array]:
    """The interval for a mean of values that are 0 or `top`. `weight` is z squared over their number."""
    rate = mean / top
    centre, half = rate + weight / 2, np.sqrt(np.maximum(weight * rate * (1 - rate), 0) + weight**2 / 4)
    low, high = (top * (centre + side * half) / (1 + weight) for side in (-1, 1))
    return np.minimum(low, mean), np.maximum(high, mean)
