"""The best predicate on a feature within a region, from its histogram. Many histograms are searched at once.

Arrays have a row for each histogram and a column for each of its bins that holds rows, padded with zeros.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from sqlslice.arrays import Array, ragged_range
from sqlslice.backends.requests import Axis
from sqlslice.features.fixed_bins import IS_MISSING, IS_PRESENT
from sqlslice.features.predicates import Predicate
from sqlslice.learning.likelihood import Part, neutral_rate
from sqlslice.learning.space import OR_MISSING, Space

# The search for a band starts from cuts that lie so many standard deviations above the region's rate.
_BAND_STARTS = np.array([0.03, 0.25, 1.0])[:, None, None]
_ITERATIONS = 3
# Each value that a set lists must bring this share of its gain, which keeps sets readable.
_SHARE_PER_VALUE = 0.007
# A set lists no value for fewer rows, or a few rows of great mass would be picked out one by one.
_LEAST_VALUE_ROWS = 4
# Numbers are more often quantities than codes, so a set of them must be clearly better than a range.
_SHARE_FOR_NUMBER_SETS = 0.1
# A border moves to a rounder one if that costs less than this gain, and this share of the rows. The true
# border lies within that gain of the best one in 95% of cases.
_ROUNDING_GAIN, _ROUNDING_SHARE = 3.7, 0.03
# Histograms are padded to the next of these widths.
_WIDTHS = (48, 320)


@dataclass(frozen=True)
class Regions:
    """For each histogram, its region and what a predicate must reach in it."""

    whole: Part
    missing: Part
    dispersion: Array
    least_rate: Array
    least_rows: int

    def __getitem__(self, rows: Array) -> "Regions":
        return Regions(
            self.whole[rows],
            self.missing[rows],
            self.dispersion[rows],
            self.least_rate[rows],
            self.least_rows,
        )

    def gain(self, inside: Part) -> Array:
        valid = (inside.size >= self.least_rows) & (inside.size < self.whole.size)
        valid &= inside.error >= inside.mass * self.least_rate
        gains = inside.log_likelihood + (self.whole - inside).log_likelihood - self._log_likelihood
        return np.where(valid, gains / self.dispersion, -1e9)

    @cached_property
    def _log_likelihood(self) -> Array:
        return self.whole.log_likelihood


class _Best(NamedTuple):
    """For each histogram, the best candidate of one shape."""

    net: Array  # its gain, less its description length
    inside: Part
    first: Array  # of a range, the places of its first bin and of the one after its last
    second: Array  # of a set, whether it is negated and how many values it lists


class Splits:
    """The best predicate of each histogram, and its `net` gain."""

    def __init__(self, spaces: Sequence[Space], axes: Sequence[Axis], bins: Part, regions: Regions) -> None:
        """`bins` are those of all histograms in a row, and `regions` has a column of one for each."""
        self._spaces, self._axes, self._bins, self._regions = spaces, axes, bins, regions
        widths = np.array([axis.bins for axis in axes])
        self._starts, self._owner = widths.cumsum() - widths, np.repeat(np.arange(len(axes)), widths)
        alone = [regions.missing, regions.whole - regions.missing]
        lengths = np.array([space.shape_length + np.log(2) for space in spaces])
        nets = np.hstack([regions.gain(part) for part in alone]) - lengths[:, None]
        self.net = nets.max(axis=1)
        self._shape = np.where(nets.argmax(axis=1), "present", "missing")
        self.inside = _stacked(alone)[nets.argmax(axis=1), np.arange(len(axes)), 0]  # of each best predicate
        self._first, self._second = np.zeros((2, len(axes)), int)
        self._or_missing = np.zeros(len(axes), bool)
        self._orders: dict[int, Array] = {}
        self._search_ranges()
        self._search_sets()

    def predicate(self, row: int) -> Predicate:
        space, shape = self._spaces[row], self._shape[row]
        if shape in ("missing", "present"):
            return Predicate(space.number, (IS_MISSING if shape == "missing" else IS_PRESENT,))
        if shape == "range":
            runs = [self._run(row)]
        else:
            listed = Predicate.of_codes(space.number, self._orders[row][: self._second[row]].tolist())
            runs = list(
                (
                    Predicate.of_runs(0, [IS_MISSING, *listed.runs]).complement()
                    if self._first[row]
                    else listed
                ).runs
            )
        return Predicate.of_runs(space.number, runs + [IS_MISSING] * bool(self._or_missing[row]))

    @cached_property
    def concentrations(self) -> list[float]:
        """How many times as likely as in the whole table two of the region's rows are to share a bin."""
        table = np.concatenate(
            [space.shares(axis) for space, axis in zip(self._spaces, self._axes, strict=True)]
        )
        pairs = np.add.reduceat(
            self._bins.size * (self._bins.size - 1) / np.maximum(table, 1e-12), self._starts
        )
        return (pairs / np.maximum(self._regions.whole.size[:, 0] ** 2, 1)).tolist()

    @cached_property
    def _filled(self) -> Array:
        filled = self._bins.size > 0
        filled[self._starts] = False
        return filled

    def _padded(self, chosen: Array) -> Iterator[tuple[Array, Part, Array]]:
        """The histograms that have chosen bins, by width: their rows, those bins, and the bins' codes."""
        places = np.flatnonzero(chosen)
        counts = np.bincount(self._owner[places], minlength=len(self._axes))
        firsts, classes = counts.cumsum() - counts, np.searchsorted(_WIDTHS, counts)
        for width in np.unique(classes[counts > 0]):
            rows = np.flatnonzero((classes == width) & (counts > 0))
            owners, steps = ragged_range(counts[rows])
            index = np.full((len(rows), counts[rows].max()), -1)
            index[owners, steps] = places[firsts[rows][owners] + steps]
            present = index >= 0
            yield (
                rows,
                self._bins.map(lambda values, index=index, present=present: values[index] * present),
                index - self._starts[rows, None],
            )

    def _keep(self, rows: Array, shape: str, best: _Best) -> Array:
        """Take the candidates that beat those so far, each with NULL if that is clearly better."""
        regions = self._regions[rows]
        extra = np.zeros(len(rows))
        if regions.missing.size.any():
            extra = (regions.gain(best.inside + regions.missing) - regions.gain(best.inside))[
                :, 0
            ] - OR_MISSING
        or_missing = (extra > 0) & (best.net > 0) & [self._spaces[row].may_add_missing for row in rows]
        better = (net := best.net + extra * or_missing) > self.net[rows]
        kept = rows[better]
        self.net[kept], self._shape[kept], self._or_missing[kept] = net[better], shape, or_missing[better]
        self._first[kept], self._second[kept] = best.first[better], best.second[better]
        inside = (best.inside + regions.missing.map(lambda values: values * or_missing[:, None]))[better, 0]
        self.inside.size[kept], self.inside.mass[kept], self.inside.error[kept] = (
            inside.size,
            inside.mass,
            inside.error,
        )
        return np.flatnonzero(better)

    def _search_ranges(self) -> None:
        ordered = np.array([space.has_ranges for space in self._spaces])
        for rows, bins, _ in self._padded(self._filled & ordered[self._owner]):
            lengths = np.array(
                [[self._spaces[row].range_length(borders) for borders in (1, 2)] for row in rows]
            )
            self._keep(rows, "range", _best_ranges(bins, self._regions[rows], lengths))

    def _search_sets(self) -> None:
        members = [
            space.members if space.values else np.zeros(axis.bins, bool)
            for space, axis in zip(self._spaces, self._axes, strict=True)
        ]
        for rows, bins, codes in self._padded(self._filled & np.concatenate(members)):
            spaces, lengths = [self._spaces[row] for row in rows], np.full(codes.shape, np.inf)
            for own, space in zip(lengths, spaces, strict=True):
                own[: space.most_listed] = space.set_lengths[1 : min(len(own), space.most_listed) + 1]
            are_numbers = np.array([[space.has_ranges] for space in spaces])
            best, orders = _best_sets(bins, self._regions[rows], lengths, are_numbers)
            for place in self._keep(rows, "set", best):
                self._orders[rows[place]] = codes[place, orders[place]]

    def _run(self, row: int) -> tuple[int, int]:
        """The codes of a range. On fine bins, each border is the roundest that is about as good."""
        space, (_, shift, width), start = self._spaces[row], self._axes[row], self._starts[row]
        codes = np.flatnonzero(self._filled[start : start + width])
        first, end, last_code = self._first[row], self._second[row], space.feature.bins
        if shift:
            low, high = (codes[first] - 1 << shift) + 1, min(codes[end - 1] << shift, last_code)
            return int(low) if first else 1, int(high) if end < len(codes) else last_code
        running, regions = _running(self._bins[start + codes]), self._regions[np.array([row])]
        if first + 1 == end and space.is_per_value and space.feature.use != "learning":
            return int(codes[first]), int(codes[first])

        def rounded(place: int, other: int) -> tuple[int, int]:
            """The place of a border, and the first code above it."""
            places = np.arange(1, len(codes))
            moved = np.abs(running.size[places] - running.size[place])
            near = moved <= _ROUNDING_SHARE * abs(running.size[place] - running.size[other])
            if len(places := places[near]) == 1:
                return place, int(space.roundest_codes(codes[places - 1], codes[places])[0][0])
            inside = running[places] - running[other] if place > other else running[other] - running[places]
            gains = regions.gain(inside)[0]
            good = gains >= gains[places == place] - _ROUNDING_GAIN
            above, ranks = space.roundest_codes(codes[places[good] - 1], codes[places[good]])
            best = np.lexsort([-gains[good], ranks])[0]
            return int(places[good][best]), int(above[best])

        first, low = rounded(first, end) if first else (0, 1)
        end, above = rounded(end, first) if end < len(codes) else (end, last_code + 1)
        if space.feature.kind == "value":  # its ranges end at values that occur
            return low, int(codes[end - 1]) if end < len(codes) else last_code
        return low, above - 1


def _stacked(parts: Sequence[Part]) -> Part:
    return Part(*(np.stack([getattr(part, name) for part in parts]) for name in ("size", "mass", "error")))


def _running(bins: Part) -> Part:
    """The totals of the bins before each place."""
    return bins.map(
        lambda values: np.concatenate([np.zeros((*values.shape[:-1], 1)), values.cumsum(axis=-1)], axis=-1)
    )


def _best_ranges(bins: Part, regions: Regions, lengths: Array) -> _Best:
    """Every open-ended range is tried. A band is the run with the most error above a moving cut."""
    running, rows = _running(bins), np.arange(len(lengths))[:, None]
    count, below = np.count_nonzero(bins.size, axis=1)[:, None], running[:, 1:]
    inner = np.arange(1, bins.size.shape[1] + 1) < count
    lower, upper = (
        np.where(inner, regions.gain(side), -np.inf).argmax(axis=1)[:, None] + 1
        for side in (below, running[:, -1:] - below)
    )
    rate = regions.whole.rate
    cut = np.minimum(rate + _BAND_STARTS * np.sqrt(regions.dispersion * rate * (1 - rate)), (1 + rate) / 2)
    for _ in range(_ITERATIONS):
        excess = running.error - cut * running.mass
        lowest = np.minimum.accumulate(excess, axis=2)
        end = (excess - lowest).argmax(axis=2)[..., None]
        first = (excess == np.take_along_axis(lowest, end, 2)).argmax(axis=2)[..., None]
        cut = np.where(
            end > first, neutral_rate(running[rows, end] - running[rows, first], regions.whole), cut
        )
    first, end = np.hstack([0 * lower, upper, *first]), np.hstack([lower, count, *end])
    inside, borders = running[rows, end] - running[rows, first], (first > 0).astype(int) + (end < count)
    nets = np.where(borders > 0, regions.gain(inside) - lengths[rows, borders - 1], -np.inf)
    best = rows, nets.argmax(axis=1)[:, None]
    return _Best(nets[best][:, 0], inside[best], first[best][:, 0], end[best][:, 0])


def _best_sets(bins: Part, regions: Regions, lengths: Array, are_numbers: Array) -> tuple[_Best, Array]:
    """A set lists the values that lie most clearly above a cut; a negated set those most clearly below it.

    Also returns the order of each histogram's bins of which the best set lists the first.
    """
    rows, width = np.arange(len(lengths)), lengths.shape[1]
    sign, padding = np.array([1, -1])[:, None, None], bins.size == 0
    kept = 1 - _SHARE_FOR_NUMBER_SETS * are_numbers - _SHARE_PER_VALUE * np.arange(1, width + 1)
    evidence = (bins.error - regions.whole.rate * bins.mass) / np.sqrt(np.maximum(bins.mass, 1e-9))
    longest, present = min(width, int(0.5 / _SHARE_PER_VALUE)), regions.whole - regions.missing
    too_few = bins.size < _LEAST_VALUE_ROWS
    beyond = np.sort(too_few, axis=1)[:, :longest]
    for _ in range(2):
        order = np.argsort(np.where(too_few, np.inf, -sign * evidence), axis=2, kind="stable")[..., :longest]
        listed = bins[rows[:, None], order].map(lambda values: values.cumsum(axis=2))
        inside = present.map(lambda values: values * (sign < 0)) + listed.map(lambda values: values * sign)
        nets = np.where(beyond, -np.inf, regions.gain(inside) * kept[:, :longest] - lengths[:, :longest])
        negated, place = np.divmod(nets.swapaxes(0, 1).reshape(len(rows), -1).argmax(axis=1), longest)
        best = inside[negated[:, None], rows[:, None], place[:, None]]
        evidence = bins.error - neutral_rate(best, regions.whole) * bins.mass
    # Where the numbers that a set does not list differ too, it has only picked the extremes of their scatter.
    order, unlisted = order[negated, rows], ~padding
    unlisted[rows[:, None], order] &= np.arange(longest) > place[:, None]
    scatter = np.where(
        are_numbers[:, 0], _overdispersion(bins.map(lambda values: values * unlisted), regions), 1
    )
    length = lengths[rows, place]
    return _Best((nets[negated, rows, place] + length) / scatter - length, best, negated, place + 1), order


def _overdispersion(bins: Part, regions: Regions) -> Array:
    """How many times the bins' rates vary more than chance explains, at the least."""
    count, rate = (
        np.count_nonzero(bins.size, axis=1),
        bins.map(lambda values: values.sum(axis=1, keepdims=True)).rate,
    )
    variance = np.maximum(bins.mass * regions.dispersion * rate * (1 - rate), 1e-9)
    freedom = np.maximum(count - 1, 1)
    return np.maximum(
        ((bins.error - rate * bins.mass) ** 2 / variance).sum(axis=1) / freedom - 2 * np.sqrt(2 / freedom), 1
    )
