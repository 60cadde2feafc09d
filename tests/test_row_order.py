"""DuckDB runs a long IN list as a join, which gives chunks of rows in any order. No result may change."""

import numpy as np
import polars as pl
import pytest

import sqlslice

LISTED = [1, 4, 9, 15, 17, 22, 28]


@pytest.fixture(scope="module")
def rows():
    rng, count = np.random.default_rng(0), 60_000
    frame = pl.DataFrame({"code": rng.integers(30, size=count), "kind": rng.choice(list("abcd"), count)})
    frame = frame.with_columns(error=pl.Series(rng.random(count)) + (pl.col("kind") == "a"))
    return pl.concat(frame.iter_slices(200), rechunk=False)


def test_errors_stay_with_their_rows(rows):
    error = f"CASE WHEN code IN {tuple(LISTED)} THEN error ELSE 0 END"
    found = sqlslice.find(rows, error=error, features=["kind"], threads=4).slices
    expected = rows.filter(pl.col("code").is_in(LISTED), kind="a")["error"].sum()
    assert found.select("description", "error_sum").rows() == [("kind = 'a'", pytest.approx(expected))]


def test_a_set_of_many_values_marks_and_selects_rows_in_order(rows):
    inside = pl.col("code").is_in(LISTED)
    result = sqlslice.find(rows.with_columns(error=inside), error="error", categorical=["code"])
    assert result.mask(rows).to_list() == rows.select(inside).to_series().to_list()
    assert result.select(rows).equals(rows.filter(inside))
