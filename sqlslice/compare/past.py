"""Measures slices on the rows as they were at a run."""

from typing import Any

import polars as pl

from sqlslice.compare.measure import lift, measure, with_errors
from sqlslice.execution.session import Session, StatementError
from sqlslice.measures.score import score
from sqlslice.options import ERROR_SOURCES
from sqlslice.result import Result
from sqlslice.storage.dataset import Dataset
from sqlslice.storage.ids import key_of

FIGURES = ("rank", "size", "error_mean", "lift", "score")


class Past:
    def __init__(self, session: Session, dataset: Dataset) -> None:
        self._session, self._dataset = session, dataset
        columns = ["run_id", "load_id", "alpha", "rescored"]
        self._runs = session.frame("execution/select", relation=f"{session.schema}.runs", columns=columns)

    def figures(self, own: Result, other: Result) -> pl.DataFrame:
        """The slices that a run lists, and those of the other run that can be measured at it."""
        listed, columns = own.slices.select("where", *FIGURES), self._known_columns(own)
        sources = other.contributions.select("rank", pl.col("feature").replace(other.feature_columns))
        usable = sources.filter(pl.col("feature").is_in(columns).all().over("rank"))
        wanted = other.slices.join(usable, on="rank", how="semi").join(listed, on="where", how="anti")
        if wanted.is_empty():
            return listed
        conditions = wanted["where"].to_list()
        relation = self._rows_at(own, usable["feature"].to_list(), conditions)
        try:
            measured = measure(self._session, relation, conditions)
        except StatementError:
            if self._is_current(other):
                raise
            # Under the same name, an earlier load may have had a column of another type.
            return listed
        return pl.concat([listed, self._scored(measured, own)], how="diagonal")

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
        lost = options.sources(*ERROR_SOURCES) if rescored else []
        return [name for name in self._dataset.types if name not in lost]

    def _rows_at(self, result: Result, features: list[str], conditions: list[str]) -> str:
        """At least those that meet any of the conditions."""
        session, dataset, key = self._session, self._dataset, key_of(self._dataset.options)
        columns = list(dict.fromkeys([*key, *features]))
        current = with_errors(
            session, f"{session.schema}.loaded", columns, dataset.loss.sql, dataset.condition
        )
        if result.run_id == self._runs["run_id"].max():
            return current
        terms = {"current": current, "columns": columns, "key": key, "run_id": result.run_id}
        return f"(\n{session.render('compare/rows_at_run', conditions=conditions, **terms)}\n)"

    def _scored(self, measured: pl.DataFrame, result: Result) -> pl.DataFrame:
        measured = measured.with_columns(lift(result.error_mean))
        if not result.error_mean:
            return measured
        share = pl.col("size") / result.rows
        return measured.with_columns(score=score(self._run(result)["alpha"], pl.col("lift"), share))
