"""Plants problems in the features of real and of generated tables, so that the right answer is known."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import cycle
from pathlib import Path

import numpy as np
import polars as pl

BASE_RATE = 0.08
SHARES = 0.005, 0.08
COLUMN_KINDS = ("numbers", "flags", "mixed", "correlated")


@dataclass(frozen=True)
class Problem:
    description: str
    mask: np.ndarray


def jaccard(first: np.ndarray, second: np.ndarray) -> float:
    return np.count_nonzero(first & second) / np.count_nonzero(first | second)


def real_features(data: Path) -> dict[str, pl.DataFrame]:
    flights = pl.read_parquet(data / "raw/flights.parquet")
    departs = pl.col("time_hour").str.to_datetime(time_zone="UTC").dt.replace_time_zone(None)
    columns = ["carrier", "origin", "dest", "distance", "air_time", "tailnum", "dep_delay"]
    adult = pl.concat(pl.read_parquet(data / f"raw/{name}.parquet") for name in ("adult", "adult_test"))
    return {
        "flights": flights.select(*columns, departs=departs),
        "adult": adult.drop("income"),
        "bank": pl.read_parquet(data / "models/bank.parquet").select(pl.exclude("id", "y", "^p_.*$")),
        "diamonds": pl.read_parquet(data / "models/diamonds.parquet").drop(
            "price", "pred", "id", strict=False
        ),
    }


def plant(
    features: pl.DataFrame, rows: int, seed: int, lifts: tuple[float, float]
) -> tuple[pl.DataFrame, list[Problem]]:
    """Draw rows, and give them errors that are 0/1 for even seeds and squared for odd ones.

    One to three problems each have one to three conditions, and a lift between the two given.
    """
    random = np.random.default_rng([seed, rows])
    frame = features.sample(rows, with_replacement=rows > len(features), seed=seed)
    problems: list[Problem] = []
    lift = np.ones(rows)
    for _ in range(random.integers(1, 4)):
        problem = next(each for each in problems_in(frame, random) if lift[each.mask].mean() < 1.2)
        problems.append(problem)
        lift[problem.mask] = random.uniform(*lifts)
    return frame.with_columns(error=_errors(lift, seed, random)), problems


def three_column_problem(rows: int, columns: int, kind: str, seed: int) -> tuple[pl.DataFrame, Problem]:
    """A generated table with one problem, which has at least 1% of the rows and a lift of 4 to 8."""
    random = np.random.default_rng([seed, rows, columns])
    factors, words = random.normal(size=(5, rows)), pl.Series(list("abcdefgh"))
    makers = {
        "numbers": [lambda: random.normal(size=rows), lambda: random.lognormal(3, 1, rows).round(2)],
        "flags": [lambda: random.random(rows) < random.uniform(0.1, 0.6)],
        "correlated": [lambda: factors[random.integers(5)] + random.normal(0, 0.4, rows)],
    }
    makers["mixed"] = [
        *(makers["numbers"][0], *makers["flags"]),
        lambda: random.integers(0, 100, rows),
        lambda: words.gather(random.integers(0, random.integers(3, 9), rows)),
    ]
    frame = pl.DataFrame({f"x{place}": make() for place, make in zip(range(columns), cycle(makers[kind]))})
    problem = next(
        each for each in problems_in(frame, random, (0.01, 0.08)) if each.description.count(" AND ") == 2
    )
    lift = np.where(problem.mask, random.uniform(4, 8), 1)
    return frame.with_columns(error=_errors(lift, seed, random)), problem


def _errors(lift: np.ndarray, seed: int, random: np.random.Generator) -> np.ndarray:
    if seed % 2:
        return random.normal(size=len(lift)) ** 2 * lift
    return (random.random(len(lift)) < BASE_RATE * lift).astype(float)


def problems_in(
    frame: pl.DataFrame, random: np.random.Generator, shares: tuple[float, float] = SHARES
) -> Iterator[Problem]:
    """Each condition of a problem removes at least a fifth of the rows that the others leave."""
    while True:
        names = random.choice(frame.columns, random.integers(1, 4), replace=False)
        conditions = [_condition(frame[name], random) for name in names]
        masks = [mask.fill_null(False).to_numpy() for _, mask in conditions]
        mask = np.all(masks, axis=0)
        parents = [
            np.all([mask | True, *masks[:place], *masks[place + 1 :]], axis=0) for place in range(len(masks))
        ]
        if shares[0] <= mask.mean() <= shares[1] and all(
            mask.sum() <= 0.8 * parent.sum() for parent in parents
        ):
            yield Problem(" AND ".join(text for text, _ in conditions), mask)


def _condition(column: pl.Series, random: np.random.Generator) -> tuple[str, pl.Series]:
    name, present = column.name, column.drop_nulls()
    if column.has_nulls() and random.random() < 0.15:
        return f"{name} is missing", column.is_null()
    if column.dtype == pl.Boolean:
        return name, column
    if column.dtype == pl.String:
        values = (
            present[random.integers(len(present), size=random.choice([1, 1, 3, 7]))].unique().sort().to_list()
        )
        if len(values) == 1 and random.random() < 0.35:
            return f"{name} <> {values[0]}", column != values[0]
        return f"{name} in {values}", column.is_in(values)
    if column.dtype.is_temporal() and (kind := random.random()) < 0.6:
        if kind < 0.3:
            return f"{name} on weekends", column.dt.weekday() >= 6
        hours = ((random.integers(24) + np.arange(random.integers(2, 6))) % 24).tolist()
        return f"hour({name}) in {hours}", column.dt.hour().is_in(hours)
    ordered, kind = present.sort(), random.choice(["threshold", "tail", "band"])
    share = random.uniform(0.005, 0.08) if kind == "tail" else random.uniform(0.1, 0.9)
    if kind == "band":
        low, high = (
            ordered[int(len(ordered) * min(end, 0.999))] for end in (share, share + random.uniform(0.01, 0.3))
        )
        return f"{low} <= {name} <= {high}", column.is_between(low, high)
    if random.random() < 0.5:
        return f"{name} <= {(high := ordered[int(len(ordered) * share)])}", column <= high
    return f"{name} >= {(low := ordered[int(len(ordered) * (1 - share))])}", column >= low
