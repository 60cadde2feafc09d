"""The default search beside one LightGBM tree on the errors, each from a frame in memory. The parts are:

  real     real tables
  wide     100,000 generated rows of 30 to 500 columns, with the search's peak memory
  planted  how often a problem on three of those columns comes back
  sizes    10 to 2,000 columns and 1,000 to a million rows, with the longest wait for a sign of progress
  updates  inserts of rows that were held out, beside a load and search into a new file

It needs lightgbm.
"""

import argparse
import statistics
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

import sqlslice
from benchmarks.harness import tables
from benchmarks.harness.arguments import Parser, limits_of
from benchmarks.harness.child import emit, in_child
from benchmarks.harness.planting import COLUMN_KINDS, jaccard, three_column_problem
from benchmarks.harness.tables import Table, duration, duration_or_failure, ratio, size
from benchmarks.harness.timing import median_of, timed
from benchmarks.harness.workload import SMALL_DELTA, Workload, scratch_file, warm_up
from benchmarks.peers.error_analysis import fit_tree, tree_masks
from sqlslice import progress

WIDE_ROWS = 100_000
WIDE = [
    ("numbers", 30),
    *((kind, columns) for columns in (200, 500) for kind in ("numbers", "flags", "mixed")),
]
MOST_VALUES = 200_000_000  # rows times columns
TURNS, UPDATES = 9, 20


def real_tables(data: Path) -> dict[str, pl.DataFrame]:
    def scored(name: str, label: str, error: pl.Expr) -> pl.DataFrame:
        rows = pl.read_parquet(data / "models" / f"{name}.parquet")
        return rows.select(pl.exclude("id", label, "pred", "^p_.*$"), error=error)

    chance = pl.when(pl.col("y") == "yes").then("p_champion").otherwise(1 - pl.col("p_champion"))
    return {
        "taxis": scored("taxis", "fare", (pl.col("fare") - pl.col("pred")) ** 2),
        "adult": pl.read_parquet(data / "scored/adult.parquet"),
        "bank": scored("bank", "y", -chance.log()),
        "diamonds": scored("diamonds", "price", (pl.col("price") - pl.col("pred")) ** 2),
        "flights": pl.read_parquet(data / "scored/flights.parquet"),
        "covtype": pl.read_parquet(data / "coded/covtype.parquet"),
    }


def in_turns(*calls: Callable[[], object], budget: float = 8) -> list[float]:
    """The median seconds of each call."""
    deadline, turns = time.perf_counter() + budget, []
    while len(turns) < TURNS and time.perf_counter() < deadline:
        turns.append([timed(call)[0] for call in calls])
        time.sleep(0.05)  # LightGBM's threads spin for a while, and would slow the next call
    return np.median(turns, axis=0).tolist()


def real(args: argparse.Namespace) -> None:
    table = Table("Real tables.", "table", "rows", "columns", "sqlslice", "tree", "sqlslice / tree")
    factors = []
    for name, rows in real_tables(args.data).items():
        ours, tree = in_turns(Workload(rows).find, partial(fit_tree, rows))
        table.row(name, rows.height, rows.width - 1, duration(ours), duration(tree), ratio(ours, tree))
        factors.append(ours / tree)
    tables.print_geometric_mean("Over the tree", factors)


def search_generated(rows: int, columns: int, kind: str) -> None:
    frame, _ = three_column_problem(rows, columns, kind, seed=1)
    warm_up()
    reports = [time.perf_counter()]
    with progress.watch(lambda *_: reports.append(time.perf_counter())):
        seconds, result = median_of(partial(timed, Workload(frame).find), budget=2)
    emit(seconds=seconds, level=result.exact_level, silence=np.diff([*reports, time.perf_counter()]).max())


def wide(args: argparse.Namespace) -> None:
    table = Table(
        f"{WIDE_ROWS:,} generated rows. The peak memory includes the frame.",
        *("columns", "kind", "sqlslice", "tree", "sqlslice / tree", "`exact_level`", "peak memory"),
    )
    for kind, columns in WIDE:
        alone = in_child(limits_of(args), search_generated, WIDE_ROWS, columns, kind)
        frame, _ = three_column_problem(WIDE_ROWS, columns, kind, seed=1)
        ours, tree = in_turns(Workload(frame).find, partial(fit_tree, frame))
        times = duration(ours), duration(tree), ratio(ours, tree)
        table.row(columns, kind, *times, alone.get("level"), size(alone.peak_bytes))


def planted(args: argparse.Namespace) -> None:
    table = Table("Problems that come back.", "columns", "problems", "sqlslice", "tree")
    for columns in sorted({columns for _, columns in WIDE}):
        hits = []
        for seed in range(args.first_seed, args.first_seed + args.tables):
            frame, problem = three_column_problem(WIDE_ROWS, columns, COLUMN_KINDS[seed // 2 % 4], seed)
            result = Workload(frame).find()
            ours = [result.mask(frame, rank).to_numpy() for rank in result.slices["rank"]]
            hits.append(
                [any(jaccard(mask, problem.mask) >= 0.9 for mask in own) for own in (ours, tree_masks(frame))]
            )
            if not hits[-1][0]:
                print(f"Missed with seed {seed}: {problem.description}\n{result}")
        table.row(columns, len(hits), *np.sum(hits, axis=0).tolist())


def sizes(args: argparse.Namespace) -> None:
    table = Table("Time, peak memory and the longest silence.", "rows", "columns", *args.kinds)
    for rows in args.rows:
        for columns in (own for own in args.columns if rows * own <= MOST_VALUES):
            runs = [in_child(limits_of(args), search_generated, rows, columns, kind) for kind in args.kinds]
            cells = (
                f"{duration_or_failure(run)}, {size(run.peak_bytes)}, {duration(run.get('silence'))}"
                for run in runs
            )
            table.row(rows, columns, *cells)


def updates(args: argparse.Namespace) -> None:
    table = Table(
        f"The mean of {UPDATES} inserts, commit included, and its share of a load and search.",
        *("table", "rows", "load and search", f"{SMALL_DELTA} rows", "share", "1% more rows", "share"),
    )
    real = real_tables(args.data)
    for name, count in (("flights", 130_000), ("flights", None), ("covtype", None)):
        whole = Workload(real[name].sample(fraction=1, shuffle=True, seed=0)[:count]).keyed()
        loaded, cells = whole.rows.height * 100 // (100 + UPDATES), []
        base = whole.on(whole.rows[:loaded])
        with scratch_file() as path:
            fresh, _ = median_of(partial(base.store, path))
            for step in (SMALL_DELTA, loaded // 100):
                base.store(path)
                with sqlslice.connect(path) as db:
                    inserts = list(whole.rows[loaded:][: UPDATES * step].iter_slices(step))
                    mean = statistics.mean(timed(db.update, insert=rows)[0] for rows in inserts)
                cells += [duration(mean), f"{mean / fresh:.0%}"]
        table.row(name, loaded, duration(fresh), *cells)


PARTS = {part.__name__: part for part in (real, wide, planted, sizes, updates)}


def main() -> None:
    parser = Parser(__doc__)
    parser.data()
    parser.choice("--parts", PARTS, "the parts to run")
    parser.choice("--kinds", COLUMN_KINDS, "of the columns, in `sizes`")
    parser.sizes("--rows", [1_000, 30_000, 1_000_000], "in `sizes`")
    parser.sizes("--columns", [10, 60, 200, 600, 2_000], "in `sizes`")
    parser.option("--tables", 16, "for each width in `planted`", type=int)
    parser.option("--first-seed", 100, "of those tables", type=int)
    parser.limits(seconds=300)
    args = parser.parse_args()
    tables.print_machine()
    warm_up()
    fit_tree(three_column_problem(1_000, 10, "mixed", 0)[0])
    for part in args.parts:
        PARTS[part](args)


if __name__ == "__main__":
    main()
