"""The plan for all slices on a set of columns: group rows by those columns' codes."""

import math
from collections import defaultdict
from functools import cached_property

import numpy as np

from sqlslice.arrays import Array, arrow_lists, arrow_table
from sqlslice.backends.backend import Plan
from sqlslice.backends.binned import Binned, Cover
from sqlslice.backends.context import ARRAY_GROUPS, ExecutionContext
from sqlslice.backends.grouping import group_cuboids
from sqlslice.backends.requests import CubesRequest
from sqlslice.backends.rollup import Axes, ParentCuboid, parent_cuboids
from sqlslice.measures.summands import SummedColumns
from sqlslice.measures.sums import Sums

# A parent cuboid pays while it has this many rows for each cell; measured on five tables of 100,000 rows.
_ROWS_PER_PARENT_CELL = 6
# In nanoseconds. A join needs no preparation for each cube, but costs more per row.
_CUBE_COST, _CELL_COST, _GROUPED_ROW_COST, _JOINED_ROW_COST = 45_000, 40, 4, 110


def scan_cost(rows: int, cells: Array) -> Array:
    """What it costs to sum the rows into a cube, if it is one of many."""
    sharing = np.clip(np.log2(_parent_cells(rows) / cells) / 2, 1, 3)
    return np.minimum(_grouping_cost(rows / sharing, cells), _JOINED_ROW_COST * rows)


def _grouping_cost(rows: Array | float, cells: Array | float) -> Array:
    return np.add(_CUBE_COST + _GROUPED_ROW_COST * rows, _CELL_COST * cells)


def _parent_cells(rows: int) -> int:
    # A power of two, so that the chunks of a table share their parent cuboids.
    return min(1 << int(rows / _ROWS_PER_PARENT_CELL / 2).bit_length(), ARRAY_GROUPS)


class GroupCells(Plan[Sums]):
    def __init__(self, request: CubesRequest) -> None:
        self._summands, self._conditions, self._grids = request.summands, request.conditions, request.grids
        self._starts: list[int] = np.cumsum([0, *(grid.cells for grid in request.grids)]).tolist()
        self._parents: dict[tuple[Cover, int], list[ParentCuboid]] = {}

    def partial(self, chunk: Binned, context: ExecutionContext) -> Sums:
        cells = Sums.zeros(self._summands.exact_names, self._starts[-1])
        if _grouping_cost(len(chunk), len(cells) / len(self._grids)) < _JOINED_ROW_COST * len(chunk):
            for cover in self._places:
                if len(rows := self._conditions.rows_in(chunk, cover)):
                    self._group(rows, cover, cells, context)
        elif len(chunk):
            self._join(chunk, cells, context)
        return cells

    def merge(self, first: Sums, second: Sums) -> Sums:
        return first + second

    @cached_property
    def _axes(self) -> dict[tuple[int, int], int]:
        """A number for each feature and width."""
        axes = {axis for grid in self._grids for axis in zip(grid.features, grid.shape, strict=True)}
        return {axis: number for number, axis in enumerate(sorted(axes))}

    @cached_property
    def _places(self) -> dict[Cover, dict[Axes, int]]:
        """Each grid's place in the request, by its cover and axes."""
        places: dict[Cover, dict[Axes, int]] = defaultdict(dict)
        for place, (features, shape, cover) in enumerate(self._grids):
            places[cover][tuple(map(self._axes.__getitem__, zip(features, shape, strict=True)))] = place
        return places

    def _binned(self, rows: Binned) -> tuple[list[Array], SummedColumns]:
        """The rows' cells along each axis, and what is summed."""
        predicates, summands = self._conditions.predicates, self._summands
        cells = [predicates.cells_of(feature, rows.codes[feature], width) for feature, width in self._axes]
        return cells, SummedColumns(summands, rows.summed(summands), summands.exact_names)

    def _parents_of(self, cover: Cover, most_cells: int) -> list[ParentCuboid]:
        if (cover, most_cells) not in self._parents:
            cubes, widths = self._places[cover], [width for _, width in self._axes]
            self._parents[cover, most_cells] = [
                parent
                for level in set(map(len, cubes))
                for parent in parent_cuboids(
                    [axes for axes in cubes if len(axes) == level], widths, most_cells
                )
            ]
        return self._parents[cover, most_cells]

    def _group(self, rows: Binned, cover: Cover, cells: Sums, context: ExecutionContext) -> None:
        parents, (codes, summed) = self._parents_of(cover, _parent_cells(len(rows))), self._binned(rows)
        totals, places = np.zeros((1 + len(summed.columns), len(cells)), np.int64), self._places[cover]
        grouped = group_cuboids([(each.axes, each.shape) for each in parents], codes, summed.columns, context)
        for parent, own in zip(parents, grouped, strict=True):
            for axes, rolled_up in zip(parent.children, parent.roll_up(own), strict=True):
                totals[:, self._starts[places[axes]] : self._starts[places[axes] + 1]] = rolled_up
        cells.array += summed.sums(totals).array

    def _join(self, chunk: Binned, cells: Sums, context: ExecutionContext) -> None:
        codes, summed = self._binned(chunk)
        # After the axes, the binned rows have a column for each cover, which is 1 inside it.
        inside = [self._conditions.covered(chunk.codes, cover).view(np.uint8) for cover in self._places]
        level = max(len(grid.shape) for grid in self._grids)
        cubes = np.array(
            [
                [self._starts[place], len(codes) + number, *axes, *[0] * (level - len(axes))]
                + [math.prod(self._grids[place].shape[at + 1 :]) * (at < len(axes)) for at in range(level)]
                for number, places in enumerate(self._places.values())
                for axes, place in places.items()
            ]
        )
        names = [
            "first_cell",
            "cover",
            *(f"{name}_{at}" for name in ("column", "stride") for at in range(level)),
        ]
        tables = {
            "binned": arrow_table(summed.columns).append_column(
                "codes", arrow_lists(np.stack(codes + inside, axis=1))
            ),
            "cubes": arrow_table(dict(zip(names, cubes.T, strict=True))),
        }
        terms = {"level": level, "covers": any(self._places), "summands": list(summed.columns)}
        cell, *totals = context.session.numbers("backends/join_cells", tables, **terms)
        cells[cell] = summed.sums(np.stack(totals))
