"""Tests whether a value is higher in the later of two periods, among rows that are otherwise alike.

This is the Cochran-Mantel-Haenszel test for a ratio of sums. Within each stratum, it sums the later rows'
residuals from the mean of both periods, and compares that with dealing the rows to the periods at random.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from sqlslice.arrays import Array
from sqlslice.backends.moments import MOMENTS, Cells
from sqlslice.learning.groups import design_effect

# Rows of a group vary together if the spread of the groups' means is so many standard errors above chance.
_LEAST_Z = 2
_TINY = 1e-300


class Rise(NamedTuple):
    excess: float  # the sum of the later rows' residuals
    variance: float  # of `excess`
    weight: float  # `excess` over this is by how much the mean rose
    row_excess: float  # the most that one row's residual can be
    later_share: float
    design_effect: float

    @property
    def amount(self) -> float:
        return self.excess / max(self.weight, _TINY)

    def beyond(self, other: "Rise") -> "Rise":
        """What is left once the rise of other rows is taken off."""
        ratio = self.weight / max(other.weight, _TINY)
        return self._replace(
            excess=self.excess - ratio * other.excess, variance=self.variance + ratio**2 * other.variance
        )

    def log_p_value(self, grouped: bool = False) -> float:
        """By the normal tail, or by that of a count of rows with the largest residual if that is heavier."""
        if self.excess <= 0 or self.variance <= 1e-18 * self.row_excess**2:
            return 0
        share = min(self.later_share, 1 - self.later_share)
        trials = self.variance / (share * (1 - share) * self.row_excess**2)
        seen = share + self.excess / (trials * self.row_excess)
        rest = max(1 - seen, _TINY)
        binomial = trials * (seen * math.log(seen / share) + rest * math.log(rest / (1 - share)))
        exponent = min(self.excess**2 / self.variance / 2, binomial) / (self.design_effect if grouped else 1)
        return -exponent - math.log(max(4 * math.pi * exponent, 1)) / 2


@dataclass(frozen=True)
class Sample:
    """Arrays with an entry for each cell, whose rows share their period, stratum and groups.

    A row's value is at most its mass.
    """

    sums: dict[str, Array]  # by the names of MOMENTS
    later: Array
    strata: Array  # numbered from 0
    groups: Sequence[Array]  # for each way in which rows may vary together, numbered from 1; days come first

    @classmethod
    def of(cls, cells: Cells, strata: Array, groups: Sequence[str]) -> "Sample":
        """`strata` is a mask of conditions × cells, and `groups` name keys of the cells."""
        frame = cells.frame
        return cls(
            {name: frame[name].to_numpy().astype(float) for name in MOMENTS},
            frame["later"].to_numpy(),
            np.unique(strata, axis=1, return_inverse=True)[1].ravel()
            if len(strata)
            else np.zeros(len(frame), int),
            [frame[name].rank("dense").fill_null(0).to_numpy().astype(int) for name in groups],
        )

    def membership(self, inside: Array) -> "Sample":
        """Each row's value is whether it lies in some cells, so the mean is their share of the mass."""
        mass, squares = self.sums["mass"] * inside, self.sums["mass_squares"] * inside
        sums = self.sums | {"error_sum": mass, "error_squares": squares, "products": squares}
        return replace(self, sums=sums, strata=np.zeros_like(self.strata))

    def typical(self, chosen: Array) -> float:
        """The mean absolute value in some cells."""
        return float(self.sums["magnitude"] @ chosen / max(self.sums["mass"] @ chosen, _TINY))

    def rise(self, chosen: Array) -> Rise:
        """Among the rows of some cells."""
        size, mass, later = self.sums["size"] * chosen, self.sums["mass"] * chosen, self.later
        residuals, deviations = self._residuals(chosen)
        rows, later_rows, masses, later_masses = map(self._total, (size, size * later, mass, mass * later))
        spread = later_rows * (rows - later_rows) / np.maximum(rows * (rows - 1), 1)
        # A slice may lie in too few groups to show their spread, as one weekday does.
        rhos = list(map(max, self._rhos(chosen), self._table_rhos))
        if self.groups and not np.isin(self.groups[0], self.groups[0][chosen]).all():
            # Strata of weekdays hide how days differ, and that is what a slice of a few days must exceed.
            rhos[0] = max(rhos[0], self._unstratified_rho)
        effects = [
            design_effect(rho, np.bincount(own, size * later), np.bincount(own, size))
            for own, rho in zip(self.groups, rhos, strict=True)
        ]
        return Rise(
            float(residuals @ later),
            float(spread @ self._total(deviations)),
            float(later_masses @ (1 - later_masses / np.maximum(masses, _TINY))),
            self.sums["mass_squares"] @ chosen / max(mass.sum(), _TINY),
            later_rows.sum() / max(rows.sum(), 1),
            max(effects, default=1),
        )

    def _total(self, values: Array) -> Array:
        return np.bincount(self.strata, values)

    def _residuals(self, chosen: Array) -> tuple[Array, Array]:
        """For each cell, the sum of its rows' residuals and that of their squares; 0 unless it is chosen."""
        error, mass, squares, products, mass_squares = (
            self.sums[name] * chosen
            for name in ("error_sum", "mass", "error_squares", "products", "mass_squares")
        )
        mean = (self._total(error) / np.maximum(self._total(mass), _TINY))[self.strata]
        return error - mean * mass, np.maximum(squares - mean * (2 * products - mean * mass_squares), 0)

    @cached_property
    def _table_rhos(self) -> list[float]:
        return self._rhos(np.ones_like(self.later))

    @cached_property
    def _unstratified_rho(self) -> float:
        return replace(self, strata=np.zeros_like(self.strata), groups=self.groups[:1])._table_rhos[0]

    def _rhos(self, chosen: Array) -> list[float]:
        """For each kind of group, a high estimate of the correlation of two rows in one group.

        Only the earlier period shows the usual spread, as a change may begin on any day of the later one.
        """
        earlier = chosen & ~self.later
        size, (residuals, deviations) = self.sums["size"] * earlier, self._residuals(earlier)

        def rho(groups: Array) -> float:
            rows, totals = np.bincount(groups, size), np.bincount(groups, residuals)
            rows, totals = rows[rows > 0], totals[rows > 0]
            if not 1 < len(rows) < rows.sum() or not deviations.any():
                return 0
            spread = totals**2 @ (1 / rows) / (len(rows) - 1) / (deviations.sum() / rows.sum())
            standard_error = math.sqrt(2 / (len(rows) - 1))
            is_clear = spread >= 1 + _LEAST_Z * standard_error
            return min((spread * (1 + standard_error) - 1) / (rows.mean() - 1), 1) if is_clear else 0

        return list(map(rho, self.groups))
