"""The losses, each a SQL expression in the terms of a task, and the measures that they give."""

import string
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from sqlslice.measures.measure import Mean, Measure
from sqlslice.measures.task import Task

MAX_ERROR = 1e100


class Definition(NamedTuple):
    # How it reads a prediction. A user who names the loss thereby settles what the data leaves open.
    reads: Literal["numbers", "probabilities", "decisions"]
    sql: str
    condition: str = ""  # the rows that can have this kind of error
    mass: str = ""  # a slice's errors are divided by the sum of this, and not by its rows
    signed: bool = False

    def fits(self, task: Task) -> bool:
        parts = string.Formatter().parse(self.sql + self.condition + self.mass)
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
    "false-discovery": Definition(
        "decisions",
        "CAST({predicted_positive} AS DOUBLE) * CAST(NOT {is_positive} AS DOUBLE)",
        mass="CAST({predicted_positive} AS DOUBLE)",
    ),
    "relative": Definition("numbers", "abs({label} - {prediction})", mass="abs({label})"),
    "over-prediction": Definition("numbers", "{prediction} - {label}", signed=True),
    "under-prediction": Definition("numbers", "{label} - {prediction}", signed=True),
}


@dataclass(frozen=True)
class Loss:
    """A row's error as SQL. All fields are plain JSON, so `Loss(**vars(loss))` restores it."""

    name: str | None  # None if the errors come with the data
    sql: str
    condition: str | None = None  # the rows that can have this kind of error
    compares_classes: bool = False
    task_fields: dict[str, Any] | None = None
    mass: str | None = None
    weight: str | None = None
    baseline: str | None = None  # the same loss of another model
    means: dict[str, str] = field(default_factory=dict)  # the values whose means are shown beside a slice

    @property
    def task(self) -> Task | None:
        """None if the errors come with the data, and in a database of format version 1."""
        return Task(**self.task_fields) if self.task_fields else None

    @property
    def signed(self) -> bool:
        """Whether `sql` may be negative."""
        return self.name is not None and LOSSES[self.name].signed

    @property
    def is_share(self) -> bool:
        """Whether `sql` is 0 or 1."""
        return self.name is not None and LOSSES[self.name].reads == "decisions"

    @property
    def error(self) -> str:
        """A row's error before weighting: its loss, less that of any baseline."""
        return f"({self.sql} - {self.baseline})" if self.baseline else self.sql

    @property
    def measure(self) -> Measure:
        mass = self.weighted(self.mass) if self.mass else self.weight
        means = [Mean(name, self.weighted(sql), self.weight) for name, sql in self.means.items()]
        if self.baseline:
            means += [
                Mean("loss_mean", self.weighted(self.sql), mass),
                Mean("baseline_loss_mean", self.weighted(self.baseline), mass),
            ]
        variance = None
        if self.signed and not self.baseline and (task := self.task) and task.label_kind == "class":
            probability = self.means["prediction_mean"]
            variance = self.weighted(self.weighted(f"greatest({probability} * (1 - {probability}), 0)"))
        signed = self.signed or bool(self.baseline)
        return Measure(self.weighted(self.error), mass, signed, tuple(means), variance)

    @property
    def guide(self) -> Measure | None:
        """What predicates are learned from, if not from `measure`.

        A fault multiplies, so its errors are largest where the predictions are, and the mean error would cut
        it down to those rows. The guide divides by the errors' size, and so lies between -1 and 1. For
        probabilities whose odds are k times too high it is (k - 1) / (k + 1), however likely the rows are.
        """
        error, task = self.error, self.task
        if self.baseline:
            own, other = self.sql, self.baseline
            if (
                self.name == "squared" and task and task.label_kind == "number"
            ):  # or small values would not count
                own, other = f"sqrt({own})", f"sqrt({other})"
            error, mass = f"({own} - {other})", f"(abs({own}) + abs({other}))"
        elif self.signed and task:
            mass = f"abs({error})"
            if task.label_kind == "number":  # so that exact predictions count too
                mass = f"({mass} + abs({task.terms['prediction']}) / 100)"
        else:
            return None
        return Measure(self.weighted(error), self.weighted(mass), signed=True, tested=False)

    def weighted(self, sql: str) -> str:
        return f"({sql} * {self.weight})" if self.weight else sql


def losses_of(task: Task) -> list[str]:
    return [name for name, definition in LOSSES.items() if definition.fits(task)]


def loss_of(task: Task, name: str) -> Loss:
    """One of `losses_of(task)`."""
    _, sql, condition, mass, _ = LOSSES[name]
    return Loss(
        name,
        f"({sql.format_map(task.terms)})",
        condition.format_map(task.terms) or None,
        compares_classes=name == "zero-one" and task.prediction_kind in ("class", "set"),
        task_fields=vars(task),
        mass=mass.format_map(task.terms) or None,
        # A loss on decisions accepts predictions that cannot be summed, such as infinite ones.
        means={
            f"{term}_mean": f"if(abs({task.terms[term]}) <= {MAX_ERROR}, {task.terms[term]}, 0)"
            for term in ("label", "prediction")
            if term in task.terms
        },
    )
