"""Spark with one and two executors, beside DuckDB and SystemDS, and what travels between Spark's processes.

All search the same generated table of 16 coded columns at depth 3, as SliceLine was published. Each executor
is a process with one core. Jobs and bytes come from Spark's event log; a run on fewer rows shows whether the
bytes sent to the driver grow with them. Those bytes include each task's own metrics, and the last level
includes the job that measures the listed slices.
"""

import json
import os
import re
import shlex
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

import sqlslice
import sqlslice.spark
from benchmarks.harness import generate
from benchmarks.harness.arguments import Parser, limits_of
from benchmarks.harness.cases import coded_workload, same_scores
from benchmarks.harness.child import Limits, Outcome, emit, in_child
from benchmarks.harness.tables import Table, duration, duration_or_failure, print_machine, size
from benchmarks.harness.timing import timed
from benchmarks.harness.workload import SMALL_DELTA, WARM_UP_ROWS, Workload, scores_of, scratch_file
from benchmarks.peers import systemds
from sqlslice import progress

DEPTH = 3
STEPS = ("load", "search", "update")
EXECUTOR_MEGABYTES = 2048
TRAFFIC = ("jobs", "tasks", "shuffled", "to the driver")


def coded(rows: int, first_id: int = 0) -> pl.DataFrame:
    """Codes of four values, and 0/1 errors that are likelier in a few slices."""
    table = generate.uniform_codes(rows, first_id, columns=16, values=4)
    low = [table[f"code_{place}"].to_numpy() == 1 for place in range(3)]
    risk = 0.05 + 0.1 * low[0] + 0.4 * (low[0] & low[1] & low[2])
    errors = np.random.default_rng([first_id, 1]).random(rows) < risk
    return table.with_columns(pl.col("^code_.*$").cast(pl.Int8), error=errors.astype(float))


def workload_of(source: Path) -> Workload:
    return coded_workload(pl.read_parquet(source), DEPTH)


def run_steps(data: object, workload: Workload, path: Path, label: Any = lambda step: None) -> dict[str, Any]:
    """The seconds of each step, and the scores. `label` hears where the work is."""

    def label_levels(step: str, done: float | None) -> None:
        level = re.fullmatch(r"Searching (level \d+)", step)
        label(f"search, {level[1]}" if level else "search, the rest")

    with sqlslice.connect(path) as db:
        label("load")
        load, _ = timed(db.load, data, error="error", id="id", **workload.loading)
        with progress.watch(label_levels):
            search, result = timed(db.find, **workload.search)
        label("update")
        update, _ = timed(db.update, insert=coded(SMALL_DELTA, first_id=workload.rows.height))
    return {"load": load, "search": search, "update": update, "scores": scores_of(result)}


def warm_up(read: Any) -> None:
    with scratch_file("rows.parquet") as source:
        generate.write_parquet(coded, WARM_UP_ROWS, source)
        sqlslice.find(read(source), error="error", id="id", max_level=1, distinct=False)


def time_duckdb(source: Path) -> None:
    warm_up(Path)
    with scratch_file() as path:
        emit(**run_steps(source, workload_of(source), path))


def time_spark(sources: list[Path], executors: int) -> None:
    """Emit the figures of each source under its name, and then their traffic."""
    with scratch_file("events") as events:
        with cluster(executors, events) as spark:
            warm_up(lambda source: sqlslice.spark.read(None, source).repartition(executors))
            for source in sources:

                def label(step: str, name: str = source.name) -> None:
                    spark.sparkContext.setJobDescription(f"{name}: {step}")

                with scratch_file() as path:
                    data = sqlslice.spark.read(None, source)
                    emit(**{source.name: run_steps(data, workload_of(source), path, label)})
                spark.sparkContext.setJobDescription(None)
        emit(traffic=read_traffic(events))


@contextmanager
def cluster(executors: int, events: Path) -> Iterator[Any]:
    events.mkdir()
    settings = {
        "spark.eventLog.enabled": "true",
        "spark.eventLog.dir": events.as_uri(),
        "spark.eventLog.compress": "false",
        "spark.eventLog.rolling.enabled": "false",
        "spark.executor.memory": f"{EXECUTOR_MEGABYTES}m",
        "spark.scheduler.minRegisteredResourcesRatio": "1",
        "spark.cores.max": executors,
    }
    arguments = [part for name, value in settings.items() for part in ("--conf", f"{name}={value}")]
    os.environ["PYSPARK_SUBMIT_ARGS"] = shlex.join([*arguments, "pyspark-shell"])
    with sqlslice.spark.attach(f"local-cluster[{executors},1,{EXECUTOR_MEGABYTES}]") as spark:
        yield spark


def read_traffic(events: Path) -> dict[str, Counter[str]]:
    """Jobs, tasks and bytes by the description of their job."""
    traffic: dict[str, Counter[str]] = defaultdict(Counter)
    descriptions = {}
    [log] = events.glob("app-*")
    for event in map(json.loads, log.read_text().splitlines()):
        if event["Event"] == "SparkListenerJobStart":
            description = event["Properties"].get("spark.job.description", "")
            descriptions |= dict.fromkeys(event["Stage IDs"], description)
            traffic[description]["jobs"] += 1
        elif event["Event"] == "SparkListenerTaskEnd" and (metrics := event.get("Task Metrics")):
            shuffled = metrics["Shuffle Write Metrics"]["Shuffle Bytes Written"]
            counts = {"tasks": 1, "shuffled": shuffled, "to the driver": metrics["Result Size"]}
            traffic[descriptions[event["Stage ID"]]].update(counts)
    return traffic


def print_times(
    table: Table, engine: str, figures: dict[str, Any], failure: str | None, expected: Any
) -> None:
    same = figures and expected is not None and same_scores(figures["scores"], expected)
    steps = (duration(figures.get(step)) or failure for step in STEPS)
    table.row(engine, *steps, ("yes" if same else "no") if figures else None)


def print_traffic(outcome: Outcome, executors: int, sources: dict[int, Path]) -> None:
    table = Table(f"What travels with {executors} executor(s).", "rows", "step", *TRAFFIC)
    for rows, source in sources.items():
        for description, counts in (outcome.get("traffic") or {}).items():
            name, _, step = description.partition(": ")
            if name == source.name:
                jobs, tasks, shuffled, returned = (counts.get(figure, 0) for figure in TRAFFIC)
                table.row(rows, step, jobs, tasks, size(shuffled), size(returned))


def main() -> None:
    parser = Parser(__doc__)
    parser.option("--rows", 10_000_000, "the size of the table", type=int)
    parser.sizes("--executors", [1, 2], "the sizes of the cluster; the last also runs a tenth of the rows")
    parser.option("--peer-timeout", 60, "seconds that SystemDS may take; 0 leaves it out", type=float)
    parser.peer_python()
    parser.limits(seconds=600)
    args = parser.parse_args()
    limits = limits_of(args)
    print_machine(args.peer_python, ["systemds"] if args.peer_timeout else [])
    with scratch_file("all.parquet") as source:
        sources = {args.rows // 10: source.with_name("tenth.parquet"), args.rows: source}
        for rows, path in sources.items():
            generate.write_parquet(coded, rows, path)
        title = f"{args.rows:,} rows from Parquet, depth {DEPTH}. An update inserts {SMALL_DELTA} rows."
        table = Table(title, "engine", *STEPS, "same scores as DuckDB")
        ours = in_child(limits, time_duckdb, source)
        print_times(table, "DuckDB", ours.figures, ours.failure, expected := ours.get("scores"))
        for executors in args.executors:
            chosen = list(sources.values()) if executors == args.executors[-1] else [source]
            outcome = in_child(limits, time_spark, chosen, executors)
            figures = outcome.get(source.name) or {}
            print_times(table, f"Spark, {executors} executor(s)", figures, outcome.failure, expected)
        if args.peer_timeout:
            peer = systemds.search(
                Limits(args.peer_timeout, args.memory), args.peer_python, workload_of(source)
            )
            same = peer.get("scores") and ("yes" if same_scores(peer.get("scores"), expected or []) else "no")
            table.row("SystemDS", None, duration_or_failure(peer), None, same)
        print_traffic(outcome, executors, sources)


if __name__ == "__main__":
    main()
