"""A daily job with a composite id, late labels and a window, against brute force, on both engines."""

import datetime as dt

import numpy as np
import polars as pl
import pytest

import sqlslice
from sqlslice.cli.app import main
from tests.oracle import assert_matches, selected

KEY, FIRST = ["store", "day"], dt.date(2024, 5, 1)
SEARCH = {"max_level": 2, "min_support": 3, "distinct": False}
LOAD = {"label": "sales", "prediction": "forecast", "loss": "absolute", "id": KEY, "time": "day"}


def days(*numbers):
    rows = [
        (
            store,
            FIRST + dt.timedelta(day),
            float(np.random.default_rng([store, day]).poisson(3 + store % 3 * day)),
        )
        for day in numbers
        for store in range(9)
    ]
    return pl.DataFrame(rows, [*KEY, "sales"], orient="row").with_columns(forecast=0.0)


def searched(rows):
    return rows.drop_nulls("sales").select(*KEY, error="sales")


def test_a_window_rolls_while_labels_come_late(engine, request):
    last = 5 if request.node.callspec.id == "spark" else 14
    stored, snapshots = (
        pl.concat([days(0, 1, 2), days(3).with_columns(sales=None)], how="vertical_relaxed"),
        {},
    )
    with sqlslice.connect() as db:
        db.load(engine(stored), window="4 days", **LOAD)
        assert "9 rows are waiting" in " ".join(db.find(learn=False, **SEARCH).notes)
        for day in range(4, last):
            job = {
                "upsert": engine(days(day).drop("sales")),
                "errors": days(day - 1, 0).drop("forecast"),
                "delete_where": f"store = 8 AND day < '{FIRST + dt.timedelta(day)}'",
            }
            stored = days(*range(day - 3, day)).filter(pl.col("store") != 8)
            for _ in range(2):
                result = db.update(**job)
                assert_matches(result, searched(stored), **SEARCH)
                assert "9 rows are waiting" in " ".join(result.notes)
                snapshots[result.run_id] = searched(stored)
            assert db.history().select("inserted", "deleted", "rescored").row(-1) == (0, 0, 0)
        if last > 5:
            assert db.table("deltas")["run_id"].min() == result.run_id - 7
            assert db.diff(2)["size_before"].null_count()
            for where, size in db.diff(result.run_id - 8).select("where", "size_before").rows():
                assert size == selected(snapshots[result.run_id - 8], where).sum()
        assert db.update(delete=[(0, FIRST + dt.timedelta(day - 1))]).rows == result.rows - 1
        with pytest.raises(sqlslice.DataError, match=r"duplicate \('store', 'day'\)"):
            db.update(insert=days(day))
        db.forget()
        assert db.find(learn=False, **SEARCH).rows == result.rows - 1


def test_a_window_of_zoned_times_needs_no_id(engine):
    def timed(*numbers):
        zoned = pl.col("day").cast(pl.Datetime("us")).dt.replace_time_zone("Asia/Tokyo")
        return searched(days(*numbers)).with_columns(zoned)

    with sqlslice.connect() as db:
        db.load(engine(timed(0, 1, 2)), error="error", time="day", window="48 hours")
        db.find(learn=False, **SEARCH)
        assert_matches(db.update(insert=timed(0, 3)), timed(2, 3), **SEARCH)
        assert db.check(timed(5).rename({"error": "other"}), error="other").rows == 9


def test_a_diff_sees_rows_that_were_deleted_without_an_id():
    before = searched(days(0, 1, 2, 3))
    with sqlslice.connect() as db:
        db.load(before, error="error")
        db.find(learn=False, **SEARCH)
        db.update(delete_where="error > 6", insert=searched(days(4)))
        for where, size in db.diff().select("where", "size_before").rows():
            assert size == selected(before, where).sum()


def test_the_job_runs_on_the_command_line(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    days(0, 1, 2).write_csv("first.csv")
    days(3).with_columns(sales=None).write_csv("today.csv")
    days(3).drop("forecast").write_csv("labels.csv")
    load = "find first.csv --label sales --prediction forecast --loss absolute --id store,day"
    assert main([*load.split(), "--time", "day", "--db", "a.db", "--window", "2 days"]) == 0
    assert main(["update", "a.db", "--upsert", "today.csv", "--wait", "1"]) == 0
    assert main(["update", "a.db", "--errors", "labels.csv", "--delete-where", "store = 1"]) == 0
    with sqlslice.connect("a.db") as db:
        assert db.history()["rows"].to_list() == [27, 9, 16]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"window": "soon"}, "28 days"),
        ({"window": "2 days", "time": None}, "needs time"),
        ({"time": "store"}, "BIGINT"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(sqlslice.OptionError, match=message):
        sqlslice.find(days(0), **LOAD | options)


def test_findings_kept_slices_and_changes(engine):
    def week(number, bad_from):
        rows = pl.DataFrame({"id": range(1400 * number, 1400 * number + 1400)})
        return rows.with_columns(
            day=pl.lit(FIRST) + pl.duration(days=pl.col("id") // 200),
            x=pl.col("id") % 100,
            error=1 + 2.0 * (pl.col("id") % 100 >= bad_from),
        )

    with sqlslice.connect() as db:
        db.load(engine(week(0, 80)), error="error", id="id", time="day", features=["x"])
        db.find()
        db.keep("low", "X < 75")
        db.update(insert=engine(week(1, 70)[:200]))
        assert db.diff().filter(name="low").select("size_before", "size_after").row(0) == (1050, 1200)
        db.update(upsert=engine(week(1, 70)), errors=week(0, 75).select("id", "error"))
        assert db.diff().select("rank_before", "rank_after", "first_day").row(0) == (
            1,
            1,
            FIRST + dt.timedelta(6),
        )
        assert db.trend().filter(name="low")["error_mean"].to_list() == pytest.approx([1] * 7 + [17 / 15] * 7)
        assert db.changes().slices.select("size_after", "cause", "significant").rows() == [(70, "rate", True)]
