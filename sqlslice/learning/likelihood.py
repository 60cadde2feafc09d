"""How much better two rates explain a region's errors than one.

Errors are clipped and scaled to lie between 0 and 1, and masses to be 1 on average. The gain is the binomial
log-likelihood ratio, divided by the dispersion: 1 for errors that are 0 or 1, and less for those between.
"""

from dataclasses import dataclass, replace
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


def clipped_summands(scorer: Scorer) -> Summands:
    highest = upper_quantile(scorer.table.histogram, _UNCLIPPED_SHARE) * scorer.rows / scorer.mass
    if not scorer.summands.measure.tested:
        highest = _GUIDE_RANGE / float(scorer.summands.mean(1.0))
    if scorer.summands.measure.signed:
        return replace(scorer.summands, clip=(-highest, highest))
    return replace(scorer.summands, clip=(0, min(highest, scorer.max_mean)))


@dataclass(frozen=True)
class Part:
    """The rows, scaled mass and scaled error of some bins or regions, in arrays of one shape."""

    size: Any
    mass: Any
    error: Any

    def __add__(self, other: "Part") -> "Part":
        return Part(self.size + other.size, self.mass + other.mass, self.error + other.error)

    def __sub__(self, other: "Part") -> "Part":
        return Part(self.size - other.size, self.mass - other.mass, self.error - other.error)

    def __getitem__(self, chosen: Any) -> "Part":
        return self.map(lambda values: values[chosen])

    def map(self, function: Any) -> "Part":
        size = function(self.size)
        return Part(size, size if self.mass is self.size else function(self.mass), function(self.error))

    @property
    def rate(self) -> Array:
        return np.clip(self.error / np.maximum(self.mass, _TINY), _TINY, 1 - _TINY)

    @property
    def log_likelihood(self) -> Array:
        rate = self.rate
        return self.error * np.log(rate) + (self.mass - self.error) * np.log1p(-rate)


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
