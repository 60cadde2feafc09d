"""The figures of slices at a run: as it recorded them, or from its rows, rebuilt from the log of changes."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import polars as pl

from sqlslice.backends.moments import MEAN, MOMENT_TYPES, MOMENTS
from sqlslice.execution.session import Session, StatementError
from sqlslice.execution.templates import identifier
from sqlslice.measures.score import score
from sqlslice.storage.conditions import fitting
from sqlslice.storage.dataset import Dataset
from sqlslice.storage.ids import key_of
from sqlslice.storage.refresh import ChangeCounts
from sqlslice.storage.runs import known_run
from sqlslice.storage.tracking import ALL_ROWS

_SLICES_PER_SCAN = 100


def lift(mean: pl.Expr, whole_mean: pl.Expr, scale: pl.Expr) -> pl.Expr:
    """Null where all errors are 0."""
    return pl.when(scale > 0).then((mean + (scale - whole_mean.clip(0))) / scale)


class Past:
    def __init__(self, session: Session, dataset: Dataset) -> None:
        self._session, self._dataset, self._key = session, dataset, key_of(dataset.options)
        self.runs = session.frame("execution/select", relation=f"{session.schema}.runs").sort("run_id")

    def run(self, run_id: int | None) -> dict[str, Any]:
        """A row of `runs`; by default the last."""
        return self.runs.row(known_run(run_id, len(self.runs)) - 1, named=True)

    def changed(self, first: int, last: int | None = None) -> ChangeCounts:
        """The rows that changed after one run, up to another; by default the last."""
        return ChangeCounts(*self.runs[first:last].select(ChangeCounts._fields).sum().row(0))

    def tracked(self, first: int, last: int) -> pl.DataFrame:
        """The rows of `tracked_slices` for a range of runs, with their figures. Listed slices come first."""
        rows = self._session.frame(
            "execution/select", relation=self._tracked, condition=f"run_id BETWEEN {first} AND {last}"
        )
        return self._with_figures(rows.sort("run_id", "rank", "name", nulls_last=True))

    def figures(self, tracked: pl.DataFrame, conditions: Sequence[str]) -> pl.DataFrame:
        """One row for each `where` that a run has `tracked`, and for each other that is measurable."""
        run_id, known = tracked["run_id"][0], set(tracked["where"])
        wanted = self.measurable(run_id, [each for each in dict.fromkeys(conditions) if each not in known])
        moments: list[list[float]] = []
        for start in range(0, len(wanted), _SLICES_PER_SCAN):
            some = wanted[start : start + _SLICES_PER_SCAN]
            terms = {"relation": self._rows_at(run_id, some), "moments": MOMENTS.values()}
            moments += self._session.rows("compare/moments", conditions=_tried(some), **terms)[0]
        measured = pl.DataFrame(moments, dict.fromkeys(MOMENTS, pl.Float64), orient="row").with_columns(
            pl.Series("where", wanted, pl.String), pl.col("size").cast(MOMENT_TYPES["size"])
        )
        rows = pl.concat([tracked, measured], how="diagonal").with_columns(run_id=pl.lit(run_id, pl.Int64))
        return self._with_figures(rows).unique("where", keep="first", maintain_order=True)

    def measurable(self, run_id: int, conditions: Sequence[str]) -> list[str]:
        """Those whose rows at the run can be told. New errors overwrite label and prediction unlogged."""
        dataset = self._dataset
        if dataset.location is not None or self.run(run_id)["load_id"] != dataset.load_id:
            return []
        lost = dataset.options.roles if self.changed(run_id).rescored else []
        types = {name: kind for name, kind in dataset.types.items() if name not in lost or name in self._key}
        return fitting(self._session, conditions, types)

    def shared_deviations(self, conditions: Sequence[str], means: dict[int, list[float]]) -> list[float]:
        """How the errors of each slice's rows at two runs vary together. `means` are the slices', by run."""
        sides = [(self._rows_at(run_id, conditions), own) for run_id, own in means.items()]
        terms = {"conditions": _tried(conditions), "sides": sides, "key": self._key}
        return list(self._session.rows("compare/shared_deviations", **terms)[0])

    @cached_property
    def _tracked(self) -> str:
        table = f"{self._session.schema}.tracked_slices"
        try:
            self._session.types("execution/select", relation=table)
            return table
        except StatementError:  # format version 1, opened read-only
            return self._session.subquery("tracking/from_version_1")

    def _rows_at(self, run_id: int, conditions: Sequence[str]) -> str:
        """At least those that meet any of the conditions, which quote the columns that they read."""
        dataset, text = self._dataset, "\n".join(conditions)
        relation = self._session.render(
            "compare/rows_at_run",
            run_id=run_id,
            unchanged=not any(self.changed(run_id)),
            columns=[name for name in dataset.types if name in self._key or identifier(name) in text],
            key=self._key,
            conditions=_tried(conditions),
            measure=dataset.measure,
            condition=dataset.condition,
        )
        return f"(\n{relation}\n)"

    def _with_figures(self, rows: pl.DataFrame) -> pl.DataFrame:
        def of_all_rows(value: pl.Expr) -> pl.Expr:
            return value.filter(pl.col("finding_id") == ALL_ROWS).first().over("run_id")

        alpha: Any = pl.col("run_id").replace_strict(self.runs["run_id"], self.runs["alpha"], default=None)
        own = lift(MEAN, of_all_rows(MEAN), of_all_rows(pl.col("magnitude") / pl.col("mass")))
        share = pl.col("mass") / of_all_rows(pl.col("mass"))
        return rows.with_columns(error_mean=MEAN, lift=own, score=score(alpha, own, share))


def _tried(conditions: Sequence[str]) -> list[str]:
    """A condition may be older than the rows, and fail to convert one of their values."""
    return [f"TRY({condition}\n)" for condition in conditions]
