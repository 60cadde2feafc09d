"""The history of searches: `runs`, `top_slices`, `contributions`, `run_predicates` and `pruning_stats`."""

import datetime
import time
from dataclasses import dataclass, field, replace

import polars as pl

from sqlslice.errors import DatabaseError
from sqlslice.execution.session import Session
from sqlslice.options import SearchOptions
from sqlslice.result import Result
from sqlslice.storage.dataset import Dataset
from sqlslice.storage.refresh import ChangeCounts

_RECORDED_OPTIONS = ("k", "alpha", "ranges", "distinct", "min_gain", "min_z", "min_novelty", "learn")


@dataclass
class Run:
    operation: str
    run_id: int
    counts: ChangeCounts = field(default_factory=ChangeCounts)
    started: float = field(default_factory=time.time)

    def record(self, session: Session, result: Result, dataset: Dataset, options: SearchOptions) -> Result:
        run = {
            "load_id": dataset.load_id,
            "started_at": datetime.datetime.fromtimestamp(self.started, datetime.UTC).replace(tzinfo=None),
            "operation": self.operation,
            **{
                name: getattr(result, name)
                for name in ("rows", "error_mean", "error_share", "exact", "exact_level", "notes")
            },
            "seconds": time.time() - self.started,
            **self.counts._asdict(),
            **{name: getattr(options, name) for name in _RECORDED_OPTIONS},
            "min_support": options.support(result.rows),
            "max_level": options.depth,
        }
        tables = {
            "runs": pl.DataFrame(
                [run], schema_overrides={"notes": pl.List(pl.String), "max_level": pl.Int64}
            ),
            "top_slices": result.slices,
            "contributions": result.contributions,
            "pruning_stats": result.pruning,
        }
        if dataset.recorded_predicates is None or not result.predicates.equals(dataset.recorded_predicates):
            # A row without a feature stands for no predicates at all.
            tables["run_predicates"] = (
                result.predicates if len(result.predicates) else result.predicates.clear(1)
            )
            dataset.recorded_predicates = result.predicates
        for table, rows in tables.items():
            session.run("storage/record", {"sqlslice_rows": rows.to_arrow()}, table=table, run_id=self.run_id)
        return replace(
            result,
            run_id=self.run_id,
            pruning=result.pruning.select(pl.lit(self.run_id, pl.Int64).alias("run_id"), pl.all()),
        )


def last_run(session: Session) -> tuple[int, int]:
    """The highest run and load ids so far, or 0."""
    columns = ["coalesce(max(run_id), 0)", "coalesce(max(load_id), 0)"]
    [(run_id, load_id)] = session.rows("execution/select", columns=columns, relation=f"{session.schema}.runs")
    return run_id, load_id


def known_run(run_id: int | None, last: int) -> int:
    """By default the last."""
    if not last:
        raise DatabaseError("The database holds no search yet. Run find on it first.")
    if run_id is not None and run_id not in range(1, last + 1):
        raise DatabaseError(f"There is no run {run_id!r}; the runs go from 1 to {last}.")
    return int(run_id or last)


def _as_listed(stored: pl.DataFrame, dataset: Dataset | None) -> pl.DataFrame:
    """With only the means that the run had. `dataset` is None for a run of an earlier load."""
    optional = ("label_mean", "prediction_mean", "loss_mean", "baseline_loss_mean")
    means = [name for name in optional if name in stored.columns and stored[name].count()]
    if dataset:
        means = [mean.name for mean in dataset.measure.means]
    own = [] if "loss_mean" in means else [pl.col("error_mean").alias("loss_mean")]
    return stored.select(pl.exclude("run_id", "where", *optional), *means, *own, "where")


def read_result(session: Session, dataset: Dataset, run_id: int | None) -> Result:
    run_id = known_run(run_id, last_run(session)[0])

    def read(table: str, order: str) -> pl.DataFrame:
        rows = session.arrow(
            "execution/select",
            relation=f"{session.schema}.{table}",
            condition=f"run_id = {run_id}",
        )
        return pl.DataFrame(rows).sort(order, maintain_order=True)

    run = read("runs", "run_id").row(0, named=True)
    is_current = run["load_id"] == dataset.load_id
    # A run of format version 1 recorded neither its predicates nor a level at which it ended early.
    predicates = (
        read("contributions", "rank").select("feature", "description", "where").unique(maintain_order=True)
    )
    if run.get("exact_level") is not None:
        predicates = session.frame("storage/run_predicates", run_id=run["run_id"])
    return Result(
        predicates=predicates,
        exact_level=run.get("exact_level") or read("pruning_stats", "level")["level"].max() or 0,  # type: ignore[arg-type]
        slices=_as_listed(read("top_slices", "rank"), dataset if is_current else None),
        pruning=read("pruning_stats", "level"),
        contributions=read("contributions", "rank").drop("run_id"),
        column_types=dataset.feature_types if is_current else {},
        feature_columns=dataset.feature_columns,
        loss=dataset.loss if is_current else None,
        **{name: run[name] for name in ("rows", "error_mean", "error_share", "exact", "notes", "run_id")},
    )
