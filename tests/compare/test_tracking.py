"""Findings keep their identity, kept slices are tracked, and only real changes are called so."""

import datetime as dt
import gzip
import json
import logging
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import sqlslice
from sqlslice.cli.app import main
from tests.oracle import selected

FIRST = dt.date(2024, 5, 1)
SLOW = pl.col("x") >= 70


def day(number, rows=400):
    """Errors are three times as large from x = 70, and else four times in the east."""
    rng = np.random.default_rng(number)
    x, region = rng.integers(100, size=rows), rng.choice(["east", "north", "south", "west"], rows)
    error = rng.exponential(np.select([x >= 70, region == "east"], [3, 4], 1))
    columns = {"id": number * 10_000 + np.arange(rows), "x": x, "region": region, "error": error}
    return pl.DataFrame(columns).with_columns(day=FIRST + dt.timedelta(number))


def days(count):
    return pl.concat(map(day, range(count)))


@pytest.fixture
def db():
    with sqlslice.connect() as db:
        db.load(days(10), error="error", id="id", time="day")
        db.find()
        yield db


def test_a_finding_outlasts_its_border():
    rows = days(5).with_columns(error=1 + 2.0 * SLOW)
    with sqlslice.connect() as db:
        db.load(rows, error="error", id="id", time="day")
        db.find()
        db.update(upsert=days(6).with_columns(error=1 + 2.0 * (pl.col("x") >= 75)))
        [row] = db.diff().to_dicts()
        assert (row["description_before"], row["description"]) == ("x >= 70", "x >= 75")
        assert (row["change"], row["first_day"]) == ("same", FIRST + dt.timedelta(4))
        assert row["size_before"] == (rows["x"] >= 75).sum()

        db.update(errors=days(6).select("id", error=1 + 2.0 * (pl.col("x") < 20)))
        assert db.diff().select("change", "first_day", "error_mean_after", "moved").rows() == [
            ("new", FIRST + dt.timedelta(5), 3, True),
            ("gone", FIRST + dt.timedelta(4), 1, True),
        ]
        db.update(errors=days(6).select("id", error=1 + 2.0 * (pl.col("x") >= 72)))
        assert db.trend("run").filter(rank=1).select("run_id", "first_run", "error_mean").rows() == [
            (1, 1, 3),
            (2, 1, 3),
            (3, 1, 1),
            (4, 1, 3),
        ]


def test_only_a_real_change_is_better_or_worse(db):
    def changes(**change):
        db.update(**change)
        return set(db.diff().filter(rank_before=1)["change"])

    assert changes(insert=day(10, 12)) == {"same"}
    assert changes(insert=day(11), delete_where=f"day = '{FIRST}'") == {"same"}
    rows = db.table("data")
    assert changes(errors=rows.select("id", pl.col("error") * 0.95)) == {"better"}
    redrawn = pl.col("error").shuffle(1).over(SLOW, "region") * 0.95
    assert changes(errors=rows.select("id", redrawn)) == {"same"}
    assert changes(insert=day(12).with_columns(pl.col("error") * 3)) == {"worse"}


def test_changed_settings_and_replaced_data_are_told(db):
    db.find(k=1)
    left = db.diff().filter(change="gone").row(0, named=True)
    assert (left["note"], left["moved"]) == ("The settings changed: k from 10 to 1.", False)
    assert left["error_mean_after"] == left["error_mean_before"]
    db.update(insert=day(10))
    db.forget()
    assert db.diff()["note"].to_list() == [None]
    db.load(days(12), error="error", id="id", replace=True)
    db.find(k=1)
    assert db.diff().select("change", "note").rows() == [
        ("same", "The data was replaced between these runs.")
    ]


def test_a_trend_has_each_days_rows(db):
    db.keep("west", "region = 'west' -- a comment")
    rows, trend = days(10), db.trend()
    assert trend.filter(name="west")["day"].to_list() == rows["day"].unique().sort().to_list()
    for row in trend.gather_every(3).to_dicts():
        own = rows.filter(day=row["day"])
        errors = own.filter(selected(own, row["where"]))["error"]
        expected = len(errors), errors.mean(), errors.mean() / own["error"].mean()
        assert (row["size"], row["error_mean"], row["lift"]) == pytest.approx(expected)


def test_a_kept_slice_follows_every_change(db):
    db.keep("small", "X < 30 OR error > 9")
    for change in (
        {"insert": day(10, 12)},
        {"errors": day(1, 50).select("id", "error")},
        {"insert": day(11, 1).with_columns(x=1, error=1e15)},
        {"delete": [110_000]},
        {"upsert": day(2, 300), "delete_where": "x = 3"},
        {"insert": day(12, 3000)},
        {},
    ):
        db.update(**change)
        errors = db.table("data").filter((pl.col("x") < 30) | (pl.col("error") > 9))["error"]
        kept = db.diff().filter(name="small").select("size_after", "error_mean_after").row(0)
        assert kept == pytest.approx((len(errors), errors.mean()), rel=1e-12)
    db.keep("small", "X < 30 OR error > 9")
    assert len(db.trend("run").filter(name="small")) == 8
    db.keep("small", remove=True)
    assert db.trend()["name"].count() == 0


def test_a_small_update_measures_a_kept_slice_on_the_changed_rows(db, caplog):
    db.keep("some", "x % 17 = 3")
    with caplog.at_level(logging.DEBUG, "sqlslice.sql"):
        db.update(insert=day(9, 12).with_columns(pl.col("id") + 5000))
    [statement] = (text for text in caplog.messages if "% 17" in text)
    assert ".loaded" not in statement


def test_kept_slices_and_other_data(db):
    db.keep("east", "region = 'east'")
    db.keep("first", f"day = '{FIRST}'")
    db.update(delete_where=f"day = '{FIRST}'")
    db.forget()
    assert db.table("kept_slices")["name"].to_list() == ["east"]
    db.load(days(2).drop("region"), error="error", replace=True)
    assert "'east' does not fit" in db.find().notes[-1]
    db.load(days(2), error="error", replace=True)
    db.find()
    assert db.trend().filter(name="east")["size"][-1] == len(days(2).filter(region="east"))


@pytest.mark.parametrize(
    ("where", "message"),
    [
        ("regoin = 1", "regoin"),
        ("x", "true or false"),
        ("x < random()", "could change"),
        (None, "SQL condition"),
    ],
)
def test_a_bad_condition_is_not_kept(db, where, message):
    with pytest.raises(sqlslice.OptionError, match=message):
        db.keep("bad", where)
    assert db.table("kept_slices").is_empty()


@pytest.mark.parametrize("read_only", [True, False])
def test_runs_of_format_version_1_have_findings(tmp_path, read_only):
    path = tmp_path / "old.duckdb"
    path.write_bytes(
        gzip.decompress((Path(__file__).parents[1] / "fixtures/format_1.duckdb.gz").read_bytes())
    )
    with sqlslice.connect(path, read_only=read_only) as db:
        result = db.result()
        last = db.trend().filter(run_id=result.run_id).drop_nulls("rank")
        assert last["lift"].to_list() == pytest.approx(result.slices["lift"].to_list())
        assert last["first_run"].min() == 1


def test_the_commands(tmp_path, capsys):
    path = str(tmp_path / "a.duckdb")
    with sqlslice.connect(path) as db:
        db.load(days(3), error="error", id="id", time="day")
        assert db.find(k=2)
        db.find(k=1)
    assert (
        main(["keep", path, "mine", "--where", "x < 9"]) == main(["diff", path]) == main(["trend", path]) == 0
    )
    out, err = capsys.readouterr()
    assert "1 no longer listed" in out and "mine: x < 9" in out and "2024-05-03" in out
    assert "--k from 2 to 1" in err
    assert main(["trend", path, "--format", "json"]) == 0
    assert json.loads(capsys.readouterr().out)[0]["day"] == "2024-05-01"


@pytest.mark.parametrize(
    ("options", "error", "mass"),
    [
        ({"loss": "absolute", "weight": "w"}, (pl.col("y") - pl.col("p")).abs() * pl.col("w"), pl.col("w")),
        ({"loss": "relative"}, (pl.col("y") - pl.col("p")).abs(), pl.col("y").abs()),
        ({"loss": "under-prediction"}, pl.col("y") - pl.col("p"), pl.lit(1)),
    ],
)
def test_figures_follow_the_measure(options, error, mass):
    def scored(rows, bad):
        own = {"y": 5 + pl.col("error") * (1 + 4 * bad), "p": 9.0, "w": 1 + pl.col("id") % 3}
        return rows.with_columns(**own).drop("error")

    first = scored(days(4), False)
    second = pl.concat([scored(days(4)[100:], pl.col("x") < 20), scored(day(4), False)])
    with sqlslice.connect() as db:
        db.load(first, label="y", prediction="p", id="id", features=["x", "region"], **options)
        db.find()
        db.keep("low", "x < 20")
        db.update(delete=first["id"][:100], insert=second[-400:], errors=second.select("id", "y"))
        changes = db.diff()
    assert changes.filter(name="low")["moved"].item() and "new" in changes["change"]
    for side, rows in (("before", first), ("after", second)):
        rows = rows.with_columns(a=error, b=mass)
        reference, scale = max(rows["a"].sum(), 0) / rows["b"].sum(), rows["a"].abs().sum() / rows["b"].sum()
        for row in changes.to_dicts():
            own = rows.filter(selected(rows, row["where"]))
            mean = own["a"].sum() / own["b"].sum()
            score = 0.98 * (mean - reference) / scale - 0.02 * (rows["b"].sum() / own["b"].sum() - 1)
            assert [row[f"{name}_{side}"] for name in ("error_mean", "lift", "score")] == pytest.approx(
                [mean, 1 + (mean - reference) / scale, score]
            )


def test_findings_carry_over_while_a_window_moves():
    with sqlslice.connect() as db:
        db.load(days(7), error="error", id="id", time="day", window="7 days")
        assert db.find().slices["significant"].to_list() == [True, True]
        for number in range(7, 15):
            db.update(upsert=day(number))
            assert db.diff()["change"].to_list() == ["same", "same"]
