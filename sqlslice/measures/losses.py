"""The losses, each a SQL expression in the terms of a task."""

import string
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from sqlslice.measures.task import Task


class Definition(NamedTuple):
    # How it reads a prediction. A user who names the loss thereby settles what the data leaves open.
    reads: Literal["numbers", "probabilities", "decisions"]
    sql: str
    condition: str = ""  # the rows that can have this kind of error

    def fits(self, task: Task) -> bool:
        parts = string.Formatter().parse(self.sql + self.condition)
        return all(term in task.terms for _, term, _, _ in parts if term)


# In a condition, a row without a label stays in, so that it is refused and not lost.
LOSSES = {
    "zero-one": Definition("decisions", "CAST({is_wrong} AS DOUBLE)"),
    "log": Definition(
        "probabilities",
        "CASE WHEN {label_probability} IS NOT NULL "
        "THEN -ln(least(greatest({label_probability}, 1e-15), 1 - 1e-15)) END",
    ),
    "brier": Definition("probabilities", "{squared_distance}"),
    "squared": Definition("numbers", "pow({label} - {prediction}, 2)"),
    "absolute": Definition("numbers", "abs({label} - {prediction})"),
    "false-positive": Definition(
        "decisions", "CAST({predicted_positive} <> {is_positive} AS DOUBLE)", "{is_positive} IS NOT TRUE"
    ),
    "false-negative": Definition(
        "decisions", "CAST({predicted_positive} <> {is_positive} AS DOUBLE)", "{is_positive} IS NOT FALSE"
    ),
}


@dataclass(frozen=True)
class Loss:
    """A row's error as SQL. All fields are plain JSON, so `Loss(**vars(loss))` restores it."""

    name: str | None  # None if the errors come with the data
    sql: str
    condition: str | None = None  # the rows that can have this kind of error
    compares_classes: bool = False
    task_fields: dict[str, Any] | None = None

    @property
    def task(self) -> Task | None:
        """None if the errors come with the data, and in a database of format version 1."""
        return Task(**self.task_fields) if self.task_fields else None


def losses_of(task: Task) -> list[str]:
    return [name for name, definition in LOSSES.items() if definition.fits(task)]


def loss_of(task: Task, name: str) -> Loss:
    """One of `losses_of(task)`."""
    _, sql, condition = LOSSES[name]
    return Loss(
        name,
        f"({sql.format_map(task.terms)})",
        condition.format_map(task.terms) or None,
        compares_classes=name == "zero-one" and task.prediction_kind in ("class", "set"),
        task_fields=vars(task),
    )
