"""The predicates that learning may pick on each feature, and how long each is to describe.

A description length is -ln of a prior probability, in nats. The priors of one feature add up to at most 1,
and do not depend on the errors. So they serve both to prefer short predicates and to correct p-values for
the choice.
"""

import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from sqlslice.arrays import Array
from sqlslice.backends.requests import Axis
from sqlslice.features.derived import calendar_part, names_an_identifier
from sqlslice.features.feature import MISSING, Feature
from sqlslice.features.fixed_bins import IS_MISSING, IS_PRESENT
from sqlslice.features.predicates import OPEN, Predicate, Rule
from sqlslice.features.rounding import roundest
from sqlslice.profiling.categories import FEW_CATEGORIES
from sqlslice.profiling.fit import least_category_rows

OR_MISSING = 3.0
_FEW_NUMBERS = 5
# A feature with more bins than this is first read in runs of eight.
_COARSE_BINS, _COARSE_SHIFT = 256, 3


class Space:
    """The predicates on one feature."""

    def __init__(self, number: int, feature: Feature) -> None:
        self.number, self.feature = number, feature
        filled = feature.counts > 0
        filled[MISSING] = False
        self.bins = int(filled.sum())
        self.is_per_value = self._has_a_bin_per_value(filled)
        self.is_identifier = (
            feature.kind == "range"
            and feature.use == "any"
            and (feature.column.family == "integer" or self.is_per_value)
            and names_an_identifier(feature.name, self.bins)
        )
        self.has_ranges = feature.kind != "category" and not self.is_identifier and self.bins > 1
        self.members = self._members(filled)  # for each code, whether a set may list it
        self.values = int(self.members.sum())
        self._shares: dict[Axis, Array] = {}
        self.has_missing = bool(feature.counts[MISSING])
        shapes = self.has_missing + self.has_ranges * min(self.bins - 1, 2) + bool(self.values)
        self.shape_length = math.log(max(shapes, 1)) + self.has_missing * 2 * math.exp(-OR_MISSING)

    @cached_property
    def fine(self) -> Axis:
        return Axis(self.number, 0, self.feature.codes)

    @cached_property
    def coarse(self) -> Axis:
        if self.is_per_value or self.feature.kind != "range" or self.feature.codes <= _COARSE_BINS:
            return self.fine
        return Axis(self.number, _COARSE_SHIFT, (self.feature.codes >> _COARSE_SHIFT) + 2)

    def shares(self, axis: Axis) -> Array:
        """Of the table's rows, in each bin of the fine or the coarse axis."""
        if axis not in self._shares:
            counts, run = self.feature.counts, 1 << axis.shift
            self._shares[axis] = np.bincount(
                (np.arange(len(counts)) + run - 1) // run, counts / counts.sum(), axis.bins
            )
        return self._shares[axis]

    @cached_property
    def most_listed(self) -> int:
        """Of a set's values. Many scattered numbers are unreadable, and rarely one cause."""
        if not self.has_ranges or calendar_part(self.feature) in ("hour", "month"):
            return self.values
        return min(max(_FEW_NUMBERS, self.values // 4), self.values)

    @property
    def may_add_missing(self) -> bool:
        return self.has_missing and self.feature.use != "fixed"

    def listable(self, axis: Axis) -> Array:
        """For each bin of the fine or the coarse axis, whether a set may list it."""
        return self.members if self.values else np.zeros(axis.bins, bool)

    @cached_property
    def range_lengths(self) -> tuple[float, ...]:
        """Of a range with so many borders, from 0."""
        choices = math.inf, 2 * (self.bins - 1), self.bins**2 / 2
        return tuple(self.shape_length + math.log(max(count, 1)) for count in choices)

    @cached_property
    def set_lengths(self) -> Array:
        """Of a set that lists so many values, from 0."""
        listed = np.arange(1, self.values + 1)
        choices = np.log((self.values - listed + 1) / listed).cumsum()
        prior = 1 / (4 * listed * (listed + 1)) + 1 / (4 * self.values)
        if self.values == self.bins:  # then a set has a second spelling, by the values that it leaves out
            prior[:-1] = prior[:-1] + prior[-2::-1]
        return np.append(np.inf, self.shape_length + choices - np.log(prior))

    def length(self, predicate: Predicate) -> float:
        if predicate.runs in ((IS_MISSING,), (IS_PRESENT,)):
            return self.shape_length + math.log(2)
        present = predicate.intersection(Predicate(self.number, (IS_PRESENT,)))
        extra = OR_MISSING * (present != predicate)
        (low, _), (_, high) = present.runs[0], present.runs[-1]
        if self.has_ranges and len(present.runs) == 1:
            return extra + self.range_lengths[(low > 1) + (high < self.feature.bins) or 2]
        listed = int((present.mask(self.feature.codes) != (high == OPEN))[self.members].sum())
        return extra + float(
            self.set_lengths[min(max(listed, 1), self.values)] if self.values else math.log(self.bins + 1)
        )

    def is_range_or_value(self, predicate: Predicate) -> bool:
        (low, high), *others = predicate.runs
        if others or low == MISSING:
            return predicate.runs == (IS_MISSING,)
        return self.has_ranges or (low == high and bool(self.members[low]))

    def shortest(self, predicate: Predicate) -> Predicate:
        """As the set of the values that it holds, if that is shorter, or if it is a set cut by a range."""
        held, is_negated = predicate.mask(self.feature.codes), predicate.runs[-1][1] == OPEN
        codes = np.flatnonzero(held & self.members).tolist()
        if self.has_ranges:
            is_set = len(predicate.intersection(Predicate(self.number, (IS_PRESENT,))).runs) > 1
            respelled = is_set and not (is_negated and (held | self.members)[1:].all())
        else:
            respelled = is_negated and self.values == self.bins and len(codes) <= self.values / 2
        if not (respelled and codes):
            return predicate
        return Predicate.of_codes(self.number, codes + [MISSING] * bool(held[MISSING]))

    def roundest_codes(self, after: Array, at_most: Array) -> tuple[Array, Array]:
        """For codes with only empty bins between: the roundest first code of an upper side, and its rank."""
        feature = self.feature
        if feature.kind != "range" or feature.use == "fixed":
            return at_most, np.zeros(len(at_most))
        codes = at_most.copy()
        for place in np.flatnonzero(at_most - after > 1).tolist():
            codes[place] = after[place] + 1 + self._roundness[after[place] - 1 : at_most[place] - 1].argmin()
        return codes, self._roundness[codes - 2]

    @cached_property
    def _roundness(self) -> Array:
        """For each point, the rank of its own roundness."""
        column, points = self.feature.column, np.array(self.feature.points)
        if points.dtype.kind not in "if":
            return np.zeros(len(points))
        points = np.where(
            np.abs(points.astype(float)) < (1e290 if points.dtype.kind == "f" else 2**62), points, 1
        )
        return roundest(column, -column.successor(-points), points)[1]

    def _has_a_bin_per_value(self, filled: Array) -> bool:
        if self.feature.kind == "range":
            return self.feature.use == "any" and bool(self.feature.single_valued[filled].all())
        return not self.feature.counts[self.feature.other]

    def _members(self, filled: Array) -> Array:
        feature = self.feature
        if feature.kind == "category":
            many = bool(feature.counts[feature.other]) or self.bins > FEW_CATEGORIES
            # Whether rarer values have a bin depends on how the rows were read.
            members = filled & (feature.counts >= least_category_rows(int(feature.counts.sum()), True) * many)
            members[feature.other] = False
            self.bins = int(members.sum()) + bool((filled & ~members).any())
            return members
        may_be_codes = feature.use == "any" or calendar_part(feature) is not None
        return filled & (self.is_per_value and may_be_codes and self.bins > 2)


def spaces_of(features: Sequence[Feature]) -> dict[int, Space]:
    """For the features that can split the rows."""
    spaces = (Space(number, feature) for number, feature in enumerate(features) if feature.use != "grouping")
    return {space.number: space for space in spaces if space.bins + space.has_missing > 1}


def coarse_axes(features: Sequence[Feature]) -> list[Axis]:
    """Also of the features that have one value so far."""
    return [
        Space(number, feature).coarse for number, feature in enumerate(features) if feature.use != "grouping"
    ]


def rule_length(rule: Rule, spaces: dict[int, Space], depth: int) -> float:
    """Of a slice among all that have at most `depth` predicates."""
    usable = [predicate for predicate in rule if predicate.feature in spaces]
    columns = math.log(max(math.comb(len(spaces), len(usable)), 1) * max(min(depth, len(spaces)), 1))
    return columns + sum(spaces[predicate.feature].length(predicate) for predicate in usable)
