"""What a cube's cells say about the slices on its columns."""

import math
from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np

from sqlslice.arrays import Array
from sqlslice.bins.predicates import Predicates
from sqlslice.engines.cubes import CELL_MEASURES, Grid, scan_cost
from sqlslice.engines.packing import most_classes
from sqlslice.engines.scale import ERROR, LOW_TAIL, SLACK, no_sums

MAX_CELLS = 1 << 20
_SLAB_SLICES = 1 << 18


def cube_cost(rows: int, cells: Array, combinations: Array | int = 0) -> Array:
    """In nanoseconds, as all costs."""
    return np.where(cells <= MAX_CELLS, scan_cost(rows) + 200_000 + 30 * cells + 6 * combinations, np.inf)


def counting_cost(rows: int, error_classes: int, candidates: Array) -> Array:
    return candidates * (400 + rows / 50 + 50 * min(error_classes, most_classes(rows)))


def packing_cost(rows: int, predicates: int) -> float:
    return 4_000_000 + rows * (30 + predicates / 3)


class Cube:
    def __init__(self, grid: Grid, cells: Array) -> None:
        self.grid = grid
        self.cells = cells.reshape(CELL_MEASURES, *grid.shape)
        self.unsaved: list[Array] = []  # changes that the database does not have yet

    def tells_apart(self, codes: Sequence[int]) -> bool:
        return all(needed <= width for needed, width in zip(codes, self.grid.shape, strict=True))

    def add(self, cells: Array) -> None:
        self.cells += cells.reshape(self.cells.shape)
        self.unsaved.append(cells)
        self.__dict__.pop("_running", None)

    def sums(self, slices: Array, predicates: Predicates) -> Array:
        """Exact sums: each is the signed total of the running sums at the corners of the slice's box."""
        corners, signs = np.zeros((1, len(slices)), np.intp), np.ones(1, np.int64)
        for column, width in zip(slices.T, self.grid.shape, strict=True):
            ends = np.stack([np.minimum(predicates.high[column] + 1, width), predicates.low[column]])
            corners = (corners[:, None] * (width + 1) + ends).reshape(-1, len(slices))
            signs = np.outer(signs, [1, -1]).ravel()
        sums = no_sums(len(slices))
        sums[:CELL_MEASURES] = signs @ self._running.take(corners, axis=1)
        sums[LOW_TAIL:SLACK] = sums[ERROR]
        return sums

    def expand(self, members: Sequence[Array]) -> Iterator[tuple[int, Array]]:
        """Float sums for every combination of predicates, in slabs along the first axis, with their start.

        Each matrix of `members` has a row of 0 and 1 over the codes for each predicate, and then a row of
        ones. So the last place along an axis holds the parents that lack that axis.
        """
        first, *others = members
        cells = self.cells.astype(first.dtype).reshape(CELL_MEASURES, first.shape[1], -1)
        step = max(_SLAB_SLICES // math.prod(map(len, others)), 1)
        for start in range(0, len(first) - 1, step):
            rows = np.vstack([first[:-1][start : start + step], first[-1:]])
            # Stacks of small products: a large one would wake BLAS's threads, which DuckDB's compete with.
            sums, expanded = rows @ cells, 1
            for matrix in reversed(others):
                if expanded == 1:
                    sums = sums.reshape(CELL_MEASURES * len(rows), -1, matrix.shape[1]) @ matrix.T
                else:
                    sums = matrix @ sums.reshape(-1, matrix.shape[1], expanded)
                expanded *= len(matrix)
            yield start, sums.reshape(CELL_MEASURES, len(rows), *map(len, others))

    @cached_property
    def _running(self) -> Array:
        running = np.zeros((CELL_MEASURES, *(width + 1 for width in self.grid.shape)), np.int64)
        running[(slice(None), *[slice(1, None)] * len(self.grid.shape))] = self.cells
        for axis in range(1, running.ndim):
            running.cumsum(axis, out=running)
        return running.reshape(CELL_MEASURES, -1)
