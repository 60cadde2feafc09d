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
    "heavy tails": lambda random, rows: random.standard_t(3, rows.height) ** 2,
}
GROUPS, GROUP_ROWS = 200, 50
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
            "town": random.integers(0, 200, count).astype(str),
            "code": random.integers(0, 100, count),
        }
    )
    return rows.with_columns(error=errors(random, rows).astype(np.float64))


def grouped_table(seed: int, kind: str, effect: float) -> pl.DataFrame:
    """Each user or day has a random effect. The plan 'a', a quarter of them, has `effect` on top."""
    random, group = np.random.default_rng(seed), np.repeat(np.arange(GROUPS), GROUP_ROWS)
    plan = random.choice(list("abcd"), GROUPS)[group]
    level = random.normal(0, 0.5, GROUPS)[group] + effect * (plan == "a")
    return pl.DataFrame(
        {
            kind: np.datetime64("2024-01-01") + group if kind == "day" else group,
            "plan": plan,
            "age": random.integers(18, 90, GROUPS)[group],
            "amount": random.lognormal(size=len(group)),
            "error": random.exponential(np.exp(level)),
        }
    )


def grouped_share(runs: int, kind: str, effect: float, group: bool | None) -> str:
    """Of the runs that flag any slice, or with an effect the plan 'a'."""
    results = (
        sqlslice.find(grouped_table(seed, kind, effect), error="error", group=group) for seed in range(runs)
    )
    flagged = (result.slices.filter("significant")["description"].to_list() for result in results)
    return "{:.1%}".format(np.mean(["plan = 'a'" in each if effect else bool(each) for each in flagged]))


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
    parser.sizes("--rows", [200, 2_000, 20_000], "the rows of the noise tables")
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
    title = f"{GROUPS} groups of {GROUP_ROWS} rows: the share of {args.runs} runs that flag a slice."
    table = Table(title, "groups", "no real slice", "the same, `group=False`", "a real slice, twice as bad")
    for kind in ("user_id", "day"):
        settings = (0, None), (0, False), (np.log(2), None)
        table.row(kind, *(grouped_share(args.runs, kind, *setting) for setting in settings))


if __name__ == "__main__":
    main()
