"""How the slices of two runs differ."""

from collections.abc import Iterable

import polars as pl

from sqlslice.compare.past import FIGURES, Past
from sqlslice.errors import DatabaseError
from sqlslice.execution.session import Session
from sqlslice.result import Result
from sqlslice.storage.dataset import Dataset
from sqlslice.storage.runs import read_result

# Mean errors are right to nine digits.
_SAME = 1e-9


def diff_runs(session: Session, dataset: Dataset, before: int | None, after: int | None) -> pl.DataFrame:
    """A row for each slice that either run lists, with its figures in both."""
    second = read_result(session, dataset, after)
    if before is None and second.run_id == 1:
        raise DatabaseError("There is no run before run 1 to compare it with. Run update or find first.")
    first = read_result(session, dataset, (second.run_id or 0) - 1 if before is None else before)
    past = Past(session, dataset)
    slices = pl.concat([second.slices, first.slices]).select("description", "where")
    slices = slices.unique("where", keep="first", maintain_order=True)
    for side, own, other in (("before", first, second), ("after", second, first)):
        figures = past.figures(own, other).rename({name: f"{name}_{side}" for name in FIGURES})
        slices = slices.join(figures, on="where", how="left", maintain_order="left")
    return slices.select(
        _change(),
        "description",
        *(f"{name}_{side}" for name in FIGURES for side in ("before", "after")),
        pl.lit(first.run_id, pl.Int64).alias("run_before"),
        pl.lit(second.run_id, pl.Int64).alias("run_after"),
        "where",
    )


def _change() -> pl.Expr:
    growth = pl.col("error_mean_after") / pl.col("error_mean_before") - 1
    cases = {
        "new": pl.col("rank_before").is_null(),
        "gone": pl.col("rank_after").is_null(),
        "worse": growth > _SAME,
        "better": growth < -_SAME,
    }
    named = (pl.when(holds).then(pl.lit(name)) for name, holds in cases.items())
    return pl.coalesce(*named, pl.lit("same")).alias("change")


def trace_slices(session: Session, dataset: Dataset, result: Result, run_ids: Iterable[int]) -> pl.DataFrame:
    """The figures of a result's slices at each of these runs, as far as they can be told."""
    past = Past(session, dataset)
    figures = [
        past.figures(read_result(session, dataset, run_id), result).with_columns(
            run_id=pl.lit(run_id, pl.Int64)
        )
        for run_id in run_ids
    ]
    return pl.concat(figures).join(result.slices.select("where", "description"), on="where")
