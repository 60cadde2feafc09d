"""Tables larger than the memory limit: a generated Parquet file of 16 columns, loaded into a database file.

It is searched at depth 3, plainly and with the defaults, and each search is followed by small updates.
100 million rows take about 15 GB in the temporary folder (TMPDIR).
"""

from pathlib import Path

import sqlslice
from benchmarks.harness import generate
from benchmarks.harness.arguments import Parser, limits_of
from benchmarks.harness.child import Outcome, emit, in_child
from benchmarks.harness.tables import Table, duration_or_failure, print_machine, ratio, size
from benchmarks.harness.timing import timed
from benchmarks.harness.workload import PLAIN, SMALL_DELTA, scratch_file, time_in_turn, warm_up

SEARCHES = {"plain": PLAIN, "defaults": {}}
UPDATES = 15
STEPS = [
    "load",
    *(f"{step}, {search}" for search in SEARCHES for step in ("search", "load and search", "update")),
]


def time_steps(source: Path, rows: int, memory_limit: str) -> None:
    warm_up()
    new_rows = generate.mixed(len(SEARCHES) * UPDATES * SMALL_DELTA, first_id=rows)
    batches = new_rows.iter_slices(UPDATES * SMALL_DELTA)
    with sqlslice.connect(source.with_suffix(".duckdb"), memory_limit=memory_limit) as db:
        load, _ = timed(db.load, source, error="error", id="id")
        emit(load=load)
        for (name, options), batch in zip(SEARCHES.items(), batches, strict=True):
            search, _ = timed(db.find, **options, max_level=3, reuse=False)
            emit(**{f"search, {name}": search, f"load and search, {name}": load + search})
            emit(**{f"update, {name}": time_in_turn(db, "insert", batch.iter_slices(SMALL_DELTA))})


def print_growth(sizes: list[int], outcomes: list[Outcome]) -> None:
    table = Table(f"Time on {sizes[-1]:,} rows over time on {sizes[0]:,}.", *STEPS)
    table.row(*(ratio(outcomes[-1].get(step), outcomes[0].get(step)) for step in STEPS))


def main() -> None:
    parser = Parser(__doc__)
    parser.sizes("--rows", [10_000_000, 100_000_000], "the sizes of the table")
    parser.option("--memory-limit", "1GB", "sqlslice's option of that name")
    parser.limits(seconds=1_800)
    args = parser.parse_args()
    print_machine()
    title = f"Generated table, memory_limit='{args.memory_limit}'. An update inserts {SMALL_DELTA} rows."
    table, outcomes = Table(title, "rows", "Parquet file", *STEPS, "peak memory"), []
    for rows in args.rows:
        with scratch_file("rows.parquet") as source:
            generate.write_parquet(generate.mixed, rows, source)
            outcome = in_child(limits_of(args), time_steps, source, rows, args.memory_limit)
            steps = (duration_or_failure(outcome, step) for step in STEPS)
            table.row(rows, size(source.stat().st_size), *steps, size(outcome.peak_bytes))
        outcomes.append(outcome)
    if len(outcomes) > 1:
        print_growth(args.rows, outcomes)


if __name__ == "__main__":
    main()
