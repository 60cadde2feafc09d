"""The views `lattice` and `binned` agree with the rows, whichever plan evaluated the slices."""

import numpy as np
import polars as pl
import pytest

import sqlslice
from tests.oracle import selected
from tests.tables import Recipe

SEARCHES = [{}, {"learn": False, "max_level": 2}, {"ranges": False, "distinct": False, "alpha": 0.9}]


@pytest.mark.parametrize("options", SEARCHES)
@pytest.mark.parametrize("rows", [600, 20_000])
def test_the_lattice_has_true_sums_before_and_after_an_update(rows, options):
    recipe = Recipe(np.random.default_rng(0), ["number", "text", "small", "flag"], "binary", 0.05)
    with sqlslice.connect() as db:
        db.load(recipe.rows(rows), error="error", id="id")
        for run in (lambda: db.find(**options), lambda: db.update(recipe.rows(5), [1, 2])):
            result, frame, lattice = run(), db.table("data"), db.table("lattice")
            assert set(result.slices["description"]) <= set(lattice["description"])
            assert 2 in lattice["level"]
            for row in lattice.sample(min(len(lattice), 40), seed=0).iter_rows(named=True):
                errors = frame["error"].filter(selected(frame, row["where"]))
                assert row["size"] == len(errors)
                assert row["error_sum"] == errors.sum() if row["exact"] else row["error_sum"] >= errors.sum()


@pytest.mark.parametrize("options", SEARCHES)
def test_the_codes_in_binned_select_the_rows_of_each_predicate(options):
    frame = Recipe(np.random.default_rng(1), ["number", "text", "small", "flag"], "binary", 0.05).rows(3000)
    frame = frame.with_columns(day=pl.date(2024, 1, 1) + pl.duration(days=pl.col("id") % 90))
    frame = frame.with_columns(error=pl.max_horizontal("error", pl.col("day").dt.weekday() > 5))
    with sqlslice.connect() as db:
        db.load(frame, error="error", id="id")
        db.find(**options)
        binned, data = db.table("binned"), db.table("data")
        predicates = db.table("predicates")
    assert len(predicates)
    for feature, where, ranges in predicates.select("feature", "where", "code_ranges").rows():
        held = np.any([binned[feature].is_between(low, high) for low, high in ranges], axis=0)
        assert np.array_equal(held, selected(data, where)), where
