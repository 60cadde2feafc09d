"""After any sequence of updates, the list equals brute force on the current rows."""

import numpy as np
import polars as pl
import pytest

import sqlslice
from tests.oracle import assert_matches, selected
from tests.tables import Recipe


class Story:
    """A database, and a frame that goes through the same changes."""

    def __init__(self, seed, path):
        self.recipe, self.path = Recipe.random(seed, columns=2 + seed % 3), path
        self.rng = self.recipe.rng
        self.frame, self.options = (
            self.recipe.rows(int(self.rng.choice([60, 250, 500]))),
            self.recipe.options(),
        )
        self.db = sqlslice.connect(path)
        self.db.load(self.frame, error="error", id="id", borders=self.recipe.borders)
        self.result = self.db.find(**self.options)

    def update(self, insert=None, delete=None, errors=None, **options):
        self.result = self.db.update(insert=insert, delete=delete, errors=errors, **options)
        if delete is not None:
            self.frame = self.frame.filter(~pl.col("id").is_in(delete))
        if "delete_where" in options:
            self.frame = self.frame.filter(~selected(self.frame, options["delete_where"]))
        if insert is not None:
            self.frame = pl.concat([self.frame, insert])
        if "upsert" in options:
            self.frame = pl.concat(
                [self.frame.join(options["upsert"], on="id", how="anti"), options["upsert"]]
            )
        if errors is not None:
            self.frame = self.frame.update(errors, on="id")

    def some(self, most):
        return self.frame[self.rng.permutation(len(self.frame))[: self.rng.integers(most + 1)]]

    def insert(self):
        self.update(insert=self.recipe.rows(int(self.rng.choice([1, 12, 100, 300]))))

    def insert_new_values(self):
        rows = self.recipe.rows(30, letters="Abz")
        self.update(insert=rows.with_columns(pl.col(pl.Int64).exclude("id") + 1, pl.col("error") * 2))

    def delete(self):
        self.update(delete=self.some(40)["id"].to_list())

    def delete_top_slice(self):
        if len(self.result.slices):
            self.update(delete=self.frame.filter(selected(self.frame, self.result.where()))["id"].to_list())

    def delete_everything(self):
        self.update(delete=self.frame["id"].to_list())
        self.check()
        self.update(insert=self.recipe.rows(150))

    def rescore_some(self):
        self.update(
            errors=self.some(90).select("id", pl.col("error").reverse() * self.rng.choice([0, 0.5, 1, 2]))
        )

    def rescore_all(self):
        self.update(
            errors=self.frame.select(
                "id", error=self.recipe.errors_for(self.frame) * self.rng.choice([0.25, 1, 4])
            )
        )

    def replace_and_mix(self):
        replaced = self.some(10)
        insert = pl.concat([replaced.with_columns(pl.col("c0").reverse()), self.recipe.rows(5)])
        self.update(insert, replaced["id"].to_list(), insert.tail(7).select("id", pl.col("error") * 2))

    def upsert(self):
        rows = pl.concat([self.some(120).with_columns(pl.col("c0").reverse()), self.recipe.rows(5)])
        self.update(upsert=rows)

    def delete_where(self):
        self.update(delete_where=self.result.where() if len(self.result.slices) else "id % 5 = 0")

    def daily_job_twice(self):
        rows = pl.concat([self.some(10).with_columns(pl.col("c1").reverse()), self.recipe.rows(20)])
        late = pl.concat([self.some(30), rows[-3:]]).select("id", pl.col("error") * 2)
        job = {"upsert": rows, "errors": late, "delete_where": f"id % 9 = {self.rng.integers(9)}"}
        self.update(**job)
        self.check()
        logged = len(self.db.table("deltas"))
        self.update(**job)
        assert len(self.db.table("deltas")) == logged

    def refused_among_others(self):
        with self.db.writing():
            self.insert()
            for bad in (self.frame[:1], self.recipe.rows(200).with_columns(error=None)):
                with pytest.raises(sqlslice.DataError):
                    self.db.update(insert=bad, delete=self.frame["id"][1:20])
            self.delete()

    def forget(self):
        self.db.forget()
        assert self.db.table("deltas").is_empty()
        self.insert()

    def outlier_comes_and_goes(self):
        row = self.recipe.rows(1).with_columns(error=1e15)
        self.update(insert=row)
        assert self.result.error_mean == pytest.approx(self.frame["error"].mean())
        self.update(delete=row["id"].to_list())

    def approximate_then_exact(self):
        self.update(insert=self.recipe.rows(40), approximate=True)
        assert not self.result.exact
        self.update()

    def without_some_strategies(self):
        self.update(
            insert=self.recipe.rows(3), strategies=[s for s in ("P1", "P2", "P3") if self.rng.random() < 0.5]
        )

    def other_options(self):
        self.options = self.recipe.options()
        self.result = self.db.find(**self.options)

    def reopen(self):
        self.db.close()
        self.db = sqlslice.connect(self.path)
        self.update(insert=self.recipe.rows(2))

    def check(self):
        assert self.result.exact
        assert_matches(self.result, self.frame, self.recipe.borders, **self.options)

    def check_lattice(self):
        errors = self.frame["error"].to_numpy()
        stored = self.db.table("lattice")
        for row in stored.sample(min(len(stored), 15), seed=0).iter_rows(named=True):
            mask = selected(self.frame, row["where"])
            assert row["size"] == mask.sum()
            assert row["error_sum"] >= errors[mask].sum() - 1e-12 * errors.sum()
            assert not row["exact"] or row["error_sum"] == pytest.approx(
                errors[mask].sum(), abs=1e-12 * errors.sum()
            )


STEPS = [
    *[Story.insert, Story.delete, Story.rescore_some, Story.reopen] * 2,
    Story.insert_new_values,
    Story.delete_top_slice,
    Story.delete_everything,
    Story.rescore_all,
    Story.replace_and_mix,
    Story.upsert,
    Story.forget,
    Story.delete_where,
    Story.daily_job_twice,
    Story.refused_among_others,
    Story.outlier_comes_and_goes,
    Story.approximate_then_exact,
    Story.without_some_strategies,
    Story.other_options,
]


@pytest.mark.parametrize("seed", range(30))
def test_updates_equal_brute_force(seed, tmp_path):
    story = Story(seed, tmp_path / "audit.duckdb")
    try:
        for step in np.random.default_rng(seed).choice(STEPS, 10):
            step(story)
            story.check()
        story.check_lattice()
        assert story.db.table("data").sort("id").equals(story.frame.sort("id"))
    finally:
        story.db.close()
