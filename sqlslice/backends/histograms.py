"""The plan for histograms: add the rows of each region to the bins of each of its features.

Learning asks for hundreds of small ones, each of which takes numpy less time than a statement takes to plan.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np

from sqlslice.arrays import Array, in_threads
from sqlslice.backends.backend import Plan
from sqlslice.backends.binned import Binned
from sqlslice.backends.context import ExecutionContext
from sqlslice.backends.requests import Axis, HistogramsRequest, RegionSums
from sqlslice.features.predicates import Predicate, Rule
from sqlslice.measures.summands import counting, with_counts
from sqlslice.measures.sums import Sums

_MOST_MASKS = 48


@dataclass(frozen=True)
class GroupBins(Plan[RegionSums]):
    request: HistogramsRequest

    def partial(self, chunk: Binned, context: ExecutionContext) -> RegionSums:
        summands, regions = self.request.summands, self.request.regions
        totals, columns, start = Sums.zeros(summands.exact_names, len(regions)), chunk.summed(summands), 0
        bins = np.zeros(
            (1 + ("mass" in columns), sum(axis.bins for _, axes in regions for axis in axes)), np.int64
        )
        for place, ((_, axes), rows) in enumerate(zip(regions, self._rows(chunk, context), strict=True)):
            own = {name: column if rows is None else column.take(rows) for name, column in columns.items()}
            totals.array[:, place] = len(own["error"]), *(column.sum() for column in own.values())
            if axes and len(own["error"]):
                _add(chunk.codes, rows, list(counting(own).values()), axes, bins[:, start:], context.threads)
            start += sum(axis.bins for axis in axes)
        return RegionSums(totals, with_counts(bins))

    def merge(self, first: RegionSums, second: RegionSums) -> RegionSums:
        return RegionSums(first.totals + second.totals, first.bins + second.bins)

    def _rows(self, chunk: Binned, context: ExecutionContext) -> Iterator[Array | None]:
        """The rows of each region, or None for all. Successive requests share most of their masks."""
        if (masks := context.bitmaps.get(chunk, "masks", None)) is None:
            context.bitmaps.put(chunk, None, masks := _Masks())
        for (inside, outside), _ in self.request.regions:
            own = [masks.holding(chunk.codes, predicate) for predicate in inside]
            own += [masks.outside(chunk.codes, outside)] if outside else []
            yield reduce(np.logical_and, own).nonzero()[0] if own else None


class _Masks(dict[object, Array]):
    def holding(self, codes: Array, predicate: Predicate) -> Array:
        if predicate not in self:
            self._keep(predicate, predicate.holds(codes[predicate.feature]))
        return self[predicate]

    def outside(self, codes: Array, rules: tuple[Rule, ...]) -> Array:
        if rules not in self:
            last = ~reduce(np.logical_and, (self.holding(codes, predicate) for predicate in rules[-1]))
            self._keep(rules, last & self.outside(codes, rules[:-1]) if rules[:-1] else last)
        return self[rules]

    def _keep(self, key: object, mask: Array) -> None:
        if len(self) >= _MOST_MASKS:
            del self[next(iter(self))]
        self[key] = mask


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
