import re

import numpy as np
import polars as pl
import pytest
from polars import col

import sqlslice

GUESS = (col("p") >= 0.5).cast(int)
ODDS = (col("p") / (1 - col("p"))).log()


def left_out(frame, **options):
    with sqlslice.connect() as db:
        db.load(frame, **options)
        notes = [note for note in db.find(max_level=1, learn=False).notes if "leakage" in note]
        names = set(re.findall(r"'(\w+)'", " ".join(notes)))
        assert names.isdisjoint(db.table("features")["feature"])
        return names


def classified(rows, shift=0.0, seed=0):
    """`strong` and `flag` are real features that nearly decide the prediction."""
    rng = np.random.default_rng(seed)
    strong, flag = rng.random(rows), rng.integers(0, 2, rows)
    odds = 7 * (strong - 0.5) + 0.3 * flag + shift
    y = (rng.random(rows) < 1 / (1 + np.exp(-odds))).astype(int)
    p, rival = (1 / (1 + np.exp(-odds - rng.normal(0, 0.2, rows))) for _ in range(2))
    near = np.where(np.arange(rows) < 2, 1 - y, y)
    flags = {f"flag{place}": rng.random(rows) < 10.0 ** -(place % 5) / 2 for place in range(10)}
    return pl.DataFrame(
        {"strong": strong, "flag": flag, "near": near, "y": y, "p": p, "rival": rival, **flags}
    )


@pytest.mark.parametrize(("rows", "shift"), [(200, 0), (5000, 0), (120_000, -9)])
def test_copies_of_a_classifier_are_left_out(rows, shift):
    copies = {
        "a": col("y").replace_strict({0: "cat", 1: "dog"}),
        "b": col("y") == 0,
        "c": 1 - col("p"),
        "d": (col("p") * 100).round(3),
        "e": ODDS.cast(pl.Float32),
        "f": (col("y") - col("p")).abs(),
        "g": -pl.when(y=1).then("p").otherwise(1 - col("p")).log(),
        "h": col("y") == GUESS,
        "p_old": col("rival") ** 1.3,
    }
    frame = classified(rows, shift).with_columns(**copies)
    assert left_out(frame, label="y", prediction="p") == {*copies, "rival"}


def test_the_probabilities_behind_predicted_classes_are_left_out():
    outcome = pl.format(
        "{}{}",
        pl.when(col("y") == GUESS).then(pl.lit("T")).otherwise(pl.lit("F")),
        GUESS.replace_strict({0: "N", 1: "P"}),
    )
    frame = classified(1000).drop("rival").with_columns(guess=GUESS, a=1 - GUESS, logit=ODDS, b=outcome)
    assert left_out(frame, label="y", prediction="guess") == {"p", "a", "logit", "b"}
    assert left_out(frame, label="y", prediction="p") == {"guess", "a", "logit", "b"}
    assert left_out(frame, label="y", prediction="p", features=["a", "flag"]) == set()
    assert left_out(frame, label="y", prediction="p", bins={"logit": 4}) == {"guess", "a", "b"}


def test_probabilities_of_several_classes_are_left_out_whatever_their_names():
    rng = np.random.default_rng(0)
    y = rng.integers(0, 3, 1000)
    own = 0.6 * rng.dirichlet([1, 1, 1], 1000) + 0.4 * np.eye(3)[y]
    rival, shares = 0.8 * own + 0.2 * rng.dirichlet([1, 1, 1], 1000), rng.dirichlet([1] * 4, 1000)
    frame = pl.DataFrame(np.c_[own, rival], list("abcdef")).with_columns(
        y=y, guess=own.argmax(axis=1), pred_old=rival.argmax(axis=1), x=shares[:, 0]
    )
    assert left_out(frame, label="y", prediction="guess") == {*"abcdef", "pred_old"}
    assert left_out(frame, label="y", prediction=list("abc")) == {*"def", "guess", "pred_old"}
    assert left_out(frame, label="y", prediction="b", positive=1) >= set("acdef")


def test_leaks_are_found_among_more_shares_than_rows():
    rng = np.random.default_rng(0)
    shares = pl.DataFrame(rng.random((300, 400)))
    frame = classified(300).select("y", "p", *shares, a=GUESS * 0.6 + col("p") * 0.4, odds=ODDS)
    frame = frame.with_columns(b=1 - col("a"), part=(1 - col("p")) * col("column_0"))
    frame = frame.with_columns(rest=1 - col("p") - col("part"))
    assert left_out(frame, label="y", prediction="p") == {"a", "b", "odds", "part", "rest"}


def test_a_share_that_the_prediction_follows_stays():
    rng = np.random.default_rng(0)
    usage = rng.random(3000)
    p = np.clip(usage + rng.normal(0, 0.03, 3000), 0.01, 0.99)
    frame = pl.DataFrame({"usage": usage, "p_rain": rng.random(3000), "y": rng.random(3000) < usage, "p": p})
    assert left_out(frame, label="y", prediction="p") == set()


def test_a_flag_that_decides_the_prediction_stays():
    rng = np.random.default_rng(0)
    flag = rng.integers(0, 2, 500)
    p = 0.1 + 0.7 * flag + rng.random(500) / 10
    frame = pl.DataFrame(
        {"flag": flag, "plan": np.array(["free", "paid"])[flag], "x": rng.random(500), "p": p}
    )
    frame = frame.with_columns(y=(rng.random(500) < p).astype(int))
    assert left_out(frame, label="y", prediction="p") == set()
    assert left_out(frame.drop("y"), error="p") == set()


@pytest.mark.parametrize("rows", [100, 4000])
def test_copies_of_a_regression_are_left_out_and_lags_stay(rows):
    rng = np.random.default_rng(0)
    store = np.arange(rows) * 10 // rows
    level = 10.0 * 2**store
    y = (level + rng.normal(0, 1, rows)).round(1)
    real = pl.DataFrame(
        {"store": store, "area": level / 3, "last_year": (y + rng.normal(0, 0.3, rows)).round(1)}
    )
    residual = col("y") - col("guess")
    copies = {
        "a": col("y").log().round(4),
        "b": (col("y") * 1.17 + 3).round(2),
        "c": col("guess").round(0),
        "d": residual.round(1),
        "e": residual**2,
        "f": (100 * residual.abs() / col("y")).round(2),
        "old_forecast": col("guess") * 1.05 + rng.normal(0, 1, rows),
    }
    frame = real.with_columns(y=y, guess=level + 0.25).with_columns(lag=col("y").shift(), **copies)
    assert left_out(frame, label="y", prediction="guess") == set(copies)


def test_copies_of_given_errors_are_left_out(scored):
    frame = scored.select("region", wrong=col("y") != GUESS, a=col("y") == GUESS, loss="p", b=col("p") ** 2)
    assert left_out(frame, error="wrong") == {"a"}
    assert left_out(frame, correct="a") == {"wrong"}
    assert left_out(frame, error="loss") == {"b"}


def test_chance_matches_in_a_tiny_table_stay():
    y = [0, 1, 1, 0, 1, 0]
    frame = pl.DataFrame({"a": y, "b": list("uvwxyz"), "y": y, "p": [0.1, 0.8, 0.4, 0.3, 0.9, 0.6]})
    assert left_out(frame, label="y", prediction="p") == set()


def test_the_order_and_the_chunks_of_rows_do_not_matter():
    frame = classified(110_000).select("y", "flag", "near", guess=GUESS, twin=1 - col("y"))
    for rows, limit in ((frame.sort("y", "guess"), "40MB"), (frame, None)):
        notes = sqlslice.find(rows, label="y", prediction="guess", memory_limit=limit, max_level=1).notes
        assert [re.findall(r"'(\w+)'", note) for note in notes if "leakage" in note] == [["twin"]]
