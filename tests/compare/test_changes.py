"""`changes` tells a slice that got worse from a mix that shifted, and confirms nothing in unchanged data."""

import datetime as dt
import json

import numpy as np
import polars as pl
import pytest

import sqlslice
from sqlslice.cli.app import main
from tests.oracle import selected

LATER = pl.col("day") >= dt.date(2024, 5, 20)
OLD, APP = pl.col("age") >= 70, pl.col("channel") == "app"


def weeks(seed=0, rows=8000):
    """Errors are four times as large from the age of 70, and the old use the phone more."""
    rng = np.random.default_rng(seed)
    age = rng.integers(18, 80, rows)
    channel = rng.choice(["app", "web", "phone", "shop"], rows, p=[0.06, 0.44, 0.2, 0.3])
    columns = {
        "day": np.datetime64("2024-05-13") + rng.integers(14, size=rows),
        "age": age,
        "channel": np.where((age >= 70) & (rng.random(rows) < 0.5), "phone", channel),
        "amount": rng.lognormal(size=rows),
        "error": rng.exponential(np.where(age >= 70, 4, 1)),
    }
    return pl.DataFrame(columns)


def times(rows, where, factor):
    return rows.with_columns(error=pl.when(where).then(pl.col("error") * factor).otherwise("error"))


def changes(rows, load=None, **options):
    with sqlslice.connect() as db:
        db.load(rows, time="day", **load or {"error": "error"})
        return db.changes(**options)


@pytest.mark.parametrize("seed", range(3))
def test_a_rise_is_found_with_its_figures(seed):
    rows = times(weeks(seed), LATER & APP, 3)
    found = changes(rows, since="2024-05-20")
    [row] = found.slices.to_dicts()
    assert (row["description"], row["cause"], row["significant"]) == ("channel = 'app'", "rate", True)
    before, after = rows.filter(~LATER), rows.filter(LATER)
    first, second = (own.filter(selected(own, row["where"]))["error"] for own in (before, after))
    assert (row["size_before"], row["size_after"]) == (len(first), len(second))
    assert row["rate_effect"] == pytest.approx(len(second) / len(after) * (second.mean() - first.mean()))
    part = (second - before["error"].mean()).sum() / len(after) - (
        first - before["error"].mean()
    ).sum() / len(before)
    assert row["rate_effect"] + row["mix_effect"] == pytest.approx(part)
    assert found.after == (
        dt.date(2024, 5, 20),
        dt.date(2024, 5, 26),
        len(after),
        pytest.approx(after["error"].mean()),
    )


@pytest.mark.parametrize("seed", range(3))
def test_a_shifted_mix_makes_no_slice_worse(seed):
    rows = weeks(seed, 24_000).filter(~LATER | OLD | (pl.int_range(pl.len()) % 3 == 0))
    assert changes(rows).slices.select("description", "cause", "significant").rows() == [
        ("age >= 70", "mix", True)
    ]


@pytest.mark.parametrize("seed", range(5))
def test_unchanged_data_confirms_nothing(seed):
    assert changes(weeks(seed)).slices.is_empty()


def test_days_that_always_differ_confirm_nothing():
    rows = weeks()
    levels = np.random.default_rng(1).lognormal(0, 0.3, 32)[rows["day"].dt.day()]
    rows = rows.with_columns(pl.col("error") * levels)
    assert not changes(rows).slices["significant"].any()
    assert changes(rows, {"error": "error", "group": False}).slices["significant"].any()


def test_a_rise_everywhere_is_one_finding_and_no_column_of_time_explains_it():
    rows = weeks().with_columns(pl.col("error") + 0.5 * LATER, week=pl.col("day").dt.week())
    found = changes(rows.with_columns(serial=pl.col("day").cast(pl.Int64) + pl.col("amount") / 100))
    assert found.slices.select("where", "cause", "significant").rows() == [("true", "rate", True)]
    assert "'week', 'serial'" in found.notes[0]


def test_a_new_value_with_high_errors_is_a_shift():
    is_new = LATER & (pl.col("amount") > 3)
    rows = times(weeks(), is_new, 3).with_columns(
        channel=pl.when(is_new).then(pl.lit("bot")).otherwise("channel")
    )
    row = changes(rows).slices.row(0, named=True)
    assert (row["description"], row["cause"], row["error_mean_before"]) == ("channel = 'bot'", "mix", None)


@pytest.mark.parametrize(
    "load", [{"loss": "relative"}, {"loss": "under-prediction"}, {"weight": "amount"}, {"baseline": "old"}]
)
def test_every_measure_can_change(load):
    rows = weeks().with_columns(p=10 + pl.col("amount"), old=11.0 + pl.col("amount"))
    rows = times(rows, LATER & APP, 4).with_columns(y=pl.col("p") + pl.col("error") - 1.2).drop("error")
    found = changes(
        rows, {"label": "y", "prediction": "p", "loss": "absolute", "features": ["age", "channel"]} | load
    )
    assert found.slices.select("description", "cause", "significant").rows() == [
        ("channel = 'app'", "rate", True)
    ]


def test_periods_end_at_the_newest_labelled_row():
    rows = weeks().with_columns(pl.col("day").cast(pl.Datetime("us")).dt.replace_time_zone("Asia/Tokyo"))
    found = changes(times(rows, pl.col("day").dt.day() > 24, None), period="48 hours")
    assert [(own.first.day, own.last.day) for own in (found.before, found.after)] == [(20, 21), (22, 23)]
    found = changes(weeks(), since=dt.date(2024, 5, 18), period="3 days")
    assert [(own.first.day, own.last.day) for own in (found.before, found.after)] == [(15, 17), (18, 20)]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"since": "last week"}, "expected a date"),
        ({"since": "2024-06-01"}, "from 2024-05-13 to 2024-05-26"),
        ({"period": "2 weeks"}, "shorter period"),
        ({"period": 7}, "28 days"),
    ],
)
def test_bad_periods_are_refused(options, message):
    with pytest.raises(sqlslice.SqlsliceError, match=message):
        changes(weeks(rows=200), **options)


def test_the_command_is_a_gate_and_stores_nothing(tmp_path, capsys):
    path = tmp_path / "a.duckdb"
    with sqlslice.connect(path) as db:
        db.load(times(weeks(), LATER & APP, 3), error="error", time="day")
    stored = path.read_bytes()
    assert main(["changes", str(path), "--fail-on", "rate", "--format", "json"]) == 1
    printed = json.loads(capsys.readouterr().out)
    assert (printed["after"]["first"], printed["slices"][0]["cause"]) == ("2024-05-20", "rate")
    assert main(["changes", str(path), "--since", "2024-05-20", "--fail-on", "mix"]) == 0
    assert "1 slice got worse" in capsys.readouterr().out
    assert main(["changes", str(path), "--fail-on", "drift"]) == 2
    assert path.read_bytes() == stored


def test_a_doubled_rate_of_mistakes_is_found_in_a_small_slice_of_several_values():
    found = 0
    for seed in range(4):
        rng, rows = np.random.default_rng([seed, 1]), weeks(seed, 30_000)
        rows = rows.with_columns(shop=pl.Series(rng.choice(list("abcdefghijkl"), len(rows))))
        planted = selected(rows, "shop IN ('b', 'e', 'k') AND channel = 'shop'")
        rate = np.where(planted & rows.select(LATER).to_series().to_numpy(), 0.16, 0.08)
        slices = changes(rows.with_columns(error=1.0 * (rng.random(len(rows)) < rate))).slices
        masks = [selected(rows, where) for where in slices.filter(cause="rate")["where"]]
        found += any((mask & planted).sum() >= 0.5 * (mask | planted).sum() for mask in masks)
    assert found == 4
