import math

import polars as pl
import pytest

import sqlslice


def find(label, prediction, **options):
    frame = pl.DataFrame({"x": "a", "y": label, "guess": prediction})
    return sqlslice.find(frame, label="y", prediction="guess", **options)


@pytest.mark.parametrize(
    ("label", "prediction", "loss", "mean"),
    [
        ([0, 1], [0.2, 0.6], "log", -(math.log(0.8) + math.log(0.6)) / 2),
        (["no", "yes"], [0.2, 0.6], "log", -(math.log(0.8) + math.log(0.6)) / 2),
        ([True, False, True], [0.0, 0.5, 1.0], "log", (math.log(1e15) + math.log(2)) / 3),
        (["a", "b", "c"], ["a", "b", "a"], "zero-one", 1 / 3),
        ([1, 2, 3], [1.0, 2.0, 1.0], "zero-one", 1 / 3),
        ([True, False, True], [1, 0, 0], "zero-one", 1 / 3),
        (["1", "0", "TRUE"], [1.0, 1.0, 1.0], "zero-one", 1 / 3),
        (["1.0", "false", "1"], [True, False, False], "zero-one", 1 / 3),
        (["1.1", "1.10"], ["1.1", "1.1"], "zero-one", 1 / 2),
        ([0.1, 0.9, 0.9], [0.2, 0.6, 0.5], "log", -math.log(0.8 * 0.6 * 0.5) / 3),
        ([1, 2, 3], [1.5, 2.0, 3.0], "squared", 0.25 / 3),
        (list(range(21)), [value + 2 for value in range(21)], "squared", 4),
    ],
)
def test_the_loss_is_inferred_and_noted(label, prediction, loss, mean):
    result = find(label, prediction)
    assert result.error_mean == pytest.approx(mean)
    assert f"the {loss} loss" in result.notes[0]


@pytest.mark.parametrize(
    ("options", "rows", "mean"),
    [
        ({"loss": "brier"}, 5, (0.01 + 0.25 + 0.49 + 0.36 + 0.01) / 5),
        ({"loss": "absolute"}, 5, (0.1 + 0.5 + 0.7 + 0.6 + 0.1) / 5),
        ({"loss": "zero-one"}, 5, 3 / 5),
        ({"loss": "zero-one", "threshold": 0.8}, 5, 1 / 5),
        ({"loss": "zero-one", "positive": 0}, 5, 2 / 5),
        ({"loss": "false-positive"}, 3, 2 / 3),
        ({"loss": "false-negative"}, 2, 1 / 2),
        ({"loss": "squared", "filter": "y = 1 AND x <> 'select' -- now()"}, 2, (0.36 + 0.01) / 2),
    ],
)
def test_a_chosen_loss(options, rows, mean):
    result = find([0, 0, 0, 1, 1], [0.1, 0.5, 0.7, 0.4, 0.9], **options)
    assert (result.rows, result.error_mean) == (rows, pytest.approx(mean))


def test_classes_may_be_fractions():
    assert find([0.5, 1.5, 1.5], [0.5, 0.5, 1.5], loss="zero-one").error_mean == pytest.approx(1 / 3)


def test_false_positives_of_one_class_among_many():
    result = find(["a", "b", "c", "c"], ["a", "a", "b", "c"], loss="false-positive", positive="a")
    assert (result.rows, result.error_mean) == (3, pytest.approx(1 / 3))


@pytest.mark.parametrize(
    ("label", "prediction", "options", "message"),
    [
        (["yes", "no"], [1, 0], {}, r"'y' holds \{'no', 'yes'\} and 'guess' holds \{0, 1\}"),
        (["yes", "no"], [1, 0], {"loss": "false-negative"}, "Every prediction differs"),
        (["a", "b"], ["b", "a"], {}, "Every prediction differs"),
        ([1, 0, None], [1, 0, 1], {}, "1 of 3 rows .* row 3, where 'y' is NULL"),
        ([1.0, 0.0, math.nan], [1, 0, 1], {"loss": "false-positive"}, "1 of 2 rows"),
        ([1, 0, 1], [0.5, 0.2, math.nan], {"loss": "zero-one"}, "1 of 3 rows"),
        ([0, 1], [0.5, 1.5], {"loss": "log"}, "probabilities from 0 to 1"),
        ([0, 1, 2], [0.5, 0.5, 0.1], {"loss": "log"}, "needs two classes"),
        (["no", "yes"], [0.5, 0.1], {"positive": "Y"}, "positive is 'Y'"),
        ([step / 30 for step in range(30)], ["no", "yes"] * 15, {}, "not swapped"),
        ([0, 1], [0, 1], {"loss": "sqared"}, "Did you mean 'squared'"),
        ([0, 1], [0, 1], {"filter": "nope > 1"}, "filter is 'nope > 1'"),
        ([0, 1], [0, 1], {"filter": "random() < 0.5"}, r"filter uses random\(\)"),
        ([0, 1], [0, 1], {"filter": "y < day(CURRENT_DATE)"}, "filter uses CURRENT_DATE"),
        ([0, 1], [0, 1], {"filter": "y IN (SELECT 1)"}, "choose the rows with query"),
        ([0, 1], [0, 1], {"filter": "y > 1"}, "no rows"),
        ([0, 1], [0, 1], {"error": "y"}, "either error"),
    ],
)
def test_unusable_labels_and_predictions_are_refused(label, prediction, options, message):
    with pytest.raises(sqlslice.SqlsliceError, match=message):
        find(label, prediction, **options)


@pytest.mark.parametrize("bad", [-1.0, None, math.inf, math.nan])
def test_unusable_errors_are_counted_and_the_first_is_shown(bad):
    with pytest.raises(sqlslice.DataError, match=r"2 of 4 rows .* the first is row 2, where 'loss' is"):
        sqlslice.find(pl.DataFrame({"x": "a", "loss": [0.0, bad, 1.0, bad]}), error="loss")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"error": "los"}, "no column 'los' .* Did you mean 'loss'"),
        ({"error": "loss", "ignore": ["y"]}, "no column 'y'"),
        ({"error": "loss", "id": "key"}, "2 of the rows have a duplicate 'key'; the first is 7"),
        ({"error": "loss", "ignore": ["x", "key"]}, "No column is left"),
        ({"error": "loss", "borders": {"x": [1]}}, "expected a number or date column"),
        ({"error": "loss", "borders": {"key": ["soon"]}}, "The borders of 'key'"),
    ],
)
def test_columns_that_do_not_fit_the_options_are_refused(options, message):
    with pytest.raises(sqlslice.SqlsliceError, match=message):
        sqlslice.find(pl.DataFrame({"x": "a", "key": [7, 7, 8], "loss": 1.0}), **options)
