"""The lattice as tables: `slice_sums` with `recent_rows`, and `cubes` with their `cells`."""

import json
from itertools import chain
from operator import methodcaller

import numpy as np
import polars as pl
import pyarrow as pa

from sqlslice.arrays import Array, arrow_lists, arrow_table, batches, to_arrow
from sqlslice.backends.binned import Binned, Cover, code_type
from sqlslice.backends.context import ExecutionContext
from sqlslice.backends.cubes import CELL_MEASURES, Grid
from sqlslice.backends.scale import MEASURES, SIZE
from sqlslice.execution.session import Session
from sqlslice.search.cube import Cube
from sqlslice.search.delta import update_levels
from sqlslice.search.evaluator import Evaluator
from sqlslice.search.lattice import Lattice
from sqlslice.search.slices import Slices
from sqlslice.storage.dataset import RECENT_ROWS

# Changes to cells are appended, and folded in when they have grown to this share of the rest.
_APPENDED_SHARE = 0.6
_VALUES_AT_ONCE = 1 << 20


class StoredLattice:
    """Remembers what the tables hold, so that it writes only what has changed."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._levels: object = None
        self._recent = 0
        self._cubes: dict[Cube, int] = {}
        self._cell_rows = 0

    def read_into(self, lattice: Lattice, context: ExecutionContext) -> None:
        stored = self._read("slice_sums").with_columns(level=pl.col("predicates").list.len())
        for (cover, level), part in stored.partition_by("cover", "level", as_dict=True).items():
            predicates = (
                part["predicates"].list.to_array(level).to_numpy()
                if level
                else np.empty((len(part), 0), np.int32)
            )
            lattice.put(Slices(predicates, part.select(MEASURES).to_numpy().T), _cover(cover))
        for (sign,), rows in self._read("recent_rows").partition_by("sign", as_dict=True).items():
            features = lattice.predicates.features
            codes = (
                rows["codes"].list.to_array(len(features)).to_numpy().T.astype(code_type(features), order="C")
            )
            chunk = Binned(codes, lattice.scale.errors(rows["error"].to_numpy()))
            update_levels(Evaluator(lattice, methodcaller("partial", chunk, context)), sign)
            lattice.recent.append((sign, chunk))
        cubes = self._read("cubes").sort("cube_id")
        grids = [
            Grid(tuple(features), tuple(shape), _cover(cover))
            for _, cover, features, shape in cubes.iter_rows()
        ]
        if grids:
            for grid, cells in zip(grids, self._read_cells(grids), strict=True):
                lattice.put_cube(Cube(grid, cells))
        self._cubes = {cube: number for number, cube in enumerate(lattice.cubes.values())}
        self._mark_saved(lattice)

    def write(self, lattice: Lattice, renumbered: bool) -> None:
        saved = self._levels is lattice.levels and all(level.saved for level in lattice.levels.values())
        fold = not saved or sum(len(rows) for _, rows in lattice.recent) > RECENT_ROWS
        if fold:
            parts = [_slice_rows(cover, level.slices) for (cover, _), level in lattice.levels.items()]
            self._write("slice_sums", pa.concat_tables([_slice_rows((), Slices.none()), *parts]), True)
            lattice.recent.clear()
            self._session.run("storage/clear_recent_rows")
        for sign, rows in lattice.recent[self._recent :]:
            table = arrow_table({"sign": np.full(len(rows), sign), "error": lattice.scale.units(rows.errors)})
            self._write("recent_rows", table.append_column("codes", arrow_lists(rows.codes.T)), False)
        self._write_cubes(list(lattice.cubes.values()), renumbered)
        self._mark_saved(lattice)

    def _write_cubes(self, cubes: list[Cube], renumbered: bool) -> None:
        current = set(cubes)
        outgrown = bool(self._cubes) and self._cell_rows > (1 + _APPENDED_SHARE) * sum(
            np.count_nonzero(cube.cells[SIZE]) for cube in cubes
        )
        replace = outgrown or not current >= self._cubes.keys()
        if replace:
            self._cubes, self._cell_rows = {}, 0
        new = {
            cube: len(self._cubes) + place
            for place, cube in enumerate(c for c in cubes if c not in self._cubes)
        }
        changes = [(number, cells) for cube, number in self._cubes.items() for cells in cube.unsaved]
        changes += [(number, cube.cells) for cube, number in new.items()]
        if replace or (renumbered and self._cubes):  # covers name predicates by number
            self._write("cubes", _cube_rows(self._cubes | new), True)
        elif new:
            self._write("cubes", _cube_rows(new), False)
        if changes or replace:
            cells = _cell_rows(changes)
            self._write("cells", cells, replace)
            self._cell_rows += len(cells)
        self._cubes |= new

    def _read_cells(self, grids: list[Grid]) -> list[Array]:
        rows, starts = self._read("cells"), np.cumsum([0, *(grid.cells for grid in grids)])
        self._cell_rows = len(rows)
        places = starts[rows["cube_id"].to_numpy()] + rows["cell"].to_numpy()
        cells = np.zeros((CELL_MEASURES, starts[-1]), np.int64)
        for totals, measure in zip(cells, MEASURES, strict=False):
            np.add.at(totals, places, rows[measure].to_numpy())
        return np.split(cells, starts[1:-1], axis=1)

    def _mark_saved(self, lattice: Lattice) -> None:
        self._levels, self._recent = lattice.levels, len(lattice.recent)
        for level in lattice.levels.values():
            level.saved = True
        for cube in lattice.cubes.values():
            cube.unsaved = []

    def _read(self, table: str) -> pl.DataFrame:
        return pl.DataFrame(
            self._session.arrow("execution/select", relation=f"{self._session.schema}.{table}")
        )

    def _write(self, table: str, rows: pa.Table, replace: bool) -> None:
        self._session.run("storage/write", {"new_rows": rows}, table=table, replace=replace)


def _cover(text: str | None) -> Cover:
    return tuple(map(tuple, json.loads(text or "[]")))


def _cover_column(covers: list[Cover]) -> pl.Series:
    return pl.Series("cover", [json.dumps(cover) if cover else None for cover in covers], pl.String)


def _slice_rows(cover: Cover, slices: Slices) -> pa.Table:
    covers = _cover_column([cover]).new_from_index(0, len(slices)).to_arrow()
    table = arrow_table(dict(zip(MEASURES, slices.sums, strict=True)))
    return table.add_column(0, "predicates", arrow_lists(slices.predicates)).add_column(0, "cover", covers)


def _cube_rows(numbers: dict[Cube, int]) -> pa.Table:
    grids = [cube.grid for cube in numbers]
    columns = {
        "cube_id": to_arrow(np.array(list(numbers.values()), np.int32)),
        "cover": _cover_column([grid.cover for grid in grids]).to_arrow(),
        "feature_ids": _lists([grid.features for grid in grids]),
        "shape": _lists([grid.shape for grid in grids]),
    }
    return pa.Table.from_arrays(list(columns.values()), list(columns))


def _lists(tuples: list[tuple[int, ...]]) -> pa.Array:
    return arrow_lists(np.fromiter(chain.from_iterable(tuples), np.int32), list(map(len, tuples)))


def _cell_rows(changes: list[tuple[int, Array]]) -> pa.Table:
    """The cells that have rows, from each cube's number and its cells."""
    sizes = np.array([cells.size for _, cells in changes], int)
    parts = [changes[batch] for batch in batches(sizes, _VALUES_AT_ONCE)]
    return pa.concat_tables(map(_filled_cells, parts or [[(0, np.empty(0, np.int64))]]))


def _filled_cells(changes: list[tuple[int, Array]]) -> pa.Table:
    flat = [cells.reshape(CELL_MEASURES, -1) for _, cells in changes]
    sums, starts = np.concatenate(flat, axis=1), np.cumsum([0, *(cells.shape[1] for cells in flat)])
    filled = np.flatnonzero(sums[SIZE])
    counts = np.diff(filled.searchsorted(starts))
    places = {
        "cube_id": np.array([number for number, _ in changes], np.int32).repeat(counts),
        "cell": (filled - starts[:-1].repeat(counts)).astype(np.int32),
    }
    return arrow_table(places | dict(zip(MEASURES, sums.take(filled, axis=1), strict=False)))
