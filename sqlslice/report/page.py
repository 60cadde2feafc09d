"""Gathers a run's aggregates, and writes them as one page."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from sqlslice.compare import trace_slices
from sqlslice.database import Database
from sqlslice.display.html import render_html
from sqlslice.display.slices import with_predicates
from sqlslice.errors import OptionError, require
from sqlslice.report import figures
from sqlslice.result import Result

# Each costs a scan of the rows. Older runs show a slice only if they listed it.
_TRACED_RUNS = 10
_SETTINGS = ("k", "alpha", "min_support", "max_level", "ranges", "distinct")
_DISTINCT_SETTINGS = ("min_gain", "min_z", "min_novelty")


def write_report(db: Database, path: str | os.PathLike[str], run_id: int | None = None) -> Path:
    """Write the report of the last run, or of an earlier one, and return its path."""
    target = Path(path)
    try:
        target = target.expanduser()
        _refuse_databases(db, target)
        _refuse_other_files(target)
        target.write_text(_page(db, db.result(run_id)), encoding="utf-8")
    except (OSError, RuntimeError) as error:
        reason = getattr(error, "strerror", None) or error
        raise OptionError(
            f"The report cannot be written to {path}: {reason}. Choose another path."
        ) from error
    return target


def _refuse_other_files(target: Path) -> None:
    """Judged by name: merely opening a database's file would drop this process's lock on it."""
    if (
        target.is_file()
        and target.stat().st_size
        and target.resolve().suffix.lower() not in (".html", ".htm")
    ):
        raise OptionError(
            f"{target} exists and is not an HTML file, so the report will not replace it. "
            "Choose a name that ends in .html."
        )


def _refuse_databases(db: Database, target: Path) -> None:
    for _, file in db.session.rows("readers/databases"):
        is_log = target.resolve() == Path(f"{file}.wal").resolve()
        if is_log or (target.exists() and Path(file).exists() and target.samefile(file)):
            raise OptionError(f"{target} is the database itself. Choose another path for the report.")


def _page(db: Database, result: Result) -> str:
    plotly = require("plotly.offline", "report").get_plotlyjs()
    runs = db.history().filter(pl.col("run_id") <= result.run_id)
    run = runs.row(-1, named=True)
    # A load that has been replaced took the definition of its errors with it.
    is_current = run["load_id"] == db.dataset().load_id
    return render_html(
        "report",
        result=result,
        run=run,
        subject=_subject(db) if is_current else "Data that has since been replaced",
        slices=with_predicates(result),
        changes=db.diff(after=result.run_id).to_dicts() if len(runs) > 1 else [],
        settings=_settings(run),
        fates={name: title for name, (title, _) in figures.FATES.items() if result.pruning[name].sum()},
        figures=_figures(db, result, runs),
        plotly=plotly,
    )


def _subject(db: Database) -> str:
    options, loss = db.dataset().options, db.dataset().loss.name
    errors = (
        f"Errors in {options.error}"
        if loss is None
        else f"{loss.capitalize()} loss of {options.prediction} against {options.label}"
    )
    return f"{errors}, where {options.filter}" if options.filter else errors


def _settings(run: dict[str, Any]) -> dict[str, object]:
    names = _SETTINGS + (_DISTINCT_SETTINGS if run["distinct"] else ())
    return {name: "unlimited" if run[name] is None else run[name] for name in names}


def _figures(db: Database, result: Result, runs: pl.DataFrame) -> dict[str, object]:
    """By the id of their place on the page."""
    drawn = {}
    if len(runs) > 1:
        leading = replace(result, slices=result.slices.head(len(figures.SERIES)))
        traced = trace_slices(db.session, db.dataset(), leading, runs["run_id"].tail(_TRACED_RUNS))
        known = pl.concat([db.table("top_slices"), traced], how="diagonal")
        drawn["trend"] = figures.trend_over_runs(runs, known.unique(["run_id", "where"], keep="first"))
    if len(result.slices):
        drawn["size"] = figures.size_against_error(result.slices, result.error_mean)
    if len(result.pruning):
        drawn["pruning"] = figures.pruning_per_level(result.pruning)
    return {place: figure.to_plotly_json() for place, figure in drawn.items()}
