"""How sure the listed slices are, given all that could have been picked, and any groups."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sqlslice.arrays import Array
from sqlslice.backends.binned import Slice
from sqlslice.errors import option
from sqlslice.features.derived import grouped_column
from sqlslice.features.feature import Feature
from sqlslice.learning.groups import correlation, step_down
from sqlslice.learning.histograms import SliceHistograms, by_region, for_groups
from sqlslice.learning.space import rule_length, spaces_of
from sqlslice.measures.score import Scorer
from sqlslice.measures.significance import LEVEL, log_p_values, log_permutation_p_values
from sqlslice.measures.sums import Sums
from sqlslice.search.cache import SliceCache


class Evidence(NamedTuple):
    p_values: Array
    log_hypotheses: Array  # what each slice's own p-value is corrected by
    design_effects: Array
    notes: list[str]

    def of(self, places: Array) -> "Evidence":
        return Evidence(
            self.p_values[places], self.log_hypotheses[places], self.design_effects[places], self.notes
        )


def count_fixed(cache: SliceCache, scorer: Scorer, usable: Array, depth: int) -> float:
    """The logarithm of how many slices on fixed bins the search could have picked, whatever it pruned."""
    eligible = usable & (
        cache.predicates.sizes([feature.counts for feature in cache.features]) >= scorer.support
    )
    by_level = [1.0] + [0.0] * depth
    for choices in np.bincount(cache.predicates.feature[eligible]).tolist():
        by_level[1:] = [same + fewer * choices for same, fewer in zip(by_level[1:], by_level, strict=False)]
        by_level = [min(count, 1e250) for count in by_level]
    return math.log(max(sum(by_level[1:]), 1))


def count_learned(slices: Sequence[Slice], cache: SliceCache, scorer: Scorer) -> Array:
    """The same for learned slices: each one's description length."""
    spaces, depth = spaces_of(cache.features), scorer.depth(len(cache.features))
    return np.array(
        [rule_length(tuple(map(cache.predicates.__getitem__, part)), spaces, depth) for part in slices]
    )


def weigh(
    slices: Sequence[Slice],
    sums: Sums,
    log_hypotheses: Array,
    scorer: Scorer,
    features: Sequence[Feature],
    histograms: SliceHistograms | None,
    group_given: bool = False,
    reported: Sums | None = None,
) -> Evidence:
    """With histograms of these slices, their clipped errors are tested too, and groups are allowed for."""
    alone, effects = (
        log_p_values(sums, scorer, reported) if len(slices) else np.zeros(0),
        np.ones(len(slices)),
    )
    rhos: dict[int, float] = {}
    if histograms and slices:
        order = [histograms.slices.index(part) for part in slices]
        everyone, (_, clip) = len(histograms.slices), histograms.summands.clip or (0, math.inf)
        if scorer.summands.measure.is_plain and clip < scorer.max_mean and scorer.options.learn:
            # A few huge errors make the first test weak. A second test doubles the chance of a false alarm.
            clipped = histograms.now.totals[-everyone:][order]
            alone, log_hypotheses = (
                np.minimum(alone, log_permutation_p_values(clipped, scorer, clip)),
                log_hypotheses + math.log(2),
            )
        if histograms.groups:
            parts, sizes = for_groups(
                by_region(histograms.regions, histograms.now), everyone, histograms.groups
            )

            def is_confirmed(effects: Array) -> Array:
                return np.isin(
                    np.arange(everyone),
                    np.compress(log_hypotheses + alone / effects[order] <= math.log(LEVEL), order),
                )

            effects, rhos = step_down(parts, sizes, is_confirmed, features, scorer, group_given)
            effects = effects[order]
    p_values = np.exp(np.minimum(log_hypotheses + alone / effects, 0))
    return Evidence(p_values, log_hypotheses, effects, _notes([features[number] for number in rhos]))


def table_design_effect(
    histograms: SliceHistograms | None, features: Sequence[Feature], scorer: Scorer, group_given: bool
) -> float:
    """Of the whole table's mean error, from the groups in the rows outside the histograms' slices."""
    if not (histograms and histograms.groups):
        return 1.0
    regions = by_region(histograms.regions, histograms.now)
    totals, bins = regions[-len(histograms.slices) - 1]
    found = [correlation(features[number], totals, own, scorer) for number, own in bins.items()]
    return 1 + max([0.0, *(own.inflation for own in found if group_given or own.is_clear)])


def _notes(groups: Sequence[Feature]) -> list[str]:
    if not groups:
        return []
    names = " or ".join(
        repr(grouped_column(group)) + " (by day)" * ("AS DATE)" in group.column.sql) for group in groups
    )
    return [
        f"Rows with the same {names} are taken as a group, whose errors go together, and the p-values and "
        f"intervals allow for that. {option('group', False)} takes all rows as independent."
    ]
