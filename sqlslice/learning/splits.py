"""The best predicate on a feature within a region, from its histogram. Many are searched at once."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from sqlslice.arrays import Array
from sqlslice.backends.requests import Axis
from sqlslice.features.fixed_bins import IS_MISSING, IS_PRESENT
from sqlslice.features.predicates import Predicate
from sqlslice.learning.likelihood import Part
from sqlslice.learning.shapes import (
    LEAST_VALUE_ROWS,
    Bins,
    Candidates,
    Regions,
    best_ranges,
    best_sets,
    first_maxima,
)
from sqlslice.learning.space import OR_MISSING, Space

# A border moves to a rounder one if that costs less than this gain, and this share of the rows. The true
# border lies within that gain of the best one in 95% of cases.
_ROUNDING_GAIN, _ROUNDING_SHARE = 3.7, 0.03
_NULLS, _RANGE, _SET = range(3)


class Splits:
    """The best predicate of each histogram, its `net` gain after its description length, and its rows."""

    def __init__(self, spaces: Sequence[Space], axes: Sequence[Axis], bins: Part, regions: Regions) -> None:
        """`bins` are those of all histograms in a row, and `regions` has one for each histogram."""
        self._spaces, self._axes, self._bins, self._regions = spaces, axes, bins, regions
        widths = np.array([axis.bins for axis in axes])
        self._starts, owner = widths.cumsum() - widths, np.arange(len(axes)).repeat(widths)
        self._filled = bins.size > 0
        self._filled[self._starts] = False
        shapes = {_NULLS: self._nulls()}
        ordered = np.array([space.has_ranges for space in spaces])
        if len(places := (self._filled & ordered.repeat(widths)).nonzero()[0]):
            shapes[_RANGE] = best_ranges(Bins(bins, places, owner), regions, spaces)
        members = np.concatenate([space.listable(axis) for space, axis in zip(spaces, axes, strict=True)])
        if len(places := (members & (bins.size >= LEAST_VALUE_ROWS)).nonzero()[0]):
            shapes[_SET], self._by_evidence = best_sets(Bins(bins, places, owner), regions, spaces)
        self._choose(shapes)

    def predicate(self, row: int) -> Predicate:
        feature, shape, first, end = (
            self._spaces[row].number,
            self._shape[row],
            self._first[row],
            self._end[row],
        )
        if shape == _NULLS:
            return Predicate(feature, (IS_PRESENT if self._negated[row] else IS_MISSING,))
        if shape == _RANGE:
            runs: Sequence[tuple[int, int]] = [self._run(row)]
        else:
            codes = (self._by_evidence[first:end] - self._starts[row]).tolist()
            listed = Predicate.of_codes(feature, codes + [0] * bool(self._negated[row]))
            runs = (listed.complement() if self._negated[row] else listed).runs
        return Predicate.of_runs(feature, [*runs, *[IS_MISSING] * bool(self._or_missing[row])])

    @cached_property
    def concentrations(self) -> list[float]:
        """How many times as likely as in the whole table two of the region's rows are to share a bin."""
        table = np.concatenate(
            [space.shares(axis) for space, axis in zip(self._spaces, self._axes, strict=True)]
        )
        pairs = np.add.reduceat(
            self._bins.size * (self._bins.size - 1) / np.maximum(table, 1e-12), self._starts
        )
        return (pairs / np.maximum(self._regions.whole.size**2, 1)).tolist()

    def bins_and_z(self, row: int) -> tuple[Part, Array]:
        """A histogram's bins, and how many standard errors the rate of each lies above the region's."""
        bins, region = self._bins[self._starts[row] :][: self._axes[row].bins], self._regions[row]
        rate = region.whole.rate
        return bins, (bins.rate - rate) * np.sqrt(bins.mass / (region.dispersion * rate * (1 - rate)))

    def _nulls(self) -> Candidates:
        """`is missing` or `is present`, whichever has the higher errors."""
        regions, rows = self._regions, np.arange(len(self._axes))
        negated = regions.missing.error <= regions.missing.mass * regions.whole.rate
        inside = regions.present.where(negated, regions.missing)
        lengths = np.array([space.shape_length for space in self._spaces]) + np.log(2)
        return Candidates(rows, inside, regions.gain(inside) - lengths, rows, rows, negated)

    def _choose(self, shapes: dict[int, Candidates]) -> None:
        """Take each histogram's best candidate, with NULL if that is clearly better."""
        rows, inside, net, first, end, negated = Candidates.join(list(shapes.values()))
        shape = np.repeat(list(shapes), [len(own.rows) for own in shapes.values()])
        or_missing = np.zeros(len(rows), bool)
        if self._regions.missing.size.any():
            regions, may_add = self._regions[rows], np.array([own.may_add_missing for own in self._spaces])
            extra = regions.gain(wider := inside + regions.missing) - regions.gain(inside) - OR_MISSING
            or_missing = (extra > 0) & (net > 0) & (shape != _NULLS) & may_add[rows]
            net, inside = net + extra * or_missing, wider.where(or_missing, inside)
        order, counts = rows.argsort(kind="stable"), np.bincount(rows)
        best = order[first_maxima(net[order], counts.cumsum() - counts, counts)]
        self.net, self.inside = net[best], inside[best]
        self._shape, self._first, self._end = shape[best], first[best], end[best]
        self._negated, self._or_missing = negated[best], or_missing[best]

    def _run(self, row: int) -> tuple[int, int]:
        """The codes of a range. On fine bins, each border is the roundest that is about as good."""
        space, (_, shift, width), start = self._spaces[row], self._axes[row], self._starts[row]
        codes = self._filled[start : start + width].nonzero()[0]
        first, end, last_code = self._first[row], self._end[row], space.feature.bins
        if shift:
            low, high = (codes[first] - 1 << shift) + 1, min(codes[end - 1] << shift, last_code)
            return int(low) if first else 1, int(high) if end < len(codes) else last_code
        if first + 1 == end and space.is_per_value and space.feature.use != "learning":
            return int(codes[first]), int(codes[first])
        running = self._bins[start + codes].running()

        def rounded(place: int, other: int) -> tuple[int, int]:
            """The place of a border, and the first code above it."""
            size, reach = (
                running.size[place],
                _ROUNDING_SHARE * abs(running.size[place] - running.size[other]),
            )
            low, high = running.size.searchsorted((size - reach - 1e-6, size + reach + 1e-6)).tolist()
            places = np.arange(max(low, 1), min(high, len(codes)))
            if len(places) > 1:
                near, far = running[places], running[other]
                gains = self._regions[row].gain(near - far if place > other else far - near)
                good = gains >= gains[place - places[0]] - _ROUNDING_GAIN
                places, gains = places[good], gains[good]
            above, ranks = space.roundest_codes(codes[places - 1], codes[places])
            best = np.lexsort([-gains, ranks])[0] if len(places) > 1 else 0
            return int(places[best]), int(above[best])

        first, low = rounded(first, end) if first else (0, 1)
        end, above = rounded(end, first) if end < len(codes) else (end, last_code + 1)
        if space.feature.kind == "value":  # its ranges end at values that occur
            return low, int(codes[end - 1]) if end < len(codes) else last_code
        return low, above - 1
