"""Finds the columns that group rows which are not independent, and what that does to a slice's variance.

Within a group, errors have the correlation rho. A slice that takes whole groups of m rows then varies
1 + rho (m - 1) times as much as one of independent rows, and a slice that takes a fair share of each no more.
That factor is its design effect.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from sqlslice.arrays import Array
from sqlslice.backends.requests import Axis
from sqlslice.features.derived import GROUP_HASHES, grouped_column, names_an_identifier
from sqlslice.features.feature import Feature
from sqlslice.learning.space import Space
from sqlslice.measures.score import Scorer
from sqlslice.measures.sums import Sums

_LEAST_GROUPS = 15
# A column counts as a group if rho lies so many standard errors above 0, and a whole group's variance
# grows by so much.
_LEAST_Z, _LEAST_INFLATION = 3.0, 0.3
# Large groups with a lower rho are the values of an ordinary feature, unless they are days or identifiers.
_LEAST_RHO = 0.006
_MOST_SUSPECTS = 3
_MOST_HIDDEN = 3

# A region's totals, and its histogram of each feature.
Histograms = tuple[Sums, Mapping[int, Sums]]


class Correlation(NamedTuple):
    rho: float
    inflation: float  # of the variance of whole groups, less 1
    is_clear: bool


def group_axes(
    features: Sequence[Feature], spaces: Mapping[int, Space], group: str | bool | None
) -> list[Axis]:
    """Of the features that may tell groups apart, by their counts alone."""
    hashed = [number for number, feature in enumerate(features) if feature.use == "grouping"]
    if group is None:
        plain = [own for own, space in spaces.items() if space.is_per_value and space.feature.use == "any"]
        named = {grouped_column(features[number]) for number in hashed}
        hashed += [
            own
            for own in plain
            if features[own].name not in named and features[own].column.family != "boolean"
        ]
        hashed = [number for number in hashed if _has_many_groups(features[number].counts[1:])]
    return [Axis(number, 0, features[number].codes) for number in hashed]


def suspects(
    axes: Sequence[Axis],
    whole: Histograms,
    features: Sequence[Feature],
    spaces: Mapping[int, Space],
    scorer: Scorer,
) -> list[Axis]:
    """Those along which the table's errors are most clearly correlated, and not by a smooth trend."""
    by_name = {space.feature.name: space for space in spaces.values()}
    found = []
    for axis in axes:
        feature = features[axis.feature]
        own = correlation(feature, whole[0], whole[1][axis.feature], scorer)
        space = by_name.get(grouped_column(feature))
        is_quantity = space is not None and space.has_ranges and space.feature.column.is_number
        if own.is_clear and not (
            space
            and is_quantity
            and _neighbour_correlation(whole[0], whole[1][space.number], scorer) > own.rho / 2
        ):
            found.append((-own.inflation, axis))
    return [axis for _, axis in sorted(found)[:_MOST_SUSPECTS]]


def correlation(feature: Feature, totals: Sums, bins: Sums, scorer: Scorer) -> Correlation:
    """Of the errors of two rows with the same value of the feature, in one region."""
    sizes, residuals, variance = _residuals(totals, bins, scorer)
    rows, all_pairs = sizes.sum(), sizes @ (sizes - 1)
    pairs = all_pairs - (feature.use == "grouping") * rows**2 / GROUP_HASHES
    if pairs < rows / 2 or not variance or not rows:
        return Correlation(0, 0, False)
    # The edge of a problem may leave a day or two behind, and those alone make no groups.
    squares = np.square(residuals)
    covariance = np.minimum(squares, np.sort(squares)[-min(3, len(squares))]).sum() / variance - rows
    rho = float(np.clip(covariance / pairs, 0, 1))
    inflation, z = rho * pairs / rows, covariance / np.sqrt(2 * all_pairs)
    is_ordinary = feature.use != "grouping" and not names_an_identifier(feature.name, len(sizes))
    return Correlation(
        rho, inflation, z >= _LEAST_Z and inflation >= _LEAST_INFLATION and rho >= _LEAST_RHO * is_ordinary
    )


def design_effect(rho: float, inside: Array, whole: Array) -> float:
    """Of a slice's mean against that of the rows around it, given the rows of both in each group."""
    share = inside.sum() / max(whole.sum(), 1)
    if not 0 < share < 1:
        return 1.0
    clustering = np.square(inside[1:] - share * whole[1:]).sum() / (inside.sum() * (1 - share))
    return max(1 + rho * (float(clustering) - 1), 1.0)


def step_down(
    parts: Sequence[Histograms],
    sizes: Sequence[Mapping[int, Array]],
    is_confirmed: Callable[[Array], Array],
    features: Sequence[Feature],
    scorer: Scorer,
    given: bool,
) -> tuple[Array, dict[int, float]]:
    """Each slice's design effect, and rho for each feature that groups the rows outside the confirmed slices.

    `parts` partition the rows: the first slices, each without the earlier ones, and then the rest. `sizes`
    are each slice's rows by group. A real problem looks like a correlation itself, so a slice is judged by
    the rows outside it and outside those confirmed so far.
    """

    def correlations(left_out: Array, most: Mapping[int, float] | None = None) -> dict[int, float]:
        kept = [
            part for part, out in zip(parts, [*left_out[: len(parts) - 1], False], strict=True) if not out
        ]
        totals = sum((own for own, _ in kept[1:]), kept[0][0])
        found = {
            number: correlation(
                features[number], totals, sum((own[number] for _, own in kept[1:]), first), scorer
            )
            for number, first in kept[0][1].items()
        }
        if most is None:
            return {number: own.rho for number, own in found.items() if given or own.is_clear}
        return {number: min(found[number].rho, rho) for number, rho in most.items()}

    # Leaving out the worst half of normal groups leaves over a third of their variance.
    most = {number: _MOST_HIDDEN * rho for number, rho in correlations(np.ones(len(sizes), bool)).items()}
    confirmed, effects = np.zeros(len(sizes), bool), np.ones(len(sizes))
    while most:
        for place, own in enumerate(sizes):
            rhos = correlations(confirmed | (np.arange(len(sizes)) == place), most)
            effects[place] = max(
                [1.0, *(design_effect(rho, own[n], features[n].counts) for n, rho in rhos.items())]
            )
        if not ((passing := is_confirmed(effects)) & ~confirmed).any():
            return effects, correlations(confirmed, most)
        confirmed |= passing
    return effects, {}


def _has_many_groups(counts: Array) -> bool:
    return bool(counts.sum() ** 2.0 >= _LEAST_GROUPS * np.square(counts, dtype=float).sum() > 0)


def _residuals(totals: Sums, bins: Sums, scorer: Scorer) -> tuple[Array, Array, float]:
    """The rows and the excess error in each bin but NULL, and the variance of one row's error."""
    bins = bins[1:]
    mean = bins.error.sum() / max(bins.mass.sum(), 1)
    variance = float(scorer.squared_deviations(totals)[0]) / max(int(totals.size[0]), 1)
    return bins.size.astype(float), bins.error - mean * bins.mass, variance


def _neighbour_correlation(totals: Sums, bins: Sums, scorer: Scorer) -> float:
    """Of the errors of two rows in adjacent bins."""
    sizes, residuals, variance = _residuals(totals, bins, scorer)
    sizes, residuals = sizes[sizes > 0], residuals[sizes > 0]
    return float(residuals[1:] @ residuals[:-1] / max(sizes[1:] @ sizes[:-1] * variance, 1e-300))
