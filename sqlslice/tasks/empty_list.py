"""Explains an empty list of slices by what is measured, where that is the cause."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from sqlslice.arrays import Array
from sqlslice.backends.backend import Backend, ColumnAggregate
from sqlslice.errors import counted, option
from sqlslice.features.columns import keys_of
from sqlslice.measures.losses import LOSSES, Loss, losses_of
from sqlslice.options import DataOptions
from sqlslice.tasks.terms import DEFAULT_THRESHOLD

# At most this many rows, and at most one in a hundred, are a few outliers.
_OUTLIERS = 20
# A model that is wrong on this share of one class hardly tells the classes apart.
_NEARLY_ALL = 0.9


class _Summary(NamedTuple):
    total: float
    largest: Array  # errors, in descending order
    outcomes: Array  # true negatives, false positives, false negatives and true positives


class _Summarize(ColumnAggregate[_Summary]):
    def __init__(self, error: str, outcome: str) -> None:
        self.columns = [error, outcome]

    def partial(self, chunk: pa.Table, first_row: int, threads: int) -> _Summary:
        errors, outcomes = (keys_of(column)[0] for column in chunk.columns)
        return _Summary(float(errors.sum()), _largest(errors), np.bincount(outcomes, minlength=4))

    def merge(self, first: _Summary, second: _Summary) -> _Summary:
        largest = _largest(np.append(first.largest, second.largest))
        return _Summary(first.total + second.total, largest, first.outcomes + second.outcomes)


def explain_empty(options: DataOptions, loss: Loss, rows: Backend) -> list[str]:
    """Notes that name a cause and what to try, from one pass over the rows that count. There may be none."""
    if loss.measure.signed:
        return []
    terms, decides = (
        task.terms if (task := loss.task) else {},
        loss.name and LOSSES[loss.name].reads == "decisions",
    )
    outcome = "CAST(NULL AS INTEGER)"
    if decides and "is_positive" in terms:
        outcome = (
            f"2 * CAST({terms['is_positive']} AS INTEGER) + CAST({terms['predicted_positive']} AS INTEGER)"
        )
    summary = rows.aggregate_columns(_Summarize(loss.measure.error, outcome))
    return _one_sided(loss, summary.outcomes) if decides else _outliers(options, loss, summary, len(rows))


def _one_sided(loss: Loss, outcomes: Array) -> list[str]:
    if (task := loss.task) is None:
        return []
    true_negatives, false_positives, false_negatives, true_positives = outcomes.tolist()
    subject = f"The threshold {DEFAULT_THRESHOLD if task.threshold is None else task.threshold:g}"
    notes = []
    for wrong, right, verb, noun, direction in (
        (false_negatives, true_positives, "misses", "positive", "lower"),
        (false_positives, true_negatives, "flags", "negative", "higher"),
    ):
        if not wrong or wrong < _NEARLY_ALL * (wrong + right):
            continue
        advice = f"Try a {direction} {option('threshold')}"
        if task.prediction_kind == "class":
            subject, advice = "The model", f"Try its probabilities as {option('prediction')}"
        elif "log" in losses_of(task):
            advice += f", or {option('loss', 'log')} without one"
        notes.append(
            f"{subject} {verb} {100 * wrong // (wrong + right)}% of the {counted(wrong + right, noun)}, so "
            f"the errors mostly show where the {noun}s are, and not where the model is worse. {advice}."
        )
    return notes


def _outliers(options: DataOptions, loss: Loss, summary: _Summary, rows: int) -> list[str]:
    shares = summary.largest[: max(rows // 100, 1)].cumsum() / (summary.total or np.inf)
    if rows < _OUTLIERS or not (shares > 0.5).any():
        return []
    # Rows that each hold a good part of the error are all named, and not just those that pass one half.
    count = max(int((shares > 0.5).argmax()) + 1, int((np.diff(shares, prepend=0) > 0.02).sum()))
    advice = f"leave them out with {option('filter')}"
    if milder := {"squared": "absolute", "log": "brier"}.get(loss.name or ""):
        advice = f"try {option('loss', milder)}, or {advice}"
    elif options.error is not None:
        advice = f"try {option('error', f'sqrt({options.error})')}, or {advice}"
    return [
        f"Just {counted(count, 'row')} hold{'s' * (count == 1)} {int(100 * shares[count - 1] + 1e-9)}% of "
        f"all error, and such outliers swamp the differences between slices: {advice}."
    ]


def _largest(errors: Array) -> Array:
    top = np.partition(errors, -_OUTLIERS)[-_OUTLIERS:] if len(errors) > _OUTLIERS else errors
    return np.sort(top)[::-1]
