"""Seeded generated tables, each with an `id` and an `error` column.

A generator takes the number of rows and the first id. Its distributions do not depend on either, so a table
can be written in chunks, and later rows for an update come from the same call.
"""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow.parquet as pq

Generator = Callable[..., pl.DataFrame]
Columns = dict[str, np.ndarray | pl.Series]

CHUNK_ROWS = 500_000
TEXT_VALUES = [2, 3, 5, 8, 12, 20, 50, 200, 1_000, 4]


def write_parquet(generator: Generator, rows: int, path: Path) -> None:
    """Write a table of any size, holding one chunk at a time."""
    with pq.ParquetWriter(path, generator(1).to_arrow().schema) as writer:
        for first_id in range(0, rows, CHUNK_ROWS):
            chunk = generator(min(CHUNK_ROWS, rows - first_id), first_id)
            writer.write_table(chunk.to_arrow(), row_group_size=125_000)


def mixed(rows: int, first_id: int = 0, numeric: int = 8, text: int = 8) -> pl.DataFrame:
    """Numbers (normal, skewed, whole, 5% missing) and text of 2 to 1,000 values, with squared errors."""
    random = np.random.default_rng(first_id)
    kinds = [
        lambda: random.normal(50, 15, rows).round(2),
        lambda: random.lognormal(3, 1, rows).round(2),
        lambda: random.integers(0, 100, rows),
        lambda: pl.Series(np.where(random.random(rows) < 0.05, np.nan, random.random(rows))).fill_nan(None),
    ]
    columns: Columns = {f"number_{i}": kinds[i % len(kinds)]() for i in range(numeric - 1)}
    columns |= {f"text_{i}": _text(random, rows, TEXT_VALUES[i % len(TEXT_VALUES)]) for i in range(text - 1)}
    return _with_planted_problem(random, rows, first_id, columns)


def heavy_tails(rows: int, first_id: int = 0) -> pl.DataFrame:
    """Pareto and Cauchy columns, and errors of infinite variance."""
    random = np.random.default_rng(first_id)
    columns: Columns = {f"amount_{i}": random.pareto(0.8 + i / 2, rows) for i in range(3)}
    columns |= {"swing": random.standard_cauchy(rows), "visits": random.zipf(2, rows)}
    columns["channel"] = _text(random, rows, 12)
    return _with_planted_problem(random, rows, first_id, columns, noise=random.pareto(1.5, rows))


def many_texts(rows: int, first_id: int = 0) -> pl.DataFrame:
    """Text columns of 10 to a million values."""
    random = np.random.default_rng(first_id)
    columns: Columns = {f"text_{values}": _text(random, rows, values) for values in 10 ** np.arange(1, 7)}
    return _with_planted_problem(random, rows, first_id, columns)


def correlated(rows: int, first_id: int = 0) -> pl.DataFrame:
    """Four near copies of one number, three flags that are nearly always false, and a constant."""
    random = np.random.default_rng(first_id)
    shared = random.normal(size=rows)
    columns: Columns = {f"copy_{i}": (shared + random.normal(0, 0.1, rows)).round(3) for i in range(4)}
    columns |= {f"flag_{i}": random.random(rows) < share for i, share in enumerate([0.02, 0.005, 0.0001])}
    columns["constant"] = np.ones(rows, dtype=np.int64)
    noise = random.normal(0, 1 + (shared > 1), rows) ** 2
    return _with_planted_problem(random, rows, first_id, columns, noise=noise)


def wide(rows: int, first_id: int = 0) -> pl.DataFrame:
    """500 columns."""
    return mixed(rows, first_id, numeric=250, text=250)


def uniform_codes(rows: int, first_id: int = 0, columns: int = 6, values: int = 4) -> pl.DataFrame:
    """Independent, equally likely codes, and 0/1 errors that are pure noise."""
    random = np.random.default_rng(first_id)
    codes: Columns = {f"code_{i}": random.integers(1, values + 1, rows) for i in range(columns)}
    return _table(first_id, codes, random.random(rows) < 0.5)


def kdd98_shape(rows: int, first_id: int = 0) -> pl.DataFrame:
    """469 coded columns that make about 8,400 one-hot columns, with a regression's squared errors.

    As in that mailing list, most columns are skewed neighbourhood statistics in ten equal-width bins, which
    share a few factors. Few rows give a gift, and a small group of past givers gives more and more often.
    """
    random, shape = np.random.default_rng(first_id), np.random.default_rng(98)
    factors = random.normal(size=(12, rows))
    columns: Columns = {}
    for i in range(290):
        level = 0.6 * factors[i % len(factors)] + 0.8 * random.normal(size=rows)
        shares = shape.dirichlet(10 * shape.uniform(0.5, 1) ** np.arange(10) + 0.2)
        columns[f"statistic_{i}"] = _cut(level, shares)
    for i in range(100):
        rare = random.random(rows) < shape.uniform(0.005, 0.2)
        columns[f"sparse_{i}"] = np.where(rare, 1 + _zipf(random, rows, 9), 1)
    columns |= {f"flag_{i}": _zipf(random, rows, 2 + i % 3) for i in range(50)}
    columns |= {f"history_{i}": _zipf(random, rows, 123) for i in range(28)}
    columns["source"] = _zipf(random, rows, 900)
    generous = (columns["history_0"] == 2) & (columns["flag_2"] == 3)
    gives = random.random(rows) < np.where(generous, 0.15, 0.05)
    gift = gives * random.lognormal(2.5 + 0.7 * generous + 0.15 * factors[0], 0.5)
    return _table(first_id, _as_codes(columns), (gift - 0.8) ** 2)


def census_shape(rows: int, first_id: int = 0) -> pl.DataFrame:
    """68 coded columns that make about 380 one-hot columns, with a classifier's 0/1 errors.

    Every row is of one of eight kinds of people, which decides most of its values (a child has no job, no
    income and no spouse) and how often the classifier is wrong.
    """
    random, shape = np.random.default_rng(first_id), np.random.default_rng(1990)
    kind = _zipf(random, rows, 8) - 1
    columns: Columns = {}
    for i, values in enumerate(np.resize([2, 3, 3, 5, 2, 6, 3, 10, 4, 8, 3, 18], 68)):
        usual = _zipf(shape, 8, values)[kind]
        follows_kind = random.random(rows) < shape.uniform(0.4, 0.98)
        columns[f"answer_{i}"] = np.where(follows_kind, usual, _zipf(random, rows, values))
    error_rate = np.array([0.02, 0.08, 0.05, 0.3, 0.1, 0.04, 0.2, 0.1])[kind]
    return _table(first_id, _as_codes(columns), random.random(rows) < error_rate)


def _with_planted_problem(
    random: np.random.Generator, rows: int, first_id: int, columns: Columns, noise: np.ndarray | None = None
) -> pl.DataFrame:
    """Add `age` and `region`, and triple the errors of the old in one region: about 5% of the rows."""
    age, region = random.integers(18, 90, rows), _text(random, rows, 8)
    noise = random.normal(size=rows) ** 2 if noise is None else noise
    planted = (age >= 68) & (region == "v2").to_numpy()
    return _table(first_id, {"age": age, "region": region} | columns, noise * np.where(planted, 3, 1))


def _table(first_id: int, columns: Columns, errors: np.ndarray) -> pl.DataFrame:
    ids = np.arange(first_id, first_id + len(errors))
    return pl.DataFrame({"id": ids, **columns, "error": errors.astype(np.float64)})


def _zipf(random: np.random.Generator, rows: int, values: int) -> np.ndarray:
    """Codes from 1 to `values`, each as likely as one over itself."""
    cumulative = np.cumsum(1 / np.arange(1, values + 1))
    return 1 + np.searchsorted(cumulative, random.random(rows) * cumulative[-1])


def _text(random: np.random.Generator, rows: int, values: int) -> pl.Series:
    names = "v" + pl.int_range(values + 1, eager=True).cast(pl.String)
    return names.gather(_zipf(random, rows, values))


def _cut(level: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Codes from 1 for a standard normal level, with about the given shares."""
    quantile = 1 / (1 + np.exp(-1.7 * level))  # Within 0.01 of the normal distribution function.
    return 1 + np.searchsorted(np.cumsum(shares)[:-1], quantile)


def _as_codes(columns: Columns) -> Columns:
    return {name: np.asarray(codes, dtype=np.int16) for name, codes in columns.items()}
