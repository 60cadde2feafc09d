"""Every feature from every input format, on generated tables and a database file; each measure; and start-up.

Once the rows are loaded, their format no longer matters to a search. So by default all steps run from polars,
and from every format on the narrow tables at up to 100,000 rows. Beyond that, the other formats just load:
the first table at every size, and the wide one at 100,000 rows. --everything runs all combinations. HTTP is
a Parquet file from a server on loopback.
"""

import argparse
import compileall
import math
import statistics
import subprocess
import sys
from functools import partial

import sqlslice
from benchmarks.harness import generate
from benchmarks.harness.arguments import Parser, limits_of
from benchmarks.harness.child import Outcome, in_child
from benchmarks.harness.tables import Table, duration, print_machine, ratio, size, times
from benchmarks.harness.timing import timed
from benchmarks.harness.ways import (
    ALL_STEPS,
    BASELINE_AUDIT,
    COMMAND_LINE,
    LOADING,
    MEASURES,
    READ,
    STEPS,
    WAYS,
    time_way,
    write_inputs,
)
from benchmarks.harness.workload import scratch_file

TABLES = {table.__name__: table for table in (generate.heavy_tails, generate.many_texts, generate.correlated)}
TABLES["wide"] = generate.wide
MIDDLE_ROWS = 100_000  # Also the most rows of `wide`, which then has as many cells as the others' largest.
MAIN_WAY = "polars"
# Each of these reads the whole file.
READING_STEPS = ("load", "plain search", "default search", "check", "acquire", "audit", "measure")

Outcomes = dict[tuple[str, int, str], Outcome]  # by table, rows and way


def chosen_steps(args: argparse.Namespace, name: str, rows: int, way: str) -> list[str]:
    first = name == args.tables[0]
    if way == MAIN_WAY:
        return ALL_STEPS
    if args.everything or (name != "wide" and rows <= MIDDLE_ROWS):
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
    title = "Generated tables. A command opens and closes the database, and its searches include the load."
    table, outcomes = Table(title, "table", "rows", "input format", *STEPS, "peak memory"), {}
    shapes = [
        (name, rows) for name in args.tables for rows in args.rows if name != "wide" or rows <= MIDDLE_ROWS
    ]
    for name, rows in shapes:
        depth = args.wide_depth if name == "wide" else None
        label = f"{name}, depth {depth}" if depth else name
        repeats = range(args.repeats if rows <= MIDDLE_ROWS and name != "wide" else 1)
        with scratch_file() as path:
            write_inputs(TABLES[name], rows, path.parent)
            runs = {
                way: partial(in_child, limits_of(args), time_way, way, path.parent, steps, depth)
                for way in args.ways
                if (steps := chosen_steps(args, name, rows, way))
            }
            # In turns, so that a slow spell of the machine does not hit every run of one way.
            turns = [{way: run() for way, run in runs.items()} for _ in repeats]
        for way in runs:
            outcome = outcomes[name, rows, way] = best_of([turn[way] for turn in turns])
            memory = size(outcome.peak_bytes)
            table.row(label, rows, way, *(cell(outcome, s) for s in STEPS), outcome.failure or memory)
    return outcomes


def whole_time(outcomes: Outcomes, name: str, rows: int, way: str, step: str) -> float:
    """NaN for a step that did not run. A search counts with its load, as it does on the command line."""
    parts = [step, "load"] if step.endswith("search") and way != COMMAND_LINE else [step]
    figures = map(outcomes.get((name, rows, way), Outcome()).get, parts)
    return sum(figure if isinstance(figure, float) else math.nan for figure in figures)


def own_cost(outcomes: Outcomes, name: str, way: str, step: str) -> float:
    """A step's time on the middle size, less DuckDB's read of a file or the command line's start-up."""
    seconds = partial(whole_time, outcomes, name)
    cost = seconds(MIDDLE_ROWS, way, step)
    if way == COMMAND_LINE:
        # Its start-up is what it takes beyond the library on the fewest rows.
        fewest = min(rows for _, rows, _ in outcomes)
        return cost - seconds(fewest, way, step) + seconds(fewest, "Parquet", step)
    read = seconds(MIDDLE_ROWS, way, READ)
    return cost - read if step in READING_STEPS and not math.isnan(read) else cost


def print_ways(outcomes: Outcomes) -> None:
    steps = [step for step in STEPS if step != READ]
    title = (
        f"The slowest input format's time over the fastest's, on {MIDDLE_ROWS:,} rows, without start-up and "
        "reading."
    )
    table = Table(title, "table", *steps)

    def spread(name: str, step: str) -> str | None:
        costs = {way: cost for way in WAYS if not math.isnan(cost := own_cost(outcomes, name, way, step))}
        times_taken = [whole_time(outcomes, name, MIDDLE_ROWS, way, step) for way in costs]
        return ratio(max(costs.values()), min(times_taken)) if len(costs) > 1 else None

    for name in TABLES:
        if (name, MIDDLE_ROWS, MAIN_WAY) in outcomes:
            table.row(name, *(spread(name, step) for step in steps))


def print_measures(outcomes: Outcomes) -> None:
    default, *others = *MEASURES, "audit", BASELINE_AUDIT
    title = (
        f"Each measure's time over that of the {default} error, from {MAIN_WAY}, with binning and no storing."
    )
    table = Table(title, "table", "rows", default, *others)
    for (name, rows, way), outcome in outcomes.items():
        if way == MAIN_WAY:
            usual, *seconds = (whole_time(outcomes, name, rows, way, step) for step in (default, *others))
            ratios = (None if math.isnan(each / usual) else ratio(each, usual) for each in seconds)
            table.row(name, rows, cell(outcome, default), *ratios)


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


def run_python(*arguments: object) -> None:
    subprocess.run([sys.executable, *map(str, arguments)], check=True, capture_output=True)


def time_start_up(repeats: int) -> None:
    table = Table("Start-up.", "command", "time", "over the imports")
    imports = "import duckdb, polars, pyarrow, numpy"
    compileall.compile_dir(sqlslice.__path__[0], quiet=1)  # as an installer does
    with scratch_file("rows.parquet") as path:
        generate.write_parquet(generate.heavy_tails, 1_000, path)
        commands = {
            f"`{imports}`": partial(run_python, "-c", imports),
            "`sqlslice --help`": partial(run_python, "-m", "sqlslice", "--help"),
            "`sqlslice find` on 1,000 rows": partial(
                run_python, "-m", "sqlslice", "find", path, "--error", "error"
            ),
        }
        # In turns, so that a slow spell of the machine hits all alike.
        turns = [[timed(command)[0] for command in commands.values()] for _ in range(repeats)]
    seconds = dict(zip(commands, map(statistics.median, zip(*turns, strict=True)), strict=True))
    for name, taken in seconds.items():
        table.row(name, duration(taken), ratio(taken, seconds[f"`{imports}`"]))


def main() -> None:
    parser = Parser(__doc__)
    parser.choice("--tables", TABLES, "the tables; give no name for start-up alone")
    parser.choice("--ways", WAYS, "the input formats")
    parser.sizes("--rows", [1_000, MIDDLE_ROWS, 1_000_000, 10_000_000], "the sizes")
    parser.add_argument("--everything", action="store_true", help="run every step from every format")
    parser.option("--wide-depth", 2, "the depth of searches on `wide`; 0 leaves it to sqlslice", type=int)
    parser.option("--repeats", 3, "the best of so many runs counts, on small narrow tables", type=int)
    parser.option("--start-ups", 15, "how often to time start-up; 0 leaves it out", type=int)
    parser.limits(seconds=900)
    args = parser.parse_args()
    print_machine()
    if args.start_ups:
        time_start_up(args.start_ups)
    if args.tables:
        outcomes = time_features(args)
        print_ways(outcomes)
        print_measures(outcomes)
        print_growth(outcomes)


if __name__ == "__main__":
    main()
