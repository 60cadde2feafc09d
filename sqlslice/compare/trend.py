"""The figures of a run's findings and of the kept slices, day by day or run by run."""

import polars as pl

from sqlslice.backends.backend import Backend
from sqlslice.backends.moments import MEAN, MOMENTS, read_cells
from sqlslice.compare.figures import FIGURES
from sqlslice.compare.past import Past, lift
from sqlslice.errors import OptionError, option, option_name
from sqlslice.execution.session import Session
from sqlslice.options.checks import expect
from sqlslice.storage.conditions import fitting
from sqlslice.storage.dataset import Dataset
from sqlslice.storage.tracking import ALL_ROWS, day_of

_SLICE = ("finding_id", "name", "rank", "description", "first_run", "first_day")


def trend(
    session: Session, dataset: Dataset, rows: Backend, by: str | None, run_id: int | None
) -> pl.DataFrame:
    """A row for each slice and each day, or run, at which it has figures. The whole table comes last."""
    by = by or ("day" if dataset.options.time else "run")
    expect("by", by, by in ("day", "run"), "'day' or 'run'")
    if by == "day" and not dataset.options.time:
        raise OptionError(
            f"{option('by', 'day')} needs the rows' times, but the data was loaded without "
            f"{option_name('time')}. Load it again with that, or use {option('by', 'run')}."
        )
    past = Past(session, dataset)
    run_id = past.run(run_id)["run_id"]
    shown = pl.any_horizontal(pl.col("rank", "name").is_not_null(), pl.col("finding_id") == ALL_ROWS)
    slices = past.tracked(run_id, run_id).filter(shown)
    if by == "run":
        key = pl.struct("finding_id", "name").alias("key")
        earlier = past.tracked(1, run_id).select(key, "run_id", *FIGURES)
        figures = earlier.unique(["key", "run_id"], keep="first", maintain_order=True)
        joined = slices.select(key, *_SLICE, "where").join(figures, on="key", maintain_order="left_right")
        return joined.select(*_SLICE, "run_id", *FIGURES, "where")
    conditions = fitting(session, slices["where"].unique().to_list(), dataset.types)
    days = by_day(dataset, rows, conditions)
    joined = slices.select(*_SLICE, "where").join(days, on="where", maintain_order="left_right")
    return joined.select(*_SLICE, "day", *FIGURES, "where")


def by_day(dataset: Dataset, rows: Backend, conditions: list[str]) -> pl.DataFrame:
    """A slice's lift is against all rows of the same day."""
    cells = read_cells(rows, dataset.measure, conditions, by={"day": day_of(dataset)})

    def daily(frame: pl.DataFrame) -> pl.DataFrame:
        return frame.drop_nulls("day").group_by("day").agg(pl.sum(*MOMENTS)).sort("day")

    whole = daily(cells.frame).select("day", whole=MEAN, scale=pl.col("magnitude") / pl.col("mass"))
    days = pl.concat(
        daily(cells.frame.filter(inside)).with_columns(where=pl.lit(where))
        for where, inside in zip(conditions, cells.inside, strict=True)
    )
    return days.join(whole, on="day", maintain_order="left").with_columns(
        error_mean=MEAN, lift=lift(MEAN, pl.col("whole"), pl.col("scale"))
    )
