"""A daily job on a database file. Each day connects, updates and closes.

  year    a year of flights with a 28-day window and labels two days late: time and file size as it goes on
  growth  a large table without a window, which grows by 1% a day, beside a fresh load and search

For a shorter run, lower --days and --rows.
"""

import argparse
import datetime
import statistics
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

import sqlslice
from benchmarks.harness import tables
from benchmarks.harness.arguments import Parser
from benchmarks.harness.tables import Table, duration, ratio, size
from benchmarks.harness.timing import timed
from benchmarks.harness.workload import scratch_file

FIRST = datetime.date(2013, 1, 1)
WINDOW_DAYS, LABEL_DAYS, SETTLED_DAY, GROWTH_DAYS = 28, 2, 60, 30
# A day's time depends on whether its list changes, so each figure is the mean of so many days.
MEAN_DAYS = 28


def load(path: Path, rows: pl.DataFrame, **options: Any) -> None:
    with sqlslice.connect(path) as db:
        db.load(rows, id="id", time="date", **options)
        db.find()


def update(path: Path, **change: pl.DataFrame) -> sqlslice.Result:
    with sqlslice.connect(path) as db:
        return db.update(**change)


def flights_by_day(data: Path) -> list[pl.DataFrame]:
    """The model predicts the mean delay of a carrier at an hour."""
    flights = pl.read_parquet(data / "raw/flights.parquet").drop_nulls("arr_delay").with_row_index("id")
    columns = ["id", "carrier", "origin", "dest", "distance", "sched_dep_time", "sched_arr_time", "arr_delay"]
    scored = flights.select(
        *columns, date=pl.date("year", "month", "day"), predicted=pl.mean("arr_delay").over("carrier", "hour")
    )
    return scored.sort("date").partition_by("date")


def year(args: argparse.Namespace) -> None:
    days = flights_by_day(args.data)[: args.days]
    seconds, sizes, carried, confirmed = {}, {}, 0, 0
    with scratch_file() as path:
        options = {"label": "arr_delay", "prediction": "predicted", "window": f"{WINDOW_DAYS} days"}
        load(path, pl.concat(days[:WINDOW_DAYS]), **options)
        ranks: list[int] = []
        for day in range(WINDOW_DAYS, len(days)):
            labels = days[day - LABEL_DAYS].select("id", "arr_delay")
            seconds[day + 1], result = timed(update, path, upsert=days[day].drop("arr_delay"), errors=labels)
            sizes[day + 1] = path.stat().st_size
            with sqlslice.connect(path, read_only=True) as db:
                changes = db.diff().filter(pl.col("rank_before").is_in(ranks))["change"]
            carried, confirmed = carried + int((changes != "gone").sum()), confirmed + len(changes)
            ranks = result.slices.filter("significant")["rank"].to_list()

    def mean_until(day: int) -> float:
        return statistics.mean(seconds[each] for each in seconds if day - MEAN_DAYS < each <= day)

    settled = min(SETTLED_DAY, len(days))
    table = Table(
        f"Time per day (the mean of the last {MEAN_DAYS}) and file size, against day {settled}.",
        *("day", "time", "against", "file", "against"),
    )
    for day in sorted({*range(settled, len(days) - MEAN_DAYS, SETTLED_DAY), len(days)}):
        time, file = mean_until(day), sizes[day]
        table.row(
            day, duration(time), ratio(time, mean_until(settled)), size(file), ratio(file, sizes[settled])
        )
    print(
        f"\nOf {confirmed:,} confirmed findings, {carried / max(confirmed, 1):.0%} were listed the next day."
    )


def growth(args: argparse.Namespace) -> None:
    daily = args.rows // 100
    scored = pl.read_parquet(args.data / "scored/flights.parquet")
    rows = scored.sample(daily * (100 + GROWTH_DAYS), with_replacement=True, shuffle=True, seed=0)
    dates = np.datetime64(FIRST) + np.arange(len(rows)) // daily
    rows = rows.with_row_index("id").with_columns(date=dates)
    with scratch_file() as path:
        fresh, _ = timed(load, path, rows[: 100 * daily], error="error")
        days = rows[100 * daily :].iter_slices(daily)
        seconds = [timed(update, path, upsert=day)[0] for day in days]
    table = Table(
        f"{GROWTH_DAYS} days, each of which upserts {daily:,} new rows.",
        *("rows", "fresh load and search", "mean day", "median day", "slowest day", "fresh / mean day"),
    )
    figures = statistics.mean(seconds), statistics.median(seconds), max(seconds)
    table.row(100 * daily, duration(fresh), *map(duration, figures), ratio(fresh, figures[0]))


PARTS = {"year": year, "growth": growth}


def main() -> None:
    parser = Parser(__doc__)
    parser.data()
    parser.choice("--parts", PARTS, "what to measure")
    parser.option("--days", 365, "of the year to replay", type=int)
    parser.option("--rows", 10_000_000, "of the table that grows", type=int)
    args = parser.parse_args()
    tables.print_machine()
    for name in args.parts:
        PARTS[name](args)


if __name__ == "__main__":
    main()
