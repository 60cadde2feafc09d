"""Times searches and updates of this checkout and of another one, such as the last release, in turns.

Each checkout runs in a process of its own. A figure is the median of the turns, after a warm-up.
"""

import multiprocessing
import statistics
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from pathlib import Path
from typing import Any

import polars as pl

STEPS = ("find", "load and find", "insert", "delete")
DELTA = 12


@cache
def _table(path: Path) -> pl.DataFrame:
    return pl.read_parquet(path)


def _seconds(path: Path, loading: dict[str, Any], search: dict[str, Any]) -> list[float]:
    """Of each step, in the checkout that is first on this process's path."""
    import sqlslice

    rows, times = _table(path), []
    keyed = rows.with_row_index("id")

    def timed(call: Any) -> None:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)

    timed(lambda: sqlslice.find(rows, error="error", **loading, **search))
    with tempfile.TemporaryDirectory() as folder, sqlslice.connect(Path(folder, "audit.duckdb")) as db:
        timed(lambda: (db.load(keyed[: -3 * DELTA], error="error", id="id", **loading), db.find(**search)))
        for part in keyed[-3 * DELTA :].iter_slices(DELTA):
            timed(lambda part=part: db.update(insert=part))
        for start in range(0, 3 * DELTA, DELTA):
            timed(lambda start=start: db.update(delete=range(start, start + DELTA)))
    return [*times[:2], statistics.median(times[2:5]), statistics.median(times[5:])]


def _use(checkout: str) -> None:
    sys.path.insert(0, checkout)


def main() -> None:
    from benchmarks.harness.arguments import Parser
    from benchmarks.harness.cases import CASES
    from benchmarks.harness.tables import Table, duration, print_machine

    defaults = [f"{table}-{kind}" for table in ("adult", "flights") for kind in ("default", "no-learn")]
    parser = Parser(__doc__)
    parser.data()
    parser.add_argument("--other", required=True, help="the folder of the other checkout")
    parser.choice("--cases", [*CASES, *defaults], "the cases")
    parser.option("--turns", 5, "of each checkout", type=int)
    args = parser.parse_args()
    print_machine()
    table = Table("This checkout's time, and that time over the other's.", "case", *STEPS)
    spawn, checkouts = multiprocessing.get_context("spawn"), (str(Path(__file__).parents[1]), args.other)
    own, other = (ProcessPoolExecutor(1, spawn, _use, (checkout,)) for checkout in checkouts)
    with own, other:
        for name in args.cases:
            path, loading, search = args.data / "scored" / f"{name.partition('-')[0]}.parquet", {}, {}
            if name in CASES:
                workload, path = CASES[name].workload(args.data), CASES[name].path(args.data)
                loading, search = workload.loading, workload.search
            searches = search | ({"learn": False} if name.endswith("no-learn") else {}), search
            turns = [
                [
                    pool.submit(_seconds, path, loading, options).result()
                    for pool, options in zip((own, other), searches, strict=True)
                ]
                for _ in range(args.turns + 1)
            ][1:]
            ours, theirs = (
                [statistics.median(step) for step in zip(*side, strict=True)]
                for side in zip(*turns, strict=True)
            )
            table.row(name, *(f"{duration(a)}, {a / b:.2f}×" for a, b in zip(ours, theirs, strict=True)))


if __name__ == "__main__":
    main()
