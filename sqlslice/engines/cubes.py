"""The exact plan for all slices on a set of columns: group rows by those columns' codes."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from sqlslice.arrays import Array, arrow_lists, arrow_table
from sqlslice.engines.bench import Bench, scattered
from sqlslice.engines.binned import EVERYWHERE, Binned, Conditions, Cover
from sqlslice.engines.rows import Question
from sqlslice.engines.scale import ERROR, SQUARE, Scale, Summands

CELL_MEASURES = SQUARE + 1
_CUBES_PER_STATEMENT = 128
# What one cube costs, in nanoseconds: a GROUP BY of its own is quick per row but must be planned.
_PLANNING_COST, _GROUPED_ROW_COST, _JOINED_ROW_COST = 300_000, 3, 50


def scan_cost(rows: int) -> float:
    return min(_PLANNING_COST + _GROUPED_ROW_COST * rows, _JOINED_ROW_COST * rows)


class Grid(NamedTuple):
    """The cells of a cube. The last code along each feature also stands for all higher ones."""

    features: tuple[int, ...]
    shape: tuple[int, ...]
    cover: Cover = EVERYWHERE

    @property
    def cells(self) -> int:
        return math.prod(self.shape)


@dataclass(frozen=True)
class SumCells(Question[Array]):
    """SIZE, ERROR and SQUARE for every cell of the grids, one grid after another."""

    conditions: Conditions
    scale: Scale
    grids: Sequence[Grid]

    def answer(self, chunk: Binned, bench: Bench) -> Array:
        cells = sum(grid.cells for grid in self.grids)
        covers = {grid.cover for grid in self.grids}
        inside = {cover: self.conditions.covered(chunk.codes, cover) for cover in covers - {EVERYWHERE}}
        if len(covers) == len(inside) == 1:
            chunk = chunk.take(np.flatnonzero(inside.popitem()[1]))
        if not len(chunk):
            return np.zeros((CELL_MEASURES, cells), np.int64)
        # Columns of the binned rows: one for each axis, one for each cover, and one that is always 1.
        columns = [np.minimum(chunk.codes[feature], width - 1) for feature, width in self._axes]
        columns += [mask.view(np.uint8) for mask in (*inside.values(), np.ones(len(chunk), bool))]
        filters = {cover: len(self._axes) + place for place, cover in enumerate(inside)}
        summands = Summands(self.scale, self.scale.units(chunk.errors), (ERROR, SQUARE))
        evaluate = self._join if scan_cost(len(chunk)) == _JOINED_ROW_COST * len(chunk) else self._group
        result = evaluate(columns, filters, summands, bench)
        return summands.sums(scattered(result, cells))[:CELL_MEASURES]

    def merge(self, first: Array, second: Array) -> Array:
        return first + second

    @cached_property
    def _axes(self) -> dict[tuple[int, int], int]:
        axes = {axis for grid in self.grids for axis in zip(grid.features, grid.shape, strict=True)}
        return {axis: place for place, axis in enumerate(sorted(axes))}

    @cached_property
    def _addressing(self) -> list[tuple[int, list[tuple[int, int]]]]:
        """For each grid, the number of its first cell, and the column and stride of each axis."""
        addressing, first = [], 0
        for grid in self.grids:
            strides = [math.prod(grid.shape[place + 1 :]) for place in range(len(grid.shape))]
            columns = [self._axes[axis] for axis in zip(grid.features, grid.shape, strict=True)]
            addressing.append((first, list(zip(columns, strides, strict=True))))
            first += grid.cells
        return addressing

    def _group(
        self, columns: list[Array], filters: dict[Cover, int], summands: Summands, bench: Bench
    ) -> pa.Table:
        rows = arrow_table(
            {f"code_{place}": column for place, column in enumerate(columns[:-1])} | summands.columns
        )
        cubes = [
            (*address, filters.get(grid.cover))
            for grid, address in zip(self.grids, self._addressing, strict=True)
        ]
        with (
            bench.optimizing(),
            bench.session.temporary("store/select", {"chunk": rows}, relation="chunk") as binned,
        ):
            return pa.concat_tables(
                bench.session.arrow(
                    "engines/group_cells",
                    binned=binned,
                    cubes=cubes[start : start + _CUBES_PER_STATEMENT],
                    summands=list(summands.columns),
                )
                for start in range(0, len(cubes), _CUBES_PER_STATEMENT)
            )

    def _join(
        self, columns: list[Array], filters: dict[Cover, int], summands: Summands, bench: Bench
    ) -> pa.Table:
        level, always = max(len(grid.shape) for grid in self.grids), len(columns) - 1
        axes = np.array(
            [[*axes, *[(always, 0)] * (level - len(axes))] for _, axes in self._addressing], np.int64
        )
        cubes = {
            "first_cell": np.array([first for first, _ in self._addressing]),
            "cover": np.array([filters.get(grid.cover, always) for grid in self.grids]) + 1,
            **{f"column_{place}": axes[:, place, 0] + 1 for place in range(level)},
            **{f"stride_{place}": axes[:, place, 1] for place in range(level)},
        }
        binned = arrow_table(summands.columns).append_column("codes", arrow_lists(np.stack(columns, axis=1)))
        tables = {"binned": binned, "cubes": arrow_table(cubes)}
        return bench.session.arrow(
            "engines/join_cells", tables, level=level, covers=bool(filters), summands=list(summands.columns)
        )
