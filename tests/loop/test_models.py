import datetime

import polars as pl
import pytest
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.svm import LinearSVC

import sqlslice
from sqlslice.loop import Loop

y, z = pl.col("y"), pl.col("z")
TARGETS = {
    "number": (y, "squared"),
    "boolean": (y > 0.8, "log"),
    "whole": (y.round().cast(pl.Int64) * 10, "log"),  # the high classes come only with bought rows
    "text": (
        pl.when(y < 0.3).then(pl.lit("low")).when(y < 0.8).then(pl.lit("it's mid")).otherwise(pl.lit("high")),
        "log",
    ),
}


def awkward(target):
    return lambda rows: rows.with_columns(
        pl.when(z > 0.05).then(target).alias("y"),
        pl.when(z < 0.9).then(pl.lit(datetime.date(2024, 1, 1)) + pl.duration(days=z * 300)).alias("round"),
        pl.when(z < 0.8).then((z * 1000).cast(pl.Int64).cast(pl.String) + "<b>").alias('a "name" [1]'),
        pl.when(z < 0.5).then(float("inf")).when(z < 0.6).then(float("nan")).otherwise(z).alias("loss"),
        slice=z > 0.5,
        nothing=pl.lit(None, pl.String),
        tags=pl.concat_list("x"),
    )


@pytest.mark.parametrize("kind", TARGETS)
def test_all_kinds_of_features_and_targets(task, kind):
    target, loss = TARGETS[kind]
    plan = task(awkward(target), rounds=1, warm_start=True)
    with Loop(plan) as loop:
        rounds = loop.run()
        assert loop.loss == loss
        assert rounds["test_loss"][1] < rounds["test_loss"][0]
        assert any("with no 'y'" in note for note in loop.notes)
        assert loop.model().predict(plan.test.data.drop("y")).count() == 400


def test_a_warm_start_adds_trees_and_the_stored_model_is_xgboosts_own(task):
    import xgboost

    with Loop(task(warm_start=True, rounds=1)) as loop:
        loop.run()
        stored = loop.db.table("loop_models").sort("round")["trees"]
    assert [xgboost.Booster(model_file=bytearray(trees)).num_boosted_rounds() for trees in stored] == [10, 20]


@pytest.mark.parametrize(
    ("estimator", "kind", "loss"),
    [
        (RandomForestRegressor(5), "number", "squared"),
        (LogisticRegression(max_iter=500), "text", "log"),
        (LinearSVC(), "boolean", "zero-one"),
        (
            make_pipeline(
                make_column_transformer((OneHotEncoder(handle_unknown="ignore"), ["shop"])), Ridge()
            ),
            "number",
            "squared",
        ),
    ],
)
def test_scikit_learn_estimators(task, estimator, kind, loss):
    with Loop(
        task(
            awkward(TARGETS[kind][0]),
            xgboost={},
            rounds=1,
            quotas={"extra": {"shop = 'rare'": 80}, "rows": 0},
        ),
        estimator=estimator,
    ) as loop:
        rounds = loop.run()
        assert loop.loss == loss
        assert rounds["test_loss"][1] < rounds["test_loss"][0]
        assert loop.db.table("loop_models")["trees"].count() == 0


def test_resuming_needs_the_same_estimator(task, tmp_path):
    plan = task(xgboost={}, database=tmp_path / "loop.duckdb")
    with Loop(plan, estimator=RandomForestRegressor(3)) as loop:
        loop.train()
        loop.find()
        loss = loop.rounds()["test_loss"][0]
    with Loop(plan, estimator=RandomForestRegressor(3)) as loop:
        assert ((loop.model().predict(plan.test.data) - plan.test.data["y"]) ** 2).mean() == pytest.approx(
            loss
        )
    with pytest.raises(sqlslice.OptionError, match="another estimator"):
        Loop(plan, estimator=RandomForestRegressor(4))


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"xgboost": {"max_dept": 3}}, "Did you mean 'max_depth'"),
        ({"xgboost": {"max_depth": "deep"}}, "The model failed"),
        ({"target": "yy"}, "Did you mean 'y'"),
        ({"features": ["x", "y"]}, "also a feature"),
        ({"features": {"shop": "number"}}, "'shop'"),
        ({"borders": {"xx": [1]}}, "Did you mean 'x'"),
        ({"borders": {"x": ["high"]}}, "'high'"),
        ({"problem": "regression", "loss": "log"}, "squared or absolute"),
        ({"target": "shop", "problem": "regression"}, "'shop'"),
    ],
)
def test_a_task_that_does_not_fit_says_why_and_can_be_corrected(task, keys, message, tmp_path):
    with (
        pytest.raises(sqlslice.SqlsliceError, match=message),
        Loop(task(**keys), tmp_path / "l.duckdb") as loop,
    ):
        loop.run()
    with Loop(task(rounds=0), tmp_path / "l.duckdb") as loop:
        assert len(loop.run()) == 1
