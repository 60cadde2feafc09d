"""What is known when a task is inferred: the options, the values of both sides, and any earlier task."""

from dataclasses import dataclass
from functools import cached_property

from sqlslice.backends.backend import Backend
from sqlslice.errors import DataError, OptionError, option, option_name
from sqlslice.features.columns import Column
from sqlslice.measures.losses import LOSSES
from sqlslice.measures.task import PredictionKind, Task
from sqlslice.options import DataOptions
from sqlslice.tasks.evidence import Evidence, class_name, gather_evidence, is_numeric
from sqlslice.tasks.positive import conventional_positive, usual_positive


@dataclass
class Observations:
    options: DataOptions
    label: Column
    predictions: list[Column]
    rows: Backend
    earlier: Task | None  # of another model on the same labels

    def __post_init__(self) -> None:
        self.prediction = self.predictions[0]
        self.reads = LOSSES[self.options.loss].reads if self.options.loss else None

    @cached_property
    def evidence(self) -> Evidence:
        return gather_evidence(self.label, self.prediction, self.rows)

    @cached_property
    def classes(self) -> list[str]:
        known = self.earlier.classes if self.earlier else []
        found = list(self.evidence.label_counts)
        return known if found and set(found) <= set(known) else found

    @property
    def holdings(self) -> str:
        return (
            f"{self.label.name!r} holds {self.evidence.show('label')} and {self.prediction.name!r} holds "
            f"{self.evidence.show('prediction')}"
        )

    def is_binary_probability(self) -> bool:
        predictions = self.evidence.predictions
        return len(self.classes) == 2 and predictions.within_unit and predictions.fractional

    def has_other_predictions(self) -> bool:
        """Whether they are numbers that cannot be the classes, nor another coding of them."""
        predictions, counts = self.evidence.predictions, self.evidence.prediction_counts
        return is_numeric(self.prediction) and (
            predictions.fractional
            or not predictions.counted
            or (len(counts) > 2 and len(counts.keys() - self.classes) > 1)
        )

    def threshold(self, kind: PredictionKind) -> float | None:
        given = self.options.threshold
        return self.inherited_threshold(kind) if given is None else float(given)

    def inherited_threshold(self, kind: PredictionKind) -> float | None:
        """It holds only for predictions on the same scale."""
        if self.earlier is None or self.reads != "decisions":
            return None
        return (
            self.earlier.threshold if (self.earlier.prediction_kind == "score") == (kind == "score") else None
        )

    def given_positive(self) -> str | None:
        if self.options.positive is None:
            return None
        positive = class_name(self.options.positive)
        if positive in self.classes or (
            len(self.classes) == 1 and conventional_positive([*self.classes, positive])
        ):
            return positive
        raise OptionError(
            f"{option_name('positive')} is {self.options.positive!r}; expected a class of "
            f"{self.label.name!r}, which holds {self.evidence.show('label')}."
        )

    def earlier_positive(self) -> str | None:
        if self.earlier is None or self.earlier.positive or self.earlier.classes:
            return self.earlier.positive if self.earlier else None
        # Format version 1 stored no task, and took the last of the sorted labels.
        return conventional_positive(self.classes) or (self.classes[-1] if len(self.classes) == 2 else None)

    def default_positive(self) -> str | None:
        return self.earlier_positive() or usual_positive(self.classes)

    def needs_positive(self, subject: str) -> DataError:
        return DataError(
            f"{subject} needs two classes, but {self.label.name!r} holds {self.evidence.show('label')}. "
            f"Name the class that it refers to with {option('positive')}, give {option('prediction')} a "
            f"probability for each class or the predicted class, or give {option('loss', 'squared')} for a "
            "quantity."
        )

    def refuse(self, name: str, reason: str) -> None:
        if getattr(self.options, name) is not None:
            raise OptionError(f"{option_name(name)} would have no effect, since {reason}. Leave it out.")
