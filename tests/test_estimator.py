import enum
import pickle
from datetime import date

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils.estimator_checks import check_estimator

from sqlslice import SqlsliceError
from sqlslice.estimator import Slicefinder
from tests.oracle import Oracle


@pytest.fixture
def table():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "age": pd.cut(rng.uniform(0, 90, 600), [0, 30, 60, 90]),
            "town": rng.choice(["x", "y", "z"], 600),
            "kids": rng.choice([0, 1, np.nan], 600),
        }
    )
    return X, ((X["age"] == pd.Interval(60, 90)) & X["kids"].isna()).to_numpy() * 1.0


def test_top_slices_hold_the_original_values_and_nan(table):
    X, errors = table
    finder = Slicefinder().fit(X, errors)
    [(age, town, kids)] = finder.top_slices_
    assert (age, town) == (pd.Interval(60, 90), None)
    assert np.isnan(kids)
    assert finder.average_error_ == pytest.approx(errors.mean())
    assert finder.top_slices_statistics_ == [
        {
            "slice_score": pytest.approx(0.2 * (1 / errors.mean() - 1)),
            "sum_slice_error": errors.sum(),
            "max_slice_error": 1,
            "slice_size": errors.sum(),
            "slice_average_error": 1,
        }
    ]


def test_transform_matches_columns_by_name(table):
    X, errors = table
    finder = Slicefinder().fit(X, errors)
    assert finder.transform(X[["kids", "town", "age"]]).tolist() == errors[:, None].tolist()
    assert finder.get_slice(X, 0).shape == (errors.sum(), 3)
    with pytest.raises(SqlsliceError, match="lacks the columns"):
        finder.transform(X[["age", "town"]])


@pytest.mark.parametrize("convert", [np.asarray, np.ndarray.tolist, pd.DataFrame, pl.DataFrame])
def test_scores_equal_brute_force_and_a_share_rounds_down(convert):
    rng = np.random.default_rng(1)
    X, errors = rng.integers(0, 3, (205, 4)), rng.exponential(size=205)
    finder = Slicefinder(alpha=1, k=5, max_l=3, min_sup=0.029).fit(convert(X), errors)
    oracle = Oracle(pl.DataFrame(X).with_columns(error=errors))
    expected = oracle.slices(k=5, alpha=1, min_support=5, ranges=False, distinct=False)
    assert [row["slice_score"] for row in finder.top_slices_statistics_] == pytest.approx(
        [e.score for e in expected]
    )
    assert np.array_equal(finder.transform(convert(X)).T, [each.mask for each in expected])


def test_ties_with_the_last_slice_are_returned():
    finder = Slicefinder(alpha=0.95, k=1, min_sup=1).fit([[0, "a"], [1, "b"], [1, "b"]], [1, 0, 0])
    assert finder.top_slices_.tolist() == [[None, "a"], [0, None], [0, "a"]]
    assert finder.get_feature_names_out().tolist() == ["slice_0", "slice_1", "slice_2"]


@pytest.mark.parametrize("step", [6, 2])
def test_ties_are_in_the_order_of_sliceline(step):
    X = np.array([[10, "b"], [5, "z"], [2, "c"], [7, "b"], [2, "a"], [5, "z"]], object)
    errors, finder = np.array([1, 0, 1, 1, 1, 0]), Slicefinder(alpha=1, max_l=1, min_sup=1)
    for start in range(0, 6, step):
        finder.partial_fit(X[start : start + step], errors[start : start + step])
    # What sliceline 0.3.0 returns.
    expected = [[None, "c"], [None, "b"], [None, "a"], [10, None], [7, None], [2, None]]
    assert finder.top_slices_.tolist() == expected
    assert [row["slice_size"] for row in finder.top_slices_statistics_] == [1, 2, 1, 1, 1, 2]
    assert finder.get_slice(X, 1).tolist() == [[10, "b"], [7, "b"]]


@pytest.mark.filterwarnings("ignore:No slice was found")
@pytest.mark.parametrize("finder", [Slicefinder(), Slicefinder(alpha=1, max_l=2, min_sup=1)], ids=repr)
def test_scikit_learns_checks_pass(finder):
    checks = check_estimator(finder, on_skip=None, on_fail=None)
    assert {each["check_name"]: each["exception"] for each in checks if each["status"] == "failed"} == {}
    assert sum(each["status"] == "passed" for each in checks) > 30


def test_errors_are_taken_by_either_name(table):
    X, errors = table
    assert Slicefinder().fit(X, y=errors).average_error_ == pytest.approx(errors.mean())
    finder = Slicefinder().fit(X, errors=errors).partial_fit(X, errors=errors)
    assert finder.top_slices_statistics_[0]["slice_size"] == 2 * errors.sum()
    labelled = make_pipeline(Slicefinder()).fit(X, 1 - errors, slicefinder__errors=errors)
    assert labelled.transform(X)[:, 0].tolist() == errors.tolist()


def test_parameters_that_find_no_slice_give_no_column(table):
    X, errors = table
    finder = Slicefinder(min_sup=599).fit(X, errors)
    with pytest.warns(UserWarning, match="lower min_sup"):
        assert finder.transform(X).shape == (600, 0)
    with pytest.raises(ValueError, match="No slice was found"):
        finder.get_slice(X, 0)


def test_partial_fit_equals_fit_across_pickling(table):
    X, errors = table
    finder = Slicefinder(alpha=0.9, k=4, min_sup=0.02)
    for rows in np.array_split(np.argsort(X["town"].to_numpy(), kind="stable"), 5):
        finder.partial_fit(X.iloc[rows], errors[rows])
        if len(rows) and rows[0] % 2:
            finder = pickle.loads(pickle.dumps(finder))
    whole = clone(finder).fit(X, errors)
    assert finder.top_slices_statistics_ == whole.top_slices_statistics_
    assert np.array_equal(pickle.loads(pickle.dumps(finder)).transform(X), whole.transform(X))


def test_pipeline_with_pandas_output(table):
    X, errors = table
    pipeline = make_pipeline(FunctionTransformer(feature_names_out="one-to-one"), Slicefinder())
    output = pipeline.set_output(transform="pandas").fit_transform(X, errors)
    assert output["slice_0"].tolist() == errors.tolist()


def test_misuse_gets_clear_errors(table):
    X, errors = table
    with pytest.raises(NotFittedError):
        Slicefinder().transform(X)
    with pytest.raises(ValueError, match="600 numbers"):
        Slicefinder().fit(X, errors[:5])
    with pytest.raises(ValueError, match="alpha is 2"):
        Slicefinder(alpha=2).fit(X, errors)
    with pytest.raises(ValueError, match="No slice was found"):
        Slicefinder().fit(X, errors * 0).transform(X)


PAIRS, SECOND_IS_WRONG = [["a"], ["b"]] * 20, [0, 1] * 20


def test_columns_of_one_name_are_matched_by_position():
    X = pd.DataFrame([[0, 0], [0, 1], [1, 0], [1, 1]] * 20, columns=["a", "a"])
    assert Slicefinder(alpha=0.95).fit_transform(X, [0, 1] * 40)[:, 0].tolist() == [0, 1] * 40


@pytest.mark.parametrize("kind", [pl.Date, pl.Datetime("ms"), pl.Datetime("us", "Europe/Berlin")])
def test_polars_dates_match_whether_or_not_some_are_missing(kind):
    X = pl.DataFrame({"day": [date(2024, 1, 1), date(2024, 1, 2)] * 20}).cast(kind)
    model = Slicefinder(alpha=0.95).fit(X, SECOND_IS_WRONG)
    assert model.transform(pl.concat([X.head(2), X.clear(1)]))[:, 0].tolist() == [0, 1, 0]


def test_values_without_an_order_are_categories():
    low, high = enum.Enum("Risk", "LOW HIGH")
    assert Slicefinder(alpha=0.95).fit([[low], [high]] * 20, SECOND_IS_WRONG).top_slices_.tolist() == [[high]]


def test_lists_are_no_categories():
    with pytest.raises(SqlsliceError, match="cannot be categories"):
        Slicefinder().fit(pd.DataFrame({"tags": PAIRS}), SECOND_IS_WRONG)


def test_a_failed_fit_leaves_no_slices_that_would_select_other_rows():
    model = Slicefinder(alpha=0.95).fit(PAIRS, SECOND_IS_WRONG)
    with pytest.raises(SqlsliceError):
        model.fit([["b"], ["c"]] * 20, [-1, 1] * 20)
    with pytest.raises(NotFittedError):
        model.transform(PAIRS)


def test_a_failed_partial_fit_adds_no_rows():
    model = Slicefinder(alpha=0.95).fit(PAIRS, SECOND_IS_WRONG).partial_fit(PAIRS, SECOND_IS_WRONG)
    with pytest.raises(SqlsliceError, match="alpha"):
        model.set_params(alpha=7).partial_fit(PAIRS, SECOND_IS_WRONG)
    model.set_params(alpha=0.95).partial_fit(PAIRS, SECOND_IS_WRONG)
    assert model.top_slices_statistics_[0]["slice_size"] == 60


@pytest.mark.parametrize("make", [pl.DataFrame, pd.DataFrame])
def test_text_in_several_chunks_with_missing_values(make):
    parts = [make({"town": towns * 10}) for towns in (["", "a"], [None, "a"], ["", None])]
    X = pl.concat(parts, rechunk=False) if make is pl.DataFrame else pd.concat(parts)
    errors = np.array([0, 0] * 10 + [1, 0] * 10 + [0, 1] * 10)
    model = Slicefinder(alpha=0.95).fit(X, errors)
    assert model.top_slices_.tolist() == [[pytest.approx(np.nan, nan_ok=True)]]
    assert model.transform(X)[:, 0].tolist() == errors.tolist()
    assert model.transform(X[:0]).shape == (0, 1)
