"""Cubes, whose cells become the sums of slices by contracting each axis with its predicates."""

import math
import operator
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from sqlslice.arrays import Array, groups
from sqlslice.backends.requests import Grid
from sqlslice.features.predicates import Predicates
from sqlslice.measures.sums import Sums

_LOW_BITS = 31


class Cube:
    def __init__(self, grid: Grid, cells: Sums) -> None:
        self.grid, self.cells = grid, cells
        self.unsaved: list[Sums] = []  # changes that the database does not have yet

    def tells_apart(self, cells: Sequence[int]) -> bool:
        return all(map(operator.le, cells, self.grid.shape))

    def add(self, cells: Sums) -> None:
        self.cells.array += cells.array
        self.unsaved.append(cells)
        self.__dict__.pop("halves", None)

    @cached_property
    def halves(self) -> Array:
        """The high and the low bits of the cells as floats, in which their sums are exact and quick."""
        cells = self.cells.array.reshape(-1, 1, *self.grid.shape)
        return np.concatenate([cells >> _LOW_BITS, cells & ((1 << _LOW_BITS) - 1)], dtype=float)


def slice_sums(cubes: Sequence[Cube], cube_of: Array, slices: Array, predicates: Predicates) -> Sums:
    """The exact sums of slices of one level, each in the cube on its features."""
    axes, flat = list[tuple[Array, list[int]]](), np.zeros(len(slices), np.intp)
    for column in slices.T:
        used, places = np.unique(cube_of * len(predicates) + column, return_inverse=True)
        starts = used.searchsorted(np.arange(len(cubes) + 1) * len(predicates))
        widest = max(cube.grid.shape[len(axes)] for cube in cubes)
        axes.append((predicates.members(used % len(predicates), widest).astype(float), starts.tolist()))
        flat = flat * np.diff(starts)[cube_of] + places - starts[cube_of]
    halves = np.empty((len(cubes[0].halves), len(slices)))
    for number, (cube, own) in enumerate(zip(cubes, groups(cube_of, len(cubes)), strict=True)):
        members = [
            rows[None, starts[number] : starts[number + 1], :width]
            for (rows, starts), width in zip(axes, cube.grid.shape, strict=True)
        ]
        halves[:, own] = contract(cube.halves, members).reshape(len(halves), -1).take(flat[own], axis=1)
    high, low = np.split(halves.astype(np.int64), 2)
    return Sums(cubes[0].cells.names, (high << _LOW_BITS) + low)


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
            # One product for each line along the last axis.
            lines = sums.reshape(
                *before[:2], -1, matrices.shape[2], math.prod(after[:-1]), math.prod(after[-1:])
            )
            sums = np.empty((*lines.shape[:3], matrices.shape[1], *lines.shape[4:]), lines.dtype)
            np.matmul(matrices[:, None, None], lines.swapaxes(3, 4), out=sums.swapaxes(3, 4))
        sums = sums.reshape(*before, matrices.shape[1], *after)
    return sums
