"""How often `significant` is set on pure noise, and how often on a real problem, by seeded simulation.

Nothing is timed, so a busy machine gives the same figures.
"""

from collections.abc import Callable

import numpy as np
import polars as pl

import sqlslice
from benchmarks.harness.arguments import Parser
from benchmarks.harness.tables import Table, print_machine

Errors = Callable[[np.random.Generator, pl.DataFrame], np.ndarray]

NOISE: dict[str, Errors] = {
    "0/1": lambda random, rows: random.random(rows.height) < 0.1,
    "squared": lambda random, rows: random.normal(size=rows.height) ** 2,
}
PLANTED_ROWS = 800
# The distinct list drops most noise before the flag is set, so the plain ranking is the harder test.
SEARCHES = {"defaults": {}, "`distinct=False`": {"distinct": False}}


def planted(random: np.random.Generator, rows: pl.DataFrame) -> np.ndarray:
    return random.random(rows.height) < np.where(rows["quarter"] == "a", 0.5, 0.1)


def simulated_table(seed: int, count: int, errors: Errors) -> pl.DataFrame:
    random = np.random.default_rng([seed, count])
    rows = pl.DataFrame(
        {
            "quarter": random.permutation(np.resize(list("abcd"), count)),
            "group": random.choice(list("abcdefgh"), count),
            "flag": random.random(count) < 0.3,
            "age": random.integers(18, 90, count),
            "amount": random.lognormal(size=count),
        }
    )
    return rows.with_columns(error=errors(random, rows).astype(np.float64))


def flagged_slices(rows: pl.DataFrame) -> list[pl.DataFrame]:
    """Return the significant slices of each search."""
    with sqlslice.connect() as db:
        db.load(rows, error="error")
        return [db.find(**options).slices.filter("significant") for options in SEARCHES.values()]


def shares(runs: int, count: int, errors: Errors, condition: str = "") -> list[str]:
    """The share of runs, for each search, that flag a slice whose description holds the condition."""
    hits = [
        [
            flagged["description"].str.contains(condition).any()
            for flagged in flagged_slices(simulated_table(seed, count, errors))
        ]
        for seed in range(runs)
    ]
    return [f"{share:.1%}" for share in np.mean(hits, axis=0)]


def main() -> None:
    parser = Parser(__doc__)
    parser.sizes("--rows", [200, 2_000, 20_000, 100_000], "the rows of the noise tables")
    parser.option("--runs", 100, "tables of each kind", type=int)
    args = parser.parse_args()
    print_machine()
    table = Table(
        f"Pure noise: the share of {args.runs} runs that flag any slice.", "errors", "rows", *SEARCHES
    )
    for name, errors in NOISE.items():
        for count in args.rows:
            table.row(name, count, *shares(args.runs, count, errors))
    title = (
        f"A quarter of the rows fails at 50%, the rest at 10%: the share of {args.runs} runs that flag it."
    )
    table = Table(title, "rows", *SEARCHES)
    table.row(PLANTED_ROWS, *shares(args.runs, PLANTED_ROWS, planted, r"quarter = '?a\b"))


if __name__ == "__main__":
    main()
