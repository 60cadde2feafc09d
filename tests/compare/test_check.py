"""Stored slices, measured on other data."""

import numpy as np
import polars as pl
import pytest

import sqlslice
from sqlslice import DataError, OptionError


def draw(seed, count=900):
    rng = np.random.default_rng(seed)
    code, label = rng.choice(["007", "7", "x"], count), rng.integers(0, 2, count)
    wrong = rng.random(count) < np.where(code == "007", 0.7, 0.1)
    score = np.where(label != wrong, 0.8, 0.3)
    return pl.DataFrame(
        {
            "id": range(count),
            "code": code,
            "kept": rng.random(count) < 0.9,
            "noise": rng.integers(0, 3, count),
            "label": label,
            "score": score,
            "rival": rng.random(count),
        }
    )


def stored(**options):
    db = sqlslice.connect()
    db.load(
        draw(0), id="id", features=["code", "noise"], **(options or {"label": "label", "prediction": "score"})
    )
    assert db.find().slices["description"].to_list() == ["code = '007'"]
    return db


def assert_measures(checked, rows, error):
    errors = rows.select("code", error=error.cast(float))
    inside, mean = errors.filter(code="007")["error"], errors["error"].mean()
    assert (checked.rows, checked.error_mean) == (len(rows), pytest.approx(mean))
    assert checked.slices.select("size", "error_mean", "lift").row(0) == pytest.approx(
        (len(inside), inside.mean(), inside.mean() / mean)
    )


def log_loss(column):
    return -pl.when(label=1).then(column).otherwise(1 - pl.col(column)).log()


def test_the_stored_rows_give_the_stored_figures():
    with stored() as db:
        [row] = db.check(table="sqlslice.data", data=None).slices.to_dicts()
        for name in ("size", "error_mean", "lift"):
            assert row[name] == pytest.approx(row[f"stored_{name}"])


def test_only_the_columns_in_use_are_needed_and_they_keep_their_types(tmp_path):
    rows = draw(1).filter(pl.col("code") != "x").with_columns(noise=pl.lit("no number"))
    rows.select("score", "noise", CODE="code", label="label").write_csv(tmp_path / "next.csv")
    with stored() as db:
        assert_measures(db.check(tmp_path / "next.csv"), rows, log_loss("score"))
        assert len(db.history()) == 1


def test_the_filter_and_the_loss_are_the_stored_ones():
    rows = draw(1)
    counted = rows.filter("kept", label=0)
    with stored(
        label="label", prediction="score", loss="false-positive", threshold=0.7, filter="KEPT -- only"
    ) as db:
        assert_measures(db.check(rows), counted, pl.col("score") >= 0.7)
        assert_measures(db.check(rows.drop("score"), prediction="rival"), counted, pl.col("rival") >= 0.7)
        assert_measures(db.check(rows, error="rival"), counted, pl.col("rival"))
        with pytest.raises(DataError, match="filter"):
            db.check(rows.drop("kept"))
        with pytest.raises(DataError, match="no rows that meet"):
            db.check(rows.filter(kept=False))


def test_another_model_or_loss():
    rows = draw(1)
    with stored() as db:
        assert_measures(
            db.check(rows.rename({"label": "y"}), label="Y", prediction="rival"), rows, log_loss("rival")
        )
        assert_measures(db.check(rows.select("code", "rival"), error="rival"), rows, pl.col("rival"))
        assert_measures(db.check(rows, loss="absolute"), rows, (pl.col("label") - pl.col("score")).abs())
        db.load(draw(0).select("code", loss=log_loss("score")), error="loss", replace=True)
        db.find()
        assert_measures(db.check(rows, label="label", prediction="rival"), rows, log_loss("rival"))
        assert_measures(db.check(rows, error="rival"), rows, pl.col("rival"))


def test_probabilities_against_named_classes():
    def named(rows):
        guess = (pl.col("score") >= 0.5).cast(int).replace_strict({0: "no", 1: "yes"})
        return rows.with_columns(y=pl.col("label").replace_strict({0: "no", 1: "yes"}), guess=guess)

    rows, wrong = named(draw(1)), (pl.col("rival") >= 0.5) != (pl.col("label") == 1)
    with sqlslice.connect() as db:
        db.load(named(draw(0)), label="y", prediction="guess", features=["code"])
        db.find()
        assert_measures(db.check(rows, prediction="rival"), rows, wrong)
        db.load(named(draw(0)), label="y", prediction="score", features=["code"], replace=True)
        db.find()
        with pytest.raises(DataError, match="log loss needs probabilities from 0 to 1, but 'guess'"):
            db.check(rows, prediction="guess")


@pytest.mark.parametrize("kind", [pl.Boolean, pl.Int8, pl.Float32, pl.Decimal(9, 2), pl.String])
@pytest.mark.parametrize("loss", ["zero-one", "absolute"])
def test_another_prediction_may_be_any_number(kind, loss):
    rows = draw(1).with_columns(guess=(pl.col("rival") >= 0.5).cast(int).cast(kind))
    with stored(label="label", prediction="score", loss=loss) as db:
        checked = db.check(rows, prediction="GUESS")
    assert_measures(checked, rows, (pl.col("rival") >= 0.5) != (pl.col("label") == 1))
    assert f"stored {loss} loss" in checked.notes[0]


def test_a_check_prints_as_a_list():
    with stored() as db:
        checked = db.check(draw(1), max_lift=1)
    title, line = repr(checked).split("\n")
    assert title == checked.summary
    assert line.startswith("  1. code = '007': ") and line.endswith("× (failed)")


def test_the_gate():
    with stored() as db:
        lift = db.check(draw(1)).slices["lift"][0]
        assert [db.check(draw(1), max_lift=limit).passed for limit in (None, lift, lift * 0.999)] == [
            True,
            True,
            False,
        ]


def test_a_slice_without_rows_or_errors_passes_with_a_note():
    with stored() as db:
        checked = db.check(draw(1).filter(pl.col("code") != "007"), max_lift=1)
        assert (checked.passed, checked.slices.select("size", "lift").rows()) == (True, [(0, None)])
        assert "no rows in slice 1" in checked.notes[-1]
        perfect = db.check(draw(1).with_columns(loss=0), error="loss", max_lift=1)
        assert (perfect.passed, perfect.slices["lift"].to_list()) == (True, [None])
        db.find(alpha=0.5)
        assert db.check(draw(1), max_lift=1).passed
        assert not db.check(draw(1), max_lift=1, run_id=1).passed


@pytest.mark.parametrize(
    ("rows", "options", "error", "words"),
    [
        (draw(1).rename({"code": "codes"}), {}, DataError, "Did you mean 'codes'"),
        (draw(1).drop("score"), {}, DataError, "no column 'score'"),
        (draw(1).with_columns(pl.col("label").shift(3)), {}, DataError, "3 of 900 rows"),
        (draw(1).with_columns(loss=-1), {"error": "loss"}, DataError, "negative"),
        (draw(1).clear(), {}, DataError, "no rows"),
        (draw(1), {"error": "rival", "label": "label"}, OptionError, "either"),
        (draw(1), {"max_lift": 0}, OptionError, "max_lift"),
        (draw(1), {"max_lift": 10**400}, OptionError, "max_lift"),
        (draw(1), {"bins": 3}, OptionError, "bins"),
    ],
)
def test_refusals(rows, options, error, words):
    with stored() as db, pytest.raises(error, match=words):
        db.check(rows, **options)
