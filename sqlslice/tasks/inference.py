"""Infers the task from labels and predictions. Where they allow two readings, it names the option to give."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from sqlslice.backends.backend import Backend
from sqlslice.errors import DataError, OptionError, option, option_name
from sqlslice.features.columns import Column
from sqlslice.measures.losses import LOSSES
from sqlslice.measures.task import PredictionKind, Task
from sqlslice.options import DataOptions
from sqlslice.tasks.classes import FEW_CLASSES, are_quantities, refuse_other_spelling
from sqlslice.tasks.evidence import Evidence, class_name, gather_evidence, is_numeric, show_classes
from sqlslice.tasks.names import columns_of
from sqlslice.tasks.positive import conventional_positive, named_class, scored_class, usual_positive
from sqlslice.tasks.terms import as_list, set_task, with_terms


def infer_task(
    options: DataOptions, types: Mapping[str, str], rows: Backend, earlier: Task | None = None
) -> Task:
    """The task of respelled options with `label` and `prediction`, in one pass over those.

    `earlier` is the task of another model on the same labels. Its classes, positive class and threshold hold.
    """
    [label], predictions = (columns_of(options, types, name) for name in ("label", "prediction"))
    inference = _Inference(options, label, predictions, rows, earlier)
    if _is_list(label):
        return inference.sets()
    if len(predictions) > 1 or _is_list(predictions[0]):
        return with_terms(inference.probabilities(), label, predictions)
    return with_terms(inference.single_values(), label, predictions)


def _is_list(column: Column) -> bool:
    return column.sql_type.endswith("]")


def _item(column: Column) -> Column:
    return Column(column.name, column.sql_type.rpartition("[")[0])


@dataclass
class _Inference:
    options: DataOptions
    label: Column
    predictions: list[Column]
    rows: Backend
    earlier: Task | None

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

    def single_values(self) -> Task:
        self._refuse("classes", f"{self.prediction.name!r} is not a probability for each class")
        for name, column in (("label", self.label), ("prediction", self.prediction)):
            if column.family is None:
                raise DataError(
                    f"{option_name(name)} is {column.name!r}, of type {column.sql_type}; expected classes or "
                    "numbers. Name a field within it, or give a SQL expression."
                )
        if not self.evidence.rows:
            raise DataError(
                f"None of the {len(self.rows):,} rows has both a {self.label.name!r} and a "
                f"{self.prediction.name!r}; they are NULL, infinite or not a number. Check the extract."
            )
        if self._predicts_quantities():
            return self._quantities()
        labels, predictions = self.evidence.labels, self.evidence.predictions
        wants_score = self.options.threshold is not None or self.reads in ("probabilities", "numbers")
        if wants_score or (
            predictions.fractional and (not labels.fractional or self._is_binary_probability())
        ):
            return self._scores()
        if self._inherited_threshold("score") is not None and self._has_other_predictions():
            return self._scores()
        refuse_other_spelling(self.evidence, self.label.name, self.prediction.name, self.classes)
        return Task("class", "class", self.classes, self._given_positive() or self._default_positive())

    def probabilities(self) -> Task:
        names, single = (
            ", ".join(repr(column.name) for column in self.predictions),
            len(self.predictions) == 1,
        )
        items = [_item(self.prediction)] if single else self.predictions
        if not all(item.is_number for item in items):
            raise DataError(
                f"Expected probabilities in {names}, one for each class, but got "
                f"{', '.join(dict.fromkeys(column.sql_type for column in self.predictions))}. To ask whether "
                f"a list holds the label, give {option('correct', 'list_contains(prediction, label)')}."
            )
        values = as_list(self.predictions)
        # The evidence on the predictions is their number in each row, or 0 for any that is no probability.
        count = (
            f"if(list_min({values}) < 0 OR list_max({values}) BETWEEN 1.000001 AND 1e308, 0, len({values}))"
        )
        self.evidence = gather_evidence(self.label, Column(names, "BIGINT", count), self.rows)
        classes = list(map(class_name, self.options.classes)) if self.options.classes else self.classes
        if "0" in (lengths := list(self.evidence.prediction_counts)):
            raise DataError(
                f"Expected probabilities from 0 to 1 in {names}, but there are other values. If they are "
                "logits, apply the softmax first."
            )
        if len(set(classes)) < len(classes) or not set(self.classes) <= set(classes):
            raise OptionError(
                f"{option_name('classes')} is {show_classes(classes)}; expected each class of "
                f"{self.label.name!r} once: {self.evidence.show('label')}."
            )
        if lengths != [str(len(classes))]:
            raise DataError(
                f"Got {' or '.join(lengths[:3]) or 'no'} probabilities per row in {names}, for the classes "
                f"{show_classes(classes) if classes else self.evidence.show('label')}. Give one for each "
                f"class, and list all classes in their order with {option('classes')}."
            )
        named = [named_class(column.name, classes) for column in self.predictions]
        if not self.options.classes and named != classes and set(named) == set(classes):
            raise DataError(
                f"The names {names} suggest another order than that of the sorted labels, "
                f"{show_classes(classes)}. Give the order, such as {option('classes', named)}."
            )
        self.classes = classes
        positive, threshold = (
            self._given_positive() or self._default_positive(),
            self._threshold("probabilities"),
        )
        if threshold is not None and positive is None:
            raise self._needs_positive(option_name("threshold"))
        return Task("class", "probabilities", classes, positive, threshold)

    def sets(self) -> Task:
        label, prediction = self.label, self.prediction
        if len(self.predictions) > 1 or not _is_list(prediction):
            raise DataError(
                f"The label {label.name!r} holds lists, so expected one column of lists as the prediction. "
                f"To accept any listed answer, give {option('correct', 'list_contains(label, prediction)')}."
            )
        for name in ("classes", "positive"):
            self._refuse(name, "sets of labels are compared whole")
        indicators = False
        if is_numeric(_item(label)) and is_numeric(_item(prediction)):
            actual, scores = as_list([label]), as_list([prediction])
            width = f"if(list_has_all([0, 1], {actual}), len({actual}), 0)"
            fractions = f"list_bool_or(list_transform({scores}, lambda score: score <> floor(score)))"
            evidence = gather_evidence(
                Column("", "BIGINT", width), Column("", "BOOLEAN", f"{fractions} IS TRUE"), self.rows
            )
            indicators = evidence.labels.low == evidence.labels.high and (evidence.labels.low or 0) > 1
            if evidence.predictions.high and not (indicators and self._threshold("set") is not None):
                raise DataError(
                    f"The label {label.name!r} holds lists, and {prediction.name!r} lists of fractions. For "
                    f"several labels per row, give lists of 0 and 1 as labels, and {option('threshold')}. "
                    f"For one, give its place: {option('label', f'list_position({label.name}, 1)')}."
                )
        if not indicators:
            self._refuse("threshold", f"{prediction.name!r} holds sets of classes")
        return set_task(label, prediction, indicators, self._threshold("set") if indicators else None)

    def _predicts_quantities(self) -> bool:
        evidence, options, binary = self.evidence, self.options, 0 < len(self.classes) <= 2
        if options.threshold is not None or options.positive is not None:
            return False
        probable = evidence.predictions.within_unit and evidence.predictions.fractional
        if self._is_binary_probability() or (
            probable and not self.reads and conventional_positive(self.classes)
        ):
            return False
        if self.reads:
            few = 0 < len(self.classes) <= FEW_CLASSES
            return self.reads == "numbers" and (is_numeric(self.label) or not (probable and few))
        if not is_numeric(self.label):
            return False
        if not is_numeric(self.prediction):  # text among many numeric labels is a flaw, and not a class
            return not 0 < len(self.classes) <= FEW_CLASSES
        if not self.classes or evidence.labels.fractional:
            return True
        if binary:
            return self._has_other_predictions() and self._two_values_are_quantities()
        if probable and len(self.classes) <= FEW_CLASSES:  # rare counts have small predictions too
            mean = sum(float(name) * rows for name, rows in evidence.label_counts.items()) / evidence.rows
            if abs(evidence.mean_prediction - mean) > 0.3 * abs(mean) or mean > 0.7:
                raise self._needs_positive(f"The probability {self.prediction.name!r}")
        if evidence.predictions.fractional:
            return True
        if len(self.classes) <= FEW_CLASSES and evidence.prediction_counts.keys() & self.classes:
            refuse_other_spelling(evidence, self.label.name, self.prediction.name)
        if (verdict := are_quantities(evidence, self.label.name)) is None:
            raise DataError(
                f"{self.holdings}, which may be classes or quantities. Give {option('loss', 'zero-one')} for "
                f"classes, or {option('loss', 'squared')} for quantities."
            )
        return verdict

    def _is_binary_probability(self) -> bool:
        predictions = self.evidence.predictions
        return len(self.classes) == 2 and predictions.within_unit and predictions.fractional

    def _has_other_predictions(self) -> bool:
        """Whether they are numbers that cannot be the classes, nor another coding of them."""
        predictions, counts = self.evidence.predictions, self.evidence.prediction_counts
        return is_numeric(self.prediction) and (
            predictions.fractional
            or not predictions.counted
            or (len(counts) > 2 and len(counts.keys() - self.classes) > 1)
        )

    def _two_values_are_quantities(self) -> bool:
        labels, mean = self.evidence.labels, self.evidence.mean_prediction
        if len(self.classes) == 1:
            return True
        return not conventional_positive(self.classes) and labels.low <= mean <= labels.high

    def _quantities(self) -> Task:
        for name, column in (("label", self.label), ("prediction", self.prediction)):
            # Text passes if some of it is numbers: the check of the errors then names the first that is not.
            values = getattr(self.evidence, f"{name}_counts")
            words = values and not any(character.isdigit() for value in values for character in value)
            if not is_numeric(column) and (column.family != "text" or words):
                raise DataError(
                    f"The {self.options.loss or 'squared'} loss needs numbers, but {self.holdings}. Check "
                    f"that the two are not swapped, or choose another with {option('loss')}."
                )
        return Task("number", "number")

    def _scores(self) -> Task:
        evidence = self.evidence
        kind: PredictionKind = "probability" if evidence.predictions.within_unit else "score"
        threshold = self._threshold(kind)
        if kind == "score" and self.reads in ("probabilities", "numbers"):
            needs = f"With {option('positive')}, the" if self.reads == "numbers" else "The"
            raise DataError(
                f"{needs} {self.options.loss} loss needs probabilities from 0 to 1, but "
                f"{self.prediction.name!r} holds {evidence.show('prediction')}. Give probabilities, or "
                f"choose another loss; {option('threshold')} turns scores into classes."
            )
        if not is_numeric(self.prediction):
            raise OptionError(f"{option_name('threshold')} needs numbers, but {self.holdings}. Leave it out.")
        if kind == "score" and threshold is None:
            raise DataError(
                f"{self.holdings}, which are neither its classes nor probabilities. Give "
                f"{option('threshold')} to say from which score a row is predicted positive (0 for logits), "
                f"or {option('loss', 'squared')} if the label is a quantity."
            )
        if not (positive := self._given_positive() or self._earlier_positive()):
            if not 0 < len(self.classes) <= 2:
                subject = f"The {self.options.loss} loss of" if self.options.loss else f"The {kind}"
                raise self._needs_positive(f"{subject} {self.prediction.name!r}")
            is_probability = kind == "probability" and threshold in (None, 0.5)
            positive = scored_class(evidence, self.label.name, self.prediction.name, is_probability)
        classes = self.classes if positive in self.classes else [*self.classes, positive]
        return Task("class", kind, classes, positive, threshold)

    def _threshold(self, kind: PredictionKind) -> float | None:
        given = self.options.threshold
        return self._inherited_threshold(kind) if given is None else float(given)

    def _inherited_threshold(self, kind: PredictionKind) -> float | None:
        """It holds only for predictions on the same scale."""
        if self.earlier is None or self.reads != "decisions":
            return None
        return (
            self.earlier.threshold if (self.earlier.prediction_kind == "score") == (kind == "score") else None
        )

    def _given_positive(self) -> str | None:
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

    def _earlier_positive(self) -> str | None:
        if self.earlier is None or self.earlier.positive or self.earlier.classes:
            return self.earlier.positive if self.earlier else None
        # Format version 1 stored no task, and took the last of the sorted labels.
        return conventional_positive(self.classes) or (self.classes[-1] if len(self.classes) == 2 else None)

    def _default_positive(self) -> str | None:
        return self._earlier_positive() or usual_positive(self.classes)

    def _needs_positive(self, subject: str) -> DataError:
        return DataError(
            f"{subject} needs two classes, but {self.label.name!r} holds {self.evidence.show('label')}. "
            f"Name the class that it refers to with {option('positive')}, give {option('prediction')} a "
            f"probability for each class or the predicted class, or give {option('loss', 'squared')} for a "
            "quantity."
        )

    def _refuse(self, name: str, reason: str) -> None:
        if getattr(self.options, name) is not None:
            raise OptionError(f"{option_name(name)} would have no effect, since {reason}. Leave it out.")
