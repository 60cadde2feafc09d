"""Weights, baselines, ratios and signed errors, against brute force."""

import numpy as np
import polars as pl
import pytest

import sqlslice
from tests.oracle import assert_matches, selected

LABEL, POSITIVE = pl.col("y"), pl.col("p") >= 0.5
# For each loss: whether its label is a class, a prediction's loss, and the mass.
LOSSES = {
    "squared": (False, lambda p: (LABEL - p) ** 2, pl.lit(1.0)),
    "relative": (False, lambda p: (LABEL - p).abs(), LABEL.abs()),
    "over-prediction": (False, lambda p: p - LABEL, pl.lit(1.0)),
    "under-prediction": (True, lambda p: LABEL - p, pl.lit(1.0)),
    "brier": (True, lambda p: (LABEL - p) ** 2, pl.lit(1.0)),
    "false-discovery": (True, lambda p: (p >= 0.5) * (1.0 - LABEL), POSITIVE * 1.0),
}
FEATURES = ["a", "b", "c"]


def predictions(seed, rows, classes, first_id=0):
    rng = np.random.default_rng(seed)
    a, b, c = rng.choice(list("uvw"), rows), rng.choice(list("xyz"), rows), rng.integers(0, 4, rows)
    shift = 6 * ((a == "u") & (c > 1)) - 5 * (b == "x")
    y = rng.integers(0, 2, rows) if classes else rng.integers(-4, 30, rows) / 2
    old = rng.integers(7, 26, rows) / 32 if classes else y + rng.integers(-8, 9, rows) / 4
    p = old + shift / 32 * (1 - 2 * y) if classes else old + shift / 2 + rng.integers(-2, 3, rows) / 4
    columns = {"a": a, "b": b, "c": c, "y": y, "p": p, "old": old, "w": rng.integers(0, 5, rows)}
    return pl.DataFrame({"id": np.arange(rows) + first_id, **columns})


def with_measure(frame, loss, weight=None, baseline=None):
    _, of, mass = LOSSES[loss]
    error = of(pl.col("p")) - (of(pl.col(baseline)) if baseline else 0)
    factor = pl.col(weight) if weight else 1
    return frame.select(*FEATURES, error=error * factor, mass=mass * factor)


def assert_means(result, frame, loss, weight=None, baseline=None):
    _, of, mass = LOSSES[loss]
    factor = pl.col(weight) if weight else pl.col("id") * 0 + 1
    means = {
        "label_mean": (LABEL, 1),
        "prediction_mean": (pl.col("p"), 1),
        "loss_mean": (of(pl.col("p")), mass),
    }
    means |= {"baseline_loss_mean": (of(pl.col(baseline)), mass)} if baseline else {}
    for row in result.slices.to_dicts():
        rows = frame.filter(selected(frame, row["where"]))
        for name, (value, per) in means.items():
            assert row[name] == pytest.approx(
                rows.select((value * factor).sum() / (per * factor).sum()).item()
            )
        assert row["ci_low"] <= row["error_mean"] <= row["ci_high"]


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize(
    ("given", "search"),
    [
        ({}, {}),
        ({"weight": "w"}, {"learn": False, "min_z": 1}),
        ({"baseline": "old"}, {"learn": False, "distinct": False}),
        ({"weight": "w", "baseline": "old"}, {"min_support": 10}),
    ],
)
def test_each_measure_equals_brute_force_through_updates(loss, given, search):
    classes = LOSSES[loss][0]
    frame, more = predictions(0, 600, classes), predictions(1, 40, classes, first_id=600)
    with sqlslice.connect() as db:
        db.load(frame, label="y", prediction="p", id="id", loss=loss, features=FEATURES, **given)
        steps = [(db.find(**search), frame)]
        frame = pl.concat([frame[25:], more])
        steps.append((db.update(insert=more, delete=list(range(25))), frame))
        frame = frame.with_columns(p=pl.when(pl.col("id") < 60).then("old").otherwise("p"))
        steps.append((db.update(errors=frame.select("id", "p").filter(pl.col("id") < 60)), frame))
        assert db.result().slices.equals(steps[-1][0].slices)
    for result, rows in steps:
        assert_matches(result, with_measure(rows, loss, **given), **search)
        assert_means(result, rows, loss, **given)


@pytest.mark.parametrize("loss", ["relative", "over-prediction"])
def test_check_measures_as_the_search_does(loss):
    frame, given = predictions(5, 600, classes=False), {"weight": "w", "baseline": "old"}
    with sqlslice.connect() as db:
        db.load(frame, label="y", prediction="p", loss=loss, features=FEATURES, **given)
        result = db.find()
        checked = db.check(frame, max_lift=9)
        assert (
            db.check(frame.rename({"p": "q"}), prediction="q").slices["lift"].equals(checked.slices["lift"])
        )
    assert len(result.slices) and checked.passed and checked.error_mean == pytest.approx(result.error_mean)
    for name in ("size", "error_mean", "lift"):
        assert checked.slices[name].to_list() == pytest.approx(result.slices[name].to_list())


def test_whole_weights_score_as_repeated_rows():
    frame = predictions(2, 500, classes=False)
    options = {"label": "y", "prediction": "p", "features": FEATURES, "learn": False, "distinct": False}
    weighted = sqlslice.find(frame, weight="w", min_support=1, **options)
    repeated = sqlslice.find(frame[np.repeat(np.arange(500), frame["w"])], min_support=1, **options)
    assert len(weighted.slices) == 10
    assert weighted.slices["score"].to_list() == pytest.approx(repeated.slices["score"].to_list())


@pytest.mark.parametrize("weight", [None, "w"])
def test_a_regression_is_confirmed_although_the_model_is_better_overall(weight):
    options = {"label": "y", "prediction": "p", "baseline": "old", "features": FEATURES, "weight": weight}
    result = sqlslice.find(predictions(0, 3000, classes=True), **options)
    assert result.error_mean < 0 < result.slices["ci_low"][0] and result.slices["p_value"][0] < 1e-6


def test_a_baseline_beside_errors_is_its_errors():
    frame = predictions(3, 500, classes=False)
    frame = frame.with_columns(own=(LABEL - pl.col("p")) ** 2, other=(LABEL - pl.col("old")) ** 2)
    result = sqlslice.find(frame, error="own", baseline="other", features=FEATURES)
    assert len(result.slices)
    assert_matches(result, with_measure(frame, "squared", baseline="old"))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"weight": "w - 1"}, "invalid weight.*at least 0"),
        ({"weight": "nullif(w, 2)"}, "invalid weight.*NULL"),
        ({"weight": "0 * w"}, "0 in every row"),
        ({"baseline": "old >= 0.5"}, "expected probabilities.*holds classes"),
        ({"baseline": "old * 100"}, "expected probabilities"),
        ({"baseline": "if(id = 7, NULL, old)"}, "1 of 100 rows have a missing or invalid baseline"),
        ({"loss": "false-discovery", "threshold": 2}, "no row is predicted positive"),
    ],
)
def test_what_cannot_be_measured_is_refused(options, message):
    with pytest.raises(sqlslice.DataError, match=message):
        sqlslice.find(predictions(4, 100, classes=True), label="y", prediction="p", **options)
