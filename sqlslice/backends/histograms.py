"""The plan for histograms: add the rows of each region to the bins of each of its features.

Learning asks for hundreds of small ones, each of which takes numpy less time than a statement takes to plan.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, reduce

import numpy as np

from sqlslice.arrays import Array, in_threads
from sqlslice.backends.backend import Plan
from sqlslice.backends.binned import Binned, Slice
from sqlslice.backends.context import ExecutionContext
from sqlslice.backends.requests import Axis, HistogramsRequest, RegionSums
from sqlslice.measures.summands import counting, with_counts
from sqlslice.measures.sums import Sums


@dataclass(frozen=True)
class GroupBins(Plan[RegionSums]):
    request: HistogramsRequest

    def partial(self, chunk: Binned, context: ExecutionContext) -> RegionSums:
        summands, regions = self.request.summands, self.request.regions
        totals, columns, start = Sums.zeros(summands.exact_names, len(regions)), chunk.summed(summands), 0
        bins = np.zeros(
            (1 + ("mass" in columns), sum(axis.bins for _, axes in regions for axis in axes)), np.int64
        )
        for place, ((_, axes), rows) in enumerate(zip(regions, self._rows(chunk), strict=True)):
            own = {name: column if rows is None else column.take(rows) for name, column in columns.items()}
            totals.array[:, place] = len(own["error"]), *(column.sum() for column in own.values())
            if axes and len(own["error"]):
                _add(chunk.codes, rows, list(counting(own).values()), axes, bins[:, start:], context.threads)
            start += sum(axis.bins for axis in axes)
        return RegionSums(totals, with_counts(bins))

    def merge(self, first: RegionSums, second: RegionSums) -> RegionSums:
        return RegionSums(first.totals + second.totals, first.bins + second.bins)

    def _rows(self, chunk: Binned) -> Iterator[Array | None]:
        """The rows of each region, or None for all."""
        predicates = self.request.conditions.predicates

        @cache
        def holds(predicate: int) -> Array:
            return predicates[predicate].holds(chunk.codes[predicates[predicate].feature])

        @cache
        def outside(slices: tuple[Slice, ...]) -> Array:
            last = ~reduce(np.logical_and, map(holds, slices[-1]))
            return last & outside(slices[:-1]) if slices[:-1] else last

        for region, _ in self.request.regions:
            masks = [*map(holds, region.inside), *([outside(region.outside)] if region.outside else [])]
            yield reduce(np.logical_and, masks).nonzero()[0] if masks else None


def _add(
    codes: Array, rows: Array | None, added: list[Array], axes: Sequence[Axis], out: Array, threads: int
) -> None:
    """Add each column of the rows to its row of `out`, which has the bins of one axis after another."""
    starts = np.cumsum([0, *(axis.bins for axis in axes)]).tolist()

    def add_axis(place: int) -> None:
        feature, shift, bins = axes[place]
        cells = codes[feature] if rows is None else codes[feature].take(rows)
        if shift:
            cells = (cells + np.uint16((1 << shift) - 1)) >> shift
        # Stored histograms may be older than a category's bin.
        cells = np.minimum(cells, bins - 1, dtype=np.intp)
        for totals, column in zip(out, added, strict=True):
            np.add.at(totals[starts[place] : starts[place + 1]], cells, column)

    in_threads(add_axis, range(len(axes)), len(added[0]), threads)
