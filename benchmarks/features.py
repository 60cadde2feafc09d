"""Every feature through every way in, on generated tables and a database file; and start-up.

Once the rows are loaded, the way in no longer matters to a search. So by default all steps run from polars,
and from every way only on the first table at up to 100,000 rows. The other ways just load: the first table
at every size, and the others at 100,000 rows. --everything runs all combinations.
"""

import argparse
import math
import statistics
import subprocess
import sys
from functools import partial

from benchmarks.harness import generate
from benchmarks.harness.arguments import Parser, limits_of
from benchmarks.harness.child import Outcome, in_child
from benchmarks.harness.tables import Table, duration, print_machine, ratio, size, times
from benchmarks.harness.timing import timed
from benchmarks.harness.ways import (
    COMMAND_LINE,
    LOADING,
    READ,
    STEPS,
    WAYS,
    run_command,
    time_way,
    write_inputs,
)
from benchmarks.harness.workload import scratch_file

TABLES = {table.__name__: table for table in (generate.heavy_tails, generate.many_texts, generate.correlated)}
TABLES["wide"] = generate.wide
MIDDLE_ROWS = 100_000  # Also the most rows of `wide`, which then has as many cells as the others' largest.
MAIN_WAY = "polars"
START_UP_TURNS = 15
READING_STEPS = ("load", "check", "acquire")  # each reads the whole file

Outcomes = dict[tuple[str, int, str], Outcome]  # by table, rows and way


def chosen_steps(args: argparse.Namespace, name: str, rows: int, way: str) -> list[str]:
    first = name == args.tables[0]
    if args.everything or way == MAIN_WAY or (first and rows <= MIDDLE_ROWS):
        return STEPS
    return LOADING if way != COMMAND_LINE and (first or rows == MIDDLE_ROWS) else []


def cell(outcome: Outcome, step: str) -> str | None:
    figure = outcome.get(step)
    return figure if isinstance(figure, str) else duration(figure)


def best_of(outcomes: list[Outcome]) -> Outcome:
    for step, figure in outcomes[0].figures.items():
        if isinstance(figure, float):
            outcomes[0].figures[step] = min(outcome.get(step) or figure for outcome in outcomes)
    return outcomes[0]


def time_features(args: argparse.Namespace) -> Outcomes:
    title = "Generated tables. Times on the command line include start-up, and its searches include the load."
    table, outcomes = Table(title, "table", "rows", "way in", *STEPS, "peak memory"), {}
    shapes = [
        (name, rows) for name in args.tables for rows in args.rows if name != "wide" or rows <= MIDDLE_ROWS
    ]
    for name, rows in shapes:
        depth = args.wide_depth if name == "wide" else None
        label = f"{name}, depth {depth}" if depth else name
        repeats = range(args.repeats if rows <= MIDDLE_ROWS and name != "wide" else 1)
        with scratch_file() as path:
            write_inputs(TABLES[name], rows, path.parent)
            for way in args.ways:
                if steps := chosen_steps(args, name, rows, way):
                    run = partial(in_child, limits_of(args), time_way, way, path.parent, steps, depth)
                    outcome = outcomes[name, rows, way] = best_of([run() for _ in repeats])
                    memory = None if way == COMMAND_LINE else size(outcome.peak_bytes)
                    table.row(label, rows, way, *(cell(outcome, s) for s in STEPS), outcome.failure or memory)
    return outcomes


def own_cost(outcomes: Outcomes, name: str, way: str, step: str) -> float | None:
    """A step's time on the middle size, less DuckDB's read of a file or the command line's start-up."""

    def seconds(rows: int, way: str, step: str) -> float:
        figure = outcomes.get((name, rows, way), Outcome()).get(step)
        return figure if isinstance(figure, float) else math.nan

    cost = seconds(MIDDLE_ROWS, way, step)
    if way == COMMAND_LINE:
        # Its start-up is what it takes beyond the library on the fewest rows, and its searches also load.
        fewest = min(rows for _, rows, _ in outcomes)
        cost -= seconds(fewest, way, step) - seconds(fewest, "Parquet", step)
        if step.endswith("search"):
            cost -= seconds(MIDDLE_ROWS, "Parquet", "load") - seconds(fewest, "Parquet", "load")
    elif step in READING_STEPS and not math.isnan(read := seconds(MIDDLE_ROWS, way, READ)):
        cost -= read
    return None if math.isnan(cost) else cost


def print_ways(outcomes: Outcomes) -> None:
    steps = [step for step in STEPS if step != READ]
    title = (
        f"The costliest way in over the fastest, on {MIDDLE_ROWS:,} rows, apart from start-up and reading."
    )
    table = Table(title, "table", *steps)

    def spread(name: str, step: str) -> str | None:
        costs = {way: cost for way in WAYS if (cost := own_cost(outcomes, name, way, step)) is not None}
        times_taken = [outcomes[name, MIDDLE_ROWS, way].get(step) for way in costs]
        return ratio(max(costs.values()), min(times_taken)) if len(costs) > 1 else None

    for name in TABLES:
        if (name, MIDDLE_ROWS, MAIN_WAY) in outcomes:
            table.row(name, *(spread(name, step) for step in steps))


def growth_per_tenfold(small: object, large: object, row_factor: float) -> str | None:
    if not isinstance(small, float) or not isinstance(large, float):
        return None
    return times((large / small) ** (1 / math.log10(row_factor)))


def print_growth(outcomes: Outcomes) -> None:
    steps = [step for step in STEPS if step != READ]
    title = f"What ten times the rows cost, between the two largest sizes, from {MAIN_WAY}."
    table = Table(title, "table", *steps)
    for name in TABLES:
        sizes = sorted(rows for table_name, rows, way in outcomes if (table_name, way) == (name, MAIN_WAY))
        if len(sizes) > 1:
            small, large = (outcomes[name, rows, MAIN_WAY] for rows in sizes[-2:])
            factor = sizes[-1] / sizes[-2]
            table.row(name, *(growth_per_tenfold(small.get(s), large.get(s), factor) for s in steps))


def time_start_up() -> None:
    table = Table("Start-up.", "command", "time", "over the imports")
    imports = "import duckdb, polars, pyarrow, numpy"
    with scratch_file("rows.parquet") as path:
        generate.write_parquet(generate.heavy_tails, 1_000, path)
        commands = {
            f"`{imports}`": partial(subprocess.run, [sys.executable, "-c", imports], check=True),
            "`sqlslice --help`": partial(run_command, "--help"),
            "`sqlslice find` on 1,000 rows": partial(run_command, "find", path, "--error", "error"),
        }
        # In turns, so that a slow spell of the machine hits all alike.
        turns = [[timed(command)[0] for command in commands.values()] for _ in range(START_UP_TURNS)]
    seconds = dict(zip(commands, map(statistics.median, zip(*turns, strict=True)), strict=True))
    for name, taken in seconds.items():
        table.row(name, duration(taken), ratio(taken, seconds[f"`{imports}`"]))


def main() -> None:
    parser = Parser(__doc__)
    parser.choice("--tables", TABLES, "the tables; give no name for start-up alone")
    parser.choice("--ways", WAYS, "the ways in")
    parser.sizes("--rows", [1_000, MIDDLE_ROWS, 1_000_000, 10_000_000], "the sizes")
    parser.add_argument("--everything", action="store_true", help="run every step through every way")
    parser.option("--wide-depth", 2, "the depth of searches on `wide`; 0 leaves it to sqlslice", type=int)
    parser.option("--repeats", 2, "the best of so many runs counts, on small narrow tables", type=int)
    parser.limits(seconds=900)
    args = parser.parse_args()
    print_machine()
    time_start_up()
    if args.tables:
        outcomes = time_features(args)
        print_ways(outcomes)
        print_growth(outcomes)


if __name__ == "__main__":
    main()
