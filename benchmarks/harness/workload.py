"""A table with its options, and the ways in which the benchmarks run sqlslice on it."""

import shutil
import statistics
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import polars as pl

import sqlslice
from benchmarks.harness.timing import timed
from sqlslice import demo

PLAIN = {"ranges": False, "distinct": False}
PAPER_OPTIONS = PLAIN | {"k": 10, "alpha": 0.95}
SMALL_DELTA = 12
WARM_UP_ROWS = 2_000


@dataclass(frozen=True)
class Workload:
    """Rows with an `error` column, the options for loading them, and those for searching them."""

    rows: pl.DataFrame
    loading: dict[str, Any] = field(default_factory=dict)
    search: dict[str, Any] = field(default_factory=dict)

    def on(self, rows: pl.DataFrame) -> "Workload":
        return replace(self, rows=rows)

    def keyed(self) -> "Workload":
        return Workload(numbered(self.rows, 0), self.loading | {"id": "id"}, self.search)

    def find(self) -> "sqlslice.Result":
        return sqlslice.find(self.rows, error="error", **self.loading, **self.search)

    def load_and_find(self, db: "sqlslice.Database") -> "sqlslice.Result":
        db.load(self.rows, error="error", **self.loading)
        return db.find(**self.search)

    def store(self, path: Path) -> tuple[float, "sqlslice.Result"]:
        """Time a load and search on a new database file, which is left closed."""
        path.unlink(missing_ok=True)
        with sqlslice.connect(path) as db:
            return timed(self.load_and_find, db)

    def new_rows(self, batches: int, rows: int = SMALL_DELTA) -> list[pl.DataFrame]:
        """Batches of randomly drawn rows, under ids that follow the table's."""
        drawn = self.rows.sample(batches * rows, with_replacement=True, seed=0)
        return list(numbered(drawn, self.rows.height).iter_slices(rows))

    def old_ids(self, batches: int, rows: int = SMALL_DELTA) -> list[list[int]]:
        """Batches of distinct ids from all over the table."""
        drawn = self.rows.select("id").sample(batches * rows, shuffle=True, seed=1)
        return [batch["id"].to_list() for batch in drawn.iter_slices(rows)]


def numbered(rows: pl.DataFrame, first_id: int) -> pl.DataFrame:
    return rows.with_columns(id=pl.int_range(first_id, first_id + pl.len()))


def scores_of(result: "sqlslice.Result") -> list[float]:
    return result.slices["score"].to_list()


@contextmanager
def scratch_file(name: str = "benchmark.duckdb") -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as folder:
        yield Path(folder) / name


def update_a_copy(stored: Path, **change: Any) -> tuple[float, "sqlslice.Result"]:
    """Time one update, commit included, and leave the closed database file `stored` as it was."""
    with scratch_file() as copy:
        shutil.copy(stored, copy)
        with sqlslice.connect(copy) as db:
            return timed(db.update, **change)


def warm_up() -> None:
    """Pay for imports and the compiling of templates, on a small table that no benchmark measures."""
    rows = pl.read_parquet(demo.flights()).sample(WARM_UP_ROWS, seed=0)
    rows = rows.select("month", "carrier", "origin", "distance", error=pl.col("arr_delay").abs())
    for search in (PLAIN, {}):
        workload = Workload(rows, search=search).keyed()
        with sqlslice.connect() as db:
            workload.load_and_find(db)
            db.update(insert=workload.new_rows(1)[0], delete=workload.old_ids(1)[0])


def time_in_turn(db: "sqlslice.Database", kind: str, changes: Iterable[Any]) -> float:
    """Apply one update after another, such as `insert` for each of some frames; return the median seconds."""
    return statistics.median(timed(db.update, **{kind: change})[0] for change in changes)
