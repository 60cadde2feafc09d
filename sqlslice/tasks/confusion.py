"""With several classes, which one is most often taken for which other."""

from collections.abc import Sequence

import polars as pl

from sqlslice.backends.backend import Backend
from sqlslice.backends.moments import grouped
from sqlslice.measures.losses import Loss
from sqlslice.tasks.evidence import class_name, show_class

# The actual and the predicted class, as they are shown, and their share of a slice's mistakes.
Confusion = tuple[str, str, float]


def main_confusions(rows: Backend, loss: Loss, conditions: Sequence[str]) -> list[Confusion | None]:
    """One for each condition; None if its rows hold no mistake, or the task is not one of several classes."""
    if not (conditions and loss.task and "actual_class" in loss.task.terms):
        return [None] * len(conditions)
    classes = {
        name: f"CAST({loss.task.terms[name]} AS VARCHAR)" for name in ("actual_class", "predicted_class")
    }
    weights = {str(n): f"if({where}, {loss.weighted('1::DOUBLE')}, 0)" for n, where in enumerate(conditions)}
    pairs = grouped(rows, classes, weights, {name: (pl.col(name), "sum") for name in weights})
    mistakes = pairs.filter(pl.col("actual_class") != pl.col("predicted_class"))

    def main(weights: pl.Series) -> Confusion | None:
        if not (total := float(weights.sum())):
            return None
        place = weights.arg_max() or 0
        actual, predicted = (show_class(class_name(name)) for name in mistakes.row(place)[:2])
        return actual, predicted, weights[place] / total

    return list(map(main, mistakes.get_columns()[2:]))
