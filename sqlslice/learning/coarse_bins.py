"""A feature's codes in at most four bins, for the exhaustive search that finds seeds."""

from collections.abc import Iterator
from typing import Protocol

import numpy as np

from sqlslice.arrays import Array
from sqlslice.features.feature import MISSING
from sqlslice.features.fixed_bins import IS_PRESENT
from sqlslice.features.predicates import Predicate
from sqlslice.learning.space import Space
from sqlslice.learning.statistics import Split

# The runs of four bins, short of all. Fewer bins, or single values, take the first few.
RUNS = ((0, 0), (1, 1), (2, 2), (3, 3), (0, 1), (1, 2), (2, 3), (0, 2), (1, 3))
_VALUES = 3
# Categories whose errors lie within so many standard errors of the mean keep their order, so that noise does
# not sort them into bins that differ.
_CLEAR_Z = 3


class CoarseBins(Protocol):
    space: Space
    runs: int  # how many of RUNS are its predicates

    def bin_of_code(self) -> Array: ...

    def predicate(self, run: int) -> Predicate: ...

    def span(self, run: int) -> tuple[float, float]:
        """Where its rows start and end in the feature's order, as shares of all rows."""


def bits(runs: int) -> int:
    """That the number of a bin takes."""
    return 1 if runs <= 2 else 2


class QuantileBins:
    """About equally full bins along an order of the codes: their own from NULL up, or that of the errors."""

    def __init__(self, space: Space, split: Split, bins: int) -> None:
        """`split` is that of the whole table."""
        self.space, counts = space, space.feature.counts
        self._order = counts.nonzero()[0]
        if space.values and not space.has_ranges:
            sums, z = split.bins_and_z()
            keys = np.where(z > _CLEAR_Z, sums.rate, np.where(z < -_CLEAR_Z, sums.rate - 1, 0))
            self._order = np.array(
                sorted(self._order.tolist(), key=lambda code: (keys[code], *self._name(code)))
            )
        self._shares, count = np.append(0, counts[self._order].cumsum() / counts.sum()), len(self._order)
        cuts = list(range(1, count))
        if count > bins:
            cuts = sorted(
                {int(np.abs(self._shares[1:-1] - step / bins).argmin()) + 1 for step in range(1, bins)}
            )
        self.runs = 2 if len(cuts) < 2 else len(RUNS)
        # Where each of four bins starts in the order, and where the last ends.
        self._starts = [0, *cuts, *[count] * (4 - len(cuts))]

    def bin_of_code(self) -> Array:
        bins = np.zeros(self.space.feature.codes, np.uint8)
        bins[self._order] = np.arange(4).repeat(np.diff(self._starts))
        return bins

    def predicate(self, run: int) -> Predicate:
        first, end = self._places(run)
        if not self.space.has_ranges or self._order[end - 1] == MISSING:
            return Predicate.of_codes(self.space.number, self._order[first:end].tolist())
        codes = self._border(first), self._border(end) - 1
        return Predicate(self.space.number, (IS_PRESENT if codes == (1, self.space.feature.bins) else codes,))

    def span(self, run: int) -> tuple[float, float]:
        first, end = self._places(run)
        return self._shares[first], self._shares[end]

    def lumped_values(self, least_rows: int) -> Iterator["ValueBins"]:
        """The categories with so many rows that share a bin with others."""
        space, sizes = self.space, np.diff(self._starts)
        large = space.members[self._order] & (space.feature.counts[self._order] >= least_rows)
        places = np.flatnonzero(large & (sizes.repeat(sizes) > 1) & (not space.has_ranges))
        for own in np.split(places, range(_VALUES, len(places), _VALUES)) if len(places) else ():
            yield ValueBins(
                space, self._order[own], np.stack([self._shares[own], self._shares[own + 1]], axis=1)
            )

    def _places(self, run: int) -> tuple[int, int]:
        return self._starts[RUNS[run][0]], self._starts[RUNS[run][1] + 1]

    def _border(self, place: int) -> int:
        """The first code of a range that starts at this place of the order."""
        if place == len(self._order):
            return self.space.feature.other
        if not place or self._order[place - 1] == MISSING:
            return min(int(self._order[place]), 1)
        return int(self.space.roundest_codes(*self._order[place - 1 : place + 1, None])[0][0])

    def _name(self, code: int) -> tuple:
        """Sorts values in a way that does not depend on how the rows were read."""
        return (
            (1, self.space.feature.value_of(code)) if self.space.members[code] else (2 * (code != MISSING),)
        )


class ValueBins:
    """A bin for each of up to three categories, and one for all others."""

    runs = _VALUES

    def __init__(self, space: Space, codes: Array, spans: Array) -> None:
        self.space, self._codes, self._spans = space, codes, spans

    def bin_of_code(self) -> Array:
        bins = np.full(self.space.feature.codes, _VALUES, np.uint8)
        bins[self._codes] = np.arange(len(self._codes))
        return bins

    def predicate(self, run: int) -> Predicate:
        return Predicate.of_codes(self.space.number, [int(self._codes[run])])

    def span(self, run: int) -> tuple[float, float]:
        return self._spans[run, 0], self._spans[run, 1]
