"""What a model predicts, as inferred from its labels and predictions."""

from dataclasses import dataclass, field
from typing import Literal

LabelKind = Literal["class", "number", "set"]
# A score is any number that a threshold turns into a class. `probabilities` has one for each class.
PredictionKind = Literal["class", "number", "set", "probability", "score", "probabilities"]


@dataclass(frozen=True)
class Task:
    """All fields are plain JSON. Classes are text, in which 1, 1.0 and true are all '1'.

    `terms` holds the SQL that losses are written in, as far as it exists for this task. Each term is NULL
    for a row whose label or prediction is missing or invalid.

    label, prediction     numbers; for a probability, the label is 1 if it is positive and else 0
    predicted_class       the class that the model decides for
    actual_class          the label, written as `predicted_class` is, if there are several classes
    score                 any number that rises with the chance of the positive class
    is_wrong              whether that decision differs from the label
    is_positive           whether the label is the positive class
    predicted_positive    whether the model decides for the positive class
    label_probability     the probability that the model gives to the row's label
    squared_distance      of the probabilities from certainty in the row's label
    """

    label_kind: LabelKind
    prediction_kind: PredictionKind
    classes: list[str] = field(default_factory=list)  # in the order of the probabilities; empty if too many
    positive: str | None = None  # if there is one, the task is this class against the rest
    threshold: float | None = None  # as given; without one, a probability is positive from 0.5
    terms: dict[str, str] = field(default_factory=dict)

    @property
    def is_multiclass(self) -> bool:
        return self.label_kind == "class" and self.positive is None and len(self.classes) > 2

    @property
    def default_loss(self) -> str:
        if self.label_kind == "number":
            return "squared"
        return "log" if "label_probability" in self.terms and self.threshold is None else "zero-one"
