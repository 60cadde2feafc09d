"""The loop: test loss after buying rows for the found slices, against buying any rows for the same money.

python -m benchmarks.loop --data FOLDER
"""

import statistics
from itertools import pairwise

import duckdb
import numpy as np
import polars as pl

from benchmarks.harness.arguments import Parser
from benchmarks.harness.tables import Table, print_machine
from sqlslice.loop import Loop, Task
from sqlslice.tailoring import Source

FLIGHT_FEATURES = ["month", "day", "sched_dep_time", "carrier", "origin", "dest", "distance"]
MARKETS = {"filters": True, "draws at random": False}


def flights(data):
    rows = pl.read_parquet(data / "raw" / "flights.parquet", columns=[*FLIGHT_FEATURES, "arr_delay"])
    return rows.drop_nulls("arr_delay"), {"target": "arr_delay", "quotas": {"rows": 1000}}


def adult(data):
    rows = pl.read_parquet([data / "raw" / "adult.parquet", data / "raw" / "adult_test.parquet"])
    rows = rows.with_columns(pl.col("income").str.strip_suffix("."))
    return rows, {"target": "income", "quotas": {"rows": 300}}


TABLES = {"flights": flights, "adult": adult}


def make_task(rows, keys, filterable, seed, rounds):
    """Of the shuffled rows 4% train, 15% validate and 25% test. The rest is for sale at 1 a row."""
    rows = rows.with_row_index("id").sample(fraction=1, shuffle=True, seed=seed)
    cuts = (np.array([0, 0.04, 0.19, 0.44, 1]) * len(rows)).astype(int)
    train, validation, test, market = (rows[start:stop] for start, stop in pairwise(cuts))
    parts = {"train": train, "validation": validation, "test": test}
    sources = [Source(market, "market", filterable=filterable)]
    search = {"k": 3, "max_level": 2}
    return Task(**parts, **keys, sources=sources, id="id", search=search, rounds=rounds, seed=seed)


def losses_on_test_rows(loop, number, slices):
    """The mean loss of the test rows in any of the slices, and of all test rows."""
    losses = loop.db.table("loop_losses").filter(round=number)
    rows = loop.db.table("loop_rows").filter(sqlslice_part="test").join(losses, "sqlslice_row")
    with duckdb.connect() as connection:
        inside = (
            connection.from_arrow(rows.to_arrow()).filter(" OR ".join(f"({each})" for each in slices)).pl()
        )
    return inside["loss"].mean(), rows["loss"].mean()


def compare(task):
    """The cost, and for each way the rows added and the two test losses. None if no slice was found."""
    with Loop(task) as aimed, Loop(task) as blind:
        while aimed.train() < task.rounds and len(aimed.find().slices) and aimed.buy().cost:
            pass
        if not aimed.spent:
            return None
        slices = aimed.slices()["where"].unique()
        blind.train()
        blind.buy({"true": 10**9}, "random", budget=aimed.spent)
        blind.train()
        return {
            "cost": aimed.spent,
            "added": aimed.purchases()["added"].sum(),
            "before": losses_on_test_rows(aimed, 0, slices),
            "targeted": losses_on_test_rows(aimed, aimed.round, slices),
            "random": losses_on_test_rows(blind, 1, slices),
        }


def cells(outcomes, measure):
    before, targeted, random = (
        np.array([outcome[way][measure] for outcome in outcomes]) for way in ("before", "targeted", "random")
    )
    gaps = targeted / random - 1
    error = f" ± {statistics.stdev(gaps) / len(gaps) ** 0.5:.1%}" if len(gaps) > 1 else ""
    means = [f"{losses.mean():.4g}" for losses in (before, targeted, random)]
    return [*means, f"{gaps.mean():+.1%}{error}", f"{(gaps < 0).sum()} of {len(gaps)}"]


def main():
    parser = Parser(__doc__)
    parser.data()
    parser.choice("--tables", TABLES, "the tables")
    parser.option("--seeds", 5, "how many splits of each table", type=int)
    parser.option("--rounds", 2, "purchases in each loop", type=int)
    args = parser.parse_args()
    print_machine()
    table = Table(
        "Mean test loss (flights: squared; Adult: log). Below 0, targeted buying is better; "
        "± is the standard error.",
        *("table", "the source", "cost", "targeted rows", "test rows", "before", "targeted", "random"),
        *("targeted against random", "seeds won"),
    )
    for name in args.tables:
        rows, keys = TABLES[name](args.data)
        for market, filterable in MARKETS.items():
            tasks = (make_task(rows, keys, filterable, seed, args.rounds) for seed in range(args.seeds))
            if not (outcomes := list(filter(None, map(compare, tasks)))):
                table.row(name, market, "no slice was found")
                continue
            cost, added = (
                round(statistics.mean(each[key] for each in outcomes)) for key in ("cost", "added")
            )
            for measure, scope in enumerate(("in the slices", "all")):
                table.row(name, market, cost, added, scope, *cells(outcomes, measure))


if __name__ == "__main__":
    main()
