"""The totals of a set of rows, and how many of them have each code."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from sqlslice.arrays import Array, in_threads
from sqlslice.backends.backend import BinnedAggregate
from sqlslice.backends.binned import Binned
from sqlslice.backends.context import ExecutionContext
from sqlslice.backends.scale import ERROR, HIGH_TAIL, LOW_TAIL, SIZE, SQUARE, Scale, no_sums
from sqlslice.backends.spread import spread_of


class Totals(NamedTuple):
    sums: Array
    spread: Array
    peak: float
    counts: dict[int, Array]  # by feature
    rows: Binned | None  # the rows themselves, if they are few


@dataclass(frozen=True)
class Census(BinnedAggregate[Totals]):
    scale: Scale
    codes: dict[int, int]  # for each feature to count, how many codes it has
    few_rows: int = 0

    def partial(self, chunk: Binned, context: ExecutionContext) -> Totals:
        sums, units = no_sums(1)[:, 0], self.scale.units(chunk.errors)
        sums[SIZE] = len(chunk)
        for measure in (ERROR, SQUARE, LOW_TAIL, HIGH_TAIL):
            sums[measure] = self.scale.measure(units, measure).sum()

        def count(feature: int) -> Array:
            return np.bincount(chunk.codes[feature], minlength=self.codes[feature])

        counts = dict(
            zip(self.codes, in_threads(count, list(self.codes), len(chunk), context.threads), strict=True)
        )
        rows = chunk if 0 < len(chunk) <= self.few_rows else None
        return Totals(sums, spread_of(units), float(chunk.errors.max(initial=0)), counts, rows)

    def merge(self, first: Totals, second: Totals) -> Totals:
        counts = {feature: first.counts[feature] + second.counts[feature] for feature in self.codes}
        return Totals(
            first.sums + second.sums, first.spread + second.spread, max(first.peak, second.peak), counts, None
        )
