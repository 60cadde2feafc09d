"""The plan for histograms: group the rows of each region by the bins of each of its features."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, reduce
from typing import NamedTuple

import numpy as np

from sqlslice.arrays import Array, batches
from sqlslice.backends.backend import Plan
from sqlslice.backends.binned import Binned, Slice
from sqlslice.backends.context import ARRAY_GROUPS, ExecutionContext
from sqlslice.backends.grouping import ROWS_PER_STATEMENT, cell_batches, cell_type, group_cells
from sqlslice.backends.requests import Axis, HistogramsRequest, RegionSums
from sqlslice.measures.summands import SummedColumns
from sqlslice.measures.sums import Sums


class _Histogram(NamedTuple):
    axis: Axis
    rows: Array | None  # None for all
    summed: dict[str, Array]

    def __len__(self) -> int:
        return len(next(iter(self.summed.values())))


@dataclass(frozen=True)
class GroupBins(Plan[RegionSums]):
    request: HistogramsRequest

    def partial(self, chunk: Binned, context: ExecutionContext) -> RegionSums:
        summands, regions = self.request.summands, self.request.regions
        names = ("size", "error", "mass")[: 2 + bool(summands.measure.mass)]
        if not len(chunk):
            bins = sum(axis.bins for _, axes in regions for axis in axes)
            return RegionSums(Sums.zeros(summands.exact_names, len(regions)), Sums.zeros(names, bins))
        units = chunk.units(summands)
        summed, totals, histograms = SummedColumns(summands, units, names), [], []
        for (_, axes), rows in zip(regions, self._rows(chunk), strict=True):
            totals.append(summands.row_sums(own := _at(units, rows), summands.exact_names))
            columns = own if own.keys() == summed.columns.keys() else _at(summed.columns, rows)
            histograms += [_Histogram(axis, rows, columns) for axis in axes]
        weights = np.array(
            [max(each.axis.bins / ARRAY_GROUPS, len(each) / ROWS_PER_STATEMENT) for each in histograms]
        )
        grouped = [_group(histograms[part], chunk, context) for part in batches(weights, 1)]
        return RegionSums(
            Sums.join(totals), summed.sums(np.hstack(grouped)) if grouped else Sums.zeros(names, 0)
        )

    def merge(self, first: RegionSums, second: RegionSums) -> RegionSums:
        return RegionSums(first.totals + second.totals, first.bins + second.bins)

    def _rows(self, chunk: Binned) -> Iterator[Array | None]:
        predicates = self.request.conditions.predicates

        @cache
        def holds(predicate: int) -> Array:
            return predicates.select(chunk.codes, np.array([predicate]))[0]

        @cache
        def outside(slices: tuple[Slice, ...]) -> Array:
            return ~reduce(np.logical_or, (reduce(np.logical_and, map(holds, part)) for part in slices))

        for region, _ in self.request.regions:
            masks = [*map(holds, region.inside), *([outside(region.outside)] if region.outside else [])]
            yield np.flatnonzero(reduce(np.logical_and, masks)) if masks else None


def _at(columns: dict[str, Array], rows: Array | None) -> dict[str, Array]:
    return columns if rows is None else {name: column.take(rows) for name, column in columns.items()}


def _group(histograms: Sequence[_Histogram], chunk: Binned, context: ExecutionContext) -> Array:
    starts = np.cumsum([0, *(each.axis.bins for each in histograms)]).tolist()
    if not any(map(len, histograms)):
        return np.zeros((1 + len(histograms[0].summed), starts[-1]), np.int64)
    stacked, kind = [], cell_type(starts[-1], sum(map(len, histograms)))
    for ((feature, shift, bins), rows, summed), start in zip(histograms, starts, strict=False):
        cell = (chunk.codes[feature] if rows is None else chunk.codes[feature].take(rows)).astype(kind)
        if shift:
            cell += (1 << shift) - 1
            cell >>= shift
        np.minimum(cell, bins - 1, out=cell)
        cell += start
        stacked += cell_batches([cell], summed)
    return group_cells(stacked, starts[-1], context)
