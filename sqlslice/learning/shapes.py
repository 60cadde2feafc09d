"""The best range and the best set of each of many histograms, whose bins lie end to end in flat arrays."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from sqlslice.arrays import Array, ragged_range
from sqlslice.learning.likelihood import Part, neutral_rate
from sqlslice.learning.space import Space

# The search for a band starts from cuts that lie so many standard deviations above the region's rate.
_BAND_STARTS = np.array([0.08, 0.8])[:, None]
_ITERATIONS = 3
# Each value that a set lists must bring this share of its gain, which keeps sets readable.
_SHARE_PER_VALUE = 0.007
_MOST_LISTED = int(0.5 / _SHARE_PER_VALUE)
# A set lists no value for fewer rows, or a few rows of great mass would be picked out one by one.
LEAST_VALUE_ROWS = 4
# Numbers are more often quantities than codes, so a set of them must be clearly better than a range.
_SHARE_FOR_NUMBER_SETS = 0.1
# Of a sort key, for a bin's place and for its evidence. A request has fewer bins than that.
_KEY_BITS = 22


@dataclass
class Regions:
    """For each histogram, its region and what a predicate must reach in it."""

    whole: Part
    missing: Part
    log_likelihood: Array  # of the whole
    dispersion: Array
    least_rate: Array
    least_rows: int

    def __getitem__(self, rows: Any) -> "Regions":
        own = (self.whole, self.missing, self.log_likelihood, self.dispersion, self.least_rate)
        return Regions(*(each[rows] for each in own), self.least_rows)  # type: ignore[call-arg, arg-type]

    @property
    def present(self) -> Part:
        return self.whole - self.missing

    def gain(self, inside: Part) -> Array:
        valid = (inside.size >= self.least_rows) & (inside.size < self.whole.size)
        valid &= inside.error >= inside.mass * self.least_rate
        gains = inside.log_likelihood + (self.whole - inside).log_likelihood - self.log_likelihood
        return np.where(valid, gains / self.dispersion, -1e9)


class Candidates(NamedTuple):
    """Predicates that hold a run of some order of a histogram's bins, or all bins but those."""

    rows: Array  # the histogram of each
    inside: Part
    net: Array  # the gain, less the description length
    first: Array
    end: Array
    negated: Array

    @classmethod
    def join(cls, parts: Sequence["Candidates"]) -> "Candidates":
        rows, inside, *others = zip(*parts, strict=True)
        return cls(np.concatenate(rows), Part.join(inside), *map(np.concatenate, others))


class Bins:
    """Some bins of each histogram in `rows`, one histogram after another."""

    def __init__(self, bins: Part, places: Array, owner: Array) -> None:
        self.places, self.sums = places, bins[places]
        counts = np.bincount(owner[places])
        self.rows = counts.nonzero()[0]
        self.counts = counts[self.rows]
        self.ends = self.counts.cumsum()
        self.starts = self.ends - self.counts
        self.owner = np.arange(len(self.rows)).repeat(self.counts)  # a place in `rows`


def first_maxima(values: Array, starts: Array, counts: Array) -> Array:
    """The place of the greatest of each run of values."""
    places = (values == np.maximum.reduceat(values, starts).repeat(counts)).nonzero()[0]
    return places[places.searchsorted(starts)]


def best_ranges(bins: Bins, regions: Regions, spaces: Sequence[Space]) -> Candidates:
    """The best range with an open end, and some bands. Places count among the histogram's own bins."""
    running, regions = bins.sums.running(), regions[bins.rows]
    first, end = np.concatenate([_open_ended(bins, running, regions), _bands(bins, running, regions)], axis=1)
    owner = bins.owner[first]
    inside, first, end = running[end] - running[first], first - bins.starts[owner], end - bins.starts[owner]
    lengths = np.array([spaces[row].range_lengths for row in bins.rows.tolist()])
    borders = np.add(first > 0, end < bins.counts[owner], dtype=int)
    net = regions[owner].gain(inside) - lengths[owner, borders]
    return Candidates(bins.rows[owner], inside, net, first, end, np.zeros(len(net), bool))


def _open_ended(bins: Bins, running: Part, regions: Regions) -> tuple[Array, Array]:
    """Tries a border before every bin, and takes the side with the higher errors."""
    below, above = running[:-1] - running[bins.starts.repeat(bins.counts)], running[bins.ends][bins.owner]
    above -= running[:-1]
    is_below = below.error * above.mass > above.error * below.mass
    gains = regions[bins.owner].gain(below.where(is_below, above))
    gains[bins.starts] = -np.inf
    best = first_maxima(gains, bins.starts, bins.counts)
    return np.where(is_below[best], bins.starts, best), np.where(is_below[best], best, bins.ends)


def _bands(bins: Bins, running: Part, regions: Regions) -> tuple[Array, Array]:
    """From each start, the run with the most error above a cut, which then moves to where it is neutral."""
    rate, width, copies = regions.whole.rate, len(bins.owner), len(_BAND_STARTS)
    cut = np.minimum(rate + _BAND_STARTS * np.sqrt(regions.dispersion * rate * (1 - rate)), (1 + rate) / 2)
    offsets = np.arange(copies)[:, None] * width
    starts, counts = (bins.starts + offsets).ravel(), np.concatenate([bins.counts] * copies)
    # Each histogram starts lower than the one before it can reach, so one running minimum serves all.
    steps = np.zeros(width)
    steps[bins.starts] = regions.whole.mass.max() + 1
    for left in reversed(range(_ITERATIONS)):
        excess = bins.sums.error - cut.repeat(bins.counts, axis=1) * bins.sums.mass
        after = (excess - steps).cumsum()
        before = after - excess.ravel()
        lowest = np.minimum.accumulate(before)
        last, lows = first_maxima(after - lowest, starts, counts), (before == lowest).nonzero()[0]
        first = lows[lows.searchsorted(last, "right") - 1].reshape(cut.shape) - offsets
        end = last.reshape(cut.shape) - offsets + 1
        if left:
            cut = neutral_rate(running[end] - running[first], regions.whole)
    return first.ravel(), end.ravel()


def best_sets(bins: Bins, regions: Regions, spaces: Sequence[Space]) -> tuple[Candidates, Array]:
    """A set lists the values that lie most clearly above a cut; a negated set those most clearly below it.

    Also returns the bins' places in the order in which each set lists a run of them.
    """
    spaces, regions, sums = [spaces[row] for row in bins.rows.tolist()], regions[bins.rows], bins.sums
    most = np.minimum(bins.counts, [min(space.most_listed, _MOST_LISTED) for space in spaces])
    owner, step = ragged_range(2 * most)
    listed, negated = (step >> 1) + 1, step & 1 > 0
    first = np.where(negated, bins.starts[owner], bins.ends[owner] - listed)
    lengths = np.concatenate(
        [space.set_lengths[1 : own + 1] for space, own in zip(spaces, most.tolist(), strict=True)]
    ).repeat(2)
    are_numbers = np.array([space.has_ranges for space in spaces])
    kept = 1 - _SHARE_FOR_NUMBER_SETS * are_numbers[owner] - _SHARE_PER_VALUE * listed
    own, starts = regions[owner], 2 * (most.cumsum() - most)
    evidence = (sums.error - regions.whole.rate[bins.owner] * sums.mass) / np.sqrt(
        np.maximum(sums.mass, 1e-9)
    )
    for again in (True, False):
        order = _order_within(bins.owner, evidence)
        running = sums[order].running()
        inside = running[first + listed] - running[first]
        inside = (own.present - inside).where(negated, inside)
        gains = own.gain(inside) * kept
        best = first_maxima(gains - lengths, starts, 2 * most)
        if again:
            evidence = sums.error - neutral_rate(inside[best], regions.whole)[bins.owner] * sums.mass
    gain, first, end = gains[best], first[best], first[best] + listed[best]
    if (are_numbers & (gain > lengths[best])).any():
        # Where the numbers that a set does not list differ too, it has only picked the extremes of a scatter.
        places = np.arange(len(order))
        unlisted = (places < first[bins.owner]) | (places >= end[bins.owner])
        scatter = _overdispersion(sums[order[unlisted]], bins.owner[unlisted], regions.dispersion)
        gain = np.where(are_numbers, gain / scatter, gain)
    found = Candidates(bins.rows, inside[best], gain - lengths[best], first, end, negated[best])
    return found, bins.places[order]


def _order_within(owner: Array, values: Array) -> Array:
    """By owner, by value and by place. Sorting one integer for all three is many times quicker."""
    levels = np.arcsinh(values) * (1 << _KEY_BITS - 7) + (1 << _KEY_BITS - 1)
    keys = (owner << _KEY_BITS | levels.astype(np.int64)) << _KEY_BITS | np.arange(len(owner))
    return np.sort(keys) & (1 << _KEY_BITS) - 1


def _overdispersion(bins: Part, owner: Array, dispersion: Array) -> Array:
    """How many times the rates of each owner's bins vary more than chance explains, at the least."""

    def totals(values: Array | None) -> Array:
        return np.bincount(owner, values, len(dispersion))

    rate, freedom = bins.map(totals).rate, np.maximum(totals(None) - 1, 1)
    variance = np.maximum(bins.mass * (dispersion * rate * (1 - rate))[owner], 1e-9)
    squares = totals((bins.error - rate[owner] * bins.mass) ** 2 / variance)
    return np.maximum(squares / freedom - 2 * np.sqrt(2 / freedom), 1)
