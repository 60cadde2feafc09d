"""The plan for cubes whose axes are bundles of features."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from sqlslice.arrays import Array, in_threads
from sqlslice.backends.backend import Plan
from sqlslice.backends.binned import Binned
from sqlslice.backends.context import ExecutionContext
from sqlslice.backends.grouping import group_cuboids
from sqlslice.backends.requests import BundlesRequest, Sample
from sqlslice.measures.summands import counting, with_counts
from sqlslice.measures.sums import Sums

_MULTIPLIER = np.uint32(0x9E3779B1)  # 2 ** 32 over the golden ratio


@dataclass(frozen=True)
class GroupBundles(Plan[Sums]):
    """A cube whose axes are among those of a deeper one is rolled up from that."""

    request: BundlesRequest

    def partial(self, chunk: Binned, context: ExecutionContext) -> Sums:
        bundles, width, cubes = self.request.bundles, self.request.width, self.request.cubes
        rows = _sampled(chunk.codes, self.request.sample)
        summed = counting(chunk.summed(self.request.summands), rows)
        if not (count := len(summed["error"])):
            return with_counts(np.zeros((len(summed), sum(width ** len(axes) for axes in cubes)), np.int64))
        if cubes == [()]:
            return with_counts(np.array([[column.sum()] for column in summed.values()]))

        def cells_along(axis: int) -> Array:
            cells = np.zeros(count, np.uint8)
            for feature, cell_of_code in bundles[axis].items():
                codes = chunk.codes[feature]
                cells += cell_of_code.take(codes if rows is None else codes.take(rows))
            return cells

        used = sorted({axis for axes in cubes for axis in axes})
        codes = dict(zip(used, in_threads(cells_along, used, 4 * count, context.threads), strict=True))
        parent_of = {
            part: axes
            for axes in sorted(cubes, key=len)
            for fewer in range(1, len(axes))
            for part in combinations(axes, fewer)
        }
        read = [axes for axes in cubes if axes not in parent_of]
        grouped = group_cuboids(
            [(axes, [width] * len(axes)) for axes in read], codes, summed, context, counts=False
        )
        totals = dict(zip(read, grouped, strict=True))
        for axes in (axes for axes in cubes if axes in parent_of):
            dropped = tuple(place for place, axis in enumerate(parent_of[axes], 1) if axis not in axes)
            parent = totals[parent_of[axes]].reshape(-1, *[width] * len(parent_of[axes]))
            totals[axes] = parent.sum(axis=dropped).reshape(len(summed), -1)
        return with_counts(np.hstack([totals[axes] for axes in cubes]))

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
