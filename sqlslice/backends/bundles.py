"""The plan for cubes whose axes are bundles of features."""

from dataclasses import dataclass

import numpy as np

from sqlslice.arrays import Array, in_threads
from sqlslice.backends.backend import Plan
from sqlslice.backends.binned import Binned
from sqlslice.backends.context import ExecutionContext
from sqlslice.backends.grouping import group_cuboids
from sqlslice.backends.requests import BundlesRequest, Sample
from sqlslice.measures.summands import SummedColumns
from sqlslice.measures.sums import Sums

_MULTIPLIER = np.uint32(0x9E3779B1)  # 2 ** 32 over the golden ratio


@dataclass(frozen=True)
class GroupBundles(Plan[Sums]):
    request: BundlesRequest

    def partial(self, chunk: Binned, context: ExecutionContext) -> Sums:
        summands, bundles, width = self.request.summands, self.request.bundles, self.request.width
        cuboids = [(axes, [width] * len(axes)) for axes in self.request.cubes]
        rows = _sampled(chunk.codes, self.request.sample)
        units = summands.units(chunk.values if rows is None else chunk.values_at(rows))
        if not (count := len(units["error"])):
            return Sums.zeros(summands.exact_names, sum(width ** len(axes) for axes, _ in cuboids))

        def cells_along(axis: int) -> Array:
            cells = np.zeros(count, np.uint8)
            for feature, cell_of_code in bundles[axis].items():
                cells += cell_of_code.take(
                    chunk.codes[feature] if rows is None else chunk.codes[feature].take(rows)
                )
            return cells

        axes = sorted({axis for own in self.request.cubes for axis in own})
        codes = dict(zip(axes, in_threads(cells_along, axes, 4 * count, context.threads), strict=True))
        summed = SummedColumns(summands, units, summands.exact_names)
        return summed.sums(np.hstack([*group_cuboids(cuboids, codes, summed.columns, context)]))

    def merge(self, first: Sums, second: Sums) -> Sums:
        return first + second


def _sampled(codes: Array, sample: Sample) -> Array | None:
    """None for all rows."""
    if sample.share >= 1:
        return None
    hashes = np.zeros(codes.shape[1], np.uint32)
    for feature in sample.features:
        hashes += codes[feature]
        hashes *= _MULTIPLIER
        hashes ^= hashes >> 15
    return np.flatnonzero(hashes * _MULTIPLIER < np.uint32(sample.share * (2**32 - 1)))
