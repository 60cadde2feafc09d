"""What each fast path gains: a search with it and without it, in turns, on a table that uses it."""

import statistics
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple
from unittest import mock

import numpy as np
import polars as pl

from benchmarks.harness import generate
from benchmarks.harness.arguments import Parser
from benchmarks.harness.cases import CASES, coded_workload, scored_workload
from benchmarks.harness.planting import three_column_problem
from benchmarks.harness.tables import Table, duration, print_machine
from benchmarks.harness.timing import timed
from benchmarks.harness.workload import Workload, scores_of, warm_up

NEVER = 10**30


class Shortcut(NamedTuple):
    table: str
    constant: str
    off: Any
    on: Any = None  # if the table is smaller than those on which it sets in by itself


TABLES: dict[str, Callable[[Path], Workload]] = {
    "covtype-3": CASES["covtype-3"].workload,
    "flights, fixed bins": lambda data: replace(scored_workload(data, "flights"), search={"learn": False}),
    "flights, defaults": lambda data: scored_workload(data, "flights"),
    "census shape": lambda _: coded_workload(generate.census_shape(200_000), 3),
    "60 numbers, defaults": lambda _: Workload(three_column_problem(200_000, 60, "numbers", 1)[0]),
    "KDD 98 shape, a quarter": lambda _: coded_workload(
        generate.kdd98_shape(95_412).select(pl.nth(range(1, 470, 4)), "error"), 3
    ),
}
SHORTCUTS = {
    "cubes": Shortcut(
        "flights, fixed bins", "search.planner._cubes_pay", lambda _, cells, *__: np.zeros(len(cells), bool)
    ),
    "shared passes": Shortcut("flights, fixed bins", "backends.cubes._ROWS_PER_PARENT_CELL", NEVER),
    "merged rows": Shortcut("flights, defaults", "backends.patterns._MERGED_ROWS", NEVER),
    "sampled seeds": Shortcut("60 numbers, defaults", "learning.seeds._SAMPLED_ROWS", NEVER),
    "grouping in an array": Shortcut("60 numbers, defaults", "backends.grouping._ARRAY_ROWS", NEVER),
    "sorted rows": Shortcut("covtype-3", "backends.packing._SORTED_ROWS", NEVER),
    "complements": Shortcut("covtype-3", "backends.blocks._SHORTCUT_WORDS", NEVER),
    "shared prefixes": Shortcut("census shape", "backends.blocks._SHARED_WORDS", NEVER),
    "high errors first": Shortcut("KDD 98 shape, a quarter", "search.levels._SCREENED_WORK", NEVER, 0),
    "narrowed bounds": Shortcut("KDD 98 shape, a quarter", "search.run._REFINED_WORK", NEVER),
}


def main() -> None:
    parser = Parser(__doc__)
    parser.data()
    parser.choice("--shortcuts", SHORTCUTS, "the fast paths")
    parser.option("--turns", 3, "with and without", type=int)
    args = parser.parse_args()
    print_machine()
    warm_up()
    table = Table("Load and search.", "fast path", "table", "with", "without", "gain", "same scores")
    for name in args.shortcuts:
        shortcut = SHORTCUTS[name]
        workload = TABLES[shortcut.table](args.data)

        def run(value: Any, shortcut: Shortcut = shortcut, workload: Workload = workload) -> tuple:
            if value is None:
                return timed(workload.find)
            with mock.patch(f"sqlslice.{shortcut.constant}", value):
                return timed(workload.find)

        turns = [(run(shortcut.on), run(shortcut.off)) for _ in range(args.turns)]
        fast, slow = (statistics.median(seconds for seconds, _ in side) for side in zip(*turns, strict=True))
        same = scores_of(turns[0][0][1]) == scores_of(turns[0][1][1])
        table.row(name, shortcut.table, duration(fast), duration(slow), f"{slow / fast:.2f}×", str(same))


if __name__ == "__main__":
    main()
