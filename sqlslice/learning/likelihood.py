"""How much better two rates explain a region's errors than one.

Errors are clipped and scaled to lie between 0 and 1, and masses to be 1 on average. The gain is the binomial
log-likelihood ratio, divided by the dispersion: 1 for errors that are 0 or 1, and less for those between.
"""

import operator
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from sqlslice.arrays import Array
from sqlslice.measures.histogram import upper_quantile
from sqlslice.measures.score import Scorer
from sqlslice.measures.summands import Summands
from sqlslice.measures.sums import Sums

# Of the errors other than 0, the largest are cut off, so that no few rows decide a border.
_UNCLIPPED_SHARE = 0.995
# A guide lies between -1 and 1. Scaled from a wider range, no rate is near 0 or 1 and the gain is Gaussian.
_GUIDE_RANGE = 4
_TINY = 1e-12
_ZERO = np.zeros(1)


def clipped_summands(scorer: Scorer) -> Summands:
    highest = upper_quantile(scorer.table.histogram, _UNCLIPPED_SHARE) * scorer.rows / scorer.mass
    if not scorer.summands.measure.tested:
        highest = _GUIDE_RANGE / float(scorer.summands.mean(1.0))
    if scorer.summands.measure.signed:
        return replace(scorer.summands, clip=(-highest, highest))
    return replace(scorer.summands, clip=(0, min(highest, scorer.max_mean)))


@dataclass(slots=True)
class Part:
    """The rows, scaled mass and scaled error of some bins or regions, in arrays of one shape.

    Where every row has the mass 1, `mass` is the same object as `size`, and is not computed twice.
    """

    size: Any
    mass: Any
    error: Any

    @classmethod
    def join(cls, parts: Sequence["Part"]) -> "Part":
        size, mass, error = zip(*((part.size, part.mass, part.error) for part in parts), strict=True)
        joined = np.concatenate(size)
        return cls(joined, joined if mass[0] is size[0] else np.concatenate(mass), np.concatenate(error))

    def __add__(self, other: "Part") -> "Part":
        return self._with(operator.add, other)

    def __sub__(self, other: "Part") -> "Part":
        return self._with(operator.sub, other)

    def __getitem__(self, chosen: Any) -> "Part":
        size = self.size[chosen]
        return Part(size, size if self.mass is self.size else self.mass[chosen], self.error[chosen])

    def where(self, mask: Array, other: "Part") -> "Part":
        return self._with(partial(np.where, mask), other)

    def map(self, function: Any) -> "Part":
        size = function(self.size)
        return Part(size, size if self.mass is self.size else function(self.mass), function(self.error))

    def running(self) -> "Part":
        """The totals of the bins before each place, and then of all."""
        return self.map(lambda values: np.concatenate((_ZERO, values)).cumsum())

    @property
    def rate(self) -> Array:
        return np.minimum(np.maximum(self.error / np.maximum(self.mass, _TINY), _TINY), 1 - _TINY)

    @property
    def log_likelihood(self) -> Array:
        rate = self.rate
        return self.error * np.log(rate) + (self.mass - self.error) * np.log(1 - rate)

    def _with(self, function: Any, other: "Part") -> "Part":
        size = function(self.size, other.size)
        mass = size if self.mass is self.size else function(self.mass, other.mass)
        return Part(size, mass, function(self.error, other.error))


class Scaling:
    """Turns sums of clipped errors into parts."""

    def __init__(self, scorer: Scorer, clipped: Summands) -> None:
        assert clipped.clip is not None
        self._scorer, (self._low, high) = scorer, clipped.clip
        self._width, self._unit_mass = high - self._low, scorer.mass / scorer.rows

    def part(self, sums: Sums) -> Part:
        size = sums.size.astype(float)
        mass = sums.mass / self._unit_mass if "mass" in sums.names else size
        return Part(size, mass, (sums.error / self._unit_mass - self._low * mass) / self._width)

    def dispersion(self, sums: Sums) -> Array:
        part = self.part(sums)
        deviations = self._scorer.squared_deviations(sums) / (self._width * self._unit_mass) ** 2
        return np.maximum(deviations / np.maximum(part.mass * part.rate * (1 - part.rate), _TINY), 1e-9)

    def least_child_rate(self, rate: Array) -> Array:
        """What `min_gain` asks of a part of a region that has this rate."""
        return (self._scorer.least_child_mean(rate * self._width + self._low) - self._low) / self._width


def gain(inside: Part, whole: Part, dispersion: Array | float) -> Array:
    """Of giving a part of a region a rate of its own."""
    return (inside.log_likelihood + (whole - inside).log_likelihood - whole.log_likelihood) / dispersion


def neutral_rate(inside: Part, whole: Part) -> Array:
    """The rate at which a bin fits as well inside as outside."""
    high, low = inside.rate, (whole - inside).rate
    odds = np.log(high / low) + (rest := np.log((1 - low) / (1 - high)))
    return np.where(odds > 1e-9, rest / np.maximum(odds, 1e-9), high)
