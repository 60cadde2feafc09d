"""Updates on a database file, commit included. The parts are:

  peer      12 inserted rows, beside incSliceLine's exact mode and our own search from scratch
  growth    12 inserted and 12 deleted rows, on a table and on ten copies of it
  large     large updates, up to a change of every error, beside a fresh load and search
  many      many small updates: time and stored state, at first and at last

Only `peer` needs SystemDS.
"""

import argparse
import statistics
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

import sqlslice
from benchmarks.harness import tables
from benchmarks.harness.arguments import Parser, limits_of
from benchmarks.harness.cases import CASES, Case, same_scores
from benchmarks.harness.child import Outcome
from benchmarks.harness.tables import Table, duration, duration_or_failure, quotient, ratio, size, times
from benchmarks.harness.timing import median_of, timed
from benchmarks.harness.workload import (
    SMALL_DELTA,
    Workload,
    scores_of,
    scratch_file,
    time_in_turn,
    update_a_copy,
    warm_up,
)
from benchmarks.peers import systemds

UPDATES = 7
ONE_PER_TABLE = ["adult-3", "flights-3", "covtype-3"]
MEASURED_ROUNDS = 20


def chosen_cases(args: argparse.Namespace, default: list[str]) -> list[Case]:
    return [CASES[name] for name in args.cases or default]


def time_from_scratch(db: "sqlslice.Database", workload: Workload) -> float:
    return median_of(lambda: timed(db.find, **workload.search, reuse=False), most=3, budget=2)[0]


def hold_out_last_rows(whole: Workload) -> tuple[Workload, list[pl.DataFrame]]:
    """As in the paper, the first update completes the table; so its right scores are known."""
    inserts = [whole.rows.tail(SMALL_DELTA), *whole.new_rows(UPDATES - 1)]
    return whole.on(whole.rows.head(-SMALL_DELTA)), inserts


def time_inserts(base: Workload, inserts: list[pl.DataFrame]) -> tuple[float, float, list[float]]:
    """Return the seconds of the median update and of a search from scratch, and the first update's scores."""
    with scratch_file() as path, sqlslice.connect(path) as db:
        base.load_and_find(db)
        runs = [timed(db.update, insert=rows) for rows in inserts]
        update = statistics.median(seconds for seconds, _ in runs)
        return update, time_from_scratch(db, base), scores_of(runs[0][1])


def peer(args: argparse.Namespace) -> None:
    table = Table(
        f"{SMALL_DELTA} inserted rows, plain ranking: the median of up to {UPDATES} different updates.",
        *("case", "update", "scores", "search from scratch", "search / update"),
        *("incSliceLine, first call", "incSliceLine, update", "its scores", "incSliceLine / update"),
    )
    gains = []
    for case in chosen_cases(args, list(CASES)):
        base, inserts = hold_out_last_rows(case.workload(args.data).keyed())
        update, scratch, scores = time_inserts(base, inserts)
        theirs = Outcome(failure="not run")
        if case.name in args.peer_cases:
            theirs = systemds.update(limits_of(args), args.peer_python, base, inserts)
        gains.append(quotient(theirs.get("seconds"), update))
        table.row(
            *(case.name, duration(update), case.verdict(scores), duration(scratch), ratio(scratch, update)),
            *(duration(theirs.get("first_call_seconds")), duration_or_failure(theirs)),
            *(case.verdict(theirs.get("scores")), times(gains[-1])),
        )
    tables.print_geometric_mean("Against incSliceLine's exact mode", gains)


def time_small_updates(workload: Workload) -> tuple[float, float]:
    with scratch_file() as path, sqlslice.connect(path) as db:
        workload.load_and_find(db)
        insert = time_in_turn(db, "insert", workload.new_rows(UPDATES))
        return insert, time_in_turn(db, "delete", workload.old_ids(UPDATES))


def growth(args: argparse.Namespace) -> None:
    table = Table(
        f"{SMALL_DELTA} rows inserted or deleted, on a table and on ten copies of it.",
        *("case", "insert", "on ten copies", "ratio", "delete", "on ten copies", "ratio"),
    )
    for case in chosen_cases(args, ["adult-3", "flights-3", "covtype-2"]):
        once, tenfold = (time_small_updates(case.workload(args.data, copies).keyed()) for copies in (1, 10))
        cells = [(duration(a), duration(b), ratio(b, a)) for a, b in zip(once, tenfold, strict=True)]
        table.row(case.name, *cells[0], *cells[1])


def large_changes(workload: Workload) -> Iterator[tuple[str, dict[str, Any], pl.DataFrame]]:
    """Yield what changes, the update's arguments, and the table afterwards."""
    rows, error = workload.rows, pl.col("error")
    zero_one = rows["error"].n_unique() == 2
    verb, changed = ("flipped", 1 - error) if zero_one else ("shuffled", error.shuffle(seed=0))
    for share in (0.02, 0.2):
        errors = rows.sample(fraction=share, seed=0).select("id", error=changed)
        yield f"{share:.0%} of errors {verb}", {"errors": errors}, rows.update(errors, on="id")
    noise = np.random.default_rng(0).random(rows.height)
    retrained = rows.with_columns(error * (0.5 + pl.Series(noise)) + 0.01 * error.mean())
    yield "every error changed", {"errors": retrained.select("id", "error")}, retrained
    [added] = workload.new_rows(1, rows.height // 2)
    yield "50% more rows", {"insert": added}, pl.concat([rows, added])
    removed = rows.select("id").sample(fraction=0.5, seed=0)
    yield "50% of rows deleted", {"delete": removed}, rows.join(removed, on="id", how="anti")


def compare_with_fresh(stored: Path, change: dict[str, Any], after: Workload) -> list[str | None]:
    update, updated = median_of(lambda: update_a_copy(stored, **change), most=3, budget=1)
    with scratch_file() as path:
        fresh, found = median_of(lambda: after.store(path), most=3, budget=1)
    same = same_scores(scores_of(updated), scores_of(found))
    return [duration(update), duration(fresh), ratio(update, fresh), "yes" if same else "NO"]


def large(args: argparse.Namespace) -> None:
    table = Table(
        "Large updates, beside a load and search of the changed table into a new file.",
        *("case", "change", "update", "fresh load and search", "update / fresh", "same scores"),
    )
    for case in chosen_cases(args, ONE_PER_TABLE):
        workload = case.workload(args.data).keyed()
        with scratch_file() as stored:
            workload.store(stored)
            for what, change, after in large_changes(workload):
                table.row(case.name, what, *compare_with_fresh(stored, change, workload.on(after)))


def state_rows(db: "sqlslice.Database") -> int:
    """Count the rows of all stored tables, apart from the data itself and the history of runs."""
    names = db.sql(
        "SELECT table_name FROM duckdb_tables() SEMI JOIN ("
        "  SELECT table_oid FROM duckdb_columns() GROUP BY ALL HAVING NOT bool_or(column_name = 'run_id')"
        ") USING (table_oid) WHERE schema_name = 'sqlslice'"
    )["table_name"]
    counts = (db.sql(f'SELECT count(*) FROM sqlslice."{name}"').item() for name in names)
    return sum(counts) - db.sql("SELECT count(*) FROM sqlslice.data").item()


def apply_and_weigh(path: Path, changes: list[dict[str, Any]]) -> tuple[float, int, int, int]:
    """Return the median seconds of the last updates, and the size of the state after them."""
    with sqlslice.connect(path) as db:
        seconds = [timed(db.update, **change)[0] for change in changes]
        slices, rows = db.table("lattice").height, state_rows(db)
    return statistics.median(seconds[-MEASURED_ROUNDS:]), slices, rows, path.stat().st_size


def many(args: argparse.Namespace) -> None:
    table = Table(
        f"Updates that each insert {SMALL_DELTA} rows and delete {SMALL_DELTA}.",
        *("case", "after updates", f"median of the last {MEASURED_ROUNDS}", "stored slices"),
        *("rows of state", "file, with data and history"),
    )
    for case in chosen_cases(args, ["adult-3"]):
        workload = case.workload(args.data).keyed()
        pairs = zip(workload.new_rows(args.rounds), workload.old_ids(args.rounds), strict=True)
        changes = [{"insert": rows, "delete": ids} for rows, ids in pairs]
        with scratch_file() as path:
            workload.store(path)
            for start, end in ((0, MEASURED_ROUNDS), (MEASURED_ROUNDS, args.rounds)):
                seconds, slices, rows, file_bytes = apply_and_weigh(path, changes[start:end])
                table.row(case.name, end, duration(seconds), slices, rows, size(file_bytes))


PARTS = {part.__name__: part for part in (peer, growth, large, many)}


def main() -> None:
    parser = Parser(__doc__)
    parser.data()
    parser.choice("--parts", PARTS, "the parts to run")
    parser.add_argument("--cases", nargs="+", choices=list(CASES), help="instead of each part's own")
    # On covtype-3, incSliceLine's first call alone takes more than the ten minutes allowed.
    parser.choice("--peer-cases", CASES, "the cases that SystemDS runs too", without=["covtype-3"])
    parser.option("--rounds", 1_000, "updates in the part `many`", type=int)
    parser.peer_python()
    parser.limits(seconds=600)
    args = parser.parse_args()
    if args.rounds <= MEASURED_ROUNDS:
        parser.error(f"--rounds must be above {MEASURED_ROUNDS}")
    tables.print_machine(args.peer_python, ["systemds"] if "peer" in args.parts and args.peer_cases else [])
    warm_up()
    for part in args.parts:
        PARTS[part](args)


if __name__ == "__main__":
    main()
