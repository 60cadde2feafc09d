"""The exact plan for all slices on a set of columns: group rows by those columns' codes."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from sqlslice.arrays import Array, arrow_lists, arrow_table, batches, to_arrow
from sqlslice.backends.backend import BinnedAggregate
from sqlslice.backends.binned import EVERYWHERE, Binned, Conditions, Cover
from sqlslice.backends.context import ARRAY_GROUPS, ExecutionContext, scattered
from sqlslice.backends.merging import Axes, Merged, merge_cubes
from sqlslice.backends.scale import ERROR, SQUARE, Scale, Summands

CELL_MEASURES = SQUARE + 1
_ROWS_PER_STATEMENT = 1 << 23
_ROWS_PER_BATCH = 1 << 16
# Fewer rows leave most of an array of groups empty, and a hash table is quicker.
_ARRAY_ROWS, _HASHED_CELLS = 20_000, 1 << 18
# A merged cube pays while it has this many rows for each cell.
_ROWS_PER_MERGED_CELL = 6
# In nanoseconds. A join needs no preparation for each cube, but costs more per row.
_CUBE_COST, _CELL_COST, _GROUPED_ROW_COST, _JOINED_ROW_COST = 45_000, 40, 4, 110


def scan_cost(rows: int, cells: Array) -> Array:
    """What it costs to sum the rows into a cube, if it is one of many."""
    sharing = np.clip(np.log2(_merged_cells(rows) / cells) / 2, 1, 3)
    return np.minimum(_grouping_cost(rows / sharing, cells), _JOINED_ROW_COST * rows)


def _grouping_cost(rows: Array | float, cells: Array | float) -> Array:
    return np.add(_CUBE_COST + _GROUPED_ROW_COST * rows, _CELL_COST * cells)


def _statement_cells(rows: int) -> int:
    return ARRAY_GROUPS if rows >= _ARRAY_ROWS else _HASHED_CELLS


def _merged_cells(rows: int) -> int:
    # A power of two, so that the chunks of a table share their merged cubes.
    return min(1 << int(rows / _ROWS_PER_MERGED_CELL / 2).bit_length(), ARRAY_GROUPS)


class Grid(NamedTuple):
    """The cells of a cube. The last code along each feature also stands for all higher ones."""

    features: tuple[int, ...]
    shape: tuple[int, ...]
    cover: Cover = EVERYWHERE

    @property
    def cells(self) -> int:
        return math.prod(self.shape)


@dataclass(frozen=True)
class SumCells(BinnedAggregate[Array]):
    """SIZE, ERROR and SQUARE for every cell of some different grids, one grid after another."""

    conditions: Conditions
    scale: Scale
    grids: Sequence[Grid]
    _merged: dict[tuple[Cover, int], list[Merged]] = field(default_factory=dict, init=False)

    def partial(self, chunk: Binned, context: ExecutionContext) -> Array:
        cells = np.zeros((CELL_MEASURES, self._starts[-1]), np.int64)
        if _grouping_cost(len(chunk), cells.shape[1] / len(self.grids)) < _JOINED_ROW_COST * len(chunk):
            for cover in self._places:
                if len(rows := self.conditions.rows_in(chunk, cover)):
                    self._group(rows, cover, cells, context)
        elif len(chunk):
            self._join(chunk, cells, context)
        return cells

    def merge(self, first: Array, second: Array) -> Array:
        return first + second

    @cached_property
    def _starts(self) -> list[int]:
        return np.cumsum([0, *(grid.cells for grid in self.grids)]).tolist()

    @cached_property
    def _axes(self) -> dict[tuple[int, int], int]:
        """A number for each feature and width."""
        axes = {axis for grid in self.grids for axis in zip(grid.features, grid.shape, strict=True)}
        return {axis: number for number, axis in enumerate(sorted(axes))}

    @cached_property
    def _places(self) -> dict[Cover, dict[Axes, int]]:
        """Each grid's place in the question, by its cover and axes."""
        places: dict[Cover, dict[Axes, int]] = defaultdict(dict)
        for place, (features, shape, cover) in enumerate(self.grids):
            places[cover][tuple(map(self._axes.__getitem__, zip(features, shape, strict=True)))] = place
        return places

    def _binned(self, rows: Binned) -> tuple[list[Array], Summands]:
        """The codes along each axis, and what is summed."""
        codes = [np.minimum(rows.codes[feature], width - 1) for feature, width in self._axes]
        return codes, Summands(self.scale, self.scale.units(rows.errors), (ERROR, SQUARE))

    def _merge(self, cover: Cover, most_cells: int) -> list[Merged]:
        if (cover, most_cells) not in self._merged:
            cubes, widths = self._places[cover], [width for _, width in self._axes]
            self._merged[cover, most_cells] = [
                merged
                for level in set(map(len, cubes))
                for merged in merge_cubes([axes for axes in cubes if len(axes) == level], widths, most_cells)
            ]
        return self._merged[cover, most_cells]

    def _group(self, rows: Binned, cover: Cover, cells: Array, context: ExecutionContext) -> None:
        cubes, (codes, summands) = self._merge(cover, _merged_cells(len(rows))), self._binned(rows)
        most_cells = _statement_cells(len(rows))
        weights = np.maximum([cube.cells / most_cells for cube in cubes], len(rows) / _ROWS_PER_STATEMENT)
        for batch in batches(weights, 1):
            counted = _totals(cubes[batch], codes, summands, most_cells, context)
            for cube, totals in zip(cubes[batch], counted, strict=True):
                for axes, margin in zip(cube.parts, cube.margins(totals), strict=True):
                    place = self._places[cover][axes]
                    summands.fill(cells[:, self._starts[place] : self._starts[place + 1]], margin)

    def _join(self, chunk: Binned, cells: Array, context: ExecutionContext) -> None:
        codes, summands = self._binned(chunk)
        # After the axes, the binned rows have a column for each cover, which is 1 inside it.
        inside = [self.conditions.covered(chunk.codes, cover).view(np.uint8) for cover in self._places]
        level = max(len(grid.shape) for grid in self.grids)
        cubes = np.array(
            [
                [self._starts[place], len(codes) + number, *axes, *[0] * (level - len(axes))]
                + [math.prod(self.grids[place].shape[at + 1 :]) * (at < len(axes)) for at in range(level)]
                for number, places in enumerate(self._places.values())
                for axes, place in places.items()
            ]
        )
        names = [
            "first_cell",
            "cover",
            *(f"{name}_{at}" for name in ("column", "stride") for at in range(level)),
        ]
        lists = arrow_lists(np.stack(codes + inside, axis=1))
        tables = {
            "binned": arrow_table(summands.columns).append_column("codes", lists),
            "cubes": arrow_table(dict(zip(names, cubes.T, strict=True))),
        }
        terms = {"level": level, "covers": any(self._places), "summands": list(summands.columns)}
        cell, *totals = context.session.numbers("backends/join_cells", tables, **terms)
        cells[:, cell] = summands.sums(np.stack(totals))[:CELL_MEASURES]


def _totals(
    cubes: list[Merged], codes: list[Array], summands: Summands, most_cells: int, context: ExecutionContext
) -> Iterator[Array]:
    """The rows and summands in each cell of each cube. One statement reads the rows once for each cube."""
    starts = np.cumsum([0, *(cube.cells for cube in cubes)]).tolist()
    # The key's type chooses DuckDB's plan: an array for two bytes, and else a hash table.
    number_type = np.uint16 if max(starts[-1], most_cells) <= ARRAY_GROUPS else np.uint32
    summed, stacked = [to_arrow(column) for column in summands.columns.values()], []
    for cube, start in zip(cubes, starts, strict=False):
        cell: Array = codes[cube.axes[0]].astype(number_type)
        for axis, width in zip(cube.axes[1:], cube.shape[1:], strict=True):
            cell *= width
            cell += codes[axis]
        cell += start
        stacked.append(pa.record_batch([to_arrow(cell), *summed], ["cell", *summands.columns]))
    binned = pa.Table.from_batches(pa.Table.from_batches(stacked).to_batches(_ROWS_PER_BATCH))
    result = context.session.numbers(
        "backends/group_cells", {"binned": binned}, summands=list(summands.columns)
    )
    return iter(np.split(scattered(result, starts[-1]), starts[1:-1], axis=1))
