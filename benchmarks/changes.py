"""How often `changes` and `diff` are right, by simulation on the features of real tables. Nothing is timed.

  rise       the error of a slice with 3% to 20% of the rows is multiplied in the later week
  mix        the later week has more of some rows, and each row's error is as before
  unchanged  both weeks are drawn alike
  days       the same, but each day has a level of its own
  carry      a 28-day window moves over unchanged data, and confirmed findings should stay listed

Errors are 0/1 for even seeds and squared for odd ones, and always have one to three lasting problems.
"""

import argparse
import datetime
from collections.abc import Callable, Iterator

import duckdb
import numpy as np
import polars as pl

import sqlslice
from benchmarks.harness.arguments import Parser
from benchmarks.harness.planting import BASE_RATE, Problem, plant, problems_in, real_features
from benchmarks.harness.tables import Table

FIRST = datetime.date(2024, 5, 1)
LASTING_LIFTS = 2, 4
LEAST_SHARE = 0.03

Outcome = dict[str, tuple[int, int]]  # for each figure, how often it held and how often it could have


class Trial:
    def __init__(self, features: pl.DataFrame, rows: int, seed: int, days: int = 14) -> None:
        self.random, self._seed = np.random.default_rng([seed, days]), seed
        frame, self.lasting = plant(features, rows, seed, LASTING_LIFTS)
        self.features, self.day = frame.drop("error"), self.random.integers(days, size=rows)
        self.later, self.lift = self.day >= days // 2, np.ones(rows)
        for problem in self.lasting:
            self.lift[problem.mask] = self.random.uniform(*LASTING_LIFTS)

    def rows(self) -> pl.DataFrame:
        draws = self.random.normal(size=len(self.lift)) ** 2 * self.lift
        errors = draws if self._seed % 2 else self.random.random(len(self.lift)) < BASE_RATE * self.lift
        scored_on = pl.lit(FIRST) + pl.duration(days=pl.Series(self.day))
        return self.features.with_columns(error=errors.astype(float), scored_on=scored_on)

    def changes(self, kept: np.ndarray | None = None) -> pl.DataFrame:
        """With the rows of the whole trial that each slice holds."""
        rows = self.rows()
        with sqlslice.connect() as db:
            db.load(rows if kept is None else rows.filter(kept), error="error", time="scored_on")
            found = db.changes(period="7 days").slices
        return found.with_columns(
            mask=pl.Series([_mask(rows, where) for where in found["where"]], dtype=pl.List(pl.Boolean))
        )


def _mask(rows: pl.DataFrame, where: str) -> list[bool]:
    numbered = duckdb.from_arrow(rows.with_row_index("row").to_arrow())
    return numbered.select(f"row, coalesce({where}, false)").pl().sort("row").to_series(1).to_list()


def _holds(found: pl.DataFrame, problem: Problem) -> bool:
    """Whether a slice shares at least half of the rows that lie in it or in the problem."""
    masks = (np.array(mask) for mask in found["mask"])
    return any((mask & problem.mask).sum() >= 0.5 * (mask | problem.mask).sum() for mask in masks)


def _counted(**figures: object) -> Outcome:
    return {name.replace("_", " "): (int(bool(holds)), 1) for name, holds in figures.items()}


def rise(features: pl.DataFrame, args: argparse.Namespace, seed: int) -> Outcome:
    trial = Trial(features, args.rows, seed)
    problem = next(problems_in(trial.features, trial.random, (LEAST_SHARE, args.share)))
    trial.lift[problem.mask & trial.later] *= args.rise
    found = trial.changes().filter(cause="rate")
    kind = "squared" if seed % 2 else "0/1"
    figures = {"returned": found, "confirmed": found.filter("significant")}
    return _counted(**{f"{name}, {kind} errors": _holds(own, problem) for name, own in figures.items()})


def mix(features: pl.DataFrame, args: argparse.Namespace, seed: int) -> Outcome:
    """A lasting problem triples its share. In every third trial, shares follow a number's rank instead."""
    trial = Trial(features, 2 * args.rows, seed)
    problem = trial.lasting[0]
    chance = np.where(problem.mask, 1, 1 / 3)
    if smooth := seed % 3 == 2:
        numbers = [column for column in trial.features if column.dtype.is_numeric()]
        chance = (numbers[seed % len(numbers)].fill_null(0).rank() / len(chance)).to_numpy()
        trial.lift *= 0.5 + 1.5 * chance
    found = trial.changes(trial.random.random(len(chance)) < np.where(trial.later, chance, 0.5))
    outcome = _counted(called_rate="rate" in found["cause"])
    return outcome | ({} if smooth else _counted(called_mix=_holds(found.filter(cause="mix"), problem)))


def unchanged(features: pl.DataFrame, args: argparse.Namespace, seed: int) -> Outcome:
    found = Trial(features, args.rows, seed).changes()
    return _counted(listed=len(found), confirmed=found["significant"].any())


def days(features: pl.DataFrame, args: argparse.Namespace, seed: int) -> Outcome:
    trial = Trial(features, args.rows, seed)
    trial.lift *= trial.random.lognormal(0, 0.3, 14)[trial.day]
    return _counted(confirmed=trial.changes()["significant"].any())


def carry(features: pl.DataFrame, args: argparse.Namespace, seed: int) -> Outcome:
    rows = Trial(features, args.rows, seed, days=28 + args.days).rows()
    by_day = rows.sort("scored_on").partition_by("scored_on")
    carried = confirmed = moved = 0
    with sqlslice.connect() as db:
        db.load(pl.concat(by_day[:28]), error="error", time="scored_on", window="28 days")
        result = db.find()
        for day in by_day[28:]:
            ranks = result.slices.filter("significant")["rank"].to_list()
            result = db.update(insert=day)
            changes = db.diff().filter(pl.col("rank_before").is_in(ranks))["change"].to_list()
            confirmed, carried = confirmed + len(changes), carried + len(changes) - changes.count("gone")
            moved += changes.count("better") + changes.count("worse")
    return {"carried over": (carried, confirmed), "called better or worse": (moved, confirmed)}


PARTS: dict[str, Callable[[pl.DataFrame, argparse.Namespace, int], Outcome]] = {
    part.__name__: part for part in (rise, mix, unchanged, days, carry)
}


def _totals(outcomes: list[Outcome]) -> Iterator[tuple[str, str]]:
    for figure in dict.fromkeys(name for outcome in outcomes for name in outcome):
        held, of = np.sum([outcome.get(figure, (0, 0)) for outcome in outcomes], axis=0)
        yield figure, f"{held} of {of} ({held / max(of, 1):.0%})"


def main() -> None:
    parser = Parser(__doc__)
    parser.data()
    parser.choice("--parts", PARTS, "what to simulate")
    parser.option("--trials", 25, "for each table", type=int)
    parser.option("--rows", 40_000, "in a trial", type=int)
    parser.option("--rise", 2.5, "the factor by which a planted slice's error rises", type=float)
    parser.option("--share", 0.2, "the largest share of the rows that it may have", type=float)
    parser.option("--first-seed", 0, "of the trials", type=int)
    parser.option("--days", 10, "over which findings should carry", type=int)
    args = parser.parse_args()
    tables = real_features(args.data)
    table = Table(f"{args.trials} trials on each of {', '.join(tables)}.", "part", "figure", "outcome")
    seeds = range(args.first_seed, args.first_seed + args.trials)
    for name in args.parts:
        outcomes = [PARTS[name](own, args, seed) for own in tables.values() for seed in seeds]
        for figure, outcome in _totals(outcomes):
            table.row(name, figure, outcome)


if __name__ == "__main__":
    main()
