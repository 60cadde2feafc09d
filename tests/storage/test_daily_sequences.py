"""With a composite id, late labels and a window, any sequence of updates equals brute force."""

import datetime as dt
import signal
import subprocess
import sys

import numpy as np
import polars as pl
import pytest

import sqlslice
from tests.oracle import assert_matches, selected

KEY, FIRST, WINDOW = ["store", "day"], dt.date(2024, 5, 1), 6
SEARCH = {"max_level": 2, "min_support": 4, "distinct": False, "k": 4}
KEPT = "kind = 'a' OR store < 3"


class Job:
    """A database, and a frame that goes through the same changes."""

    def __init__(self, seed, path):
        self.rng, self.path, self.today = np.random.default_rng(seed), path, 4
        self.frame = pl.concat(map(self.day, range(5)))
        with sqlslice.connect(path) as db:
            options = {"label": "sales", "prediction": "forecast", "loss": "absolute"}
            db.load(self.frame, id=KEY, time="day", window=f"{WINDOW} days", **options)
            db.keep("mine", KEPT)
            db.find(**SEARCH)

    def day(self, number):
        kind = self.rng.choice(list("abc"), 25)
        sales = self.rng.poisson(np.where(kind == "a", 9, 3)).astype(float)
        rows = pl.DataFrame({"store": range(25), "kind": kind, "sales": sales})
        return rows.with_columns(day=FIRST + dt.timedelta(int(number)), forecast=2.0)

    def some(self, rows):
        return rows.sort(KEY).filter(self.rng.random(len(rows)) < 0.3)

    def earlier_day(self):
        """It may have left the window."""
        return self.day(self.today - self.rng.integers(WINDOW + 2))

    def next_day(self):
        self.today += self.rng.choice([1, 1, 1, 3, 9])
        return {"upsert": self.day(self.today).drop("sales"), **self.late_labels()}

    def late_labels(self):
        labels = pl.concat([self.day(self.today - 1), self.some(self.earlier_day())])
        return {"errors": labels.unique(KEY, maintain_order=True).select(*KEY, "sales")}

    def labelled_day(self):
        self.today += 1
        return {"insert": self.day(self.today)}

    def corrections(self):
        rows = self.some(self.earlier_day())
        return {"upsert": rows.with_columns(sales=pl.when(pl.col("store") % 4 > 0).then("sales"))}

    def predictions_again(self):
        return {"upsert": self.earlier_day().drop("sales")}

    def delete(self):
        return {"delete": self.some(self.frame).select(KEY).rows()}

    def delete_where(self):
        return {"delete_where": f"store % 7 = {self.rng.integers(7)}", **self.corrections()}

    def nothing(self):
        return {"upsert": self.frame[:0], "errors": self.frame[:0]}

    def follow(self, insert=None, delete=None, delete_where=None, upsert=None, errors=None):
        frame = self.frame
        if delete:
            frame = frame.join(pl.DataFrame(delete, KEY, orient="row"), on=KEY, how="anti")
        if delete_where:
            frame = frame.filter(~selected(frame, delete_where))
        if (arriving := upsert if insert is None else insert) is not None:
            if "sales" not in arriving.columns:
                arriving = arriving.join(frame.select(*KEY, "sales"), on=KEY, how="left")
            frame = pl.concat([frame.join(arriving, on=KEY, how="anti"), arriving.select(frame.columns)])
        if errors is not None:
            frame = frame.update(errors, on=KEY)
        self.frame = frame.filter(pl.col("day") > pl.col("day").max() - dt.timedelta(WINDOW))

    def searched(self):
        return self.frame.drop_nulls("sales").select(*KEY, "kind", error=(pl.col("sales") - 2).abs())

    def check(self, db):
        assert db.table("loaded").sort(KEY).equals(self.frame.sort(KEY))
        assert_matches(db.result(), self.searched(), **SEARCH)


STEPS = [
    *[Job.next_day] * 3,
    Job.late_labels,
    Job.labelled_day,
    Job.corrections,
    Job.predictions_again,
    Job.delete,
    Job.delete_where,
    Job.nothing,
]


@pytest.mark.parametrize("seed", range(4))
def test_daily_jobs_equal_brute_force(seed, tmp_path):
    job = Job(seed, tmp_path / "live.duckdb")
    for step in job.rng.choice(STEPS, 8):
        change, before = step(job), job.searched()
        job.follow(**change)
        with sqlslice.connect(job.path) as db:
            db.update(**change)
            job.check(db)
            for row in db.diff().to_dicts():
                for side, rows in (("before", before), ("after", job.searched())):
                    errors = rows.filter(selected(rows, row["where"]))["error"]
                    figures = row[f"size_{side}"], row[f"error_mean_{side}"]
                    assert figures == pytest.approx((len(errors), errors.mean()))
            if step is Job.next_day:
                db.update(**change)
                assert db.history().select("inserted", "deleted", "rescored").row(-1) == (0, 0, 0)


@pytest.mark.parametrize("statement", [".windows VALUES", "COMMIT"])
def test_a_killed_job_expires_nothing(statement, tmp_path):
    job = Job(0, tmp_path / "live.duckdb")
    job.day(8).write_parquet(tmp_path / "day.parquet")
    code = f"""
import logging, os, sys, sqlslice
log = logging.getLogger("sqlslice.sql")
log.setLevel(logging.DEBUG)
log.addFilter(lambda record: {statement!r} in record.getMessage() and os.kill(os.getpid(), 9))
sqlslice.connect("live.duckdb").update(upsert="day.parquet", delete_where="store = 1")
"""
    assert subprocess.run([sys.executable, "-c", code], cwd=tmp_path).returncode == -signal.SIGKILL
    with sqlslice.connect(job.path) as db:
        job.check(db)
        assert (db.table("tracked_slices")["run_id"].max(), len(db.table("deltas"))) == (1, 0)
        job.follow(upsert=pl.read_parquet(tmp_path / "day.parquet"))
        db.update(upsert=tmp_path / "day.parquet")
        job.check(db)


@pytest.mark.parametrize("days_per_update", [100, 4])
def test_the_newest_days_are_told_apart(days_per_update):
    rng, days = np.random.default_rng(0), np.arange(465).repeat(60)
    rows = pl.DataFrame(
        {
            "day": np.datetime64("2023-01-01") + days,
            "kind": rng.choice(list("abc"), len(days)),
            "error": rng.exponential(np.where(days >= 451, 3, 1)),
        }
    )
    with sqlslice.connect() as db:
        db.load(rows[: 365 * 60], error="error")
        db.find()
        for arriving in rows[365 * 60 :].iter_slices(60 * days_per_update):
            result = db.update(insert=arriving)
    assert result.slices["description"].to_list() == ["day >= 2024-03-27"]
