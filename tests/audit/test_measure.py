import numpy as np
import polars as pl
import pytest
from sklearn import metrics

import sqlslice
from tests.oracle import selected


@pytest.fixture(scope="module")
def people():
    rng, rows = np.random.default_rng(0), 5000
    p = rng.beta(2, 3, rows).round(2).clip(0.01, 0.99)
    amount = rng.gamma(2, 50, rows)
    columns = {
        "sex": rng.choice(["m", "f"], rows),
        "race": pl.Series(rng.choice(["a", "b", "c"], rows)).replace("c", None),
        "age": rng.uniform(18, 90, rows),
        "y": np.where(rng.random(rows) < p, "yes", "no"),
        "p": p,
        "amount": amount,
        "forecast": amount + rng.normal(3, 20, rows),
        "w": rng.integers(0, 4, rows) / 2,
    }
    return pl.DataFrame(columns)


def groups_of(measured, frame, weight):
    for row in measured.to_dicts():
        rows = frame.filter(selected(frame, row["where"]))
        assert row["size"] == len(rows)
        yield row, rows, {"sample_weight": rows[weight].to_numpy() if weight else None}


@pytest.mark.parametrize("weight", [None, "w"])
def test_figures_of_classes_equal_scikit_learns(people, weight):
    measured = sqlslice.measure(people, label="y", prediction="p", by=["sex", "race"], weight=weight)
    assert measured["description"][:3].to_list() == [
        f"sex = 'f' AND race {value}" for value in ("= 'a'", "= 'b'", "is missing")
    ]
    assert measured["size"].sum() == len(people)
    overall = metrics.log_loss(
        people["y"] == "yes", people["p"], sample_weight=people[weight] if weight else None
    )
    for row, rows, weights in groups_of(measured, people, weight):
        y, p = (rows["y"] == "yes").to_numpy(), rows["p"].to_numpy()
        expected = {
            "accuracy": metrics.accuracy_score(y, p >= 0.5, **weights),
            "precision": metrics.precision_score(y, p >= 0.5, **weights),
            "recall": metrics.recall_score(y, p >= 0.5, **weights),
            "false_positive_rate": 1 - metrics.recall_score(~y, p < 0.5, **weights),
            "f1": metrics.f1_score(y, p >= 0.5, **weights),
            "auc": metrics.roc_auc_score(y, p, **weights),
            "brier": metrics.brier_score_loss(y, p, **weights),
            "log_loss": metrics.log_loss(y, p, **weights),
        }
        assert {name: row[name] for name in expected} == pytest.approx(expected, rel=1e-9)
        assert row["lift"] == pytest.approx(expected["log_loss"] / overall)
        assert all(row[f"{name}_low"] < row[name] < row[f"{name}_high"] for name in expected)


@pytest.mark.parametrize("weight", [None, "w"])
def test_figures_of_numbers_equal_scikit_learns_in_a_database_under_a_memory_limit(people, weight, tmp_path):
    with sqlslice.connect(tmp_path / "a.duckdb") as db:
        db.load(people, label="amount", prediction="forecast", weight=weight, borders={"age": [40, 65]})
    with sqlslice.connect(tmp_path / "a.duckdb", read_only=True, memory_limit="64MB") as db:
        measured = db.measure(where=["sex = 'f' OR race = 'a' -- either", "age >= 65"], by="age")
    assert len(measured) == 4
    for row, rows, weights in groups_of(measured, people, weight):
        y, p, w = rows["amount"].to_numpy(), rows["forecast"].to_numpy(), weights["sample_weight"]
        expected = {
            "mae": metrics.mean_absolute_error(y, p, **weights),
            "rmse": metrics.mean_squared_error(y, p, **weights) ** 0.5,
            "wape": np.average(abs(y - p), weights=w) / np.average(y, weights=w),
            "bias": np.average(p - y, weights=w),
        }
        assert {name: row[name] for name in expected} == pytest.approx(expected, rel=1e-9)


def test_intervals_cover_the_truth():
    rng, rows = np.random.default_rng(1), 40_000
    frame = pl.DataFrame({"g": np.arange(rows) % 200, "y": rng.normal(0, 2, rows), "p": np.full(rows, 0.5)})
    measured = sqlslice.measure(frame, label="y", prediction="p", by="g", categorical=["g"])
    for name, truth in (("bias", 0.5), ("mse", 4.25)):
        assert 0.9 <= ((measured[f"{name}_low"] < truth) & (truth < measured[f"{name}_high"])).mean() <= 0.99


def test_a_group_without_rows_or_positives_has_no_figures(people):
    where = ["age > 200", "y = 'no'"]
    empty, negatives = sqlslice.measure(people, label="y", prediction="p", where=where).to_dicts()
    assert (empty["size"], empty["error_mean"], empty["auc"]) == (0, None, None)
    assert (negatives["recall"], negatives["auc"], negatives["precision"]) == (None, None, 0)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"by": "sx"}, "Did you mean 'sex'"),
        ({"where": "agee > 3"}, "expected a SQL condition"),
        ({"where": "age"}, "true or false"),
        ({"where": "random() < 0.5"}, "could change"),
        ({"by": [3]}, "a column's name"),
    ],
)
def test_bad_groups_are_refused(people, options, message):
    with pytest.raises(sqlslice.SqlsliceError, match=message):
        sqlslice.measure(people, label="y", prediction="p", **options)


def test_a_slices_rows_come_with_their_error_worst_first(people):
    frame = people.with_columns(forecast=pl.col("forecast") + 60 * (pl.col("race") == "a").fill_null(False))
    with sqlslice.connect() as db:
        db.load(frame, label="amount", prediction="forecast")
        size, rows = db.find().slices["size"][0], db.slice_rows(1)
    assert len(rows) == size and rows["error"].is_sorted(descending=True)
    assert rows["error"].to_list() == pytest.approx(((rows["amount"] - rows["forecast"]) ** 2).to_list())
