"""The loop: test loss after the default loop, against buying any rows for the same money.

python -m benchmarks.loop --data FOLDER
"""

import multiprocessing
import os
import time
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from itertools import pairwise

import numpy as np
import polars as pl

import sqlslice
from benchmarks.harness.arguments import Parser
from benchmarks.harness.tables import Table, print_machine
from sqlslice.loop import Loop, Task
from sqlslice.tailoring import Source

FLIGHT_FEATURES = ["month", "day", "sched_dep_time", "carrier", "origin", "dest", "distance"]
SOURCES = {"filters": True, "draws at random": False}
ROWS = 24_000  # of each table, so that ten seeds take minutes
FLIGHT_ROWS = 72_000  # with fewer, the model does no better than the mean, and the loop buys nothing
SPLIT = [0, 0.08, 0.23, 0.48, 1]  # training, validation, test, for sale
BUDGET = 0.05  # as a share of the rows, at 1 a row
KEPT_OF_SCARCE = 0.03


@cache
def flights(data):
    rows = pl.read_parquet(data / "raw" / "flights.parquet", columns=[*FLIGHT_FEATURES, "arr_delay"])
    return rows.drop_nulls("arr_delay"), "arr_delay"


@cache
def adult(data):
    rows = pl.read_parquet([data / "raw" / "adult.parquet", data / "raw" / "adult_test.parquet"])
    return rows.with_columns(pl.col("income").str.strip_suffix(".")), "income"


@cache
def diamonds(data):
    return pl.read_parquet(data / "models" / "diamonds.parquet").drop("pred"), "price"


@cache
def noisy_diamonds(data):
    """The logarithm of the price, with noise that no model can learn on the stones of colour H."""
    rows, target = diamonds(data)
    noise = pl.Series(np.random.default_rng(0).normal(0, 0.4, len(rows)))
    return rows.with_columns(pl.col(target).log() + (pl.col("color") == "H") * noise), target


@cache
def shops(data):
    """Generated. Shop 0 follows a rule of its own, and shop 1 has ten times the noise of the others."""
    generator = np.random.default_rng(0)
    shop, (a, b, c) = generator.integers(0, 10, ROWS), generator.random((3, ROWS))
    y = np.where(shop == 0, 3 * np.sin(6 * a) + 4 * b * c, a + b) + generator.normal(
        0, np.where(shop == 1, 2, 0.2)
    )
    return pl.DataFrame({"shop": shop.astype(str), "a": a, "b": b, "c": c, "y": y}), "y"


# The table, and the group that is made scarce in training.
CASES = {
    "flights": (flights, None),
    "adult": (adult, None),
    "diamonds": (diamonds, None),
    "diamonds-scarce-noisy": (noisy_diamonds, "clarity IN ('I1', 'IF')"),
    "shops-scarce-noisy": (shops, "shop = '0'"),
}


def make_task(args, case, filterable, seed, **keys):
    table, scarce = CASES[case]
    rows, target = table(args.data)
    size = FLIGHT_ROWS if table is flights else ROWS
    rows = rows.with_row_index("id").sample(size, shuffle=True, seed=seed)
    train, validation, test, for_sale = (rows[int(a * size) : int(b * size)] for a, b in pairwise(SPLIT))
    if scarce:
        train = train.filter(~pl.sql_expr(scarce) | (pl.int_range(pl.len()) < KEPT_OF_SCARCE * pl.len()))
    keys = {"budget": BUDGET * size, "rounds": args.rounds, "search": {"k": 3, "max_level": 2}} | keys
    return Task(
        **{
            "train": train,
            "validation": validation,
            "test": test,
            "target": target,
            "id": "id",
            "seed": seed,
        },
        sources=[Source(for_sale, "vendor", filterable=filterable)],
        xgboost={"n_estimators": args.trees, "learning_rate": 10 / args.trees},
        **keys,
    )


def test_losses(loop, conditions):
    """The mean loss of the test rows that meet each condition: an array of rounds × conditions."""
    means = ", ".join(f"avg(loss) FILTER ({each}) AS c{n}" for n, each in enumerate(conditions))
    rows = "sqlslice.loop_rows JOIN sqlslice.loop_losses USING (sqlslice_row)"
    query = f"SELECT {means} FROM {rows} WHERE sqlslice_part = 'test' GROUP BY round ORDER BY round"
    return loop.db.sql(query).to_numpy().astype(float)


def timed_round(loop):
    """The seconds from the first search to the second model."""
    loop.train()
    start = time.perf_counter()
    loop.find()
    loop.buy()
    loop.train()
    return time.perf_counter() - start


def compare(args, case, filterable, seed):
    """One seed's figures. Each loss is a triple: in the found slices, overall, and in the scarce group."""
    scarce, outcome = CASES[case][1] or "true", {}
    task = make_task(args, case, filterable, seed)
    with sqlslice.connect(threads=1) as db, Loop(task, db) as loop:
        outcome["seconds"] = timed_round(loop)
        while loop.round < task.rounds and loop.find() and not loop.why_not_buy() and loop.buy().cost:
            loop.train()
        slices = " OR ".join(f"({each})" for each in loop.slices()["where"].unique()) or "true"
        conditions = [slices, "true", scarce]
        losses, outcome["cost"] = test_losses(loop, conditions), loop.spent
        outcome["before"], outcome["default"] = losses[0], losses[-1]
        query = f"SELECT count(*) FROM sqlslice.loop_rows WHERE sqlslice_round > 0 AND ({scarce})"
        outcome["on scarce"] = db.sql(query).item()
    with sqlslice.connect(threads=1) as db, Loop(task, db) as loop:
        loop.train()
        loop.buy({"true": 10**9}, "random", budget=outcome["cost"])
        loop.train()
        outcome["random"] = test_losses(loop, conditions)[-1]
    if filterable and CASES[case][1]:
        quarter = make_task(args, case, True, seed, budget=outcome["cost"] / 4)
        with sqlslice.connect(threads=1) as db, Loop(quarter, db) as loop:
            while loop.train() < task.rounds and loop.find() and not loop.why_not_buy() and loop.buy().cost:
                pass
            outcome["quarter"] = test_losses(loop, [scarce])[-1, 0]
    if seed == args.seeds - 1:  # by then, the process has loaded all its libraries
        fixed = make_task(args, case, filterable, seed, quotas={"rows": int(task.budget / args.rounds / 3)})
        with sqlslice.connect(threads=1) as db, Loop(fixed, db) as loop:
            outcome["slowdown"] = outcome["seconds"] / timed_round(loop)
    return outcome


def column(outcomes, key):
    return np.array([outcome[key] for outcome in outcomes if key in outcome])


def report(results):
    table = Table(
        "Mean test loss (Adult: log; others: squared). Below 0, the default is better. "
        "± is the standard error.",
        *(
            "table",
            "the source",
            "cost",
            "test rows",
            "before",
            "default",
            "random",
            "default against random",
        ),
    )
    excess, targets = [], []
    for (case, source), outcomes in results:
        cost = column(outcomes, "cost")
        for measure, scope in enumerate(("in the slices", "all")):
            losses = [column(outcomes, way)[:, measure] for way in ("before", "default", "random")]
            gaps = losses[1] / losses[2] - 1
            error = gaps.std(ddof=1) / len(gaps) ** 0.5
            excess.append(
                (gaps.mean() - error, f"{gaps.mean():+.2%} ± {error:.2%}", f"{case}, {source}, {scope}")
            )
            means = (f"{each.mean():.4g}" for each in losses)
            table.row(case, source, round(cost.mean()), scope, *means, excess[-1][1])
        if len(quarter := column(outcomes, "quarter")):
            ours, random = quarter.mean(), column(outcomes, "random")[:, 2].mean()
            target = "a quarter of the money reaches random's loss in the scarce group"
            targets.append((target, case, f"{ours:.4g} against {random:.4g}", ours <= random))
            share = column(outcomes, "on scarce").sum() / max(cost.sum(), 1)
            targets.append(("80% of the money goes to the scarce group", case, f"{share:.0%}", share >= 0.8))
        targets.append((None, f"{case}, {source}", column(outcomes, "slowdown")[0], None))
    worst, figure, where = max(excess)
    slowdown, slowest = max((figure, case) for target, case, figure, _ in targets if target is None)
    table = Table("The targets", "target", "case (the worst, if one is given)", "figure", "met")
    for *cells, met in (
        ("never worse than random by more than a standard error", where, figure, worst <= 1e-9),
        *sorted(each for each in targets if each[0]),
        (
            "a round takes at most 5 times as long as with fixed quotas",
            slowest,
            f"{slowdown:.1f}×",
            slowdown <= 5,
        ),
    ):
        table.row(*cells, "yes" if met else "NO")


def main():
    parser = Parser(__doc__)
    parser.data()
    parser.choice("--tables", CASES, "the tables")
    parser.choice("--sources", SOURCES, "the kinds of source")
    parser.option("--seeds", 10, "how many splits of each table, at least 2", type=int)
    parser.option("--rounds", 3, "purchases in each loop", type=int)
    parser.option("--trees", 40, "the size of the model", type=int)
    parser.option("--jobs", 2, "processes, of one thread each", type=int)
    args = parser.parse_args()
    print_machine()
    os.environ.update(POLARS_MAX_THREADS="1", OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
    with ProcessPoolExecutor(args.jobs, multiprocessing.get_context("spawn")) as pool:
        jobs = {
            (case, source): [
                pool.submit(compare, args, case, SOURCES[source], seed) for seed in range(args.seeds)
            ]
            for case in args.tables
            for source in args.sources
        }
        report((key, [job.result() for job in seeds]) for key, seeds in jobs.items())


if __name__ == "__main__":
    main()
