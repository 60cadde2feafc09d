"""How the slices of two runs differ."""

from contextlib import suppress
from typing import Any

import polars as pl

from sqlslice.compare.measure import lift, measure, with_errors
from sqlslice.engines.scale import Scale
from sqlslice.errors import DatabaseError
from sqlslice.options import SearchOptions
from sqlslice.result import Result
from sqlslice.runs import read_result
from sqlslice.search.score import Judge
from sqlslice.state.dataset import Dataset
from sqlslice.store.session import Session, StatementError

_FIGURES = ("rank", "size", "error_mean", "lift", "score")
# Mean errors are right to nine digits.
_SAME = 1e-9


def diff_runs(session: Session, dataset: Dataset, before: int | None, after: int | None) -> pl.DataFrame:
    """A row for each slice that either run lists, with its figures in both."""
    second = read_result(session, dataset, after)
    if before is None and second.run_id == 1:
        raise DatabaseError("There is no run before run 1 to compare it with. Run update or find first.")
    first = read_result(session, dataset, (second.run_id or 0) - 1 if before is None else before)
    past = _Past(session, dataset)
    slices = pl.concat([second.slices, first.slices]).select("description", "where")
    slices = slices.unique("where", keep="first", maintain_order=True)
    for side, own, other in (("before", first, second), ("after", second, first)):
        figures = past.figures(own, other).rename({name: f"{name}_{side}" for name in _FIGURES})
        slices = slices.join(figures, on="where", how="left", maintain_order="left")
    return slices.select(
        _change(),
        "description",
        *(f"{name}_{side}" for name in _FIGURES for side in ("before", "after")),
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


class _Past:
    """Measures slices on the rows as they were at a run."""

    def __init__(self, session: Session, dataset: Dataset) -> None:
        self._session, self._dataset = session, dataset
        columns = ["run_id", "load_id", "alpha", "rescored"]
        self._runs = session.frame("store/select", relation=f"{session.schema}.runs", columns=columns)

    def figures(self, own: Result, other: Result) -> pl.DataFrame:
        """The slices that a run lists, and those of the other run that can be measured at it."""
        listed, columns = own.slices.select("where", *_FIGURES), self._known_columns(own)
        usable = other.contributions.filter(pl.col("feature").is_in(columns).all().over("rank"))
        wanted = other.slices.join(usable, on="rank", how="semi").join(listed, on="where", how="anti")
        if wanted.is_empty():
            return listed
        relation = self._rows_at(own, usable["feature"].to_list())
        # Under the same name, an earlier load may have had a column of another type.
        with suppress(*([] if self._is_current(other) else [StatementError])):
            measured = measure(self._session, relation, wanted["where"].to_list())
            return pl.concat([listed, self._scored(measured, own)], how="diagonal")
        return listed

    def _run(self, result: Result) -> dict[str, Any]:
        return self._runs.row(by_predicate=pl.col("run_id") == result.run_id, named=True)

    def _is_current(self, result: Result) -> bool:
        return self._run(result)["load_id"] == self._dataset.load_id

    def _known_columns(self, result: Result) -> list[str]:
        """Those whose values at the run can be told. New errors overwrite label and prediction unlogged."""
        options = self._dataset.options
        if self._dataset.location is not None or not self._is_current(result):
            return []
        rescored = self._runs.filter(pl.col("run_id") > result.run_id)["rescored"].sum()
        lost = (options.error, options.label, options.prediction) if rescored else ()
        return [name for name in self._dataset.types if name not in lost]

    def _rows_at(self, result: Result, features: list[str]) -> str:
        session, dataset, key = self._session, self._dataset, self._dataset.options.id
        columns = list(dict.fromkeys(features if key is None else [key, *features]))
        current = with_errors(
            session, f"{session.schema}.loaded", columns, dataset.loss.sql, dataset.condition
        )
        if result.run_id == self._runs["run_id"].max():
            return current
        terms = {"current": current, "columns": columns, "id": key, "run_id": result.run_id}
        return f"(\n{session.render('compare/rows_at_run', **terms)}\n)"

    def _scored(self, measured: pl.DataFrame, result: Result) -> pl.DataFrame:
        measured = measured.with_columns(lift(result.error_mean))
        if not result.error_mean:
            return measured
        # In units of the run's mean error, its total error is its number of rows.
        options = SearchOptions(alpha=self._run(result)["alpha"])
        judge = Judge(options, Scale(0, 0, 0), result.rows, total=result.rows, peak=0)
        size = measured["size"].to_numpy()
        return measured.with_columns(
            score=pl.Series(judge.score(size, size * measured["lift"].to_numpy())).fill_nan(None)
        )
