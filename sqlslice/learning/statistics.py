"""Reads what learning needs to know about regions of the rows, in batches, and remembers it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from sqlslice.arrays import Array, batches
from sqlslice.backends.backend import Run
from sqlslice.backends.requests import Axis, HistogramsRequest, Region, RegionSums
from sqlslice.features.predicates import Predicate
from sqlslice.learning.likelihood import Part, Scaling, clipped_summands
from sqlslice.learning.shapes import Regions
from sqlslice.learning.space import Space
from sqlslice.learning.splits import Splits
from sqlslice.measures.score import Scorer
from sqlslice.measures.sums import Sums

_BINS_PER_REQUEST = 1_000_000


@dataclass
class Split:
    """A feature's best predicate in a region."""

    net: float
    splits: Splits
    row: int

    @cached_property
    def predicate(self) -> Predicate:
        return self.splits.predicate(self.row)

    @property
    def inside(self) -> Part:
        return self.splits.inside[self.row]

    @property
    def concentration(self) -> float:
        return self.splits.concentrations[self.row]

    def bins_and_z(self) -> tuple[Part, Array]:
        return self.splits.bins_and_z(self.row)


# The histograms that are wanted in a region. Without any, its totals are.
Wanted = tuple[Region, Sequence[Axis]]


class RegionStatistics:
    def __init__(self, run: Run, scorer: Scorer, spaces: dict[int, Space]) -> None:
        self.spaces, self.summands = spaces, clipped_summands(scorer)
        self.scaling, self._run, self._least_rows = (
            Scaling(scorer, self.summands),
            run,
            scorer.options.least_rows(scorer.rows),
        )
        self.coarse = [space.coarse for space in spaces.values()]
        self._unclipped = scorer
        self._totals: dict[Region, Sums] = {}
        self._splits: dict[Region, dict[Axis, Split]] = {}

    @cached_property
    def scale(self) -> float:
        """What raises the lift by 1, as a rate: the table's mean absolute clipped error."""
        whole = self._totals[Region()]
        ends = Sums.join([whole, whole])
        ends.error = 0, whole.magnitude[0]
        return max(float(np.diff(self.scaling.part(ends).rate)[0]), 1e-12)

    @cached_property
    def scorer(self) -> Scorer:
        """By the clipped errors."""
        table = replace(self._unclipped.table, summands=self.summands, sums=self._totals[Region()])
        return Scorer(self._unclipped.options, table)

    def leave_out(self, features: set[int]) -> None:
        self.spaces = {own: space for own, space in self.spaces.items() if own not in features}
        self.coarse = [space.coarse for space in self.spaces.values()]

    def totals(self, rows: Region) -> Sums:
        return self._totals[rows]

    def part(self, rows: Region) -> Part:
        return self.scaling.part(self._totals[rows])[0]

    def split(self, rows: Region, axis: Axis) -> Split:
        return self._splits[rows][axis]

    def fetch(self, wanted: Iterable[Wanted]) -> None:
        """Find the best splits of those histograms that have not been read yet."""
        lacking: dict[Region, dict[Axis, None]] = {}
        for rows, axes in wanted:
            known = self._splits.setdefault(rows, {})
            if (fresh := [axis for axis in axes if axis not in known]) or rows not in self._totals:
                lacking.setdefault(rows, {}).update(dict.fromkeys(fresh))
        pending = [(rows, list(axes)) for rows, axes in lacking.items()]
        sizes = np.array([sum(axis.bins for axis in axes) for _, axes in pending], int)
        for batch in batches(sizes, _BINS_PER_REQUEST):
            self.find_splits(pending[batch], self.read(pending[batch]))

    def read(self, wanted: Sequence[Wanted]) -> RegionSums:
        sums: RegionSums = self._run(HistogramsRequest(self.summands, wanted))
        self._totals.update((rows, sums.totals[place : place + 1]) for place, (rows, _) in enumerate(wanted))
        return sums

    def find_splits(self, wanted: Sequence[Wanted], sums: RegionSums) -> None:
        if not (axes := [axis for _, own in wanted for axis in own]):
            return
        owners = np.arange(len(wanted)).repeat([len(own) for _, own in wanted])
        scaling, starts = self.scaling, np.cumsum([0, *(axis.bins for axis in axes)])
        totals, bins = sums.totals[owners], scaling.part(sums.bins[: starts[-1]])
        whole = scaling.part(totals)
        least = scaling.least_child_rate(whole.rate), self._least_rows
        regions = Regions(whole, bins[starts[:-1]], whole.log_likelihood, scaling.dispersion(totals), *least)
        splits = Splits([self.spaces[axis.feature] for axis in axes], axes, bins, regions)
        for row, (owner, axis, net) in enumerate(
            zip(owners.tolist(), axes, splits.net.tolist(), strict=True)
        ):
            self._splits.setdefault(wanted[owner][0], {})[axis] = Split(net, splits, row)
