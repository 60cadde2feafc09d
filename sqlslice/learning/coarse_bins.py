"""A feature's codes in two or four bins, for the exhaustive search that finds seeds."""

import numpy as np

from sqlslice.arrays import Array
from sqlslice.features.feature import MISSING
from sqlslice.features.predicates import Predicate
from sqlslice.learning.space import Space
from sqlslice.learning.statistics import Split

# The runs of four bins, short of all. The first two are also the runs of two bins.
RUNS = ((0, 0), (1, 1), (2, 2), (3, 3), (0, 1), (1, 2), (2, 3), (0, 2), (1, 3))
# Categories whose errors lie within so many standard errors of the mean keep their order, so that noise does
# not sort them into bins that differ.
_CLEAR_Z = 3


class CoarseBins:
    """About equally full bins along an order of the codes: their own from NULL up, or that of the errors."""

    def __init__(self, space: Space, split: Split, bins: int) -> None:
        """`split` is that of the whole table."""
        self.space, counts = space, space.feature.counts
        self._order = counts.nonzero()[0]
        if space.values and not space.has_ranges:
            rates, z = split.rates_and_z()
            keys = np.where(z > _CLEAR_Z, rates, np.where(z < -_CLEAR_Z, rates - 1, 0))
            self._order = np.array(
                sorted(self._order.tolist(), key=lambda code: (keys[code], *self._name(code)))
            )
        shares = counts[self._order].cumsum() / counts.sum()
        cuts: range | list[int] = range(len(shares) - 1)
        if len(shares) > bins:
            cuts = sorted({int(np.abs(shares[:-1] - step / bins).argmin()) for step in range(1, bins)})
        self.bits = 1 if len(cuts) < 2 else 2
        # Where each of four bins starts, in the order and as a share of the rows, and where the last ends.
        self._starts = [0, *(cut + 1 for cut in cuts), *[len(shares)] * (4 - len(cuts))]
        self.shares = np.append(0, shares)[self._starts]

    def bin_of_code(self) -> Array:
        bins = np.zeros(self.space.feature.codes, np.uint8)
        bins[self._order] = np.arange(4).repeat(np.diff(self._starts))
        return bins

    def predicate(self, low: int, high: int) -> Predicate:
        """Of a run of bins."""
        space, first, end = self.space, self._starts[low], self._starts[high + 1]
        codes = self._order[first:end]
        if not space.has_ranges or codes[-1] == MISSING:
            return Predicate.of_codes(space.number, codes.tolist())

        def border(place: int) -> int:
            """The first code of the bin that starts there."""
            if place == len(self._order) or not place or self._order[place - 1] == MISSING:
                return space.feature.other if place == len(self._order) else min(int(self._order[place]), 1)
            return int(
                space.roundest_codes(self._order[place - 1 : place], self._order[place : place + 1])[0][0]
            )

        return Predicate(space.number, ((border(first), border(end) - 1),))

    def _name(self, code: int) -> tuple:
        """Sorts values in a way that does not depend on how the rows were read."""
        return (
            (1, self.space.feature.value_of(code))
            if self.space.members[code]
            else (0 if code == MISSING else 2,)
        )
