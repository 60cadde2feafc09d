"""sqlslice's `Slicefinder` beside that of the sliceline package, on narrow generated tables in pandas."""

import argparse
from typing import Any

import polars as pl

from benchmarks.harness import generate
from benchmarks.harness.arguments import Parser, limits_of
from benchmarks.harness.child import Outcome, in_child
from benchmarks.harness.tables import Table, duration_or_failure, print_machine, ratio
from benchmarks.harness.workload import scratch_file
from benchmarks.peers import slicefinder

PARAMETERS: dict[str, dict[str, Any]] = {
    "defaults": {},
    "alpha=0.95, k=10, max_l=3, min_sup=0.01": {"alpha": 0.95, "k": 10, "max_l": 3, "min_sup": 0.01},
}


def narrow_table(rows: int, columns: int) -> pl.DataFrame:
    """Errors are rare outside one slice, which is what it takes to score above 0 at the default alpha."""
    planted = (pl.col("code_0") == 1) & (pl.col("code_1") <= 2)
    table = generate.uniform_codes(rows, columns=columns)
    return table.with_columns(pl.col("error") * (planted | (pl.col("id") % 50 == 0))).drop("id")


def same_slices(ours: Outcome, theirs: Outcome) -> str | None:
    """The two order ties differently, so the lists are compared as sets."""
    if ours.failure or theirs.failure:
        return None
    our_slices, their_slices = ({tuple(row) for row in fit.get("slices")} for fit in (ours, theirs))
    shared = len(our_slices & their_slices)
    if our_slices == their_slices:
        return f"yes, {shared}"
    return f"NO: {len(our_slices)} and {len(their_slices)}, of which {shared} are shared"


def compare(args: argparse.Namespace, table: pl.DataFrame, parameters: dict[str, Any]) -> list[str | None]:
    limits = limits_of(args)
    with scratch_file("rows.parquet") as path:
        table.write_parquet(path)
        ours = in_child(limits, slicefinder.fit, slicefinder.SQLSLICE, path, parameters)
        theirs = in_child(
            limits, slicefinder.fit, slicefinder.SLICELINE, path, parameters, python=args.peer_python
        )
    gain = ratio(theirs.get("seconds"), ours.get("seconds"))
    return [duration_or_failure(ours), duration_or_failure(theirs), gain, same_slices(ours, theirs)]


def main() -> None:
    parser = Parser(__doc__)
    parser.sizes("--rows", [1_000, 50_000], "the rows of the tables")
    parser.sizes("--columns", [4, 10], "their columns, of four values each")
    parser.peer_python()
    parser.limits(seconds=120)
    args = parser.parse_args()
    print_machine(args.peer_python, ["sliceline", "numba"])
    table = Table(
        "`fit` on generated tables.",
        *("rows", "columns", "parameters", "sqlslice", "sliceline", "sliceline / sqlslice", "same slices"),
    )
    for rows in args.rows:
        for columns in args.columns:
            for name, parameters in PARAMETERS.items():
                table.row(rows, columns, name, *compare(args, narrow_table(rows, columns), parameters))


if __name__ == "__main__":
    main()
