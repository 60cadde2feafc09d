"""Finds the features that may group the rows, and drops from rules what the groups explain."""

from collections.abc import Sequence

import numpy as np

from sqlslice.backends.requests import Axis, Region
from sqlslice.features.derived import grouped_column, names_an_identifier
from sqlslice.features.feature import Feature
from sqlslice.features.predicates import Predicate, Rule
from sqlslice.learning import groups
from sqlslice.learning.growth import Growth, without
from sqlslice.learning.histograms import by_region, for_groups, regions_for
from sqlslice.learning.likelihood import gain
from sqlslice.learning.statistics import RegionStatistics
from sqlslice.measures.score import Scorer


class GroupedRules:
    def __init__(
        self,
        features: Sequence[Feature],
        statistics: RegionStatistics,
        scorer: Scorer,
        group: str | bool | None,
    ) -> None:
        """Also reads the whole table's coarse histograms, which serve both this and the seeds."""
        self._features, self._statistics, self._scorer, self._given = (
            features,
            statistics,
            scorer,
            bool(group),
        )
        axes, coarse = groups.group_axes(features, statistics.spaces, group), set(statistics.coarse)
        wanted = [(Region(), statistics.coarse), (Region(), [axis for axis in axes if axis not in coarse])]
        sums = statistics.read(wanted)
        statistics.find_splits(wanted[:1], sums)
        (totals, own), (_, hashed) = by_region(wanted, sums)
        whole = totals, {**own, **hashed}
        self.suspects = axes if group else groups.suspects(axes, whole, features, statistics.spaces, scorer)
        # The identifiers that group the rows, and of which a rule has listed values.
        self.listed_identifiers: set[int] = set()

    def allow_for_groups(self, rules: list[Rule], growth: Growth) -> list[Rule]:
        """Drop each predicate that chance explains once the rows of a group count as fewer."""
        rhos = self._correlations(rules, growth)
        names = {grouped_column(self._features[own]) for own in rhos}
        self.listed_identifiers = {
            space.number
            for space in (self._statistics.spaces[each.feature] for rule in rules for each in rule)
            if not space.has_ranges
            and space.feature.name in names
            and (self._given or names_an_identifier(space.feature.name, space.bins))
        }
        axes = [axis for axis in self.suspects if rhos.get(axis.feature)]
        pending, settled = (rules, []) if axes else ([], rules)
        while pending:
            weakest = self._weakest_predicates(pending, axes, rhos, growth.threshold)
            weak = list(zip(pending, weakest, strict=True))
            settled += [rule for rule, predicate in weak if predicate is None]
            shorter = [rest for rule, each in weak if each and (rest := without(rule, each.feature))]
            pending = list(
                dict.fromkeys(filter(None, growth.grow([Region(rule) for rule in shorter], extend=False)))
            )
        return list(dict.fromkeys(settled))

    def _correlations(self, rules: list[Rule], growth: Growth) -> dict[int, float]:
        """Rho for each feature that groups the rows outside the confirmed rules."""
        if not (rules and self.suspects):
            return {}
        wanted = regions_for(rules, [], self.suspects)
        parts, sizes = for_groups(by_region(wanted, self._statistics.read(wanted)), len(rules), self.suspects)
        gains, lengths = np.array([growth.gain_and_length(Region(rule)) for rule in rules]).T
        return groups.step_down(
            parts, sizes, lambda effects: gains / effects > lengths, self._features, self._scorer, self._given
        )[1]

    def _weakest_predicates(
        self, rules: list[Rule], axes: list[Axis], rhos: dict[int, float], threshold: float
    ) -> list[Predicate | None]:
        """For each rule, the predicate with the least gain after the design effect, unless that suffices."""
        statistics = self._statistics
        regions = dict.fromkeys(
            Region(without(rule, own)) for rule in rules for own in (-1, *(each.feature for each in rule))
        )
        wanted = [(rows, axes) for rows in regions]
        bins = {
            rows: own
            for rows, (_, own) in zip(regions, by_region(wanted, statistics.read(wanted)), strict=True)
        }

        def net(rule: Rule, predicate: Predicate) -> float:
            rows, parent = Region(rule), Region(without(rule, predicate.feature))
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
        return [predicate if least <= threshold else None for least, predicate in nets]
