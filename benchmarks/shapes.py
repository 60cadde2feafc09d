"""Load plus search on generated tables in memory, one run each. The parts are:

kdd98    the shape of KDD 98 (95,412 × 469) at depth 3, with the paper's options
census   the shape of US Census (2,458,285 × 68) at depth 4, with the paper's options
rows     the defaults on 20 numeric and 20 text columns, on up to a million rows
columns  the defaults on a million rows, on fewer columns
"""

import argparse
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import polars as pl

from benchmarks.harness import generate
from benchmarks.harness.arguments import Parser, limits_of
from benchmarks.harness.cases import coded_workload
from benchmarks.harness.child import emit, in_child
from benchmarks.harness.tables import Table, duration_or_failure, print_machine, size
from benchmarks.harness.timing import timed
from benchmarks.harness.workload import Workload, scratch_file, warm_up

PARTS = ["kdd98", "census", "rows", "columns"]
MILLION = 1_000_000


def shapes(part: str) -> Iterator[tuple[str, generate.Generator, int, int | None]]:
    """Yield a name, a generator, the rows, and the depth of a plain search (None for the defaults)."""
    if part == "kdd98":
        yield "shape of KDD 98", generate.kdd98_shape, 95_412, 3
    elif part == "census":
        yield "shape of US Census", generate.census_shape, 2_458_285, 4
    else:
        sizes = {
            "rows": [(10_000, 20), (100_000, 20), (MILLION, 20)],
            "columns": [(MILLION, 5), (MILLION, 10)],
        }
        for rows, each in sizes[part]:
            yield "half numbers, half text", partial(generate.mixed, numeric=each, text=each), rows, None


def time_search(path: Path, depth: int | None) -> None:
    rows = pl.read_parquet(path).drop("id")
    workload = coded_workload(rows, depth) if depth else Workload(rows)
    one_hot = sum(rows[name].n_unique() for name in workload.loading.get("categorical", []))
    emit(columns=rows.width - 1, one_hot=one_hot or None)
    warm_up()
    seconds, result = timed(workload.find)
    emit(
        seconds=seconds,
        levels=result.pruning["level"].max(),
        evaluated=result.pruning["evaluated"].sum(),
        slices=result.slices.height,
    )


def run(args: argparse.Namespace) -> None:
    table = Table(
        "Generated tables.",
        *("generated table", "options", "rows", "columns", "one-hot columns", "levels searched"),
        *("slices evaluated", "slices listed", "time", "peak memory"),
    )
    for name, generator, full_rows, depth in (shape for part in args.parts for shape in shapes(part)):
        rows = round(full_rows * args.scale)
        with scratch_file("rows.parquet") as path:
            generate.write_parquet(generator, rows, path)
            outcome = in_child(limits_of(args), time_search, path, depth)
        table.row(
            *(name, f"plain, depth {depth}" if depth else "defaults", rows),
            *map(outcome.get, ("columns", "one_hot", "levels", "evaluated", "slices")),
            *(duration_or_failure(outcome), size(outcome.peak_bytes)),
        )


def main() -> None:
    parser = Parser(__doc__)
    parser.choice("--parts", PARTS, "the parts to run")
    parser.option("--scale", 1.0, "a factor on every table's rows", type=float)
    parser.limits(seconds=900)
    args = parser.parse_args()
    print_machine()
    run(args)


if __name__ == "__main__":
    main()
