"""What each row adds to each sum, in fixed point, so that sums are exact in any order and under deletes."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from sqlslice.arrays import Array
from sqlslice.measures.measure import Measure
from sqlslice.measures.sums import BOUNDS, TAILS, Sums

# A table's total lies within three bits below this. The fraction keeps round totals off the edges.
_TOTAL_BITS = 60.4549
# The exponent of an expression that is 0 in every row. No other value has room in it.
_ALL_ZERO = -2000
# Clipped errors are rounded so that these bits are 0. They can count the rows of any chunk.
_COUNT_MASK = (1 << 24) - 1
_SQUARES = {"square": "error", "mass_square": "mass"}

# For some rows, the values of expressions by their SQL; and the same in fixed point, by name.
Values = Mapping[str, Array]
Units = dict[str, Array]


class Magnitude(NamedTuple):
    """Rough totals of an expression's absolute values and of their squares."""

    total: float
    square_total: float


def _exponent(total_bits: float) -> int:
    return 3 * math.ceil((total_bits - _TOTAL_BITS) / 3)


def _total_bits(measure: Measure, magnitudes: Mapping[str, Magnitude]) -> dict[str, float]:
    """The binary logarithm of each total that needs a unit, unless that total is 0."""
    bits = {}
    for name, sql in measure.expressions.items():
        total, square_total = magnitudes[sql]
        if total > 0:
            bits[name] = math.log2(total)
            for square in (square for square, root in _SQUARES.items() if root == name):
                bits[square] = math.log2(square_total) if square_total > 0 else 2 * bits[name]
    return bits


@dataclass(frozen=True)
class Summands:
    """Units are powers of two that depend on the table's current totals alone, never on its history."""

    measure: Measure
    exponents: dict[str, int]  # by name: its unit is 2 ** exponent
    cut: float  # of the low tail, in error units per unit of mass; the high tail's is twice this
    clip: tuple[float, float] | None = None  # the least and greatest error per mass, in the same units

    @classmethod
    def fit(cls, measure: Measure, rows: int, magnitudes: Mapping[str, Magnitude]) -> "Summands":
        bits = _total_bits(measure, magnitudes)
        exponents = {
            name: _exponent(bits[name]) if name in bits else _ALL_ZERO for name in measure.expressions
        }
        for square, root in _SQUARES.items():
            if root in exponents:
                twice = 2 * exponents[root]
                exponents[square] = twice + (_exponent(bits[square] - twice) if root in bits else 0)
        error = math.ldexp(magnitudes[measure.error].total, -exponents["error"])
        if not measure.mass:
            return cls(measure, exponents, int(error / max(rows, 1)))
        return cls(
            measure, exponents, error / max(math.ldexp(magnitudes[measure.mass].total, -exponents["mass"]), 1)
        )

    @cached_property
    def exact_names(self) -> tuple[str, ...]:
        signed, mass = self.measure.signed, bool(self.measure.mass)
        return (
            "size",
            "error",
            "square",
            *["magnitude"] * signed,
            *["mass", "mass_square", "product"] * mass,
        )

    @cached_property
    def names(self) -> tuple[str, ...]:
        return (*self.exact_names, *BOUNDS)

    def no_sums(self, count: int) -> Sums:
        return Sums.zeros(self.names, count)

    def fixed_point(self, name: str, values: Array) -> Array:
        # Two factors, since one may lie beyond a float's range. They are much quicker than `ldexp`.
        shift = -self.exponents[name]
        return np.rint(values * 2.0 ** (shift // 2) * 2.0 ** (shift - shift // 2)).astype(np.int64)

    def units(self, values: Values, reported: bool = False) -> Units:
        """The rows' errors and masses in fixed point, and with `reported` the measure's other expressions."""
        units = {
            name: self.fixed_point(name, values[sql])
            for name, sql in self.measure.expressions.items()
            if reported or name in ("error", "mass")
        }
        if self.clip:
            low, high = (
                np.clip(end * units.get("mass", 1.0), -(2.0**62), 2.0**62).astype(np.int64)
                for end in self.clip
            )
            units["error"] = (units["error"].clip(low, high) + _COUNT_MASK // 2) & ~_COUNT_MASK
        return units

    def summand(self, name: str, units: Units) -> Array:
        """What each row adds to the sum of this name."""
        if name in units:
            return units[name]
        error = units["error"]
        if name == "magnitude":
            return np.abs(error)
        if name in TAILS:
            cut = self.cut * (TAILS.index(name) + 1)
            return np.maximum(error - ((cut * units["mass"]).astype(np.int64) if "mass" in units else cut), 0)
        left, right = ("error", "mass") if name == "product" else [_SQUARES[name]] * 2
        product = np.multiply(units[left], units[right], dtype=float)
        return np.rint(product / self.factor(name)).astype(np.int64)

    def factor(self, name: str) -> float:
        """Turns the unit of `square`, `mass_square` or `product` into the product of its factors' units."""
        if name == "product":
            return 2.0 ** math.ceil(math.log2(self.factor("square") * self.factor("mass_square")) / 2)
        return 2.0 ** (self.exponents[name] - 2 * self.exponents[_SQUARES[name]])

    def value(self, name: str, units: Array | float) -> Array:
        """A sum in the user's own units."""
        return np.ldexp(units, self.exponents.get(name, 0))

    def mean(self, units: Array | float) -> Array:
        """Error units per unit of mass, in the user's own units."""
        return np.ldexp(units, self.exponents["error"] - self.exponents.get("mass", 0))

    def row_sums(self, units: Units, names: tuple[str, ...]) -> Sums:
        """The sums of all these rows, as one column."""
        counted = {"size": len(units["error"]), "slack": 0}
        totals = [counted[name] if name in counted else self.summand(name, units).sum() for name in names]
        return Sums(names, np.array(totals, np.int64)[:, None])

    def magnitudes(self, units: Units, sums: Sums) -> Array:
        """The exact totals that the exponents are fitted to, in their order, for rows with these sums."""
        known = {name: sums.named(name)[0] for name in self.exponents if name in sums.names} | {
            "error": sums.magnitude[0]
        }
        return np.array(
            [known[name] if name in known else np.abs(units[name]).sum() for name in self.exponents], np.int64
        )

    def suits(self, magnitudes: Array) -> bool:
        """Whether a table with these totals would get the same units."""
        return all(
            _exponent(math.log2(total)) == 0 if total > 0 else exponent <= _ALL_ZERO
            for exponent, total in zip(self.exponents.values(), magnitudes.tolist(), strict=True)
        )

    def has_room(self, magnitudes: Mapping[str, Magnitude]) -> bool:
        """Whether rows with these totals can be added to the table's without overflow."""
        return all(
            bits - self.exponents[name] < _TOTAL_BITS
            for name, bits in _total_bits(self.measure, magnitudes).items()
        )


def counting(clipped: Units, rows: Array | None = None) -> Units:
    """Of some rows, or of all: the errors plus 1, so that one sum also counts the rows, and any masses."""
    names = [name for name in ("error", "mass") if name in clipped]
    columns = {name: clipped[name] if rows is None else clipped[name].take(rows) for name in names}
    return columns | {"error": columns["error"] + 1}


def with_counts(totals: Array) -> Sums:
    """From a row of totals for each column of `counting`."""
    sums = Sums(("size", "error", "mass")[: len(totals) + 1], np.vstack([totals[0] & _COUNT_MASK, totals]))
    sums.error -= sums.size
    return sums


def two_valued(values: Array) -> Array | None:
    """If there are at most two distinct values: 1 for each of the higher, and 0 for each of the lower."""
    is_high = values != values.min()
    at_top = np.count_nonzero(values == values.max())
    return is_high.view(np.uint8) if at_top in (np.count_nonzero(is_high), len(values)) else None


class SummedColumns:
    """The columns that SQL adds up, beside counting rows, to give the sums of these names.

    If the sums depend on the errors alone, and those take two values, one count gives them all.
    """

    def __init__(self, summands: Summands, units: Units, names: tuple[str, ...]) -> None:
        self.names, error = names, units["error"]
        summed = [name for name in names if name not in ("size", "slack")]
        self._rows = [names.index(name) for name in summed]
        self._ends: Array | None = None
        if (
            not summands.measure.mass
            and units.keys() <= set(summands.exact_names)
            and (is_high := two_valued(error)) is not None
        ):
            ends = {"error": np.array([error.min(), error.max()])}
            self._ends = np.stack([summands.summand(name, ends) for name in summed])
            self.columns = {"high": is_high}
        else:
            self.columns = {name: summands.summand(name, units) for name in summed}

    def sums(self, totals: Array) -> Sums:
        """From a row of counts, followed by the totals of `columns`."""
        sums = Sums.zeros(self.names, totals.shape[1])
        sums.size = totals[0]
        if self._ends is None:
            sums.array[self._rows] = totals[1:]
        else:
            for row, (low, high) in zip(self._rows, self._ends.tolist(), strict=True):
                sums.array[row] = (high - low) * totals[1] + (low and low * totals[0])
        return sums
