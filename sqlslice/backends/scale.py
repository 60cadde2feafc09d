"""Errors as whole numbers, so that their sums are exact in any order and under any deletes."""

import math
from dataclasses import dataclass

import numpy as np

from sqlslice.arrays import Array

# The rows of a sums array, which has one column per slice. ERROR and the tails are upper bounds, and
# ERROR - SLACK and SQUARE lower ones; without SLACK, ERROR and SQUARE are exact. A tail is the sum of
# what errors have above a cut.
SIZE, ERROR, SQUARE, LOW_TAIL, HIGH_TAIL, SLACK = range(6)
MEASURES = ("size", "error", "square", "low_tail", "high_tail", "slack")

# A table's total lies within three bits below this. The fraction keeps round totals off the edges.
_TOTAL_BITS = 60.4549


def _exponent(total_bits: float) -> int:
    return 3 * math.ceil((total_bits - _TOTAL_BITS) / 3)


@dataclass(frozen=True)
class Scale:
    """The units are powers of two that depend on the table's current totals alone, never on its history."""

    exponent: int  # an error unit is 2 ** exponent
    square_exponent: int  # a square unit is 2 ** square_exponent squared error units
    cut: int  # of the low tail; the high tail's is twice this

    @classmethod
    def fit(cls, rows: int, total: float, square_total: float) -> "Scale":
        if total <= 0:
            return cls(0, 0, 0)
        exponent = _exponent(math.log2(total))
        square_bits = math.log2(square_total) if square_total > 0 else 2 * math.log2(total)
        return cls(exponent, _exponent(square_bits - 2 * exponent), int(math.ldexp(total, -exponent) / rows))

    def suits(self, totals: Array) -> bool:
        return all(total > 0 and _exponent(math.log2(total)) == 0 for total in totals[[ERROR, SQUARE]])

    def has_room(self, total: float, square_total: float) -> bool:
        """Whether errors with these totals can be added to the table's without overflow."""
        exponents = (self.exponent, self.square_exponent + 2 * self.exponent)
        return all(
            value <= 0 or math.log2(value) - exponent < _TOTAL_BITS
            for value, exponent in zip((total, square_total), exponents, strict=True)
        )

    def units(self, errors: Array) -> Array:
        return np.rint(np.ldexp(errors, -self.exponent)).astype(np.int64)

    def errors(self, units: Array) -> Array:
        return np.ldexp(units, self.exponent)

    def squares(self, square_units: Array) -> Array:
        """Square units as squared error units."""
        return square_units * 2.0**self.square_exponent

    def measure(self, units: Array, measure: int) -> Array:
        """What errors of these units add to ERROR, SQUARE or a tail."""
        if measure == SQUARE:
            return np.rint(np.square(units, dtype=float) * 2.0**-self.square_exponent).astype(np.int64)
        return units if measure == ERROR else np.maximum(units - self.cut * (measure - SQUARE), 0)


def no_sums(count: int) -> Array:
    return np.zeros((len(MEASURES), count), np.int64)


def two_valued(values: Array) -> Array | None:
    """If there are at most two distinct values: 1 for each of the higher, and 0 for each of the lower."""
    is_high = values != values.min()
    at_top = np.count_nonzero(values == values.max())
    return is_high.view(np.uint8) if at_top in (np.count_nonzero(is_high), len(values)) else None


class Summands:
    """The columns that SQL adds up for some measures. If errors take two values, one count gives them all."""

    def __init__(self, scale: Scale, units: Array, measures: tuple[int, ...]) -> None:
        self._measures = list(measures)
        if (is_high := two_valued(units)) is not None:
            ends = np.array([units.min(), units.max()])
            self._ends: Array | None = np.stack([scale.measure(ends, measure) for measure in measures])
            self.columns = {"high": is_high}
        else:
            self._ends = None
            self.columns = {MEASURES[measure]: scale.measure(units, measure) for measure in measures}

    def sums(self, totals: Array) -> Array:
        """A sums array from the row counts and the totals of `columns`."""
        sums = no_sums(totals.shape[1])
        self.fill(sums, totals)
        return sums

    def fill(self, sums: Array, totals: Array) -> None:
        sums[SIZE] = totals[0]
        for place, measure in enumerate(self._measures):
            if self._ends is None:
                sums[measure] = totals[place + 1]
            else:
                low, high = self._ends[place]
                sums[measure] = low * totals[0] + (high - low) * totals[1]
