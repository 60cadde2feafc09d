"""What a cube's cells say about the slices on its columns."""

import operator
from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise

import numpy as np

from sqlslice.arrays import Array
from sqlslice.backends.cubes import CELL_MEASURES, Grid
from sqlslice.backends.scale import ERROR, LOW_TAIL, SLACK, no_sums
from sqlslice.features.predicates import Predicates


class Cube:
    def __init__(self, grid: Grid, cells: Array) -> None:
        self.grid = grid
        self.cells = cells.reshape(CELL_MEASURES, *grid.shape)
        self.unsaved: list[Array] = []  # changes that the database does not have yet

    def tells_apart(self, codes: Sequence[int]) -> bool:
        return all(map(operator.le, codes, self.grid.shape))

    def add(self, cells: Array) -> None:
        self.cells += cells.reshape(self.cells.shape)
        self.unsaved.append(cells)
        self.__dict__.pop("running", None)

    @cached_property
    def running(self) -> Array:
        """Each cell's total of the cells before it along all axes, in a grid that is wider by one."""
        running = np.zeros((CELL_MEASURES, *(width + 1 for width in self.grid.shape)), np.int64)
        running[(slice(None), *[slice(1, None)] * len(self.grid.shape))] = self.cells
        for axis in range(1, running.ndim):
            running.cumsum(axis, out=running)
        return running.reshape(CELL_MEASURES, -1)


def slice_sums(cubes: Sequence[Cube], counts: Array, slices: Array, predicates: Predicates) -> Array:
    """Exact sums of slices that come cube by cube, so many of each.

    A slice is a box of cells, and its sums are a signed total of the running sums at its corners.
    """
    widths = np.array([cube.grid.shape for cube in cubes], np.int32).repeat(counts, axis=0)
    corners = np.zeros((1, len(slices)), np.intp)
    for column, width in zip(slices.T, widths.T, strict=True):
        ends = np.stack([np.minimum(predicates.high[column] + 1, width), predicates.low[column]])
        corners = (corners * (width + 1) + ends[:, None]).reshape(-1, len(slices))
    totals, starts = np.empty((CELL_MEASURES, *corners.shape), np.int64), np.append(0, counts.cumsum())
    for cube, (start, end) in zip(cubes, pairwise(starts.tolist()), strict=True):
        totals[..., start:end] = cube.running.take(corners[:, start:end], axis=1)
    while half := totals.shape[1] // 2:
        totals = totals[:, :half] - totals[:, half:]
    sums = no_sums(len(slices))
    sums[:CELL_MEASURES], sums[LOW_TAIL:SLACK] = totals[:, 0], totals[ERROR, 0]
    return sums
