"""Cubes, and the one way from their cells to the sums of slices: contracting each axis with its predicates."""

import math
import operator
from collections.abc import Sequence

import numpy as np

from sqlslice.arrays import Array
from sqlslice.backends.requests import Grid
from sqlslice.features.predicates import Predicates
from sqlslice.measures.sums import Sums


class Cube:
    def __init__(self, grid: Grid, cells: Sums) -> None:
        self.grid, self.cells = grid, cells
        self.unsaved: list[Sums] = []  # changes that the database does not have yet

    def tells_apart(self, cells: Sequence[int]) -> bool:
        return all(map(operator.le, cells, self.grid.shape))

    def add(self, cells: Sums) -> None:
        self.cells.array += cells.array
        self.unsaved.append(cells)

    def slice_sums(self, slices: Array, predicates: Predicates) -> Array:
        """The exact sums of slices on the cube's features, laid out like those of its cells."""
        axes = [np.unique(column, return_inverse=True) for column in slices.T]
        members = [
            predicates.members(numbers, width)[None].astype(np.int64)
            for (numbers, _), width in zip(axes, self.grid.shape, strict=True)
        ]
        sums = contract(self.cells.array.reshape(-1, 1, *self.grid.shape), members)
        return sums.reshape(len(sums), -1)[
            :, np.ravel_multi_index([places for _, places in axes], sums.shape[2:])
        ]


def contract(cells: Array, members: Sequence[Array]) -> Array:
    """Turn sums × cubes × the cells of each axis into sums × cubes × the predicates of each axis.

    Each axis has its members as cubes × predicates × cells, with 1 where a predicate holds a cell.
    These are stacks of small products: a large one would wake BLAS's threads, which compete with DuckDB's.
    """
    sums, last = cells, len(members) - 1
    for axis in (0, *range(last, 0, -1)):
        matrices, before, after = members[axis], sums.shape[: axis + 2], sums.shape[axis + 3 :]
        if axis == last > 0:
            sums = sums.reshape(*before[:2], -1, *sums.shape[-2:]) @ matrices.swapaxes(1, 2)[:, None]
        else:
            sums = matrices[:, None] @ sums.reshape(*before[:2], -1, matrices.shape[2], math.prod(after))
        sums = sums.reshape(*before, matrices.shape[1], *after)
    return sums
