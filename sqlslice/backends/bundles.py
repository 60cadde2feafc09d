"""The plan for cubes whose axes are bundles of features."""

from dataclasses import dataclass

import numpy as np

from sqlslice.arrays import Array, in_threads
from sqlslice.backends.backend import Plan
from sqlslice.backends.binned import Binned
from sqlslice.backends.context import ExecutionContext
from sqlslice.backends.grouping import group_cuboids
from sqlslice.backends.requests import BundlesRequest
from sqlslice.measures.summands import SummedColumns
from sqlslice.measures.sums import Sums


@dataclass(frozen=True)
class GroupBundles(Plan[Sums]):
    request: BundlesRequest

    def partial(self, chunk: Binned, context: ExecutionContext) -> Sums:
        summands, bundles, width = self.request.summands, self.request.bundles, self.request.width
        cuboids = [(axes, [width] * len(axes)) for axes in self.request.cubes]
        if not len(chunk):
            return Sums.zeros(summands.exact_names, sum(width ** len(axes) for axes, _ in cuboids))

        def cells_along(axis: int) -> Array:
            return sum(cells.take(chunk.codes[feature]) for feature, cells in bundles[axis].items())  # type: ignore[return-value]

        axes = sorted({axis for own in self.request.cubes for axis in own})
        codes = dict(zip(axes, in_threads(cells_along, axes, 4 * len(chunk), context.threads), strict=True))
        summed = SummedColumns(summands, chunk.summed(summands), summands.exact_names)
        return summed.sums(np.hstack([*group_cuboids(cuboids, codes, summed.columns, context)]))

    def merge(self, first: Sums, second: Sums) -> Sums:
        return first + second
