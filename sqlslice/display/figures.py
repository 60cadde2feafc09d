"""The words for figures: what each is called, and how its value is written."""

from collections.abc import Mapping
from typing import Any

from sqlslice.display.text import ABSENT, number
from sqlslice.measures.losses import Loss

# The figures of `measure`, in the order in which they are shown.
TITLES = {
    "label_mean": "Actual",
    "prediction_mean": "Predicted",
    "baseline_loss_mean": "Baseline",
    "accuracy": "Accuracy",
    "precision": "Precision",
    "recall": "Recall",
    "false_positive_rate": "FPR",
    "f1": "F1",
    "selection_rate": "Selected",
    "auc": "AUC",
    "log_loss": "Log loss",
    "brier": "Brier",
    "mae": "MAE",
    "rmse": "RMSE",
    "wape": "WAPE",
    "bias": "Bias",
}
_SHARES = ("accuracy", "precision", "recall", "false_positive_rate", "selection_rate", "wape")
_PHRASES = {
    None: "mean error {}",
    "zero-one": "{} wrong",
    "log": "log loss {}",
    "brier": "Brier score {}",
    "squared": "mean squared error {}",
    "absolute": "off by {} on average",
    "relative": "off by {}",
    "false-positive": "{} of negatives flagged",
    "false-negative": "{} of positives missed",
    "false-discovery": "{} of alarms false",
    "over-prediction": "{} too high on average",
    "under-prediction": "{} too low on average",
}
_ERROR_TITLES = {
    None: "Mean error",
    "zero-one": "Share wrong",
    "log": "Log loss",
    "brier": "Brier score",
    "squared": "Mean squared error",
    "absolute": "Mean absolute error",
    "relative": "Relative error",
    "false-positive": "Negatives flagged",
    "false-negative": "Positives missed",
    "false-discovery": "Share of false alarms",
    "over-prediction": "Predicted less actual",
    "under-prediction": "Actual less predicted",
}
_IN_PERCENT = ("zero-one", "relative", "false-positive", "false-negative", "false-discovery")


def percent(value: float | None) -> str:
    """Two digits, and never 0% or 100% for a share that is not."""
    if value is None:
        return ABSENT
    if 0.995 <= value < 1:
        return f"{min(value, 0.999):.1%}"
    return f"{value:,.0%}" if abs(value) >= 0.0995 or not value else f"{100 * value:#.2g}%"


def loss_value(name: str | None, value: float | None) -> str:
    return percent(value) if name in _IN_PERCENT else number(value)


def loss_phrase(name: str | None, value: float | None) -> str:
    """Such as `12% wrong` or `log loss 0.216`."""
    return _PHRASES[name].format(loss_value(name, value))


def error_title(loss: Loss | None) -> str:
    """What `error_mean` is, for an axis or a column."""
    return _ERROR_TITLES[loss.name if loss else None] + " above the baseline's" * bool(loss and loss.baseline)


def error_value(value: float | None, loss: Loss | None) -> str:
    """An `error_mean`, or an end of its interval. Without the loss, it is taken to be a plain number."""
    return loss_value(loss.name if loss else None, value)


def error_phrase(value: float | None, loss: Loss | None) -> str:
    """An `error_mean` with its name, such as `12% wrong` or `log loss above the baseline's: 0.015`."""
    if loss and loss.measure.signed:
        return f"{error_title(loss).lower()}: {error_value(value, loss)}"
    return loss_phrase(loss.name if loss else None, value)


def figure_value(name: str, value: float | None, loss: Loss | None = None) -> str:
    """Any figure of `slices` or `measure`. Without the loss, its unit is taken to be a plain number."""
    if name in ("label_mean", "prediction_mean", "bias"):
        is_share = bool(loss and loss.task and loss.task.label_kind == "class")
        return percent(value) if is_share else number(value)
    if name in ("error_mean", "ci_low", "ci_high", "loss_mean", "baseline_loss_mean"):
        return error_value(value, loss)
    return percent(value) if name in _SHARES else number(value)


def predicted_against_actual(row: Mapping[str, Any], loss: Loss | None) -> str | None:
    """Such as `40% predicted, 39% actual`; None unless the predictions are numbers or probabilities."""
    if row.get("prediction_mean") is None:
        return None
    predicted, actual = (figure_value(name, row[name], loss) for name in ("prediction_mean", "label_mean"))
    return f"{predicted} predicted, {actual} actual"


def against_baseline(row: Mapping[str, Any], loss: Loss | None) -> str | None:
    """Such as `log loss 0.492, against 0.216 for the baseline`; None without a baseline."""
    if row.get("baseline_loss_mean") is None:
        return None
    name = loss.name if loss else None
    other = loss_value(name, row["baseline_loss_mean"])
    return f"{loss_phrase(name, row['loss_mean'])}, against {other} for the baseline"


def own_loss(row: Mapping[str, Any], loss: Loss) -> str:
    """The model's loss on some rows, beside that of any baseline."""
    if row.get("loss_mean") is None:
        return error_phrase(row["error_mean"], loss)
    return against_baseline(row, loss) or loss_phrase(loss.name, row["loss_mean"])


def quality(row: Mapping[str, Any], loss: Loss) -> str:
    """Plainest figure first: `17% wrong; log loss 0.393; 18% predicted, 20% actual`."""
    plain = None
    if row.get("accuracy") is not None and loss.name != "zero-one":
        plain = loss_phrase("zero-one", 1 - row["accuracy"])
    elif row.get("mae") is not None and loss.name != "absolute":
        share = f", or {percent(row['wape'])} of the actual value" * (row["wape"] is not None)
        plain = loss_phrase("absolute", row["mae"]) + share
    return "; ".join(filter(None, [plain, own_loss(row, loss), predicted_against_actual(row, loss)]))
