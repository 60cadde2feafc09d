"""What a cube's cells say about the slices on its columns."""

import math
from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np

from sqlslice.arrays import Array
from sqlslice.bins.predicates import Predicates
from sqlslice.engines.cubes import CELL_MEASURES, Grid, scan_cost
from sqlslice.engines.scale import ERROR, LOW_TAIL, SLACK, no_sums

MAX_CELLS = 1 << 20
_SLAB_SLICES = 1 << 17


def cube_pays(rows: int, candidates: Array, cells: Array, combinations: Array | int = 0) -> Array:
    """Whether a cube costs less than counting bits for so many candidates. The costs are in nanoseconds."""
    cube_cost = scan_cost(rows) + 200_000 + 30 * cells + 6 * combinations
    return (cells <= MAX_CELLS) & (cube_cost < candidates * (400 + rows / 50))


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
        sums = self.cells.astype(float)
        for axis in reversed(range(1, len(members))):
            before, width = sums.shape[: axis + 1], sums.shape[axis + 1]
            if axis == len(members) - 1:
                sums = (sums.reshape(-1, width) @ members[axis].T).reshape(*before, -1)
            else:
                sums = (members[axis] @ sums.reshape(*before, width, -1)).reshape(
                    *before, -1, *sums.shape[axis + 2 :]
                )
        first, others = members[0], sums.shape[2:]
        step = max(_SLAB_SLICES // math.prod(others), 1)
        for start in range(0, len(first) - 1, step):
            rows = (
                first if step >= len(first) - 1 else np.vstack([first[:-1][start : start + step], first[-1:]])
            )
            yield (
                start,
                (rows @ sums.reshape(CELL_MEASURES, first.shape[1], -1)).reshape(CELL_MEASURES, -1, *others),
            )

    @cached_property
    def _running(self) -> Array:
        running = np.zeros((CELL_MEASURES, *(width + 1 for width in self.grid.shape)), np.int64)
        running[(slice(None), *[slice(1, None)] * len(self.grid.shape))] = self.cells
        for axis in range(1, running.ndim):
            running.cumsum(axis, out=running)
        return running.reshape(CELL_MEASURES, -1)
