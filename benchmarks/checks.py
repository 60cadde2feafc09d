"""The time that inferring the task and looking for leakage take, as a share of a default search."""

import statistics
from collections.abc import Callable
from typing import Any
from unittest import mock

import numpy as np
import polars as pl

import sqlslice
from benchmarks.harness.arguments import Parser
from benchmarks.harness.tables import Table, print_machine, rounded
from benchmarks.harness.timing import timed
from sqlslice.tasks import setup

TASKS = {
    "probabilities": {"label": "y", "prediction": "p"},
    "classes": {"label": "y", "prediction": "guess"},
    "quantities": {"label": "amount", "prediction": "estimate"},
    "given errors": {"error": "error"},
}


def scored_table(count: int) -> pl.DataFrame:
    """Twelve features, and the columns of all the tasks."""
    random = np.random.default_rng(count)
    numbers = {f"number{place}": random.normal(size=count) for place in range(4)}
    counts = {f"count{place}": random.poisson(3 + place, count) for place in range(4)}
    words = {f"word{place}": pl.Series(list("abcdefgh"))[random.integers(0, 8, count)] for place in range(4)}
    signal = numbers["number0"] + numbers["number1"]
    actual = signal + random.normal(size=count) * (1 + 2 * (counts["count0"] > 4))
    return pl.DataFrame(numbers | counts | words).with_columns(
        y=actual > 0,
        p=1 / (1 + np.exp(-signal)),
        guess=signal > 0,
        amount=actual,
        estimate=signal,
        error=(actual - signal) ** 2,
    )


def seconds_with_and_without(rows: pl.DataFrame, options: dict[str, str], runs: int) -> tuple[float, float]:
    """The median seconds of a search, and of one that is handed the answers of the checks, by turns."""
    answers = {}

    def recording(name: str) -> Callable[..., Any]:
        check = getattr(setup, name)
        return lambda *args: answers.setdefault(name, check(*args))

    with mock.patch.multiple(setup, **{name: recording(name) for name in ("choose_loss", "find_leakage")}):
        sqlslice.find(rows, **options)
    whole, rest = [], []
    for _ in range(runs):
        whole.append(timed(sqlslice.find, rows, **options)[0])
        with mock.patch.multiple(setup, **{name: lambda *_, name=name: answers[name] for name in answers}):
            rest.append(timed(sqlslice.find, rows, **options)[0])
    return statistics.median(whole), statistics.median(rest)


def main() -> None:
    parser = Parser(__doc__)
    parser.sizes("--rows", [1_000, 10_000_000], "the rows of the tables")
    args = parser.parse_args()
    print_machine()
    table = Table("A default search of 12 features.", "task", "rows", "search, ms", "checks, ms", "share")
    for count in args.rows:
        scored = scored_table(count)
        for name, options in TASKS.items():
            rows = scored.select("^(number|count|word).$", *options.values())
            whole, rest = seconds_with_and_without(rows, options, runs=25 if count <= 100_000 else 3)
            table.row(
                name, count, rounded(1000 * whole), rounded(1000 * (whole - rest)), f"{1 - rest / whole:.0%}"
            )


if __name__ == "__main__":
    main()
