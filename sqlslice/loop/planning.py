"""Turns learning curves and prices into quotas, and says what quotas are expected to gain."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl

from sqlslice.loop.curves import Curves
from sqlslice.loop.task import TaskSource
from sqlslice.tailoring.strategies import Supply, plan

STEPS = 50  # the money is given out in this many parts
# Buying ends where it would do less for the whole table than this part of what random rows would. With 0, the
# loop went on buying for a group at its noise floor, and lost to random buying overall.
PART_OF_RANDOM = 0.5

MatchCounts = tuple[np.ndarray, np.ndarray]  # combinations × conditions, and the rows of each combination


class Planner:
    """Plans one round's purchase. `descriptions` has the conditions of `curves` as its keys.

    Of the rows for sale it knows only how many lie in each cell: a source and a combination of conditions.
    An offer is a source with one of its filters, or with none.
    """

    def __init__(
        self,
        descriptions: dict[str, str],
        curves: Curves,
        sources: Sequence[TaskSource],
        counts: Sequence[MatchCounts],
    ) -> None:
        self.descriptions, self.curves = descriptions, curves
        self._flags, self._sizes = map(np.concatenate, zip(*counts, strict=True))
        self._regions = curves.regions(self._flags)[:, None] == np.arange(len(descriptions))
        of_cell = np.repeat(np.arange(len(sources)), [len(sizes) for _, sizes in counts])
        is_offered = np.array([self._flags[of_cell == index].any(axis=0) for index in range(len(sources))])
        is_offered[[not source.filterable for source in sources], :-1] = False
        self._source, self._filter = np.nonzero(is_offered)
        self._is_unfiltered = self._filter == len(descriptions) - 1
        self._prices = np.array([source.cost for source in sources])[self._source]
        self._passes = self._flags.T[self._filter] & (of_cell == self._source[:, None])  # offers × cells

    def quotas(self, money: float | None, most_rows: int) -> dict[str, int]:
        """The rows to want for each condition. Without a limit on money, `most_rows` are drawn."""
        wanted = self.curves.helped()
        wanted[-1] = self.curves.helps[-1]  # any row is welcome only if those outside the slices help
        bought = self._allocate(wanted[self._filter] | self._is_unfiltered, money, most_rows)
        rows = np.ceil((bought @ self._flags).round(6)) * wanted
        return dict(zip(self.descriptions, map(int, rows), strict=True))

    def forecast(
        self, quotas: Mapping[str, int], money: float | None, cost: float | None = None
    ) -> pl.DataFrame:
        """For each condition, the gain from these quotas, and from spending their `cost` at random."""
        wanted, curves = np.array([quotas.get(where, 0) for where in self.descriptions]), self.curves
        mix, left = self._mix(self._sizes)
        draws = np.zeros(len(left))
        if wanted.any() and (usable := self._is_unfiltered | (wanted[self._filter] > 0)).any():
            sources, prices, shares = self._source[usable], self._prices[usable], mix[usable] @ self._flags
            reachable = np.minimum(wanted, self._sizes @ self._flags)
            funds = math.inf if money is None else money
            draws[usable] = plan(Supply(sources, prices, shares, left[usable], reachable, funds=funds))
        at_random = self._random_draws(left, draws @ self._prices if cost is None else cost, draws.sum())
        return pl.DataFrame(
            {
                "description": list(self.descriptions.values()),
                "where": list(self.descriptions),
                "train_rows": curves.train_rows,
                "validation_loss": curves.mean(curves.losses),
                "helps": curves.helped(),
                "wanted": wanted,
                "expected_gain": curves.gains(np.minimum(draws @ mix, self._sizes) @ self._regions),
                "random_gain": curves.gains(at_random @ mix @ self._regions),
            }
        ).fill_nan(None)

    def _mix(self, sizes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each offer, the share of its rows in each cell, and its rows."""
        rows = self._passes * sizes.astype(float)
        return rows / rows.sum(axis=1, keepdims=True).clip(1e-9), rows.sum(axis=1)

    def _allocate(self, usable: np.ndarray, money: float | None, most_rows: int) -> np.ndarray:
        """The rows to buy in each cell. Each step's money goes to the largest fall in loss for its cost."""
        bought, benefit = np.zeros(len(self._sizes)), self.curves.benefit
        usage, limit = (np.ones(len(usable)), most_rows) if money is None else (self._prices, money)
        funds = limit
        with np.errstate(divide="ignore", invalid="ignore"):
            while True:
                mix, left = self._mix(self._sizes - bought)
                rows = np.fmin(max(min(limit / STEPS, funds), 0) / usage, left) * usable
                steps = rows[:, None] * mix
                so_far = benefit(bought @ self._regions)
                gains = benefit((bought + steps) @ self._regions) - so_far  # offers × regions
                gain = gains @ self.curves.helps
                worth = np.where((rows > 1e-6) & (gain > 0), gain / (rows * self._prices.clip(1e-12)), 0)
                if not worth.any():
                    return bought
                best = worth.argmax()
                at_random = self._random_draws(left, rows[best] * self._prices[best], rows[best]) @ mix
                if (
                    gains[best].sum()
                    < PART_OF_RANDOM * (benefit((bought + at_random) @ self._regions) - so_far).sum()
                ):
                    return bought
                bought += steps[best]
                funds -= rows[best] * usage[best]

    def _random_draws(self, left: np.ndarray, cost: float, rows: float) -> np.ndarray:
        """Equally many rows from each source while it lasts: for this cost, or these rows if free."""
        left = left * self._is_unfiltered
        usage, limit = (self._prices, cost) if cost else (np.ones(len(left)), rows)
        levels = np.unique([0, *left])
        return np.minimum(left, np.interp(limit, np.minimum(left, levels[:, None]) @ usage, levels))
