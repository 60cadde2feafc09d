import itertools

import numpy as np
import polars as pl
import pytest
from polars import col
from sklearn import metrics

import sqlslice
from sqlslice import DataError, OptionError, SqlsliceError

WRONG = (col("p") >= 0.5) != (col("y") == 1)
LOG = -pl.when(y=1).then("p").otherwise(1 - col("p")).log()
GUESS = (col("p") >= 0.5).cast(int)


def find(frame, **options):
    return sqlslice.find(frame, max_level=1, learn=False, **options)


def named(values, negative="legit", positive="fraud"):
    return values.replace_strict({0: negative, 1: positive})


def with_columns(scored, label, prediction, **options):
    return find(scored.select("region", a=label, b=prediction), label="a", prediction="b", **options)


@pytest.mark.parametrize(
    ("label", "prediction", "options", "error", "words"),
    [
        ("y", (col("p") * 10).floor().cast(int), {"threshold": 5}, WRONG, "5 or more"),
        ("y", col("p") * 100, {"threshold": 50}, WRONG, "zero-one loss"),
        ("y", (col("p") / (1 - col("p"))).log(), {"threshold": 0}, WRONG, "0 or more"),
        (named(col("y")), "p", {}, LOG, "positive class 'fraud'"),
        (named(col("y")), 1 - col("p"), {}, LOG, "positive class 'legit'"),
        (named(col("y")), col("p") * 100, {"threshold": 50}, WRONG, "positive class 'fraud'"),
        (2 - col("y"), "p", {}, LOG, "positive class 1"),
        ("y", 1 - col("p"), {"positive": 0}, LOG, "positive class 0"),
        (named(col("y"), "no", "yes"), "p", {"loss": "squared"}, (col("y") - col("p")) ** 2, "Brier"),
        (col("y") + 1, "p", {"loss": "brier"}, (col("y") - col("p")) ** 2, "brier loss"),
        ("y", pl.concat_list(1 - col("p"), "p"), {}, LOG, "log loss"),
        ("y", pl.concat_list("p", 1 - col("p")), {"classes": [1, 0]}, LOG, "log loss"),
        (pl.concat_list("y", 7), pl.concat_list(7, GUESS, 7), {}, WRONG, "as sets"),
        (pl.concat_list("y", 1 - col("y")), pl.concat_list(GUESS, 1 - GUESS), {}, WRONG, "as sets"),
        (pl.concat_list("y", 1), pl.concat_list("p", 0.9), {"threshold": 0.5}, WRONG, "from 0.5"),
    ],
)
def test_shapes_of_labels_and_predictions(scored, label, prediction, options, error, words):
    result = with_columns(scored, label, prediction, **options)
    assert result.error_mean == pytest.approx(scored.select(error.mean()).item())
    assert result.slices["description"][0] == "region = 'west'"
    assert words in result.notes[0]


@pytest.mark.parametrize(
    ("label", "prediction", "options", "message"),
    [
        ("y", (col("p") * 10).floor(), {}, "threshold="),
        ("y", (col("p") * 10).floor(), {"loss": "false-positive"}, "threshold="),
        ("y", col("p") * 100, {"loss": "zero-one"}, "threshold="),
        (named(col("y")), col("p") * 8 - 4, {}, "threshold="),
        (col("y") + 1, GUESS, {}, r"\{1, 2\} .* \{0, 1\}"),
        (col("y") * 2, GUESS, {"loss": "zero-one"}, r"\{0, 2\} .* \{0, 1\}"),
        (named(col("y")), named(GUESS, "Legit"), {}, "do not match"),
        ("y", pl.max_horizontal("p", 1 - col("p")), {}, "probability of the predicted class"),
        (named(col("y")), pl.max_horizontal("p", 1 - col("p")), {}, "probability of the predicted class"),
        ("y", 1 - col("p"), {}, "positive=0 .* positive=1"),
        (named(col("y")), pl.lit(0.3), {}, "positive="),
        (named(col("y")), named(GUESS), {"loss": "false-negative"}, "positive="),
        ("y", pl.concat_list("p", 0.0, 1 - col("p")), {}, "3 probabilities .* classes="),
        ("y", pl.concat_list("p", col("p") - 3), {}, "logits"),
        ("y", pl.concat_list("p", 1 - col("p")), {"classes": [1, 2]}, "expected each class"),
        (pl.concat_list("y"), GUESS, {}, "list_contains"),
        (pl.concat_list("y", 1), pl.concat_list("p", 0.9), {}, "threshold="),
    ],
)
def test_two_readings_are_refused(scored, label, prediction, options, message):
    with pytest.raises(SqlsliceError, match=message):
        with_columns(scored, label, prediction, **options)


@pytest.mark.parametrize("values", [4, 5, 10, 40, 300])
@pytest.mark.parametrize("miss", ["anywhere", "next class", "narrowly", "biased"])
def test_whole_numbers_are_classes_or_quantities(values, miss):
    rng = np.random.default_rng(values)
    y, wrong = rng.integers(0, values, 2000), rng.random(2000) < 0.3
    guess = {
        "anywhere": np.where(wrong, rng.integers(0, values, 2000), y),
        "next class": np.where(wrong, (y + 1) % values, y),
        "narrowly": np.clip(y + rng.normal(0, 0.3 + values / 15, 2000).round(), 0, values - 1),
        "biased": np.clip(y + 1, 0, values - 1),
    }[miss]
    frame = pl.DataFrame({"x": rng.integers(0, 2, 2000), "y": y, "guess": guess})
    loss = "zero-one" if miss in ("anywhere", "next class") else "squared"
    assert f"the {loss} loss" in find(frame, label="y", prediction="guess").notes[0]


def test_a_label_named_like_a_quantity_is_one():
    frame = pl.DataFrame({"x": ["a", "b"] * 50, "y": [1, 2, 3, 4, 5] * 20}).with_columns(
        guess=pl.when(x="a").then(1).otherwise("y"), userRating="y"
    )
    assert "zero-one loss" in find(frame, label="y", prediction="guess").notes[0]
    assert "squared loss" in find(frame, label="userRating", prediction="guess").notes[0]


@pytest.mark.parametrize("prediction", [col("p"), (col("p") * 9000).round(), (col("p") * 9).round()])
def test_chunks_that_each_hold_one_class_give_the_same_task(scored, prediction):
    frame = pl.concat([scored] * 150).select("region", y=2 - col("y"), b=prediction).sort("y", "b")
    options = {"label": "y", "prediction": "b", "threshold": frame["b"].mean()}
    whole, chunked = find(frame, **options), find(frame, memory_limit="16MB", threads=1, **options)
    assert (chunked.notes, chunked.error_mean) == (whole.notes, whole.error_mean)
    assert "positive class 1" in whole.notes[0]


@pytest.fixture(scope="module")
def animals():
    rng = np.random.default_rng(1)
    y = rng.integers(0, 3, 600)
    chances = np.array([rng.dirichlet(1 + (6 if label else 0.5) * (np.arange(3) == label)) for label in y])
    frame = pl.DataFrame(chances, ["p_cat", "p_dog", "p_fox"])
    return frame.with_columns(x=rng.integers(0, 2, 600), y=np.array(["cat", "dog", "fox"])[y])


def test_a_probability_per_class(animals):
    names = ["p_cat", "p_dog", "p_fox"]
    y, chances = animals["y"], animals.select(names).to_numpy()
    expected = {
        None: metrics.log_loss(y, chances),
        "brier": metrics.brier_score_loss(y, chances),
        "zero-one": metrics.zero_one_loss(y, np.array(["cat", "dog", "fox"])[chances.argmax(axis=1)]),
    }
    for loss, mean in expected.items():
        result = find(animals, label="y", prediction=names, loss=loss)
        assert (result.error_mean, result.slices["description"][0]) == (pytest.approx(mean), "y = 'cat'")
    for prediction in ("p_dog", ",".join(names)):
        result = find(animals, label="y", prediction=prediction, positive="dog")
        assert result.error_mean == pytest.approx(metrics.log_loss(y == "dog", chances[:, 1]))
        assert list(result.column_types) == ["x"]
    with pytest.raises(DataError, match=r"classes=\['fox', 'dog', 'cat'\]"):
        find(animals, label="y", prediction=names[::-1])
    backwards = find(animals, label="y", prediction=names[::-1], classes=["fox", "dog", "cat"], ignore="y")
    assert (backwards.error_mean, list(backwards.column_types)) == (pytest.approx(expected[None]), ["x"])


def test_a_slice_on_the_label_survives_new_labels():
    y = np.arange(600) % 30
    frame = pl.DataFrame({"id": range(600), "x": "a", "y": y, "guess": np.where(y == 17, 3, y)})
    with sqlslice.connect() as db:
        db.load(frame, label="y", prediction="guess", id="id")
        assert db.find().slices.select("description", "size").rows() == [("y = 17", 20)]
        relabelled = frame.filter(y=3).head(5).with_columns(y=17)
        assert db.update(errors=relabelled.drop("x")).slices.select("description", "size").row(0) == (
            "y = 17",
            25,
        )
        assert db.check(frame.rename({"y": "truth"}), label="truth").slices["size"].to_list() == [20]


LOSSES = (None, "zero-one", "log", "brier", "squared", "absolute", "false-positive", "false-negative")


def expected_mean(frame, shape, loss, positive, threshold, classes):
    """By the definitions, with each given option in effect; None if one of them cannot be."""
    y, p = frame["y"].to_numpy(), frame["p"].to_numpy()
    truth = y == (1 if positive is None else positive)
    if (classes and shape != "list") or (threshold and loss in ("log", "brier", "squared", "absolute")):
        return None
    if shape == "list":
        p = p if (positive is None) != bool(classes) else 1 - p
    value = {"class": (p >= 0.5) * 1.0, "score": 10 * p}.get(shape, p)
    loss = loss or ("zero-one" if threshold or shape == "class" else "log")
    if shape == "score" and (
        loss in ("log", "brier")
        or (positive is not None if loss in ("squared", "absolute") else not threshold)
    ):
        return None
    decision = value >= (threshold or 0.5)
    if shape == "class" and not threshold and positive == 0:
        decision = ~decision
    return {
        "zero-one": lambda: (decision != truth).mean(),
        "log": lambda: -np.log(np.where(truth, value, 1 - value).clip(1e-15, 1 - 1e-15)).mean(),
        "brier": lambda: ((truth - value) ** 2).mean(),
        "squared": lambda: ((truth - value) ** 2).mean(),
        "absolute": lambda: abs(truth - value).mean(),
        "false-positive": lambda: decision[~truth].mean(),
        "false-negative": lambda: 1 - decision[truth].mean(),
    }[loss]()


@pytest.mark.parametrize("shape", ["class", "probability", "score", "list"])
def test_no_given_option_is_ignored(scored, shape):
    prediction = {"class": GUESS, "score": col("p") * 10, "list": pl.concat_list(1 - col("p"), "p")}
    frame = scored.select("region", "y", b=prediction.get(shape, col("p")))
    for values in itertools.product(LOSSES, (None, 0), (None, 0.7), (None, [1, 0])):
        options = dict(zip(("loss", "positive", "threshold", "classes"), values, strict=True))
        try:
            mean = find(frame, label="y", prediction="b", features=["region"], **options).error_mean
        except (OptionError, DataError):
            mean = None
        assert mean == pytest.approx(expected_mean(scored, shape, **options)), options


@pytest.mark.parametrize(
    "options",
    [
        {"positive": 1},
        {"threshold": 0.5},
        {"classes": [0, 1]},
        {"loss": "log"},
        {"bins": {"region": 3}},
        {"bins": {"p": 3}},
        {"binning": {"y": "width"}, "ignore": ["y"]},
        {"bins": {"y": 3}, "borders": {"y": [1]}},
        {"categorical": ["y"], "features": ["region"]},
        {"features": ["region", "tags"]},
        {"group": "nobody"},
        {"group": "tags"},
    ],
)
@pytest.mark.parametrize("source", ["error", "correct"])
def test_an_option_without_effect_is_refused(scored, source, options):
    with pytest.raises(SqlsliceError, match=next(iter(options))):
        find(scored.with_columns(tags=[1]), **{source: "p"}, **options)


@pytest.mark.parametrize("loss", ["log", "zero-one", "false-positive", "brier", "squared"])
@pytest.mark.parametrize("prediction", [col("p"), GUESS.cast(float)])
def test_nan_predictions_in_parquet_are_refused(scored, tmp_path, loss, prediction):
    flawed = pl.when(pl.int_range(pl.len()) < 20).then(float("nan")).otherwise(prediction)
    scored.with_columns(p=flawed).write_parquet(tmp_path / "rows.parquet")
    with pytest.raises(DataError, match="'p' is 'nan'"):
        find(tmp_path / "rows.parquet", label="y", prediction="p", loss=loss)


def test_later_rows_must_fit_the_task(scored):
    rows = scored.with_row_index("id").with_columns(guess=GUESS)
    with sqlslice.connect() as db:
        db.load(rows, label="y", prediction="guess", id="id", features=["region"])
        before = db.find().error_mean
        for other in (GUESS + 1, (col("p") * 10).floor(), col("p") * 100):
            with pytest.raises(DataError, match="'guess' holds"):
                db.update(errors=rows.select("id", guess=other))
            with pytest.raises(DataError, match="'guess' holds"):
                db.check(rows.with_columns(guess=other))
        assert db.update(errors=rows.select("id", guess="p")).error_mean == pytest.approx(before)


def test_check_keeps_the_positive_class_for_another_model(scored):
    rows = scored.with_columns(truth=named(col("y")), inverted=1 - col("p"), percent=col("p") * 100)
    with sqlslice.connect() as db:
        db.load(rows, label="truth", prediction="p", threshold=0.5, features=["region"])
        stored = db.find().error_mean
        assert db.check(rows, prediction="inverted").error_mean == pytest.approx(1 - stored)
        assert db.check(rows, prediction="percent / 100").error_mean == pytest.approx(stored)
        assert db.check(
            rows, prediction=["inverted", "p"], classes=["legit", "fraud"]
        ).error_mean == pytest.approx(stored)
        assert db.check(rows, prediction="percent", threshold=50).error_mean == pytest.approx(stored)
        assert db.check(rows, correct="(p >= 0.5) = (y = 1)").error_mean == pytest.approx(stored)
        with pytest.raises(DataError, match="threshold="):
            db.check(rows, prediction="percent")
        with pytest.raises(OptionError, match="no effect"):
            db.check(rows, loss="log", threshold=0.3)
