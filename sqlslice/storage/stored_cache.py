"""The cached sums as tables: `slice_sums` with `recent_rows`, and `cubes` with their `cells`."""

import json
from functools import partial
from itertools import chain, pairwise

import numpy as np
import polars as pl
import pyarrow as pa

from sqlslice.arrays import arrow_lists, arrow_table, batches, to_arrow
from sqlslice.backends.binned import Binned, Cover, code_type
from sqlslice.backends.context import ExecutionContext
from sqlslice.backends.plans import run_on_chunk
from sqlslice.backends.requests import Grid
from sqlslice.execution.session import Session
from sqlslice.measures.sums import Sums
from sqlslice.search.cache import SliceCache
from sqlslice.search.cubes import Cube
from sqlslice.search.delta import update_levels
from sqlslice.search.evaluator import Evaluator
from sqlslice.search.slices import Slices
from sqlslice.storage.dataset import RECENT_ROWS
from sqlslice.storage.tables import read_sums, read_table, sums_table, write_table

# Changes to cells are appended, and folded in when they have grown to this share of the rest.
_APPENDED_SHARE = 0.6
_CELLS_AT_ONCE = 1 << 18


class StoredCache:
    """Remembers what the tables hold, so that it writes only what has changed."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._levels: object = None
        self._recent = 0
        self._cubes: dict[Cube, int] | None = None  # with their numbers; None until the tables are known
        self._cell_rows = 0
        self.view_levels: list[int] | None = None  # of the cubes that the view `lattice` can expand

    def read_into(self, cache: SliceCache, context: ExecutionContext, view_levels: list[int] | None) -> None:
        stored = read_table(self._session, "slice_sums").with_columns(level=pl.col("predicates").list.len())
        for (cover, level), part in stored.partition_by("cover", "level", as_dict=True).items():
            predicates = (
                part["predicates"].list.to_array(level).to_numpy()
                if level
                else np.empty((len(part), 0), np.int32)
            )
            cache.put(Slices(predicates, read_sums(part, cache.summands.names)), _cover(cover))
        for (sign,), rows in (
            read_table(self._session, "recent_rows").partition_by("sign", as_dict=True).items()
        ):
            chunk = _recent_chunk(rows, cache)
            update_levels(Evaluator(cache, partial(run_on_chunk, chunk, context)), sign)
            cache.recent.append((sign, chunk))
        listed = read_table(self._session, "cubes").sort("cube_id").iter_rows()
        if grids := [
            Grid(tuple(features), tuple(shape), _cover(cover)) for _, cover, features, shape in listed
        ]:
            self._read_cubes(grids, cache)
        self._cubes, self.view_levels = (
            {cube: number for number, cube in enumerate(cache.cubes.values())},
            view_levels,
        )
        self._mark_saved(cache)

    def write(self, cache: SliceCache, renumbered: bool) -> None:
        session, summands = self._session, cache.summands
        saved = self._levels is cache.levels and all(level.saved for level in cache.levels.values())
        if not saved or sum(len(rows) for _, rows in cache.recent) > RECENT_ROWS:
            parts = [
                ((), Slices.none(summands)),
                *((cover, level.slices) for (cover, _), level in cache.levels.items()),
            ]
            write_table(
                session, "slice_sums", pa.concat_tables(_slice_rows(*part) for part in parts), replace=True
            )
            cache.recent.clear()
            session.run("storage/clear_recent_rows")
        for sign, rows in cache.recent[self._recent :]:
            table = arrow_table({"sign": np.full(len(rows), sign), **summands.units(rows.values)})
            write_table(
                session, "recent_rows", table.append_column("codes", arrow_lists(rows.codes.T)), replace=False
            )
        self._write_cubes(cache, renumbered)
        levels = {len(features) for cover, features in cache.cubes if not cover}
        if self.view_levels is None or not levels <= set(self.view_levels):
            self.view_levels = sorted(levels)
            session.run("storage/create_lattice_view", levels=self.view_levels)
        self._mark_saved(cache)

    def _write_cubes(self, cache: SliceCache, renumbered: bool) -> None:
        cubes, known = list(cache.cubes.values()), self._cubes or {}
        outgrown = bool(known) and self._cell_rows > (1 + _APPENDED_SHARE) * sum(
            np.count_nonzero(cube.cells.size) for cube in cubes
        )
        if replace := self._cubes is None or outgrown or not set(cubes) >= known.keys():
            known, self._cell_rows = {}, 0
        new = {
            cube: len(known) + place for place, cube in enumerate(cube for cube in cubes if cube not in known)
        }
        changes = [(number, cells) for cube, number in known.items() for cells in cube.unsaved]
        changes += [(number, cube.cells) for cube, number in new.items()]
        if replace or (renumbered and known):  # covers name predicates by number
            write_table(self._session, "cubes", _cube_rows(known | new), replace=True)
        elif new:
            write_table(self._session, "cubes", _cube_rows(new), replace=False)
        if changes or replace:
            changes = changes or [(0, Sums.zeros(cache.summands.exact_names, 0))]
            sizes = np.array([len(cells) for _, cells in changes])
            cells = pa.concat_tables(
                _filled_cells(changes[batch]) for batch in batches(sizes, _CELLS_AT_ONCE)
            )
            write_table(self._session, "cells", cells, replace)
            self._cell_rows += len(cells)
        self._cubes = known | new

    def _read_cubes(self, grids: list[Grid], cache: SliceCache) -> None:
        rows, starts = read_table(self._session, "cells"), np.cumsum([0, *(grid.cells for grid in grids)])
        self._cell_rows, places = len(rows), starts[rows["cube_id"].to_numpy()] + rows["cell"].to_numpy()
        cells = read_sums(rows, cache.summands.exact_names).summed_by(places, starts[-1])
        for grid, (start, end) in zip(grids, pairwise(starts.tolist()), strict=True):
            cache.put_cube(Cube(grid, cells[start:end]))

    def _mark_saved(self, cache: SliceCache) -> None:
        self._levels, self._recent = cache.levels, len(cache.recent)
        for level in cache.levels.values():
            level.saved = True
        for cube in cache.cubes.values():
            cube.unsaved = []


def _recent_chunk(rows: pl.DataFrame, cache: SliceCache) -> Binned:
    summands, features = cache.summands, cache.features
    codes = rows["codes"].list.to_array(len(features)).to_numpy().T.astype(code_type(features), order="C")
    summed = {name: sql for name, sql in summands.measure.expressions.items() if name in summands.names}
    return Binned(codes, {sql: summands.value(name, rows[name].to_numpy()) for name, sql in summed.items()})


def _cover(text: str | None) -> Cover:
    return tuple(map(tuple, json.loads(text or "[]")))


def _cover_column(covers: list[Cover]) -> pl.Series:
    return pl.Series("cover", [json.dumps(cover) if cover else None for cover in covers], pl.String)


def _slice_rows(cover: Cover, slices: Slices) -> pa.Table:
    covers = _cover_column([cover]).new_from_index(0, len(slices)).to_arrow()
    table = sums_table({}, slices.sums)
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


def _filled_cells(changes: list[tuple[int, Sums]]) -> pa.Table:
    """The cells that have rows, from each cube's number and its cells."""
    sums, starts = (
        Sums.join([cells for _, cells in changes]),
        np.cumsum([0, *(len(cells) for _, cells in changes)]),
    )
    filled = np.flatnonzero(sums.size)
    counts = np.diff(filled.searchsorted(starts))
    cube_ids = np.array([number for number, _ in changes], np.int32).repeat(counts)
    return sums_table(
        {"cube_id": cube_ids, "cell": (filled - starts[:-1].repeat(counts)).astype(np.int32)}, sums[filled]
    )
