"""What the report and the dashboard both read from a database."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

import polars as pl

from sqlslice.compare import trace_slices
from sqlslice.compare.changes import Changes
from sqlslice.database import Database
from sqlslice.errors import DataError, OptionError
from sqlslice.execution.templates import identifier
from sqlslice.report import figures
from sqlslice.report.explorer import Explorer
from sqlslice.result import Result

# Each costs a scan of the rows. Older runs show a slice only if they listed it.
_TRACED_RUNS = 10


def explorer_of(db: Database, table: str | None = None) -> Explorer:
    dataset = db.dataset()
    # A statement states the conditions that the view `data` would add.
    table = table or f"{identifier(db.schema)}.{'loaded' if dataset.condition else 'data'}"
    return Explorer(db.source(), dataset.loss, table, dataset.features, has_rows=not dataset.location)


def has_days(db: Database) -> bool:
    dataset = db.dataset()
    return bool(dataset.options.time and dataset.rows and not dataset.location)


def trend_figure(db: Database, result: Result, explorer: Explorer) -> Any:
    """A run's first slices by day, or else by run; None if there is only one run."""
    runs = db.history().filter(pl.col("run_id") <= result.run_id)
    if has_days(db) and runs["load_id"][-1] == db.dataset().load_id:
        return figures.trend_by_day(db.trend(run_id=result.run_id), explorer.loss)
    if len(runs) < 2:
        return None
    leading = replace(result, slices=result.slices.head(len(figures.SERIES)))
    traced = trace_slices(db.session, db.dataset(), leading, runs["run_id"].tail(_TRACED_RUNS))
    known = pl.concat([db.table("top_slices"), traced], how="diagonal")
    return figures.trend_over_runs(runs, known.unique(["run_id", "where"], keep="first"))


def recent_changes(db: Database) -> Changes | None:
    """None unless the rows have times, and fill two periods."""
    with suppress(DataError, OptionError):
        return db.changes() if has_days(db) else None
    return None
